//! Shuffles, votes and the like, once all their members are there.

use super::machine::{Cursor, Machine, Next, Pause};
use super::registers::{File, Values};
use crate::ir::{Kind, Op};
use crate::ops::warp::{Collective, Shuffle};
use crate::types::{ALL_LANES, LANES, lanes_of};

/// Lanes that are at a collective.
#[derive(Clone, Copy)]
pub(super) struct Party<'p> {
    pub op: &'p Op,
    pub file: File,
    pub lanes: u32,
}

impl Party<'_> {
    /// Writes the results of these lanes.
    #[inline]
    fn deliver(&self, lanes: u32, values: &Values, flags: u32) {
        if let Some(&dst) = self.op.dst.first() {
            self.file.write(dst, lanes, values);
        }
        if let Some(&dst) = self.op.dst.get(1) {
            self.file.set_predicate(dst.into(), lanes, flags);
        }
    }

    /// The mask that a lane names. Without `.sync`, that is the lanes that are with it.
    pub fn members(&self, lane: usize) -> u32 {
        self.op
            .src
            .get(3)
            .map_or(self.lanes, |&mask| self.file.get(mask, lane) as u32)
    }
}

/// Does a collective whose members are just the running lanes. Any other is left to the warp.
pub(super) fn collective(machine: &mut Machine<'_>, at: Cursor, file: File, lanes: u32) -> Next {
    let op = at.op();
    let members = op
        .src
        .get(3)
        .map_or(Some(lanes.into()), |&mask| file.uniform(mask, lanes));
    match op.kind {
        Kind::Collective(collective)
            if members.is_some_and(|members| members as u32 & machine.alive == lanes) =>
        {
            if collective != Collective::Sync {
                alone(collective, Party { op, file, lanes });
            }
            at.proceed(machine, file, lanes)
        }
        _ => machine.pause(at, Pause::Control),
    }
}

#[inline(never)]
fn alone(collective: Collective, party @ Party { op, file, lanes }: Party<'_>) {
    match (collective, &op.dst[..]) {
        (Collective::Vote(vote), &[dst]) => {
            file.write_uniform(
                dst,
                lanes,
                vote.count(lanes, file.predicate(op.src[0].into())).into(),
            );
        }
        (Collective::Shuffle(_), &[dst])
            if lanes == ALL_LANES && file.uniform(op.src[0], lanes).is_some() =>
        {
            file.copy(dst, file, op.src[0], lanes);
        }
        (Collective::Shuffle(mode), _)
            if lanes == ALL_LANES
                && let (Some(b), Some(c)) = (
                    file.uniform(op.src[1], lanes),
                    file.uniform(op.src[2], lanes),
                ) =>
        {
            // A broadcast, with which GCC starts every vector loop, keeps its result uniform.
            if let (Shuffle::Index, 31, &[dst]) = (mode, c, &op.dst[..]) {
                let (other, _) = mode.source(0, b as u32, c as u32);
                return file.write_uniform(dst, lanes, file.get(op.src[0], other));
            }
            let (old, mut new, mut flags) = (file.read(op.src[0]), [0; LANES], 0);
            for (lane, value) in new.iter_mut().enumerate() {
                let (other, in_range) = mode.source(lane, b as u32, c as u32);
                (*value, flags) = (old[other], flags | u32::from(in_range) << lane);
            }
            party.deliver(lanes, &new, flags);
        }
        _ => exchange(collective, &[party], [lanes]),
    }
}

/// Gives results to each of these sets of members, which are lanes of these parties.
pub(super) fn exchange(
    collective: Collective,
    parties: &[Party<'_>],
    sets: impl IntoIterator<Item = u32>,
) {
    let mut operands: [Values; 3] =
        std::array::from_fn(|index| parties[0].file.read(parties[0].op.src[index]));
    for party in &parties[1..] {
        for (values, &reg) in operands.iter_mut().zip(&party.op.src) {
            lanes_of(party.lanes).for_each(|lane| values[lane] = party.file.get(reg, lane));
        }
    }
    let (mut values, mut flags, mut done) = ([0; LANES], 0, 0);
    for members in sets {
        let mut common = None;
        for lane in lanes_of(members) {
            let (value, flag) =
                common.unwrap_or_else(|| collective.result(lane, members, &operands));
            common = collective.is_common().then_some((value, flag));
            values[lane] = value.into();
            flags |= u32::from(flag) << lane;
        }
        done |= members;
    }
    for party in parties {
        party.deliver(party.lanes & done, &values, flags);
    }
}
