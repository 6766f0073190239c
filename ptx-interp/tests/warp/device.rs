//! A device with plain memory, which runs the warps of one block in turn.

use ptx_interp::{
    Block, Device, Error, Fault, Kernel, Linked, Module, Program, Quantum, Reduction, Region, Stop,
    Warp,
};

pub const HEADER: &str = ".version 7.0\n.target sm_80\n.address_size 64\n";

/// The words of the buffer that a kernel gets as its only parameter.
pub const OUT_WORDS: usize = 256;

#[derive(Default)]
pub struct Mock {
    allocations: Vec<(u64, Vec<u8>, bool)>,
    pub printed: String,
    pub slept: u64,
}

impl Mock {
    pub fn allocate(&mut self, bytes: Vec<u8>, writable: bool) -> u64 {
        let start = self.next_address();
        self.allocations.push((start, bytes, writable));
        start
    }

    fn next_address(&self) -> u64 {
        self.allocations
            .last()
            .map_or(0x8000_0000_0000, |(start, ..)| start + (1 << 32))
    }
}

// SAFETY: each region is a vector that lives, and is not resized, until it is freed.
unsafe impl Device for Mock {
    fn region(&mut self, address: u64) -> Option<Region> {
        let holds = |(start, bytes, _): &&mut (u64, Vec<u8>, bool)| {
            address.wrapping_sub(*start) < bytes.len() as u64
        };
        let (start, bytes, writable) = self.allocations.iter_mut().find(holds)?;
        Some(Region {
            start: *start,
            len: bytes.len() as u64,
            host: bytes.as_mut_ptr(),
            writable: *writable,
        })
    }

    fn malloc(&mut self, size: u64) -> u64 {
        if size > 1 << 16 {
            0
        } else {
            self.allocate(vec![0; size as usize], true)
        }
    }

    fn free(&mut self, address: u64) -> bool {
        let found = self
            .allocations
            .iter_mut()
            .skip(1)
            .find(|(start, bytes, _)| *start == address && !bytes.is_empty());
        found.map(|(_, bytes, _)| *bytes = Vec::new()).is_some()
    }

    fn print(&mut self, text: &[u8]) {
        self.printed += &String::from_utf8_lossy(text);
    }

    fn clock(&mut self, executed: u64) -> u64 {
        executed
    }

    fn sleep(&mut self, nanoseconds: u64) {
        self.slept += nanoseconds;
    }
}

#[derive(Debug, PartialEq)]
pub enum Failure {
    Error(Error),
    Fault(Fault),
    /// It was still running, or waiting at a barrier, after all its rounds.
    Unfinished,
    TooLarge,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Error(error)
    }
}

pub struct Launch {
    pub program: Program,
    pub device: Mock,
    pub size: [u32; 3],
    /// How many blocks the same warps run, one after another.
    pub blocks: u32,
    pub dynamic_shared: usize,
    pub quantum: Quantum,
    pub rounds: usize,
    pub warps: Vec<Warp>,
}

impl Launch {
    /// Links the modules. The first allocation is the kernel's buffer.
    pub fn new(texts: &[&str], portable: bool) -> Result<Launch, Failure> {
        let parse =
            |(index, text): (usize, &&str)| Module::parse(&format!("{index}.ptx"), text.as_bytes());
        let linked = Linked::link(
            texts
                .iter()
                .enumerate()
                .map(parse)
                .collect::<Result<_, _>>()?,
        )?;
        if linked
            .variables()
            .iter()
            .any(|variable| variable.size > 1 << 16)
        {
            return Err(Failure::TooLarge);
        }
        let mut device = Mock::default();
        device.allocate(vec![0; 4 * OUT_WORDS], true);
        let addresses = (0..linked.variables().len() as u64)
            .map(|index| device.next_address() + (index << 32))
            .collect();
        let program = linked.place(addresses);
        for (index, variable) in program.variables().iter().enumerate() {
            let mut bytes = vec![0; variable.size as usize];
            program.initialise(index, &mut bytes)?;
            device.allocate(bytes, !variable.constant);
        }
        Ok(Launch {
            program: if portable {
                program.portable()
            } else {
                program
            },
            device,
            size: [32, 1, 1],
            blocks: 1,
            dynamic_shared: 0,
            quantum: Quantum {
                back_edges: 100,
                sync_points: u32::MAX,
            },
            rounds: 100_000,
            warps: Vec::new(),
        })
    }

    /// Runs the kernel `k`, and returns the buffer.
    pub fn run(&mut self) -> Result<Vec<u32>, Failure> {
        let kernel = self.program.kernel("k")?.ok_or(Failure::Unfinished)?;
        if kernel.shared_bytes > 1 << 16 {
            return Err(Failure::TooLarge);
        }
        let threads: u32 = self.size.iter().product();
        self.warps
            .resize_with(threads.div_ceil(32) as usize, Warp::new);
        for (warp, index) in self.warps.iter_mut().zip(0..) {
            warp.start(
                &self.program,
                &kernel,
                index,
                u32::MAX >> 32u32.saturating_sub(threads - 32 * index),
            )?;
        }
        for index in 1..self.blocks {
            self.run_block(&kernel, index - 1)?;
            self.warps
                .iter_mut()
                .for_each(|warp| warp.restart(&self.program));
        }
        self.run_block(&kernel, self.blocks - 1)
    }

    fn run_block(&mut self, kernel: &Kernel, index: u32) -> Result<Vec<u32>, Failure> {
        let mut block = Block {
            grid: [self.blocks, 1, 1],
            size: self.size,
            index: [index, 0, 0],
            multiprocessor: 0,
            multiprocessors: 1,
            launch: 1,
            params: &self.device.allocations[0].0.to_le_bytes(),
            shared: &mut vec![0; kernel.shared_bytes as usize + self.dynamic_shared],
        };
        for _ in 0..self.rounds {
            let (mut running, mut waiting) = (false, Vec::new());
            for warp in &mut self.warps {
                match warp.run(&self.program, &mut block, &mut self.device, self.quantum) {
                    Stop::Barrier(arrival) if arrival.waits => waiting.push((warp, arrival)),
                    Stop::Quantum | Stop::Barrier(_) => running = true,
                    Stop::Exited => {}
                    Stop::Fault(fault) => return Err(Failure::Fault(*fault)),
                    Stop::Error(error) => return Err(Failure::Error(*error)),
                }
            }
            if running {
                continue;
            }
            let Some(&(_, first)) = waiting.first() else {
                return Ok(self.device.allocations[0]
                    .1
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&word| u32::from_le_bytes(word))
                    .collect());
            };
            let votes: u32 = waiting
                .iter()
                .map(|(_, arrival)| arrival.votes.count_ones())
                .sum();
            let reduced = match first.reduction {
                Some(Reduction::All) => waiting
                    .iter()
                    .all(|(_, arrival)| arrival.votes == arrival.lanes)
                    .into(),
                Some(Reduction::Any) => votes.min(1),
                _ => votes,
            };
            waiting
                .into_iter()
                .for_each(|(warp, _)| warp.release(reduced));
        }
        Err(Failure::Unfinished)
    }
}

/// The line of a module made by [`module`] on which a `body` starts, if `outside` is one line.
pub const BODY_LINE: u32 = 9;

/// A module whose kernel `k` runs `body` with the lane in `%t`, the buffer in `%base`, and the address
/// of the lane's own word in `%own`. Lanes that reach its end store `%v` there.
pub fn module(outside: &str, body: &str) -> String {
    format!(
        "{HEADER}{outside}
.entry k(.param .u64 out) {{
.reg .b32 %t, %v, %r<16>; .reg .b64 %base, %own, %d<16>; .reg .pred %p<8>;
mov.u32 %t, %tid.x; ld.param.u64 %base, [out];
mad.wide.u32 %own, %t, 4, %base;
{body}
st.u32 [%own], %v;
ret;
}}\n"
    )
}

/// Runs with and without simplification and vector instructions, which must agree.
pub fn run_modules(texts: &[&str], prepare: impl Fn(&mut Launch)) -> Result<Vec<u32>, Failure> {
    let [fast, portable] = [false, true].map(|portable| {
        let mut launch = match Launch::new(texts, portable) {
            Ok(launch) => launch,
            Err(failure) => return (Err(failure), Vec::new(), Vec::new()),
        };
        prepare(&mut launch);
        let outcome = launch.run();
        let executed: Vec<_> = launch.warps.iter().map(Warp::executed).collect();
        // A site means something only to its own program.
        let places = match &outcome {
            Err(Failure::Fault(fault)) => (fault.stack.iter())
                .map(|&site| launch.program.locate(site))
                .collect(),
            _ => Vec::new(),
        };
        (outcome, executed, places)
    });
    let context = format!("in:\n{}", texts[0]);
    match (&fast.0, &portable.0) {
        (Err(Failure::Fault(a)), Err(Failure::Fault(b))) => {
            assert_eq!((&a.kind, a.lane), (&b.kind, b.lane), "{context}")
        }
        (a, b) => assert_eq!(a, b, "{context}"),
    }
    assert_eq!((fast.1, fast.2), (portable.1, portable.2), "{context}");
    fast.0
}

pub fn run(outside: &str, body: &str) -> Result<Vec<u32>, Failure> {
    run_modules(&[&module(outside, body)], |_| {})
}

/// Checks the `%v` of each lane.
#[track_caller]
pub fn check(outside: &str, body: &str, expected: impl Fn(u32) -> u32) {
    assert_eq!(
        run(outside, body).unwrap()[..32],
        (0..32).map(expected).collect::<Vec<_>>()
    );
}

#[track_caller]
pub fn fault(outside: &str, body: &str) -> Fault {
    match run(outside, body) {
        Err(Failure::Fault(fault)) => fault,
        other => panic!("expected a fault, got {other:?}"),
    }
}
