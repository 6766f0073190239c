//! A warp: its loop, and the operations that change which lanes run.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::builtins::Builtin;
use super::collective::Party;
use super::frames::Point;
use super::groups::Group;
use super::interface::{Arrival, Block, Device, FaultKind, Quantum, Site, Stop};
use super::machine::{Cursor, Machine, Pause, Place, Turn};
use super::memory::{Memories, Regions};
use super::program::{Kernel, Program};
use super::registers::Row;
use super::waiting::{AtBarrier, Halt, Lanes, lowest};
use crate::error::Error;
use crate::ir::{Kind, Op};
use crate::link::FunctionId;
use crate::types::lanes_of;

/// Up to 32 threads of a kernel. Starting it again reuses its storage.
#[derive(Default)]
pub struct Warp {
    /// The program's serial number and the kernel, unless the warp has not started or cannot go on.
    running: Option<(u64, FunctionId)>,
    index: u32,
    /// The lanes that it started with.
    threads: u32,
    static_shared: u32,
    lanes: Lanes,
    local: Vec<Row>,
    regions: Regions,
    turn: Turn,
    executed: u64,
    /// The result of a barrier that has completed.
    reduced: Option<u32>,
    /// Whether the latest barrier has a use for its result.
    reduces: bool,
}

impl std::fmt::Debug for Warp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Warp")
            .field("index", &self.index)
            .field("executed", &self.executed)
            .finish_non_exhaustive()
    }
}

impl Warp {
    /// A warp with no lanes.
    pub fn new() -> Warp {
        Warp::default()
    }

    /// Puts the lanes of the mask `lanes` at the start of a kernel of `program`.
    pub fn start(
        &mut self,
        program: &Program,
        kernel: &Kernel,
        warp_in_block: u32,
        lanes: u32,
    ) -> Result<(), Error> {
        let code = program.code(kernel.id).map_err(Error::clone)?;
        self.lanes.frames.clear();
        let shared = program.shared_layout(kernel.id);
        let at = (self
            .lanes
            .frames
            .enter(kernel.id, code, shared, None, lanes))
        .expect("one function alone never overflows the stack");
        (self.running, self.index) = (Some((program.serial, kernel.id)), warp_in_block);
        (self.threads, self.static_shared) = (lanes, shared.bytes);
        self.begin(at);
        Ok(())
    }

    /// Starts a warp that has exited again, as the same warp of another block of the same launch. That is
    /// faster than [`start`](Warp::start): it keeps what it worked out from the parameters, from the
    /// launch's shape and from its threads' indices.
    ///
    /// # Panics
    ///
    /// If the warp has not run a kernel of `program` to its end.
    pub fn restart(&mut self, program: &Program) {
        let code = (self.running)
            .filter(|&(serial, _)| serial == program.serial && self.lanes.groups.alive == 0)
            .and_then(|(_, kernel)| program.code(kernel).ok())
            .expect("a warp restarts only a kernel that it has finished");
        let at = self.lanes.frames.reenter(code, self.threads);
        self.begin(at);
    }

    #[inline(always)]
    fn begin(&mut self, at: Point) {
        let lanes = self.threads;
        self.lanes.groups.start(Group { lanes, at });
        self.local.clear();
        (self.turn, self.executed, self.reduced) = (Turn::default(), 0, None);
    }

    /// Runs until the warp must yield. After a fault or an error it counts as exited.
    ///
    /// # Panics
    ///
    /// If `program` is not the one that the warp was started with.
    pub fn run(
        &mut self,
        program: &Program,
        block: &mut Block<'_>,
        device: &mut dyn Device,
        quantum: Quantum,
    ) -> Stop {
        let Some((serial, kernel)) = self.running else {
            return Stop::Exited;
        };
        assert_eq!(
            serial, program.serial,
            "a warp runs only the program that it was started with"
        );
        if let Some(reduced) = self.reduced.take() {
            self.lanes
                .pass_barrier(program, self.reduces.then_some(reduced));
        }
        let machine = &mut Machine {
            memory: Memories::new(
                device,
                &program.placed,
                block,
                &mut self.local,
                &mut self.regions,
            ),
            place: Place {
                block,
                warp: self.index,
                static_shared: self.static_shared,
            },
            alive: 0,
            back_edges: quantum.back_edges.max(1),
            sync_points: if quantum.sync_points == u32::MAX {
                u64::MAX
            } else {
                quantum.sync_points.max(1).into()
            },
            turn: self.turn,
            skipped: 0,
            paused: None,
        };
        let mut run = Run {
            program,
            kernel,
            machine,
            met: None,
            lanes: &mut self.lanes,
            executed: &mut self.executed,
        };
        let halt = loop {
            if let Err(halt) = run.advance() {
                break halt;
            }
        };
        self.turn = run.machine.turn;
        // Building the result here, in place, makes a barrier much cheaper than passing it up would.
        match (halt, run.met) {
            (Halt::Quantum, _) => Stop::Quantum,
            (Halt::Exited, _) => Stop::Exited,
            (Halt::Barrier, Some(met)) => self.stop_at(self.lanes.arrival_of(met)),
            (Halt::Barrier, None) => self.stop_at(self.lanes.arrival(program)),
            (Halt::Failed(stop), _) => {
                self.running = None;
                *stop
            }
        }
    }

    #[inline(always)]
    fn stop_at(&mut self, arrival: Arrival) -> Stop {
        self.reduces = arrival.reduction.is_some();
        if !arrival.waits {
            self.reduced = Some(0);
        }
        Stop::Barrier(arrival)
    }

    /// The barrier that the warp waits at has completed. `reduced` is the result for `bar.red`.
    #[inline]
    pub fn release(&mut self, reduced: u32) {
        let groups = &self.lanes.groups;
        if groups.ready.is_empty() && !groups.is_divided() {
            self.reduced = Some(reduced);
        }
    }

    /// The PTX instructions since [`start`](Warp::start). One counts once for each group of lanes that
    /// reaches it, whatever its guard says.
    pub fn executed(&self) -> u64 {
        self.executed
    }

    /// A lane that runs or waits at a barrier, and its call stack, innermost first.
    pub fn backtrace(&self) -> (u32, Vec<Site>) {
        let Lanes { groups, frames } = &self.lanes;
        let group = groups.ready.last().or(groups.blocked.first());
        group.map_or((0, Vec::new()), |group| {
            (group.lanes.trailing_zeros(), frames.stack(group.at))
        })
    }

    /// Hashes all the state that affects what the warp does next.
    pub fn fingerprint(&self, mut hasher: &mut dyn Hasher) {
        fingerprint(&self.lanes, &self.local, hasher);
        self.lanes.groups.fingerprint_patience(self.turn, hasher);
        self.reduced.hash(&mut hasher);
    }
}

fn fingerprint(lanes: &Lanes, local: &[Row], mut hasher: &mut dyn Hasher) {
    lanes.groups.fingerprint(hasher);
    lanes.frames.fingerprint(hasher);
    local
        .iter()
        .for_each(|row| u32::hash_slice(&row.0, &mut hasher));
}

/// One call of [`Warp::run`].
struct Run<'a, 'm, 'p> {
    program: &'p Program,
    kernel: FunctionId,
    machine: &'a mut Machine<'m>,
    lanes: &'a mut Lanes,
    executed: &'a mut u64,
    /// The barrier that the warp has reached, if it did so as one group.
    met: Option<AtBarrier<'p>>,
}

impl<'p> Run<'_, '_, 'p> {
    /// Runs one group for as long as it stays as it is.
    #[inline(always)]
    fn advance(&mut self) -> Result<(), Halt> {
        if self.lanes.groups.alive == 0 {
            return Err(Halt::Exited);
        }
        if self.machine.turn.back_edges == 0 {
            self.end_turn();
        }
        let Lanes { groups, frames } = &mut *self.lanes;
        let machine = &mut *self.machine;
        if !groups.ready.is_empty() && (machine.back_edges == 0 || machine.sync_points == 0) {
            return Err(Halt::Quantum);
        }
        let Some(mut group) = groups.ready.pop() else {
            return self.lanes.stall(self.program);
        };
        let (frame, file) = (&frames[group.at.frame()], frames.file(group.at.frame()));
        let steps = frames.steps(self.program, group.at.frame());
        let meeting = groups
            .meeting_point(group.lanes)
            .filter(|point| point.frame() == group.at.frame());
        let meeting = meeting.map(|point| Cursor::new(steps, point.pc()));
        let mut at = Cursor::new(steps, group.at.pc());
        (machine.alive, machine.memory.local_top) = (groups.alive, frame.local_top);
        machine.skipped = self.executed.wrapping_sub(at.first_ordinal.into());

        while Some(at) != meeting {
            match at.run(machine, file, group.lanes) {
                Some(next) => at = next,
                None => break,
            }
        }

        let (at, pause) = machine.paused.take().unwrap_or((at, Pause::Before));
        *self.executed = machine.executed_before(at);
        group.at = group.at.at(at.pc(steps));
        match pause {
            Pause::Before => {
                *self.executed = machine.skipped.wrapping_add(at.first_ordinal.into());
                groups.go(group);
                Ok(())
            }
            Pause::Control => {
                // The last step of a function stands for no instruction.
                *self.executed += u64::from(group.at.pc() as usize + 1 < steps.len());
                self.control(
                    group,
                    Party {
                        op: at.op(),
                        file,
                        lanes: group.lanes,
                    },
                )
            }
            Pause::Fault(fault) => Err(self.lanes.fault(group, fault.1, fault.0)),
        }
    }

    #[inline(never)]
    fn end_turn(&mut self) {
        let hash = self.lanes.groups.wants_hash().then(|| {
            let mut hasher = FxHasher::default();
            fingerprint(self.lanes, self.machine.memory.local, &mut hasher);
            hasher.finish()
        });
        self.lanes
            .groups
            .end_turn(std::mem::take(&mut self.machine.turn), hash);
    }

    #[inline(always)]
    fn control(
        &mut self,
        group: Group,
        party @ Party { op, file, lanes }: Party<'p>,
    ) -> Result<(), Halt> {
        match &op.kind {
            &Kind::Branch { target, join } => {
                let taken = op.guard.map_or(lanes, |guard| {
                    let bits = file.predicate(guard.predicate.into());
                    lanes & if guard.negated { !bits } else { bits }
                });
                self.part(
                    group,
                    join,
                    &[(taken, target), (lanes & !taken, group.at.pc() + 1)],
                );
            }
            Kind::Table { targets, join } => self.branch_by_table(group, party, targets, *join)?,
            &Kind::Call(Some(callee)) => {
                self.machine.count_back_edge();
                self.call(group, callee, party, op.src.len())?;
            }
            Kind::Call(None) => self.call_indirectly(group, party)?,
            Kind::Return => self.ret(group, party),
            Kind::Exit => self.exit(group),
            &Kind::Barrier(barrier) => {
                let (Some(id), Some(threads)) =
                    (file.common(op.src[0], lanes), file.common(op.src[1], lanes))
                else {
                    return Err(self.lanes.misuse(
                        group,
                        "the lanes of a warp give this barrier different ids or counts".into(),
                    ));
                };
                self.lanes.groups.blocked.push(group);
                if lanes == self.lanes.groups.alive {
                    self.met = Some(AtBarrier {
                        at: group.at,
                        party,
                        barrier,
                        id,
                        threads,
                    });
                    return Err(Halt::Barrier);
                }
            }
            &Kind::Collective(collective) => {
                self.lanes
                    .reach_collective(self.program, group, collective)?
            }
            Kind::Undefined(name) => {
                return Err(self.undefined(group, name));
            }
            _ => return Err(self.lanes.fault(group, lowest(lanes), FaultKind::Trap)),
        }
        Ok(())
    }

    #[cold]
    fn undefined(&self, group: Group, name: &str) -> Halt {
        Halt::error(
            self.program
                .undefined_at(self.lanes.frames.site(group.at), name),
        )
    }

    /// Sends each part of a group to its target. The last part runs first.
    #[inline(always)]
    fn part(&mut self, group: Group, join: Option<u32>, parts: &[(u32, u32)]) {
        let groups = &mut self.lanes.groups;
        if let (Some(join), [_, _, ..]) = (join, parts) {
            groups.expect(group.lanes, group.at.at(join));
        }
        for &(lanes, target) in parts {
            groups.go(Group {
                lanes,
                at: group.at.at(target),
            });
        }
        if parts.iter().any(|&(_, target)| target <= group.at.pc()) {
            self.machine.count_back_edge();
        }
    }

    #[inline(never)]
    fn branch_by_table(
        &mut self,
        group: Group,
        Party { op, file, lanes }: Party<'_>,
        targets: &[u32],
        join: Option<u32>,
    ) -> Result<(), Halt> {
        let mut parts = Vec::new();
        for (same, target) in partition(lanes, |lane| {
            targets.get(file.get(op.src[0], lane) as usize)
        }) {
            let trap = || self.lanes.fault(group, lowest(same), FaultKind::Trap);
            parts.push((same, *target.ok_or_else(trap)?));
        }
        self.part(group, join, &parts);
        Ok(())
    }

    #[inline(never)]
    fn call_indirectly(
        &mut self,
        group: Group,
        party @ Party { op, file, lanes }: Party<'_>,
    ) -> Result<(), Halt> {
        self.machine.count_back_edge();
        let arguments = op.src.len() - 1;
        let placed = &self.program.placed;
        for (same, address) in partition(lanes, |lane| file.get(op.src[arguments], lane)) {
            if same != lanes && lowest(same) == lowest(lanes) {
                self.lanes.groups.expect(lanes, group.at.next());
            }
            let Some(callee) = placed
                .function_at(address)
                .filter(|&id| !placed.linked.function(id).1.entry)
            else {
                return Err(self
                    .lanes
                    .fault(group, lowest(same), FaultKind::BadCall(address)));
            };
            self.call(
                Group {
                    lanes: same,
                    ..group
                },
                callee,
                Party {
                    lanes: same,
                    ..party
                },
                arguments,
            )?;
        }
        Ok(())
    }

    /// C and Fortran let a call disagree with its function, so arguments that are missing are 0.
    #[inline(never)]
    fn call(
        &mut self,
        group: Group,
        callee: FunctionId,
        party @ Party { op, file, lanes }: Party<'_>,
        arguments: usize,
    ) -> Result<(), Halt> {
        let linked = &self.program.placed.linked;
        if linked.function(callee).1.body.is_none() {
            let name = linked.function_name(callee);
            let undefined = || self.undefined(group, name);
            let outcome = Builtin::named(name)
                .ok_or_else(undefined)?
                .call(self.machine, party);
            outcome.map_err(|fault| self.lanes.fault(group, fault.1, fault.0))?;
            self.lanes.groups.go(Group {
                lanes,
                at: group.at.next(),
            });
            return Ok(());
        }
        let code = self
            .program
            .code(callee)
            .map_err(|error| Halt::error(error.clone()))?;
        let Some(at) = self.lanes.frames.enter(
            callee,
            code,
            self.program.shared_layout(self.kernel),
            Some(group.at),
            lanes,
        ) else {
            return Err(self
                .lanes
                .fault(group, lowest(lanes), FaultKind::StackOverflow));
        };
        let inner = self.lanes.frames.file(at.frame());
        for (&param, &argument) in code.function.params.iter().zip(&op.src[..arguments]) {
            inner.copy(param, file, argument, lanes);
        }
        self.lanes.groups.ready.push(Group { lanes, at });
        Ok(())
    }

    #[inline(never)]
    fn ret(&mut self, group: Group, Party { op, file, lanes }: Party<'_>) {
        let frames = &mut self.lanes.frames;
        let Some(call) = frames[group.at.frame()].caller else {
            return self.exit(group);
        };
        let (outer, Op { dst, .. }) = (
            frames.file(call.frame()),
            Cursor::new(frames.steps(self.program, call.frame()), call.pc()).op(),
        );
        for (index, &to) in dst.iter().enumerate() {
            match op.src.get(index) {
                Some(&result) => outer.copy(to, file, result, lanes),
                None => outer.write_uniform(to, lanes, 0),
            }
        }
        frames.leave(group.at.frame(), lanes);
        self.lanes.groups.go(Group {
            lanes,
            at: call.next(),
        });
    }

    #[inline(always)]
    fn exit(&mut self, group: Group) {
        let mut point = Some(group.at);
        while let Some(inside) = point {
            point = self.lanes.frames.leave(inside.frame(), group.lanes);
        }
        self.lanes.groups.exit(group.lanes);
        if !self.lanes.groups.blocked.is_empty() {
            self.lanes.complete_collectives(self.program);
        }
    }
}

/// The sets of lanes that have the same key, with that key, from the lowest lane up.
fn partition<K: PartialEq>(
    mut lanes: u32,
    key: impl Fn(usize) -> K,
) -> impl Iterator<Item = (u32, K)> {
    std::iter::from_fn(move || {
        let first = key(lanes_of(lanes).next()?);
        let same = lanes_of(lanes)
            .filter(|&lane| key(lane) == first)
            .fold(0, |same, lane| same | 1 << lane);
        lanes &= !same;
        Some((same, first))
    })
}
