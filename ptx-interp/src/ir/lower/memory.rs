//! Loads, stores, atomics, fences and addresses.

use super::modifiers::Modifiers;
use super::names::{Binding, CallParam};
use super::operands::{Elements, Fit};
use super::{Lowerer, container};
use crate::error::Result;
use crate::ir::{Kind, Memory, Reg};
use crate::ops::atomic::Update;
use crate::ops::{Form, Opcode};
use crate::syntax::Operand;
use crate::types::{Class, Space, Type};

const SCOPES: &[&str] = &["cta", "cluster", "gpu", "sys"];
const STRONG: &[&str] = &["volatile", "relaxed", "acquire", "release", "acq_rel"];
/// The functions of newlib, GCC's C library for devices, that look for the end of a string an
/// aligned word at a time. They use no byte that follows it.
const WORD_SCANNERS: &[&str] = &[
    "memchr", "strcat", "strchr", "strcmp", "strcpy", "strlen", "strncat", "strncmp", "strncpy",
];

/// Whether `function` is one of GCC's atomics on a value of less than `bytes`. Those work on the
/// aligned word around it. The name ends in the value's size, unless that is an argument.
fn is_narrow_atomic(function: &str, bytes: u32) -> bool {
    let size = function.rsplit('_').next().and_then(|n| n.parse().ok());
    (function.starts_with("__atomic_") || function.starts_with("__sync_"))
        && size.unwrap_or(1) < bytes
}

/// The register and the first bit of each element of an access to a parameter.
type Places = smallvec::SmallVec<[(Reg, u32); 4]>;

fn is_cache_hint(word: &str) -> bool {
    matches!(
        word,
        "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt" | "nc" | "L1" | "L2"
    ) || word.starts_with("L1::")
        || word.starts_with("L2::")
}

/// Takes the modifiers of an access, and drops the cache policy from the end of its operands.
fn access(modifiers: &mut Modifiers<'_>, operands: &mut &[Operand<'_>]) -> Result<Memory> {
    let ty = modifiers.require(|word| Type::named(word).filter(|&ty| ty != Type::Pred))?;
    let (space, count, strong) = (
        modifiers.find(Space::named),
        modifiers.vector(),
        modifiers.take(STRONG),
    );
    if modifiers.take(&["L2::cache_hint"]) {
        *operands = &operands[..operands.len().saturating_sub(1)];
    }
    modifiers.take(SCOPES);
    modifiers.take(&["weak", "mmio"]);
    modifiers.ignore(is_cache_hint);
    Ok(Memory {
        space,
        offset: 0,
        ty,
        count,
        strong,
        may_overhang: false,
    })
}

impl<'a> Lowerer<'a> {
    /// The register of an address operand. Its offset goes into `memory`.
    fn address(&mut self, operand: &Operand<'a>, memory: &mut Memory) -> Result<Reg> {
        let &Operand::Address { base, offset } = operand else {
            return Err(self.error("expected an address in square brackets"));
        };
        memory.offset = offset;
        if memory.space == Some(Space::Param) && !self.placed.linked.function(self.id).1.entry {
            memory.space = Some(Space::Local);
        }
        let Some(name) = base else {
            return Ok(self.number(Class::Wide, 0));
        };
        if let Some(registers) = self.registers(name, None)? {
            if registers.count != 1 || registers.first.class == Class::Pred {
                return Err(self.error(format!("`{name}` cannot hold an address")));
            }
            return Ok(registers.first);
        }
        let (space, address) = self.address_of(name)?;
        if memory
            .space
            .is_some_and(|wanted| wanted.window() != space.window())
        {
            return Err(self.error(format!("`{name}` is not in this instruction's state space")));
        }
        memory.space = Some(space);
        Ok(self.constant(Class::Wide, address))
    }

    fn function_name(&self) -> &str {
        let (_, function) = self.placed.linked.function(self.id);
        self.source.word(function.name)
    }

    /// The parameter of a call that an operand is inside, if any.
    fn in_call_param(
        &mut self,
        operand: &Operand<'a>,
        memory: &Memory,
    ) -> Result<Option<(CallParam, Places)>> {
        let &Operand::Address {
            base: Some(name),
            offset,
        } = operand
        else {
            return Ok(None);
        };
        let (Some(Space::Param), Some(Binding::CallParam(param))) =
            (memory.space, self.binding(name))
        else {
            return Ok(None);
        };
        let size = memory.ty.bytes();
        if offset.saturating_add(memory.bytes().into()) > param.size.into()
            || offset % u64::from(size) != 0
        {
            return Err(self.error(format!(
                "this access is misaligned or outside the parameter `{name}`"
            )));
        }
        let offsets = (0..memory.count).map(|index| offset as u32 + index * size);
        Ok(Some((
            param,
            offsets
                .map(|offset| (param.words.get(offset / 8), offset % 8 * 8))
                .collect(),
        )))
    }

    pub fn load(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        mut operands: &[Operand<'a>],
    ) -> Result<()> {
        let mut memory = access(modifiers, &mut operands)?;
        let [to, from] = modifiers.finish(operands)?;
        let dst = self.elements(
            to,
            memory.count,
            (memory.ty, Fit::Wider),
            Self::fitted_destination,
        )?;
        let Some((_, places)) = self.in_call_param(from, &memory)? else {
            let address = self.address(from, &mut memory)?;
            let (function, bytes) = (self.function_name(), memory.bytes());
            let scans = bytes == 8 && WORD_SCANNERS.contains(&function);
            memory.may_overhang = memory.count == 1 && (scans || is_narrow_atomic(function, bytes));
            self.emit(Kind::Load(memory), &dst, &[address]);
            return Ok(());
        };
        for (dst, (word, start)) in dst.into_iter().zip(places) {
            if dst.class == word.class && memory.ty.bits() == container(word.class).bits() {
                self.copy(dst, word);
            } else {
                let ty = if memory.ty.is_signed() {
                    memory.ty
                } else {
                    Type::unsigned(memory.ty.bits())
                };
                self.unpack(ty, dst, word, start);
            }
        }
        Ok(())
    }

    pub fn store(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        mut operands: &[Operand<'a>],
    ) -> Result<()> {
        let mut memory = access(modifiers, &mut operands)?;
        let [to, from] = modifiers.finish(operands)?;
        let mut src = self.elements(
            from,
            memory.count,
            (memory.ty, Fit::Wider),
            Self::fitted_source,
        )?;
        let Some((param, places)) = self.in_call_param(to, &memory)? else {
            src.insert(0, self.address(to, &mut memory)?);
            self.emit(Kind::Store(memory), &[], &src);
            return Ok(());
        };
        for (src, (word, start)) in src.into_iter().zip(places) {
            let form = Form::of(container(word.class));
            if memory.ty.bytes() == param.size || memory.ty.bits() == 64 {
                self.emit_compute(Opcode::Mov, form, word, &[src]);
            } else {
                let [start, length] =
                    [start, memory.ty.bits()].map(|bits| self.number(Class::Narrow, bits.into()));
                self.emit_compute(Opcode::Bfi, form, word, &[src, word, start, length]);
            }
        }
        Ok(())
    }

    /// `atom`, which `returns` the old value, or `red`.
    pub fn atomic(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        mut operands: &[Operand<'a>],
        returns: bool,
    ) -> Result<()> {
        let mut memory = Memory {
            strong: true,
            ..access(modifiers, &mut operands)?
        };
        let update = modifiers.require(Update::named)?;
        modifiers.take(&["noftz"]);
        modifiers.all_taken()?;
        if !update.accepts(memory.ty) || memory.count != 1 {
            return Err(modifiers.unsupported());
        }
        memory.may_overhang = is_narrow_atomic(self.function_name(), memory.bytes());
        let (result, operands) = match operands {
            [result, rest @ ..] if returns => (Some(result), rest),
            _ => (None, operands),
        };
        let (to, b, c) = match (update, operands) {
            (Update::Cas, [to, b, c]) => (to, b, c),
            (_, [to, b]) if update != Update::Cas => (to, b, b),
            _ => return Err(modifiers.wrong_count()),
        };
        let src = [
            self.address(to, &mut memory)?,
            self.source(b, memory.ty)?,
            self.source(c, memory.ty)?,
        ];
        let dst: Elements = match result {
            Some(Operand::Sink) | None => Elements::new(),
            Some(result) => [self.destination(result, memory.ty)?][..].into(),
        };
        self.emit(Kind::Atomic(memory, update), &dst, &src);
        Ok(())
    }

    pub fn convert_address(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        let (from_generic, space) = (modifiers.take(&["to"]), modifiers.require(Space::named)?);
        let ty = modifiers.ty(&[Type::U64])?;
        let [to, from] = modifiers.finish(operands)?;
        let dst = self.destination(to, ty)?;
        if let &Operand::Name { name, offset, .. } = from
            && !from_generic
            && self.registers(name, None)?.is_none()
        {
            let (space, address) = self.address_of(name)?;
            let generic = self.displaced(Class::Wide, address, offset.wrapping_add(space.window()));
            self.copy(dst, generic);
            return Ok(());
        }
        let src = self.source(from, ty)?;
        match space.window() {
            0 => self.copy(dst, src),
            window => {
                let window = self.number(Class::Wide, window);
                self.emit_compute(
                    if from_generic {
                        Opcode::Sub
                    } else {
                        Opcode::Add
                    },
                    Form::of(ty),
                    dst,
                    &[src, window],
                );
            }
        }
        Ok(())
    }

    pub fn in_space(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        let space = modifiers.require(Space::named)?;
        let [result, address] = modifiers.finish(operands)?;
        let (dst, src) = (
            self.destination(result, Type::Pred)?,
            self.source(address, Type::U64)?,
        );
        self.emit(Kind::InSpace(space), &[dst], &[src]);
        Ok(())
    }

    pub fn fence(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Result<()> {
        modifiers.take(&["sc", "acq_rel", "acquire", "release"]);
        if !modifiers.take(SCOPES) && !modifiers.take(&["gl"]) {
            return Err(modifiers.unsupported());
        }
        self.bare(Kind::Fence, modifiers, operands)
    }

    /// There is no cache to fill, and a bad address is no fault.
    pub fn prefetch(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        modifiers.find(Space::named);
        modifiers.ignore(is_cache_hint);
        modifiers.finish::<_, 1>(operands).map(drop)
    }
}
