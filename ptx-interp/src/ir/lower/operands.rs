//! Operands to registers.

use smallvec::SmallVec;

use super::Lowerer;
use super::names::{Binding, Registers};
use crate::error::{Error, Result};
use crate::ir::{Base, Constant, Kind, Reg, SharedUse, Special};
use crate::link::Symbol;
use crate::ops::{Form, Opcode};
use crate::syntax::Operand;
use crate::types::{Class, Space, Type};

/// Whether a register may be wider than the instruction's type, as `ld`, `st` and `cvt` allow.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    Exact,
    Wider,
}

pub(super) type Elements = SmallVec<[Reg; 4]>;

fn component_index(component: &str) -> Option<u32> {
    match component {
        "x" | "r" => Some(0),
        "y" | "g" => Some(1),
        "z" | "b" => Some(2),
        "w" | "a" => Some(3),
        _ => None,
    }
}

fn special(name: &str, component: Option<&str>) -> Option<Special> {
    if let Some(component) = component {
        let axis = component_index(component).filter(|&axis| axis < 3)? as usize;
        return match name {
            "%tid" => Some(Special::Thread(axis)),
            "%ntid" => Some(Special::BlockSize(axis)),
            "%ctaid" => Some(Special::Block(axis)),
            "%nctaid" => Some(Special::GridSize(axis)),
            _ => None,
        };
    }
    Some(match name {
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%nwarpid" => Special::Warps,
        "%smid" => Special::Multiprocessor,
        "%nsmid" => Special::Multiprocessors,
        "%gridid" => Special::Launch,
        "%lanemask_lt" => Special::LaneMask([true, false, false]),
        "%lanemask_le" => Special::LaneMask([true, true, false]),
        "%lanemask_eq" => Special::LaneMask([false, true, false]),
        "%lanemask_ge" => Special::LaneMask([false, true, true]),
        "%lanemask_gt" => Special::LaneMask([false, false, true]),
        "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => Special::Clock(0),
        "%clock_hi" | "%globaltimer_hi" => Special::Clock(32),
        "%dynamic_smem_size" => Special::DynamicShared,
        "%total_smem_size" => Special::TotalShared,
        _ => return None,
    })
}

impl<'a> Lowerer<'a> {
    pub fn binding(&mut self, name: &'a str) -> Option<Binding> {
        self.names.get(name, &mut self.classes)
    }

    /// The registers that a name stands for, if it stands for any.
    pub fn registers(
        &mut self,
        name: &'a str,
        component: Option<&str>,
    ) -> Result<Option<Registers>> {
        let Some(Binding::Registers(registers)) = self.binding(name) else {
            return Ok(None);
        };
        let Some(component) = component else {
            return Ok(Some(registers));
        };
        match component_index(component) {
            Some(index) if index < registers.count => Ok(Some(Registers {
                first: registers.get(index),
                count: 1,
            })),
            _ => Err(self.error(format!("`{name}` has no component `.{component}`"))),
        }
    }

    pub fn undeclared(&self, name: &str) -> Error {
        let or = if name.starts_with('%') {
            ", or is a special register that is not supported"
        } else {
            ""
        };
        self.error(format!("`{name}` is not declared{or}"))
    }

    fn check(
        &self,
        name: &str,
        registers: Registers,
        count: u32,
        ty: Type,
        fit: Fit,
    ) -> Result<Registers> {
        let classes = (ty.class(), registers.first.class);
        let fits = classes.0 == classes.1
            || (fit == Fit::Wider && classes == (Class::Narrow, Class::Wide));
        if fits && registers.count == count {
            return Ok(registers);
        }
        Err(self.error(format!(
            "the type of `{name}` does not suit this instruction"
        )))
    }

    pub fn predicate(&mut self, name: &'a str) -> Result<Reg> {
        let registers = self
            .registers(name, None)?
            .ok_or_else(|| self.undeclared(name))?;
        Ok(self
            .check(name, registers, 1, Type::Pred, Fit::Exact)?
            .first)
    }

    /// The special register that an operand names.
    pub fn special(&mut self, operand: &Operand<'a>) -> Option<Special> {
        let &Operand::Name {
            name,
            component,
            offset: 0,
        } = operand
        else {
            return None;
        };
        special(name, component).filter(|_| self.binding(name).is_none())
    }

    /// The space of a variable and its address in that space, or the address of a function.
    pub fn address_of(&mut self, name: &'a str) -> Result<(Space, Constant)> {
        let absolute = |space, offset| {
            (
                space,
                Constant {
                    base: Base::Zero,
                    offset,
                },
            )
        };
        let local = |offset: u32| {
            (
                Space::Local,
                Constant {
                    base: Base::Local,
                    offset: offset.into(),
                },
            )
        };
        let linked = &self.placed.linked;
        let shared = match self.binding(name) {
            Some(Binding::Registers(_)) => {
                return Err(self.error(format!("the register `{name}` has no address")));
            }
            Some(Binding::KernelParam(offset)) => return Ok(absolute(Space::Param, offset.into())),
            Some(Binding::CallParam(param)) => return self.home(param).map(local),
            Some(Binding::Local(offset)) => return Ok(local(offset)),
            Some(Binding::Shared(used)) => used,
            None => match linked
                .symbol(self.module, name)
                .ok_or_else(|| self.undeclared(name))?
            {
                Symbol::Function(id) => {
                    return Ok(absolute(Space::Global, self.placed.function_address(id)));
                }
                Symbol::Variable(index) => {
                    let space = if linked.variables()[index].constant {
                        Space::Const
                    } else {
                        Space::Global
                    };
                    return Ok(absolute(space, self.placed.address(index)));
                }
                Symbol::Undefined(declared) => {
                    self.unguarded(|this| {
                        this.emit(Kind::Undefined(name.into()), &[], &[]);
                        Ok(())
                    })?;
                    return Ok(absolute(declared, 0));
                }
                Symbol::Shared(item) => SharedUse::of_module(linked, item),
                Symbol::DynamicShared => SharedUse::dynamic(linked),
            },
        };
        self.function.shared.push(shared);
        Ok((
            Space::Shared,
            Constant {
                base: Base::Shared(shared.variable),
                offset: 0,
            },
        ))
    }

    pub fn displaced(&mut self, class: Class, constant: Constant, by: u64) -> Reg {
        self.constant(
            class,
            Constant {
                offset: constant.offset.wrapping_add(by),
                ..constant
            },
        )
    }

    pub fn source(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Reg> {
        self.fitted_source(operand, ty, Fit::Exact)
    }

    pub fn fitted_source(&mut self, operand: &Operand<'a>, ty: Type, fit: Fit) -> Result<Reg> {
        let class = ty.class();
        match *operand {
            Operand::Literal(literal) => {
                let bits = literal.bits(ty).ok_or_else(|| {
                    self.error("a constant does not have this instruction's type")
                })?;
                Ok(self.number(class, bits))
            }
            Operand::Not(name) if ty == Type::Pred => {
                let predicate = self.predicate(name)?;
                Ok(self.computed(class, Opcode::Not, Form::of(ty), &[predicate]))
            }
            Operand::Name {
                name,
                component,
                offset,
            } => {
                if let Some(registers) = self.registers(name, component)? {
                    let reg = self.check(name, registers, 1, ty, fit)?.first;
                    if offset == 0 {
                        return Ok(reg);
                    }
                    if reg.class != class || ty.is_float() || ty == Type::Pred {
                        return Err(self.error(format!("an offset cannot be added to `{name}`")));
                    }
                    let offset = self.number(class, offset);
                    return Ok(self.computed(
                        class,
                        Opcode::Add,
                        Form::of(Type::unsigned(ty.bits())),
                        &[reg, offset],
                    ));
                }
                if ty == Type::Pred {
                    return self.predicate(name);
                }
                if let Some(special) = self.special(operand) {
                    let reg = self.fresh(class);
                    self.emit(Kind::Special(special), &[reg], &[]);
                    return Ok(reg);
                }
                let (_, address) = self.address_of(name)?;
                Ok(self.displaced(class, address, offset))
            }
            _ => Err(self.error("expected a register or a constant as a source")),
        }
    }

    pub fn destination(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Reg> {
        self.fitted_destination(operand, ty, Fit::Exact)
    }

    pub fn fitted_destination(&mut self, operand: &Operand<'a>, ty: Type, fit: Fit) -> Result<Reg> {
        match operand {
            Operand::Sink => Ok(self.fresh(ty.class())),
            _ => self
                .named_registers(operand, 1, ty, fit)
                .map(|registers| registers.first),
        }
    }

    fn named_registers(
        &mut self,
        operand: &Operand<'a>,
        count: u32,
        ty: Type,
        fit: Fit,
    ) -> Result<Registers> {
        let &Operand::Name {
            name,
            component,
            offset: 0,
        } = operand
        else {
            return Err(self.error(if count == 1 {
                "expected a register".into()
            } else {
                format!("expected a vector of {count}")
            }));
        };
        let registers = self
            .registers(name, component)?
            .ok_or_else(|| self.undeclared(name))?;
        self.check(name, registers, count, ty, fit)
    }

    /// The `count` registers of a vector operand, or the one of a scalar. `scalar` lowers one element.
    pub fn elements(
        &mut self,
        operand: &Operand<'a>,
        count: u32,
        (ty, fit): (Type, Fit),
        scalar: fn(&mut Self, &Operand<'a>, Type, Fit) -> Result<Reg>,
    ) -> Result<Elements> {
        let operands = match operand {
            Operand::Vector(operands) if operands.len() == count as usize => operands,
            _ if count == 1 => std::slice::from_ref(operand),
            _ => {
                return Ok(self
                    .named_registers(operand, count, ty, fit)?
                    .iter()
                    .collect());
            }
        };
        operands
            .iter()
            .map(|operand| scalar(self, operand, ty, fit))
            .collect()
    }

    /// The length of a vector operand; 1 for any other.
    pub fn vector_length(&mut self, operand: &Operand<'a>) -> Result<u32> {
        Ok(match *operand {
            Operand::Vector(ref operands) => operands.len() as u32,
            Operand::Name {
                name, component, ..
            } => self
                .registers(name, component)?
                .map_or(1, |found| found.count),
            _ => 1,
        })
    }
}
