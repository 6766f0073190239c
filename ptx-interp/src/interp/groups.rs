//! Which lanes run together, and which run next.
//!
//! The lanes of a group are at the same point and do each instruction together. A group that parts at a
//! branch leaves a *join* at the branch's post-dominator, where its lanes wait for each other. GCC's code
//! relies on that, and on a group running undisturbed until it gets there. PTX, though, promises that a
//! lane that spins does not starve its siblings. So groups take turns, and a join lets its lanes go
//! early, only when the running lanes seem to be waiting for something.

use std::hash::{Hash, Hasher};

use super::frames::Point;
use super::machine::Turn;

/// How much suspicion it takes for a join to let its lanes go. Half as much lets another group run.
const PATIENCE: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Group {
    pub lanes: u32,
    pub at: Point,
}

#[derive(Clone, Copy, Debug)]
struct Join {
    at: Point,
    lanes: u32,
    arrived: u32,
    suspicion: u32,
}

#[derive(Default)]
pub(super) struct Groups {
    /// The lanes that have not exited.
    pub alive: u32,
    /// The last of these runs.
    pub ready: Vec<Group>,
    /// Groups at a barrier or a collective.
    pub blocked: Vec<Group>,
    /// Two joins share no lanes, or else the later one is inside the earlier.
    joins: Vec<Join>,
    suspicion: u32,
    /// How many turns in a row the warp has been divided.
    turns: u64,
    /// A hash of the warp at the last turn whose number was a power of two.
    checkpoint: u64,
}

impl Groups {
    #[inline(always)]
    pub fn start(&mut self, group: Group) {
        self.ready.clear();
        self.blocked.clear();
        self.joins.clear();
        (self.alive, self.suspicion, self.turns, self.checkpoint) = (group.lanes, 0, 0, 0);
        if group.lanes != 0 {
            self.ready.push(group);
        }
    }

    fn innermost_join(&self, lanes: u32) -> Option<usize> {
        self.joins.iter().rposition(|join| join.lanes & lanes != 0)
    }

    /// Where these lanes must next wait for others.
    pub fn meeting_point(&self, lanes: u32) -> Option<Point> {
        self.innermost_join(lanes).map(|join| self.joins[join].at)
    }

    /// These lanes are about to part, and will meet again `at` that point.
    pub fn expect(&mut self, lanes: u32, at: Point) {
        if self.meeting_point(lanes) != Some(at) {
            self.joins.push(Join {
                at,
                lanes,
                arrived: 0,
                suspicion: 0,
            });
        }
    }

    /// Lanes go on from a point, or wait there if that is their meeting point.
    #[inline(always)]
    pub fn go(&mut self, group: Group) {
        match self.innermost_join(group.lanes) {
            Some(index) if self.joins[index].at == group.at => {
                let join = &mut self.joins[index];
                (join.arrived, join.suspicion) = (join.arrived | group.lanes, 0);
                if join.arrived == join.lanes {
                    self.open(index);
                }
            }
            _ => self.ready.push(group),
        }
    }

    /// Lanes that were blocked go on, together with any that are now at the same point.
    pub fn resume(&mut self, group: Group) {
        let beside = |other: &Group| {
            other.at == group.at
                && self.innermost_join(other.lanes) == self.innermost_join(group.lanes)
        };
        match self.ready.iter().position(beside) {
            Some(index) => self.ready[index].lanes |= group.lanes,
            None => self.ready.push(group),
        }
    }

    /// Lets the lanes that wait at a join go on.
    fn open(&mut self, index: usize) {
        let join = &mut self.joins[index];
        let group = Group {
            lanes: std::mem::take(&mut join.arrived),
            at: join.at,
        };
        (join.lanes, join.suspicion) = (join.lanes & !group.lanes, 0);
        if join.lanes == 0 {
            self.joins.remove(index);
        }
        if group.lanes != 0 {
            self.ready.push(group);
        }
    }

    #[inline]
    pub fn exit(&mut self, lanes: u32) {
        self.alive &= !lanes;
        for index in (0..self.joins.len()).rev() {
            let join = &mut self.joins[index];
            join.lanes &= !lanes;
            if join.lanes == join.arrived {
                self.open(index);
            }
        }
    }

    /// The lanes that wait at a join for any of these.
    pub fn waiting_for(&self, lanes: u32) -> u32 {
        self.joins
            .iter()
            .filter(|join| join.lanes & lanes != 0)
            .fold(0, |waiting, join| waiting | join.arrived)
    }

    /// When nothing else can run: opens the innermost join that holds lanes back, if there is one.
    pub fn give_way(&mut self) -> bool {
        self.joins
            .iter()
            .rposition(|join| join.arrived != 0)
            .map(|index| self.open(index))
            .is_some()
    }

    /// Whether lanes that could run are not running.
    #[inline]
    pub fn is_divided(&self) -> bool {
        self.ready.len() > 1 || self.joins.iter().any(|join| join.arrived != 0)
    }

    /// Whether the turn that is ending is one at which to hash the warp. There are few of those, but
    /// enough to find any short cycle.
    pub fn wants_hash(&self) -> bool {
        const FIRST: u64 = 16;
        const WINDOW: u64 = 8;
        self.is_divided() && self.turns >= FIRST && self.turns - (1 << self.turns.ilog2()) <= WINDOW
    }

    /// Lets other lanes run, if those that had this turn seem to spin.
    pub fn end_turn(&mut self, turn: Turn, hash: Option<u64>) {
        if !self.is_divided() {
            (self.turns, self.suspicion) = (0, 0);
            return;
        }
        let repeats = !self.turns.is_power_of_two() && hash == Some(self.checkpoint);
        if self.turns.is_power_of_two() {
            self.checkpoint = hash.unwrap_or(0);
        }
        self.turns = if repeats { 0 } else { self.turns + 1 };
        let suspicion = match turn {
            _ if repeats => PATIENCE / 2,
            Turn {
                polled: true,
                changed: false,
                ..
            } => PATIENCE / 2,
            Turn { polled: true, .. } => PATIENCE / 1024,
            Turn {
                changed, fenced, ..
            } => u32::from(changed || fenced),
        };
        self.suspicion += suspicion.max(1);
        if self.suspicion >= PATIENCE / 2 {
            self.suspicion = 0;
            let oldest = self.ready.len().min(1);
            self.ready.rotate_left(oldest);
        }
        for join in self.joins.iter_mut().filter(|join| join.arrived != 0) {
            join.suspicion += suspicion;
        }
        if let Some(index) = self
            .joins
            .iter()
            .rposition(|join| join.suspicion >= PATIENCE)
        {
            self.joins.iter_mut().for_each(|join| join.suspicion = 0);
            self.open(index);
        }
    }

    /// Hashes where the lanes are.
    pub fn fingerprint(&self, mut hasher: &mut dyn Hasher) {
        (self.alive, &self.ready, &self.blocked).hash(&mut hasher);
        for join in &self.joins {
            (join.at, join.lanes, join.arrived).hash(&mut hasher);
        }
    }

    /// Hashes how near the warp is to letting other lanes run.
    pub fn fingerprint_patience(&self, turn: Turn, mut hasher: &mut dyn Hasher) {
        if self.is_divided() {
            (turn, self.turns, self.suspicion, self.checkpoint).hash(&mut hasher);
            self.joins
                .iter()
                .for_each(|join| hasher.write_u32(join.suspicion));
        }
    }
}
