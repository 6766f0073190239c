//! The kernels, with their launch shapes and inputs. Each one's text is in `sources/NAME.cl`.

use std::path::{Path, PathBuf};

use oorandom::Rand32;

/// The type of a kernel's results, which says how closely two sides must agree.
#[derive(Clone, Copy)]
pub enum Element {
    Byte,
    U32,
    F32,
    F64,
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::U32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// A kernel argument after the first, which is always the zeroed output buffer.
#[derive(Clone, Copy)]
pub enum Input {
    Int(u32),
    /// So many floats in `[0, 1)`.
    Floats(u32),
    /// So many doubles in `[0, 1)`.
    Doubles(u32),
    /// So many integers below a bound.
    Below(u32, u32),
    /// So many integers that rise from zero in steps below a bound.
    Rising(u32, u32),
}

/// An argument as it is handed to a device.
pub enum Value {
    Int(u32),
    Buffer(Vec<u8>),
}

impl Input {
    fn generate(self, random: &mut Rand32) -> Value {
        let mut sum = 0;
        Value::Buffer(match self {
            Self::Int(value) => return Value::Int(value),
            Self::Floats(n) => (0..n)
                .flat_map(|_| random.rand_float().to_le_bytes())
                .collect(),
            Self::Doubles(n) => (0..n)
                .flat_map(|_| f64::from(random.rand_float()).to_le_bytes())
                .collect(),
            Self::Below(n, bound) => (0..n)
                .flat_map(|_| random.rand_range(0..bound).to_le_bytes())
                .collect(),
            Self::Rising(n, bound) => (0..n)
                .flat_map(|_| {
                    let next = sum + random.rand_range(0..bound);
                    std::mem::replace(&mut sum, next).to_le_bytes()
                })
                .collect(),
        })
    }
}

/// The threads of a launch, and of each of its blocks, along x and y.
#[derive(Clone, Copy)]
pub struct Shape {
    pub threads: [u32; 2],
    pub block: [u32; 2],
}

const fn line(threads: u32) -> Shape {
    Shape {
        threads: [threads, 1],
        block: [256, 1],
    }
}

/// Wide blocks, along which PoCL vectorises.
const fn rows(side: u32) -> Shape {
    Shape {
        threads: [side, side],
        block: [64, 4],
    }
}

const fn tiles(side: u32) -> Shape {
    Shape {
        threads: [side, side],
        block: [16, 16],
    }
}

pub struct Kernel {
    pub name: &'static str,
    pub kind: &'static str,
    pub shape: Shape,
    pub output: (Element, u32),
    pub inputs: &'static [Input],
}

impl Kernel {
    pub fn source(&self) -> PathBuf {
        sources().join(self.name).with_extension("cl")
    }

    pub fn output_size(&self) -> usize {
        self.output.0.size() * self.output.1 as usize
    }

    /// All the arguments. They are the same in every process.
    pub fn arguments(&self) -> Vec<Value> {
        let mut random = Rand32::new(1);
        let mut arguments = vec![Value::Buffer(vec![0; self.output_size()])];
        arguments.extend(self.inputs.iter().map(|input| input.generate(&mut random)));
        arguments
    }
}

/// The header that goes before every kernel's text.
pub fn prelude() -> PathBuf {
    sources().join("prelude.h")
}

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/kernels/sources")
}

const K: u32 = 1 << 10;
const M: u32 = 1 << 20;

/// Sized so that a launch takes PoCL a millisecond or more. No matrix has a power of two as its
/// side, where cache conflicts would punish PoCL's walk down a column.
#[rustfmt::skip]
pub const KERNELS: &[Kernel] = {
    use Element::{Byte, F32, F64, U32};
    use Input::{Below, Doubles, Floats, Int, Rising};
    const fn kernel(name: &'static str, kind: &'static str, shape: Shape, output: (Element, u32), inputs: &'static [Input]) -> Kernel {
        Kernel { name, kind, shape, output, inputs }
    }
    const GRID: u32 = 1984;
    const MATRIX: u32 = 320;
    &[
        kernel("triad",         "streaming",           line(4 * M),   (F32, 4 * M),           &[Floats(4 * M), Floats(4 * M), Int(4 * M)]),
        kernel("greyscale",     "bytes, strided",      line(4 * M),   (Byte, 4 * M),          &[Below(3 * M, u32::MAX)]),
        kernel("transpose",     "shared memory",       tiles(GRID),   (F32, GRID * GRID),     &[Floats(GRID * GRID), Int(GRID)]),
        kernel("matmul",        "dense algebra",       rows(MATRIX),  (F32, MATRIX * MATRIX), &[Floats(MATRIX * MATRIX), Floats(MATRIX * MATRIX), Int(MATRIX)]),
        kernel("matmul_tiled",  "dense, barriers",     tiles(MATRIX), (F32, MATRIX * MATRIX), &[Floats(MATRIX * MATRIX), Floats(MATRIX * MATRIX), Int(MATRIX)]),
        kernel("spmv",          "sparse algebra",      line(128 * K), (F32, 128 * K),         &[Rising(128 * K + 1, 32), Below(4 * M, 128 * K), Floats(4 * M), Floats(128 * K)]),
        kernel("stencil",       "stencil",             rows(GRID),    (F32, GRID * GRID),     &[Floats(GRID * GRID), Int(GRID)]),
        kernel("reduce",        "reduction",           line(M),       (F32, 4 * K),           &[Floats(2 * M)]),
        kernel("scan",          "prefix sum",          line(M),       (U32, M),               &[Below(M, 1000)]),
        kernel("bitonic",       "sort",                line(64 * K),  (U32, 128 * K),         &[Below(128 * K, u32::MAX)]),
        kernel("histogram",     "atomics",             line(2 * M),   (U32, K),               &[Below(2 * M, K)]),
        kernel("search",        "dependent gathers",   line(128 * K), (U32, 128 * K),         &[Rising(100 * K, 20), Below(128 * K, M), Int(100 * K)]),
        kernel("mandelbrot",    "divergent loop",      rows(512),     (U32, 512 * 512),       &[Int(512)]),
        kernel("nbody",         "f64",                 line(2 * K),   (F64, 6 * K),           &[Doubles(8 * K), Int(2 * K)]),
        kernel("black_scholes", "transcendental",      line(512 * K), (F32, 512 * K),         &[Floats(512 * K), Floats(512 * K), Floats(512 * K)]),
        kernel("hash",          "integer",             line(256 * K), (U32, 256 * K),         &[Below(256 * K, u32::MAX), Int(32)]),
        kernel("convolution",   "image filter",        tiles(720),    (F32, 720 * 720),       &[Floats(720 * 720), Floats(25), Int(720)]),
        kernel("kmeans",        "clustering",          line(128 * K), (U32, 128 * K),         &[Floats(8 * 128 * K), Floats(8 * 16), Int(128 * K), Int(8), Int(16)]),
        kernel("crc",           "table look-ups",      line(64 * K),  (U32, 64 * K),          &[Below(M, u32::MAX), Int(64)]),
    ]
};
