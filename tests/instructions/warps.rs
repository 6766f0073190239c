//! Runs a form over all its rows, and again in the ways that an engine treats differently:
//! with operands that are the same in all lanes, and with some lanes switched off.

use crate::cuda::{Gpu, Shape};
use crate::form::Form;
use crate::operands::{ALL_ROWS, LANES};

const ALL_LANES: u32 = u32::MAX;
/// Leaves out the first and the last lane, and runs of each length up to four.
const SOME_LANES: u32 = 0x6c38_f0b6;
/// What a result register holds beforehand.
const UNWRITTEN: u64 = 0xa5a5_a5a5_a5a5_a5a5;

/// For each output of a form, its value in every row.
pub type Answers = Vec<Vec<u64>>;

/// What one warp computes.
#[derive(Clone, Copy)]
struct Warp {
    /// Lane k takes its inputs from row `first_row + k`,
    first_row: usize,
    /// except for the inputs in this mask, which all lanes take from `shared_row`.
    shared: u32,
    shared_row: usize,
    /// The registers that are loaded so that an engine can know them to be the same in all lanes.
    uniform: u32,
    active: u32,
    /// The plainly run warp that must give the same answers.
    twin: Option<usize>,
}

impl Warp {
    fn row(&self, input: usize, lane: usize) -> usize {
        if self.shared >> input & 1 == 1 {
            self.shared_row
        } else {
            self.first_row + lane
        }
    }
}

fn plan(inputs: usize) -> Vec<Warp> {
    let plain = Warp {
        first_row: 0,
        shared: 0,
        shared_row: 0,
        uniform: 0,
        active: ALL_LANES,
        twin: None,
    };
    let first_rows = (0..ALL_ROWS).step_by(LANES);
    let mut warps: Vec<_> = first_rows
        .map(|first_row| Warp { first_row, ..plain })
        .collect();
    warps.push(Warp {
        active: SOME_LANES,
        twin: Some(0),
        ..plain
    });

    let all_inputs = (1 << inputs) - 1;
    let all_shared = (0..LANES).map(|row| (all_inputs, row));
    let one_shared = (0..inputs).flat_map(|input| [3, 12, 21, 30].map(|row| (1 << input, row)));
    for (shared, shared_row) in all_shared.chain(one_shared) {
        let original = Warp {
            shared,
            shared_row,
            ..plain
        };
        let copy = Warp {
            uniform: shared,
            twin: Some(warps.len()),
            ..original
        };
        let outputs = if shared_row % 2 == 0 { 0 } else { !all_inputs };
        warps.extend([
            original,
            copy,
            Warp {
                active: SOME_LANES,
                uniform: shared | outputs,
                ..copy
            },
        ]);
    }
    warps
}

/// The form's answers, once every way of running it has given the same ones.
pub fn run(gpu: &Gpu, form: &Form) -> Result<Answers, String> {
    let (warps, words) = (plan(form.inputs.len()), form.record_words());
    let mut records = vec![UNWRITTEN; warps.len() * words];
    for (warp, record) in warps.iter().zip(records.chunks_mut(words)) {
        record[0] = Form::control(warp.active, warp.uniform);
        for (index, input) in form.inputs.iter().enumerate() {
            let rows = input.rows();
            for lane in 0..LANES {
                record[Form::slot(index) + lane] = rows[warp.row(index, lane)];
            }
        }
    }
    let shape = Shape {
        grid: [warps.len() as u32, 1, 1],
        block: [LANES as u32, 1, 1],
        shared_bytes: 0,
    };
    let module = gpu.load(&form.ptx())?;
    gpu.run(&module, "form", shape, &mut records)?;
    gpu.unload(module)?;

    let mut answers = Answers::new();
    for (index, output) in form.outputs.iter().enumerate() {
        let (slot, mask) = (
            Form::slot(form.inputs.len() + index),
            output.set.kind.mask(),
        );
        let answer = |warp: usize, lane: usize| records[warp * words + slot + lane] & mask;
        for (number, warp) in warps.iter().enumerate() {
            let Some(twin) = warp.twin else { continue };
            for lane in 0..LANES {
                let is_active = warp.active >> lane & 1 == 1;
                let expected = if is_active {
                    answer(twin, lane)
                } else {
                    UNWRITTEN & mask
                };
                let found = answer(number, lane);
                if found != expected {
                    return Err(format!(
                        "with lanes {:#x} active and registers {:#b} uniform, lane {lane} with{} \
                         gives {} = {found:x}, not {expected:x}",
                        warp.active,
                        warp.uniform & 0xff,
                        describe(form, |input| warp.row(input, lane)),
                        output.name,
                    ));
                }
            }
        }
        answers.push(
            (0..ALL_ROWS)
                .map(|row| answer(row / LANES, row % LANES))
                .collect(),
        );
    }
    Ok(answers)
}

/// The form's inputs as text, each from the row that `row_of` gives for its index.
pub fn describe(form: &Form, row_of: impl Fn(usize) -> usize) -> String {
    let inputs = form.inputs.iter().enumerate();
    inputs
        .map(|(index, input)| format!(" {}={:x}", input.name, input.rows()[row_of(index)]))
        .collect()
}
