//! Groups that wait at barriers and collectives.

use smallvec::SmallVec;

use super::collective::{Party, exchange};
use super::frames::{Frames, Point};
use super::groups::{Group, Groups};
use super::interface::{Arrival, Fault, FaultKind, Stop};
use super::machine::Cursor;
use super::program::Program;
use crate::error::Error;
use crate::ir::{Barrier, Kind};
use crate::ops::warp::Collective;
use crate::types::{LANES, lanes_of};

/// Why a run ends.
pub(super) enum Halt {
    Quantum,
    Exited,
    /// All live lanes are blocked at one barrier.
    Barrier,
    Failed(Box<Stop>),
}

impl Halt {
    pub fn error(error: Error) -> Halt {
        Halt::Failed(Box::new(Stop::Error(Box::new(error))))
    }
}

/// A group at a barrier, with the values of its operands.
#[derive(Clone, Copy)]
pub(super) struct AtBarrier<'p> {
    pub at: Point,
    pub party: Party<'p>,
    pub barrier: Barrier,
    pub id: u64,
    pub threads: u64,
}

/// Where the lanes of a warp are.
#[derive(Default)]
pub(super) struct Lanes {
    pub groups: Groups,
    pub frames: Frames,
}

pub(super) fn lowest(lanes: u32) -> usize {
    lanes.trailing_zeros() as usize
}

impl Lanes {
    #[cold]
    pub fn fault(&self, group: Group, lane: usize, kind: FaultKind) -> Halt {
        let fault = Fault {
            kind,
            lane: lane as u32,
            stack: self.frames.stack(group.at),
        };
        Halt::Failed(Box::new(Stop::Fault(Box::new(fault))))
    }

    pub fn misuse(&self, group: Group, message: String) -> Halt {
        self.fault(group, lowest(group.lanes), FaultKind::Barrier(message))
    }

    #[inline(always)]
    fn party<'p>(&self, program: &'p Program, group: Group) -> Party<'p> {
        Party {
            op: Cursor::new(self.frames.steps(program, group.at.frame()), group.at.pc()).op(),
            file: self.frames.file(group.at.frame()),
            lanes: group.lanes,
        }
    }

    /// A group reaches a collective whose members may be elsewhere.
    pub fn reach_collective(
        &mut self,
        program: &Program,
        group: Group,
        collective: Collective,
    ) -> Result<(), Halt> {
        let party = self.party(program, group);
        if let Some(lane) = lanes_of(group.lanes).find(|&lane| party.members(lane) >> lane & 1 == 0)
        {
            let message = format!(
                "lane {lane} is not in its own member mask {:#010x}",
                party.members(lane)
            );
            return Err(self.fault(group, lane, FaultKind::Barrier(message)));
        }
        self.groups.blocked.push(group);
        self.complete(program, collective);
        Ok(())
    }

    /// After lanes have exited, collectives no longer wait for them.
    pub fn complete_collectives(&mut self, program: &Program) {
        for group in self.groups.blocked.clone() {
            if let Kind::Collective(collective) = self.party(program, group).op.kind {
                self.complete(program, collective);
            }
        }
    }

    /// Does a collective for each set of lanes that all wait at it and all name just each other.
    fn complete(&mut self, program: &Program, collective: Collective) {
        let parties: SmallVec<[Party<'_>; 4]> = (self.groups.blocked.iter())
            .map(|&group| self.party(program, group))
            .filter(|party| matches!(party.op.kind, Kind::Collective(other) if other == collective))
            .collect();
        let (mut members, mut left) = ([0; LANES], 0);
        for party in &parties {
            lanes_of(party.lanes)
                .for_each(|lane| members[lane] = party.members(lane) & self.groups.alive);
            left |= party.lanes;
        }
        let mut sets = SmallVec::<[u32; 8]>::new();
        while left != 0 {
            let named = members[lowest(left)];
            let agreeing = lanes_of(left)
                .filter(|&lane| members[lane] == named)
                .fold(0, |mask, lane| mask | 1 << lane);
            if agreeing == named {
                sets.push(named);
            }
            left &= !agreeing;
        }
        if sets.is_empty() {
            return;
        }
        exchange(collective, &parties, sets.iter().copied());
        self.unblock(sets.iter().fold(0, |done, set| done | set));
    }

    fn unblock(&mut self, lanes: u32) {
        for index in (0..self.groups.blocked.len()).rev() {
            let group = &mut self.groups.blocked[index];
            let going = Group {
                lanes: group.lanes & lanes,
                at: group.at.next(),
            };
            group.lanes &= !lanes;
            if going.lanes != 0 {
                self.groups.resume(going);
            }
        }
        self.groups.blocked.retain(|group| group.lanes != 0);
    }

    /// The barrier that all lanes wait at has completed.
    #[inline(always)]
    pub fn pass_barrier(&mut self, program: &Program, reduced: Option<u32>) {
        if let Some(reduced) = reduced {
            for &group in &self.groups.blocked {
                let Party { op, file, lanes } = self.party(program, group);
                if let Some(&dst) = op.dst.first() {
                    file.write_uniform(dst, lanes, reduced.into());
                }
            }
        }
        if let [group] = self.groups.blocked[..] {
            self.groups.blocked.clear();
            self.groups.ready.push(Group {
                at: group.at.next(),
                ..group
            });
        } else {
            self.unblock(self.groups.alive);
        }
    }

    /// No group is ready. Makes one ready, or else says why the warp stops.
    pub fn stall(&mut self, program: &Program) -> Result<(), Halt> {
        let mut arrival: Option<(Arrival, Barrier)> = None;
        for &group in &self.groups.blocked {
            let Kind::Barrier(barrier) = self.party(program, group).op.kind else {
                continue;
            };
            let own = self.group_arrival(program, group);
            let (all, first) = arrival.get_or_insert((own, barrier));
            let mut absent = if barrier.aligned {
                self.groups.waiting_for(group.lanes)
            } else {
                0
            };
            if own.site != all.site && (barrier.aligned || first.aligned) {
                absent |= all.lanes;
            }
            if absent != 0 {
                let message = format!(
                    "lanes {:#010x} of the warp reached this barrier, but lanes {absent:#010x} took another path",
                    own.lanes
                );
                return Err(self.misuse(group, message));
            }
            if (own.id, own.threads, own.waits, own.reduction)
                != (all.id, all.threads, all.waits, all.reduction)
            {
                let message = format!(
                    "lanes {:#010x} and {:#010x} of the warp are at different barriers",
                    own.lanes, all.lanes
                );
                return Err(self.misuse(group, message));
            }
            all.lanes |= own.lanes;
        }
        match arrival {
            Some((arrival, _)) if arrival.lanes == self.groups.alive => Err(Halt::Barrier),
            _ if self.groups.give_way() => Ok(()),
            _ => Err(self.deadlock(program)),
        }
    }

    /// What the warp reports after [`Halt::Barrier`].
    #[inline(never)]
    pub fn arrival(&self, program: &Program) -> Arrival {
        let mut arrival = self.group_arrival(program, self.groups.blocked[0]);
        for &group in &self.groups.blocked[1..] {
            arrival.votes |= self.group_arrival(program, group).votes;
        }
        Arrival {
            lanes: self.groups.alive,
            ..arrival
        }
    }

    fn group_arrival(&self, program: &Program, group: Group) -> Arrival {
        let party @ Party { op, file, lanes } = self.party(program, group);
        let Kind::Barrier(barrier) = op.kind else {
            unreachable!("this group is at a barrier")
        };
        let [id, threads] = [0, 1].map(|index| file.get(op.src[index], lowest(lanes)));
        self.arrival_of(AtBarrier {
            at: group.at,
            party,
            barrier,
            id,
            threads,
        })
    }

    #[inline(always)]
    pub fn arrival_of(&self, met: AtBarrier<'_>) -> Arrival {
        let (Party { op, file, lanes }, barrier) = (met.party, met.barrier);
        Arrival {
            id: met.id as u32,
            threads: barrier.counted.then_some(met.threads as u32),
            waits: barrier.waits,
            reduction: barrier.reduction,
            lanes,
            votes: op
                .src
                .get(2)
                .map_or(0, |&vote| file.predicate(vote.into()) & lanes),
            site: self.frames.site(met.at),
        }
    }

    fn deadlock(&self, program: &Program) -> Halt {
        let describe = |&group: &Group| {
            let place = program.locate(self.frames.site(group.at));
            let (file, line) = place
                .source
                .map_or((place.ptx_file, place.ptx_line), |(file, line, _)| {
                    (file, line)
                });
            let wanted = self.party(program, group);
            let wanted = if matches!(wanted.op.kind, Kind::Collective(_)) {
                wanted.members(lowest(group.lanes))
            } else {
                !0
            };
            format!(
                "lanes {:#010x} wait at {file}:{line} for lanes {:#010x}",
                group.lanes,
                wanted & self.groups.alive & !group.lanes
            )
        };
        let group = self.groups.blocked[0];
        let message = self
            .groups
            .blocked
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join("; ");
        self.fault(group, lowest(group.lanes), FaultKind::Deadlock(message))
    }
}
