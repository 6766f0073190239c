//! Branches, calls, barriers and the instructions that join the lanes of a warp.

use super::modifiers::Modifiers;
use super::names::{Binding, Target};
use super::operands::Elements;
use super::{Lowerer, MAX_REGISTERS};
use crate::error::Result;
use crate::ir::{Barrier, Guard, Kind, Reduction, Reg, Special};
use crate::link::Symbol;
use crate::ops::atomic::Update;
use crate::ops::warp::{Collective, Shuffle, Vote};
use crate::syntax::{Literal, Operand};
use crate::types::{Class, Type};

impl<'a> Lowerer<'a> {
    fn add_target(&mut self, target: Target<'a>) -> u32 {
        self.targets.push(target);
        self.targets.len() as u32 - 1
    }

    fn jump(&mut self, target: Target<'a>) -> u32 {
        let target = self.add_target(target);
        self.emit(Kind::Branch { target, join: None }, &[], &[]);
        target
    }

    /// Lowers an instruction that cannot have a guard, with a branch around it if it has one.
    pub fn unguarded(&mut self, lower: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let Some(guard) = self.guard else {
            return lower(self);
        };
        self.guard = Some(Guard {
            negated: !guard.negated,
            ..guard
        });
        let skip = self.jump(Target::End);
        self.guard = None;
        lower(self)?;
        self.targets[skip as usize] = Target::Op(self.function.ops.len() as u32);
        self.guard = Some(guard);
        Ok(())
    }

    /// An instruction with no operands.
    pub fn bare(
        &mut self,
        kind: Kind,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        let [] = modifiers.finish(operands)?;
        self.emit(kind, &[], &[]);
        Ok(())
    }

    fn label(&self, operand: &Operand<'a>) -> Result<&'a str> {
        match *operand {
            Operand::Name {
                name,
                component: None,
                offset: 0,
            } => Ok(name),
            _ => Err(self.error("expected a name")),
        }
    }

    pub fn branch(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        modifiers.take(&["uni"]);
        let [label] = modifiers.finish(operands)?;
        self.jump(self.names.target(self.label(label)?));
        Ok(())
    }

    pub fn ret(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Result<()> {
        modifiers.take(&["uni"]);
        let [] = modifiers.finish(operands)?;
        self.jump(Target::End);
        Ok(())
    }

    pub fn table(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Result<()> {
        modifiers.take(&["uni"]);
        modifiers.require(|word| (word == "idx").then_some(()))?;
        let [index, list] = modifiers.finish(operands)?;
        let (index, list) = (self.source(index, Type::U32)?, self.label(list)?);
        let targets = self
            .names
            .table(list)
            .ok_or_else(|| self.undeclared(list))?;
        let targets = targets
            .into_iter()
            .map(|target| self.add_target(target))
            .collect();
        self.emit(
            Kind::Table {
                targets,
                join: None,
            },
            &[],
            &[index],
        );
        Ok(())
    }

    pub fn call(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Result<()> {
        modifiers.take(&["uni"]);
        modifiers.all_taken()?;
        let (results, operands) = match operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            _ => (&[][..], operands),
        };
        // The prototype or list of targets that ends an indirect call adds nothing.
        let (callee, arguments) = match operands {
            [callee, Operand::List(arguments)] | [callee, Operand::List(arguments), _] => {
                (callee, &arguments[..])
            }
            [callee] | [callee, _] => (callee, &[][..]),
            _ => return Err(modifiers.wrong_count()),
        };
        if results
            .iter()
            .any(|result| matches!(result, Operand::Literal(_)))
        {
            return Err(self.error("a call cannot return into a constant"));
        }
        let (dst, mut src) = (self.passed(results)?, self.passed(arguments)?);
        let name = self.label(callee)?;
        let direct = match (
            self.binding(name),
            self.placed.linked.symbol(self.module, name),
        ) {
            (Some(Binding::Registers(_)), _) => {
                src.push(self.source(callee, Type::U64)?);
                None
            }
            (None, Some(Symbol::Function(id))) if !self.placed.linked.function(id).1.entry => {
                Some(id)
            }
            (None, None) => return Err(self.undeclared(name)),
            _ => return Err(self.error(format!("`{name}` is not a function that can be called"))),
        };
        self.emit(Kind::Call(direct), &dst, &src);
        Ok(())
    }

    /// The registers that carry a call's arguments or results.
    fn passed(&mut self, operands: &[Operand<'a>]) -> Result<Vec<Reg>> {
        let mut registers = Vec::new();
        for operand in operands {
            if self.passed + registers.len() > MAX_REGISTERS as usize {
                return Err(self.error(format!(
                    "the calls of a function may pass at most {MAX_REGISTERS} words in all"
                )));
            }
            match *operand {
                Operand::Literal(Literal::Integer(bits) | Literal::Double(bits)) => {
                    registers.push(self.number(Class::Wide, bits));
                }
                Operand::Literal(Literal::Single(bits)) => {
                    registers.push(self.number(Class::Narrow, bits.into()))
                }
                Operand::Sink => registers.push(self.fresh(Class::Wide)),
                _ => {
                    let name = self.label(operand)?;
                    match self.binding(name).ok_or_else(|| self.undeclared(name))? {
                        Binding::Registers(found) => registers.extend(found.iter()),
                        Binding::CallParam(param) => registers.extend(param.words.iter()),
                        _ => {
                            return Err(self.error(format!(
                                "`{name}` is neither a register nor a call's `.param`"
                            )));
                        }
                    }
                }
            }
        }
        self.passed += registers.len();
        Ok(registers)
    }

    pub fn sleep(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Result<()> {
        let ty = modifiers.ty(&[Type::U32])?;
        let [time] = modifiers.finish(operands)?;
        let time = self.source(time, ty)?;
        self.emit(Kind::Sleep, &[], &[time]);
        Ok(())
    }

    pub fn active_mask(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        let ty = modifiers.ty(&[Type::U32])?;
        let [result] = modifiers.finish(operands)?;
        let dst = self.destination(result, ty)?;
        self.emit(Kind::Special(Special::ActiveMask), &[dst], &[]);
        Ok(())
    }

    pub fn barrier(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        if modifiers.take(&["warp"]) {
            return self.collective(Collective::Sync, None, &[], modifiers, operands);
        }
        modifiers.take(&["cta"]);
        let aligned = modifiers.take(&["aligned"]) || modifiers.mnemonic() == "bar";
        let action = modifiers.require(|word| {
            ["sync", "arrive", "red"]
                .into_iter()
                .find(|&action| action == word)
        })?;
        let mut barrier = Barrier {
            waits: action != "arrive",
            aligned,
            counted: false,
            reduction: None,
        };
        let (mut operands, mut dst, mut vote) = (operands, Elements::new(), None);
        if action == "red" {
            let (reduction, ty) = modifiers.require(|word| match word {
                "popc" => Some((Reduction::Count, Type::U32)),
                "and" => Some((Reduction::All, Type::Pred)),
                "or" => Some((Reduction::Any, Type::Pred)),
                _ => None,
            })?;
            modifiers.ty(&[ty])?;
            let [result, rest @ .., predicate] = operands else {
                return Err(modifiers.wrong_count());
            };
            dst.push(self.destination(result, ty)?);
            (operands, barrier.reduction, vote) = (
                rest,
                Some(reduction),
                Some(self.source(predicate, Type::Pred)?),
            );
        }
        modifiers.all_taken()?;
        let (id, count) = match operands {
            [id] if barrier.waits => (id, id),
            [id, count] => (id, count),
            _ => return Err(modifiers.wrong_count()),
        };
        barrier.counted = operands.len() == 2;
        let mut src =
            Elements::from_slice(&[self.source(id, Type::U32)?, self.source(count, Type::U32)?]);
        src.extend(vote);
        self.emit(Kind::Barrier(barrier), &dst, &src);
        Ok(())
    }

    pub fn shuffle(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        let mode = modifiers.require(|word| match word {
            "up" => Some(Shuffle::Up),
            "down" => Some(Shuffle::Down),
            "bfly" => Some(Shuffle::Butterfly),
            "idx" => Some(Shuffle::Index),
            _ => None,
        })?;
        let ty = modifiers.ty(&[Type::U32])?;
        self.collective(
            Collective::Shuffle(mode),
            Some(ty),
            &[ty; 3],
            modifiers,
            operands,
        )
    }

    pub fn vote(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Result<()> {
        let vote = modifiers.require(|word| match word {
            "all" => Some(Vote::All),
            "any" => Some(Vote::Any),
            "uni" => Some(Vote::Uniform),
            "ballot" => Some(Vote::Ballot),
            _ => None,
        })?;
        let ty = modifiers.ty(&[if vote == Vote::Ballot {
            Type::U32
        } else {
            Type::Pred
        }])?;
        self.collective(
            Collective::Vote(vote),
            Some(ty),
            &[Type::Pred],
            modifiers,
            operands,
        )
    }

    pub fn matching(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        let ty = modifiers.ty(&[Type::U32, Type::U64])?;
        let collective = modifiers.require(|word| match word {
            "any" => Some(Collective::MatchAny(ty)),
            "all" => Some(Collective::MatchAll(ty)),
            _ => None,
        })?;
        self.collective(collective, Some(Type::U32), &[ty], modifiers, operands)
    }

    pub fn reduce(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        let ty = modifiers.ty(&[Type::U32, Type::S32])?;
        let update = modifiers
            .require(|word| Update::named(word).filter(|update| update.is_associative()))?;
        self.collective(
            Collective::Reduce(update, ty),
            Some(ty),
            &[ty],
            modifiers,
            operands,
        )
    }

    fn collective(
        &mut self,
        collective: Collective,
        result: Option<Type>,
        sources: &[Type],
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        let has_mask = modifiers.take(&["sync"]);
        modifiers.all_taken()?;
        if operands.len() != usize::from(result.is_some()) + sources.len() + usize::from(has_mask) {
            return Err(modifiers.wrong_count());
        }
        let (results, operands) = operands.split_at(usize::from(result.is_some()));
        let mut dst = Elements::new();
        match (result, results) {
            (Some(ty), [Operand::Pair(pair)]) => {
                dst.extend([
                    self.destination(&pair[0], ty)?,
                    self.destination(&pair[1], Type::Pred)?,
                ]);
            }
            (Some(ty), [result]) => dst.push(self.destination(result, ty)?),
            _ => {}
        }
        let mut src: Elements = sources
            .iter()
            .zip(operands)
            .map(|(&ty, operand)| self.source(operand, ty))
            .collect::<Result<_>>()?;
        src.resize(3, self.number(Class::Narrow, 0));
        if let Some(mask) = operands.get(sources.len()) {
            src.push(self.source(mask, Type::U32)?);
        }
        self.emit(Kind::Collective(collective), &dst, &src);
        Ok(())
    }
}
