//! One line of a file in `forms/`, and the kernel that runs it.
//!
//! Each block of that kernel is one warp with a record of its own, in 64-bit words: a control
//! word, a word of padding, 32 words for each register, and 16 bytes of scratch for each lane.

use std::fmt::Write;

use crate::operands::{INPUT_NAMES, Kind, LANES, Set, Sets};

const OUTPUT_NAMES: &str = "de";
const HEADER_WORDS: usize = 2;

/// A register that the kernel loads before the instructions, or stores after them too.
pub struct Register<'a> {
    pub name: char,
    pub set: &'a Set,
}

impl Register<'_> {
    /// This input's value in every row.
    pub fn rows(&self) -> &[u64] {
        &self.set.rows[INPUT_NAMES.find(self.name).expect("an input")]
    }
}

/// How closely an answer must match the recorded one.
#[derive(Clone, Copy, PartialEq)]
pub enum Tolerance {
    Exact,
    /// Exact, except that PTX does not say which NaN results.
    AnyNan,
    /// The manual's error bound, as a fraction of the result or of `floor`, whichever is larger.
    Within {
        bound: f64,
        floor: f64,
    },
}

impl Tolerance {
    fn parse(note: &str) -> Option<Self> {
        let (bound, floor) = match note.split_once(" error 2^") {
            None if note.is_empty() => return Some(Self::Exact),
            None if note == "any NaN" => return Some(Self::AnyNan),
            Some(("relative", bound)) => (bound, f32::MIN_POSITIVE.into()),
            Some(("absolute", bound)) => (bound, 1.0),
            _ => return None,
        };
        Some(Self::Within {
            bound: bound.parse::<f64>().ok()?.exp2(),
            floor,
        })
    }
}

pub struct Form<'a> {
    instructions: String,
    pub inputs: Vec<Register<'a>>,
    pub outputs: Vec<Register<'a>>,
    temporaries: Vec<Register<'a>>,
    pub tolerance: Tolerance,
}

impl<'a> Form<'a> {
    pub fn parse(line: &str, sets: &'a Sets) -> Result<Self, String> {
        let (mut rest, note) = line.split_once("//").unwrap_or((line, ""));
        let mut form = Self {
            instructions: String::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            temporaries: Vec::new(),
            tolerance: Tolerance::parse(note.trim()).ok_or("unknown tolerance")?,
        };
        while let Some((before, after)) = rest.split_once(':') {
            let end = after.find(|c: char| !c.is_alphanumeric() && c != '_');
            let (set, after) = after.split_at(end.unwrap_or(after.len()));
            let name = before
                .chars()
                .next_back()
                .ok_or("a `:` without a register")?;
            let set = sets.get(set).ok_or(format!("no operand set `{set}`"))?;
            let role = match name {
                _ if INPUT_NAMES.contains(name) => &mut form.inputs,
                _ if OUTPUT_NAMES.contains(name) => &mut form.outputs,
                _ => &mut form.temporaries,
            };
            role.push(Register { name, set });
            form.instructions += before;
            rest = after;
        }
        form.instructions += rest;
        form.inputs.sort_by_key(|input| input.name);
        if form.outputs.is_empty() {
            return Err("no result register `d` or `e`".into());
        }
        Ok(form)
    }

    /// Where in a record the lanes of a register start, counting the inputs and then the outputs.
    pub fn slot(index: usize) -> usize {
        HEADER_WORDS + index * LANES
    }

    fn scratch(&self) -> usize {
        Self::slot(self.inputs.len() + self.outputs.len())
    }

    pub fn record_words(&self) -> usize {
        self.scratch() + 2 * LANES
    }

    /// The control word of a warp that runs the instructions in the lanes of `active`. Each
    /// register in the mask `uniform` is loaded from lane 0's address by all lanes.
    pub fn control(active: u32, uniform: u32) -> u64 {
        u64::from(uniform) << 32 | u64::from(active)
    }

    /// A module whose kernel `form` takes the address of the records.
    pub fn ptx(&self) -> String {
        let (mut declarations, mut loads, mut stores) =
            (String::new(), String::new(), String::new());
        let loaded = self.inputs.iter().chain(&self.outputs);
        for Register { name, set } in loaded.clone().chain(&self.temporaries) {
            let _ = match set.kind {
                Kind::Predicate => writeln!(declarations, ".reg .pred {name};"),
                Kind::Float {
                    bits: bits @ 32.., ..
                } => writeln!(declarations, ".reg .f{bits} {name};"),
                kind => writeln!(declarations, ".reg .b{} {name};", kind.bits()),
            };
        }
        for (index, Register { name, set }) in loaded.enumerate() {
            let (offset, bits) = (8 * Self::slot(index), set.kind.bits());
            let (from, to) = (format!("[source+{offset}]"), format!("[own+{offset}]"));
            let (load, store) = match set.kind {
                Kind::Predicate => (
                    format!("ld.global.u32 word, {from}; setp.ne.u32 {name}, word, 0;"),
                    format!("selp.u32 word, 1, 0, {name}; st.global.u32 {to}, word;"),
                ),
                _ => (
                    format!("ld.global.b{bits} {name}, {from};"),
                    format!("st.global.b{bits} {to}, {name};"),
                ),
            };
            let _ = writeln!(
                loads,
                "mov.u64 source, record; and.b32 word, uniform, {}; setp.eq.u32 flag, word, 0;\n\
                 @flag mov.u64 source, own; {load}",
                1 << index
            );
            if index >= self.inputs.len() {
                stores += &store;
            }
        }
        format!(
            ".version 7.8\n.target sm_80\n.address_size 64\n\
             .visible .entry form(.param .u64 records) {{\n\
             .shared .align 16 .b8 shared_cells[512];\n\
             .local .align 16 .b8 local_cell[16];\n\
             .reg .u64 record, own, source, global_cell, shared_cell;\n\
             .reg .u32 lane, word, active, uniform;\n.reg .pred flag;\n{declarations}\
             ld.param.u64 record, [records];\n\
             mov.u32 word, %ctaid.x; mad.wide.u32 record, word, {record_bytes}, record;\n\
             mov.u32 lane, %tid.x; mad.wide.u32 own, lane, 8, record;\n\
             mad.wide.u32 global_cell, lane, 16, record; add.u64 global_cell, global_cell, {scratch};\n\
             mov.u64 shared_cell, shared_cells; mad.wide.u32 shared_cell, lane, 16, shared_cell;\n\
             ld.global.u32 active, [record]; ld.global.u32 uniform, [record+4];\n{loads}\
             shr.u32 word, active, lane; and.b32 word, word, 1; setp.eq.u32 flag, word, 0;\n\
             @flag bra done;\n{instructions};\ndone:\n{stores}\nret;\n}}\n",
            record_bytes = 8 * self.record_words(),
            scratch = 8 * self.scratch(),
            instructions = self.instructions,
        )
    }
}
