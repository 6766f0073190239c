//! Special registers.

use super::machine::{Cursor, Handler, Machine, Next, Place};
use super::registers::{Affine, File};
use crate::ir::{Kind, Op, Reg, Special};
use crate::types::{Class, LANES};

/// `%nwarpid` on sm_80.
const WARPS_PER_MULTIPROCESSOR: u32 = 64;

impl Place<'_> {
    /// `%tid` of a lane.
    #[inline(always)]
    pub fn thread(&self, lane: usize) -> [u32; 3] {
        let [width, height, _] = self.block.size;
        let flat = self.warp * LANES as u32 + lane as u32;
        if flat < width {
            return [flat, 0, 0];
        }
        let row = flat / width;
        if row < height {
            [flat % width, row, 0]
        } else {
            [flat % width, row % height, row / height]
        }
    }
}

/// Every warp starts by reading its block's index, so that has handlers of its own.
pub(super) fn handler(special: Special, class: Class) -> Handler {
    match (special, class) {
        (Special::Block(0), Class::Narrow) => block_index::<0>,
        (Special::Block(1), Class::Narrow) => block_index::<1>,
        _ => any,
    }
}

fn block_index<const AXIS: usize>(
    machine: &mut Machine<'_>,
    at: Cursor,
    file: File,
    lanes: u32,
) -> Next {
    if file.pending(at.dst) & !lanes != 0 {
        return any(machine, at, file, lanes);
    }
    let index = machine.place.block.index[AXIS];
    file.set_head::<u32>(at.dst, lanes, Affine::uniform(index.into()));
    at.proceed(machine, file, lanes)
}

#[inline(never)]
fn any(machine: &mut Machine<'_>, at: Cursor, file: File, lanes: u32) -> Next {
    if let op @ &Op {
        kind: Kind::Special(special),
        ..
    } = at.op()
    {
        read(machine, at, special, op.dst[0], file, lanes);
    }
    at.proceed(machine, file, lanes)
}

#[inline(always)]
fn read(machine: &mut Machine<'_>, at: Cursor, special: Special, dst: Reg, file: File, lanes: u32) {
    let place = &machine.place;
    let value = match special {
        Special::Thread(axis) => return thread(place, axis, dst, file, lanes),
        Special::Lane => return file.write_affine(dst, lanes, Affine { base: 0, stride: 1 }),
        Special::LaneMask(parts) => return lane_masks(parts, dst, file, lanes),
        Special::BlockSize(axis) => place.block.size[axis].into(),
        Special::Block(axis) => place.block.index[axis].into(),
        Special::GridSize(axis) => place.block.grid[axis].into(),
        Special::Warp => place.warp.into(),
        Special::Warps => WARPS_PER_MULTIPROCESSOR.into(),
        Special::Multiprocessor => place.block.multiprocessor.into(),
        Special::Multiprocessors => place.block.multiprocessors.into(),
        Special::Launch => place.block.launch,
        Special::DynamicShared => machine
            .memory
            .shared_bytes()
            .saturating_sub(place.static_shared.into()),
        Special::TotalShared => machine.memory.shared_bytes(),
        Special::ActiveMask => lanes.into(),
        Special::Clock(shift) => {
            let executed = machine.executed_before(at);
            machine.device().clock(executed) >> shift
        }
    };
    file.write_uniform(dst, lanes, value);
}

#[inline(always)]
fn thread(place: &Place<'_>, axis: usize, dst: Reg, file: File, lanes: u32) {
    let first = place.thread(0);
    let last_lane = LANES as u32 - 1 - lanes.leading_zeros();
    if first[0] + last_lane < place.block.size[0] {
        file.write_affine(
            dst,
            lanes,
            Affine {
                base: first[axis].into(),
                stride: (axis == 0).into(),
            },
        );
    } else {
        thread_across_rows(place, first, axis, dst, file, lanes);
    }
}

#[inline(never)]
fn thread_across_rows(
    place: &Place<'_>,
    mut thread: [u32; 3],
    axis: usize,
    dst: Reg,
    file: File,
    lanes: u32,
) {
    let mut values = [0; LANES];
    let mut rest = &mut values[..];
    while !rest.is_empty() {
        let row;
        (row, rest) = rest.split_at_mut(rest.len().min((place.block.size[0] - thread[0]) as usize));
        let along = Affine {
            base: thread[axis].into(),
            stride: (axis == 0).into(),
        };
        for (lane, value) in row.iter_mut().enumerate() {
            *value = along.at(lane);
        }
        thread = if thread[1] + 1 < place.block.size[1] {
            [0, thread[1] + 1, thread[2]]
        } else {
            [0, 0, thread[2] + 1]
        };
    }
    file.write(dst, lanes, &values);
}

#[inline(never)]
fn lane_masks([below, at, above]: [bool; 3], dst: Reg, file: File, lanes: u32) {
    let mask = |own: u32| {
        (u32::from(below) * (own - 1))
            | (u32::from(at) * own)
            | (u32::from(above) * (own.wrapping_neg() ^ own))
    };
    file.write(
        dst,
        lanes,
        &std::array::from_fn(|lane| mask(1 << lane).into()),
    );
}
