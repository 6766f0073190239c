//! Makes a thread give way in a loop that has no scheduling point.
//!
//! A timer only says when to look. An idempotent loop gives way at a fixed place in it, so the
//! timer leaves no trace. Any other waiting loop has by then counted real time, so the run starts
//! again with a yield planted in that loop, and the yield is kept in the schedule. Where the run
//! cannot start again, it goes on and is marked inexact.

use std::time::Duration;

use super::{
    caller::Caller,
    objects,
    signal::{Info, context::Context},
    spin::{Cycle, State, Stepping, Trace, Verdict, Watch, is_nap},
    sys,
    world::Waiting,
};
use crate::Pause;

/// A loop that does real work must have run this long before it is taken to be polling.
const POLLING_AFTER: Duration = Duration::from_millis(200);
/// A thread that runs this long with no scheduling point is made to give way wherever it is, in
/// case it waits in a way that was not recognised.
const LAST_RESORT: Duration = Duration::from_secs(10);
/// The run is inexact after that, so there is no more reason to hold back.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// Once in this many planted yields in a row, the loop is checked for whether it can end at all.
const HITS_PER_LOOK: u32 = 256;
/// The same is first checked after this many sleeps or yields in a row.
const NAPS_BEFORE_LOOK: u32 = 4096;
/// The instructions that either check steps through.
const LOOK_AT_SITE: usize = 768;
/// After this many in a row the loop is probably just working, and runs on at full speed.
const MOST_HITS: u32 = 50_000;
/// A loop that takes locks gives way this many times at each of its stops before it counts as
/// waiting, since it may hold what another thread needs at any one of them.
const ROUNDS: usize = 8;

pub fn on_tick(caller: &mut Caller, context: &mut Context) {
    let in_loop = caller.world().sites.loops.contains(&context.ip());
    let cpu_time = sys::real_time(libc::CLOCK_THREAD_CPUTIME_ID);
    if caller.task().stepping.is_none() {
        let (id, task) = (caller.thread(), caller.task());
        let (stuck, steps) = task.patience.tick(task.pauses, cpu_time, in_loop);
        let world = caller.world();
        let limit = if world.interrupts {
            TIME_SLICE
        } else {
            LAST_RESORT
        };
        if stuck >= limit && world.has_company(id) {
            let why = "a thread ran for so long without a scheduling point that it was interrupted";
            world.machine.inexact(why);
            world.interrupts = true;
            let until = world.machine.now() + stuck;
            caller.pause(Pause::Block(Some(until)));
        } else if steps > 0 {
            look(caller, context, Trace::new(steps), Some(stuck));
        }
    }
    if caller.task().stepping.is_none() {
        caller.keep_ticking();
    }
}

/// Handles a SIGTRAP, and says whether it was ours.
pub fn on_trap(caller: &mut Caller, info: &Info, context: &mut Context) -> bool {
    let site = context.ip().wrapping_sub(1);
    if info.code == libc::SI_KERNEL && caller.world().sites.is_planted(site) {
        stop_stepping(caller, context);
        context.set(libc::REG_RIP, site);
        reach_site(caller, context);
        return true;
    }
    if info.code != libc::TRAP_TRACE {
        return false;
    }
    let Some(stepping) = caller.task().stepping.take() else {
        return false;
    };
    stepped(caller, context, stepping);
    true
}

/// Has `dispatch` carry out a system call. A loop that does nothing but sleep or yield has
/// scheduling points, and yet may never end, so a long one is looked at too.
pub fn around_call(
    caller: &mut Caller,
    context: &mut Context,
    dispatch: fn(&mut Caller, &mut Context),
) {
    if !is_nap(context) {
        stop_stepping(caller, context);
        return dispatch(caller, context);
    }
    let naps = caller.task().naps.wrapping_add(1);
    let stepping = caller.task().stepping.take();
    context.set_stepping(false);
    dispatch(caller, context);
    caller.task().naps = naps;
    match stepping {
        Some(Stepping::Looking { trace, stuck }) if trace.is_current() => {
            stepped(caller, context, Stepping::Looking { trace, stuck });
        }
        None if naps >= NAPS_BEFORE_LOOK && naps.is_power_of_two() => {
            look(caller, context, Trace::through_naps(LOOK_AT_SITE), None);
        }
        _ => caller.keep_ticking(),
    }
}

/// The thread has run the instruction that it was being stepped through.
fn stepped(caller: &mut Caller, context: &mut Context, stepping: Stepping) {
    context.set_stepping(false);
    match stepping {
        Stepping::Over => caller.world().sites.replant(),
        Stepping::Looking { mut trace, stuck } => match trace.complete(context) {
            None => look(caller, context, trace, stuck),
            Some(Verdict::Idempotent(cycle)) if stuck.is_some() => {
                let steps_left = cycle.code.len();
                caller.world().sites.loops.extend(&cycle.code);
                arrive(caller, context, cycle, steps_left);
            }
            Some(Verdict::Idempotent(Cycle { reads, .. })) => wait_for_change(caller, reads),
            Some(Verdict::Counting { site, reads }) => {
                let id = caller.thread();
                if stuck.is_some() && caller.world().has_company(id) {
                    plant(caller, site);
                }
                wait_for_change(caller, reads);
            }
        },
        Stepping::Arriving { cycle, steps_left } => arrive(caller, context, cycle, steps_left),
    }
    if caller.task().stepping.is_none() {
        caller.keep_ticking();
    }
}

/// Abandons single-stepping, because the thread has entered the simulator in another way.
pub fn stop_stepping(caller: &mut Caller, context: &mut Context) {
    if let Some(stepping) = caller.task().stepping.take() {
        context.set_stepping(false);
        if !matches!(stepping, Stepping::Looking { stuck: Some(_), .. }) {
            caller.world().sites.replant();
        }
        caller.keep_ticking();
    }
}

fn step(caller: &mut Caller, context: &mut Context, why: Stepping) {
    caller.task().stepping = Some(why);
    context.set_stepping(true);
}

/// Steps through one more instruction, if the trace has room for it.
fn look(caller: &mut Caller, context: &mut Context, mut trace: Trace, stuck: Option<Duration>) {
    if !objects::is_ours(context.ip()) && trace.push(context) {
        return step(caller, context, Stepping::Looking { trace, stuck });
    }
    let id = caller.thread();
    let world = caller.world();
    match stuck {
        None => world.sites.replant(),
        Some(stuck) if stuck >= POLLING_AFTER && world.has_company(id) => {
            // A loop that may well end by itself is not worth the run's exactness.
            if let Some((site, may_end)) = trace.polling_site()
                && !world.sites.contains(site)
                && (!may_end || world.restart.is_possible())
            {
                plant(caller, site);
                caller.pause(Pause::Poll);
            }
        }
        Some(_) => {}
    }
}

/// Steps on to the place where an idempotent loop gives way.
fn arrive(caller: &mut Caller, context: &mut Context, cycle: Cycle, steps_left: usize) {
    let rounds = caller.task().rounds;
    let stops = &cycle.stops;
    let is_trying_stops = stops.len() > 1 && rounds < ROUNDS * stops.len();
    if State::of(context)
        != stops[if is_trying_stops {
            rounds % stops.len()
        } else {
            0
        }]
    {
        // If it never arrives, another process has ended the loop through shared memory.
        if let Some(steps_left) = steps_left.checked_sub(1) {
            step(caller, context, Stepping::Arriving { cycle, steps_left });
        }
        return;
    }
    caller.task().patience.expect_spin();
    if is_trying_stops {
        caller.task().rounds += 1;
        caller.pause(Pause::Poll);
    } else {
        caller.task().rounds = 0;
        wait_for_change(caller, cycle.reads);
    }
}

/// Stays parked for as long as the loop would only go round again.
fn wait_for_change(caller: &mut Caller, reads: Vec<usize>) {
    let (id, watch) = (caller.thread(), Watch::new(&reads));
    let mut pause = Pause::Poll;
    if reads.iter().any(|&at| caller.world().links.shares(at)) {
        let why = "it waited on memory that it shares with another process";
        caller.machine().inexact(why);
    }
    while !watch.has_changed() && !caller.is_interrupted() {
        caller.world().begin_wait(id, Waiting::Spin(reads.clone()));
        caller.pause(pause);
        caller.world().end_wait(id);
        pause = Pause::Spin;
    }
}

/// Starts the run again with a yield at `site`, or failing that plants one now.
fn plant(caller: &mut Caller, site: usize) {
    let world = caller.world();
    if world.restart.is_possible()
        && !world.sites.contains(site)
        && let Some(site) = world.sites.describe(site)
        && world.machine.run.rewind(site, world.restart.output())
    {
        world.actions.restore_inherited();
        let errno = world.restart.exec(world.links.files.keys().copied());
        let cause = std::io::Error::from_raw_os_error(errno);
        world.machine.refuse(format!(
            "cannot start the program again, with a yield in the loop where it spins: {cause}"
        ));
    }
    let why = "a thread waited in a loop that counts its turns, after the program had done \
               things that rule out starting it again";
    world.machine.inexact(why);
    world.sites.add(site);
}

/// The thread is at a planted yield.
fn reach_site(caller: &mut Caller, context: &mut Context) {
    caller.give_way(Pause::Poll);
    let sites = &mut caller.world().sites;
    sites.hits += 1;
    sites.lift();
    match sites.hits {
        MOST_HITS.. => {}
        hits if hits.is_multiple_of(HITS_PER_LOOK) => {
            look(caller, context, Trace::new(LOOK_AT_SITE), None);
        }
        _ => step(caller, context, Stepping::Over),
    }
}
