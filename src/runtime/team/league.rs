//! The `teams` construct on the host.
//!
//! By default the teams of a league take turns on the thread that meets it, so that each has all
//! the CPUs for its own parallel regions.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Fork, here, region::Region};
use crate::{
    device::{Phase, host},
    runtime::{
        event::{Event, emit, span},
        icv::{self, settings},
        sync::locked,
    },
};

/// How many teams a league can get beyond the least that the program allows.
const MOST_EXTRA_TEAMS: u32 = 3;

/// What a contention group knows of its league.
#[derive(Clone, Copy)]
pub(in crate::runtime) struct League {
    size: u32,
    /// The number of the team that goes first.
    first: u32,
    /// How many teams have gone before this one.
    turn: u32,
}

impl Default for League {
    fn default() -> Self {
        Self {
            size: 1,
            first: 0,
            turn: 0,
        }
    }
}

impl League {
    fn new(bounds: Option<(u32, u32)>) -> Self {
        let preferred = Some(icv::teams()).filter(|&teams| teams > 0);
        let bounds = bounds.or(preferred.map(|teams| (teams, teams)));
        let (least, most) = bounds.unwrap_or((1, u32::MAX));
        let extra = most.saturating_sub(least).min(MOST_EXTRA_TEAMS);
        let size = least + host().choose("more teams", extra as usize + 1) as u32;
        Self {
            size,
            first: host().choose("first team", size as usize) as u32,
            turn: 0,
        }
    }

    fn team(self) -> u32 {
        (self.first + self.turn) % self.size
    }

    fn event(self) -> Event<'static> {
        Event::Team {
            team: self.team(),
            teams: self.size,
        }
    }
}

/// The number of the caller's team, and the size of its league.
pub fn position() -> (u32, u32) {
    let league = *locked(&here().team.contention.league);
    (league.team(), league.size)
}

fn limit_or_default(thread_limit: Option<u32>) -> Option<u32> {
    thread_limit.or(Some(icv::teams_thread_limit()).filter(|&limit| limit > 0))
}

/// Runs `body` as each team of a league. `bounds` are the least and the most teams.
pub fn run(bounds: Option<(u32, u32)>, thread_limit: Option<u32>, body: &(dyn Fn() + Sync)) {
    let outer = here();
    let (league, placement) = (League::new(bounds), outer.seat.placement);
    let mut icvs = outer.task.icvs.get();
    icvs.limit_threads(limit_or_default(thread_limit));
    let turns = AtomicU32::new(0);
    let take_turns = || {
        while let turn = turns.fetch_add(1, Relaxed)
            && turn < league.size
        {
            let league = League { turn, ..league };
            span(league.event(), || {
                let region = Region::initial(icvs, placement);
                *locked(&region.here.team.contention.league) = league;
                body();
                region.leave();
            });
            host().point();
        }
    };
    let most = league.size.min(host().cpus().len() as u32);
    match host().choose("teams at once", most as usize) as u32 {
        0 => take_turns(),
        others => {
            let region = Region::initial(settings().icvs, placement);
            Fork::new(Some(1 + others), None).run(&take_turns);
            region.leave();
        }
    }
}

/// Makes the caller, which is the initial thread of a target region, the first team of a league.
pub fn begin_in_place(bounds: Option<(u32, u32)>, thread_limit: Option<u32>) {
    let league = League::new(bounds);
    icv::update(|icvs| icvs.limit_threads(limit_or_default(thread_limit)));
    *locked(&here().team.contention.league) = league;
    emit(Phase::Begin, league.event(), &[]);
}

/// Makes the caller the next team of its league, if there is one.
pub fn advance_in_place() -> bool {
    let mut league = locked(&here().team.contention.league);
    emit(Phase::End, league.event(), &[]);
    league.turn += 1;
    let goes_on = league.turn < league.size;
    if goes_on {
        emit(Phase::Begin, league.event(), &[]);
    } else {
        *league = League::default();
    }
    goes_on
}
