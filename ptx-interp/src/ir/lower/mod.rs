//! A function's text to its operations.

mod compute;
mod control;
mod declare;
mod memory;
mod modifiers;
mod names;
mod operands;

use rustc_hash::FxHashMap;

use super::{Base, Constant, Function, Guard, Kind, Op, Reg, container, flow, simplify, slots};
use crate::error::{Error, Result};
use crate::link::{FunctionId, Placed};
use crate::ops::{Form, Opcode};
use crate::syntax::{Instruction, Loc, Position, Source, Span, Statement, statements};
use crate::types::Class;
use modifiers::Modifiers;
use names::{Names, Target};

/// The most registers that one function may name.
const MAX_REGISTERS: u32 = 1 << 22;

/// The most slots in a frame: 36 MiB of host memory for each warp.
const MAX_SLOTS: u32 = 1 << 18;

struct Lowerer<'a> {
    placed: &'a Placed,
    source: &'a Source,
    id: FunctionId,
    module: u32,
    function: Function,
    names: Names<'a>,
    /// The class of each register so far.
    classes: Vec<Class>,
    constants: FxHashMap<(Class, Constant), Reg>,
    /// Until the end, a branch holds an index into this.
    targets: Vec<Target<'a>>,
    /// Where each parameter whose address is taken has its copy, by its first register.
    homes: FxHashMap<u32, u32>,
    /// The operations that make those copies.
    prologue: Vec<Op>,
    carry: Option<Reg>,
    /// How many registers all its calls pass.
    passed: usize,
    // The instruction in hand.
    at: Position,
    loc: Option<Loc>,
    guard: Option<Guard>,
    ordinal: u32,
}

/// Parses and lowers `body`, which is that of the function `id`. A kernel is simplified if `simplified` says so.
pub(crate) fn lower(
    placed: &Placed,
    id: FunctionId,
    body: Span,
    simplified: bool,
) -> Result<Function> {
    let (module, header) = placed.linked.function(id);
    let mut lowerer = Lowerer {
        placed,
        source: module.source(),
        id,
        module: placed.linked.function_item(id).module,
        function: Function {
            local_align: 1,
            ..Function::default()
        },
        names: Names::new(),
        classes: Vec::new(),
        constants: FxHashMap::default(),
        targets: Vec::new(),
        homes: FxHashMap::default(),
        prologue: Vec::new(),
        carry: None,
        passed: 0,
        at: header.name.start,
        loc: None,
        guard: None,
        ordinal: 0,
    };
    let results = lowerer.signature(header)?;
    statements(module.source(), body, |statement| {
        lowerer.statement(statement)
    })?;
    (lowerer.at, lowerer.guard) = (Position(body.end.0 - 1), None);
    lowerer.emit(
        if header.entry {
            Kind::Exit
        } else {
            Kind::Return
        },
        &[],
        &results,
    );
    lowerer.finish(simplified && header.entry)
}

impl<'a> Lowerer<'a> {
    fn statement(&mut self, statement: Statement<'_, 'a>) -> Result<()> {
        match statement {
            Statement::Open => self.names.open(),
            Statement::Close => self.names.close(),
            Statement::Label(name, at) => {
                if !self.names.add_label(name, self.function.ops.len() as u32) {
                    return Err(self
                        .source
                        .error(at, format!("the label `{name}` is defined twice")));
                }
            }
            Statement::Targets(name, labels) => self.names.add_table(name, labels),
            Statement::Declare(declared) => self.declare(&declared, false).map(drop)?,
            Statement::Loc(loc) => self.loc = (loc.line != 0).then_some(loc),
            Statement::Instruction(instruction) => {
                (self.at, self.guard) = (instruction.at, None);
                if let Some((name, negated)) = instruction.guard {
                    self.guard = Some(Guard {
                        predicate: self.predicate(name)?,
                        negated,
                    });
                }
                self.instruction(instruction)?;
                self.ordinal += 1;
            }
        }
        if self.classes.len() > MAX_REGISTERS as usize
            || self.targets.len() > MAX_REGISTERS as usize
        {
            return Err(self.error(format!(
                "a function may have at most {MAX_REGISTERS} registers and as many branch targets"
            )));
        }
        Ok(())
    }

    /// Instructions that touch memory or control are listed here, and all others in the table of `ops`.
    fn instruction(&mut self, instruction: &Instruction<'a>) -> Result<()> {
        let modifiers = &mut Modifiers::new(self.source, instruction);
        let operands = &instruction.operands[..];
        match instruction.mnemonic {
            "mov" => self.mov(modifiers, operands),
            "ld" | "ldu" => self.load(modifiers, operands),
            "st" => self.store(modifiers, operands),
            "atom" => self.atomic(modifiers, operands, true),
            "red" => self.atomic(modifiers, operands, false),
            "cvta" => self.convert_address(modifiers, operands),
            "isspacep" => self.in_space(modifiers, operands),
            "membar" | "fence" => self.fence(modifiers, operands),
            "prefetch" | "prefetchu" => self.prefetch(modifiers, operands),
            "nanosleep" => self.sleep(modifiers, operands),
            "activemask" => self.active_mask(modifiers, operands),
            "bra" => self.branch(modifiers, operands),
            "ret" => self.ret(modifiers, operands),
            "brx" => self.unguarded(|this| this.table(modifiers, operands)),
            "call" => self.unguarded(|this| this.call(modifiers, operands)),
            "exit" => self.unguarded(|this| this.bare(Kind::Exit, modifiers, operands)),
            "trap" | "brkpt" => self.unguarded(|this| this.bare(Kind::Trap, modifiers, operands)),
            "bar" | "barrier" => self.unguarded(|this| this.barrier(modifiers, operands)),
            "shfl" => self.unguarded(|this| this.shuffle(modifiers, operands)),
            "vote" => self.unguarded(|this| this.vote(modifiers, operands)),
            "match" => self.unguarded(|this| this.matching(modifiers, operands)),
            "redux" => self.unguarded(|this| this.reduce(modifiers, operands)),
            _ => self.compute(modifiers, operands),
        }
    }

    fn finish(mut self, simplified: bool) -> Result<Function> {
        let end = self.function.ops.len() as u32 - 1;
        let shift = self.prologue.len() as u32;
        for op in &mut self.function.ops {
            let at = op.at;
            for target in op.targets() {
                *target = shift
                    + match self.targets[*target as usize] {
                        Target::Op(pc) => pc,
                        Target::End => end,
                        Target::Label(scope, name) => {
                            self.names.label(scope, name).ok_or_else(|| {
                                self.source
                                    .error(at, format!("the label `{name}` is not defined"))
                            })?
                        }
                    };
            }
        }
        let mut function = self.function;
        function.ops.splice(..0, self.prologue);
        function.shared.sort_by_key(|used| used.variable);
        function.shared.dedup_by_key(|used| used.variable);
        if simplified {
            simplify::kernel(&mut function, &mut self.classes);
        }
        let blocks = flow::blocks(&function.ops);
        flow::find_joins(&mut function.ops, &blocks);
        slots::assign(&mut function, self.classes.len(), &blocks);
        if function.layout.slots() > MAX_SLOTS {
            let message = format!(
                "a function may keep at most {MAX_SLOTS} words in registers, constants included"
            );
            return Err(self.source.error(self.at, message));
        }
        Ok(function)
    }

    fn error(&self, message: impl Into<String>) -> Error {
        self.source.error(self.at, message)
    }

    fn emit(&mut self, kind: Kind, dst: &[Reg], src: &[Reg]) {
        let Lowerer {
            guard,
            ordinal,
            at,
            loc,
            ..
        } = *self;
        self.function.ops.push(Op {
            kind,
            guard,
            dst: dst.into(),
            src: src.into(),
            ordinal,
            folded: 0,
            at,
            loc,
        });
    }

    fn emit_compute(&mut self, opcode: Opcode, form: Form, dst: Reg, src: &[Reg]) {
        self.emit(Kind::Compute(opcode, form), &[dst], src);
    }

    fn copy(&mut self, dst: Reg, src: Reg) {
        self.emit_compute(Opcode::Mov, Form::of(container(src.class)), dst, &[src]);
    }

    fn fresh(&mut self, class: Class) -> Reg {
        Reg::fresh(&mut self.classes, class)
    }

    /// A new register that holds the result of an operation.
    fn computed(&mut self, class: Class, opcode: Opcode, form: Form, src: &[Reg]) -> Reg {
        let result = self.fresh(class);
        self.emit_compute(opcode, form, result, src);
        result
    }

    fn constant(&mut self, class: Class, constant: Constant) -> Reg {
        if let Some(&reg) = self.constants.get(&(class, constant)) {
            return reg;
        }
        let reg = self.fresh(class);
        self.constants.insert((class, constant), reg);
        self.function.constants.push((reg, constant));
        reg
    }

    fn number(&mut self, class: Class, value: u64) -> Reg {
        self.constant(
            class,
            Constant {
                base: Base::Zero,
                offset: container(class).truncate(value),
            },
        )
    }
}
