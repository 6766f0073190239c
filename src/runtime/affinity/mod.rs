//! Which place each thread runs in.

pub mod format;

use std::{cell::Cell, ops::Range};

use super::{
    icv::{Bind, settings},
    team::Here,
    work::{part_of, share},
};
use crate::device::host;

/// A thread's place, and the places that the teams it leads may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    place: u32,
    first: u32,
    /// Zero if threads are not bound.
    count: u32,
}

thread_local! {
    static BOUND_TO: Cell<Option<u32>> = const { Cell::new(None) };
    /// The level, the team size and the thread number for which affinity was last displayed.
    static DISPLAYED: Cell<Option<(u32, u32, u32, Placement)>> = const { Cell::new(None) };
}

impl Placement {
    pub(super) fn initial() -> Self {
        Self {
            place: 0,
            first: 0,
            count: settings().places.len() as u32,
        }
    }

    /// The same place, with every place as its partition.
    pub(super) fn widened(self) -> Self {
        let place = self.place;
        Self {
            place,
            ..Self::initial()
        }
    }

    /// The number of the place, if threads are bound.
    pub fn place(self) -> Option<u32> {
        (self.count > 0).then_some(self.place)
    }

    /// The numbers of the places in the partition.
    pub fn partition(self) -> Range<u32> {
        self.first..self.first + self.count
    }

    /// The CPUs that the thread may run on.
    fn cpus(self) -> &'static [u32] {
        let place = self.place().map(|place| &settings().places[place as usize]);
        place.map_or_else(|| host().cpus(), Vec::as_slice)
    }

    /// The placement of thread `number` in a team of `size` that this one's thread leads.
    pub(super) fn of_member(self, policy: Bind, number: u32, size: u32) -> Self {
        if self.count == 0 || matches!(policy, Bind::False | Bind::Primary) {
            return self;
        }
        let [places, number, size] = [self.count, number, size].map(u64::from);
        let own = u64::from(self.place - self.first);
        let absolute = |place: u64| self.first + place as u32;
        if policy == Bind::Spread && size <= places {
            let part = share(places, size, (part_of(places, size, own) + number) % size);
            return Self {
                place: absolute(if number == 0 { own } else { part.start }),
                first: absolute(part.start),
                count: (part.end - part.start) as u32,
            };
        }
        let place = absolute((own + part_of(size, places, number)) % places);
        match policy {
            Bind::Spread => Self {
                place,
                first: place,
                count: 1,
            },
            _ => Self { place, ..self },
        }
    }

    /// Moves the calling thread to the place.
    pub(super) fn bind(self) {
        if self.count > 0 && BOUND_TO.replace(self.place()) != self.place() {
            host().bind(self.cpus());
        }
    }
}

/// Puts a thread that has joined a team in its place, and says so if that is asked for and new.
#[inline]
pub(super) fn settle(here: Here) {
    let placement = here.seat.placement;
    placement.bind();
    if settings().display_affinity {
        let facts = Some((
            here.team.level,
            here.team.size(),
            here.seat.number,
            placement,
        ));
        if DISPLAYED.replace(facts) != facts {
            format::display(b"");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each member's place and partition, under a leader at `place` among eight.
    fn team(policy: Bind, place: u32, size: u32) -> Vec<(u32, Range<u32>)> {
        let leader = Placement {
            place,
            first: 0,
            count: 8,
        };
        let members = (0..size).map(|number| leader.of_member(policy, number, size));
        members
            .map(|member| (member.place, member.partition()))
            .collect()
    }

    #[test]
    fn close_takes_the_next_places_and_wraps() {
        assert_eq!(team(Bind::Close, 6, 3), [(6, 0..8), (7, 0..8), (0, 0..8)]);
    }

    #[test]
    fn spread_divides_the_partition_and_leaves_the_leader_alone() {
        assert_eq!(team(Bind::Spread, 4, 3), [(4, 3..6), (6, 6..8), (0, 0..3)]);
    }

    #[test]
    fn neighbours_share_a_place_when_there_are_too_few() {
        let crowded = team(Bind::Spread, 7, 16);
        assert_eq!(crowded[..3], [(7, 7..8), (7, 7..8), (0, 0..1)]);
        assert_eq!(crowded[15], (6, 6..7));
    }
}
