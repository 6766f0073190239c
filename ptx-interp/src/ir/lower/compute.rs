//! Instructions that compute one value from others, as the table in `ops` describes them.

use smallvec::SmallVec;

use super::Lowerer;
use super::modifiers::Modifiers;
use super::operands::{Elements, Fit};
use crate::error::Result;
use crate::ir::{Kind, Reg};
use crate::ops::{Form, Mods, Opcode, Role, mods};
use crate::syntax::Operand;
use crate::types::{Class, Type};

fn decode(modifiers: &mut Modifiers<'_>) -> Result<(Opcode, Form)> {
    let types: SmallVec<[Type; 3]> = std::iter::from_fn(|| modifiers.find(Type::named)).collect();
    let mods: Mods = std::iter::from_fn(|| modifiers.find(Mods::named)).collect();
    modifiers.all_taken()?;
    let opcode = Opcode::named(modifiers.mnemonic()).find(|opcode| {
        let row = opcode.row();
        row.types.len() == types.len()
            && row
                .types
                .iter()
                .zip(&types)
                .all(|(allowed, ty)| allowed.contains(ty))
            && row.optional.contains(mods)
            && row.required.iter().all(|&set| mods.intersects(set))
    });
    // In a comparison, `.lo` and `.hi` are in two of the sets, which does no harm.
    let consistent = Mods::EXCLUSIVE
        .iter()
        .all(|&set| (mods & set).bits().count_ones() <= 1);
    match (opcode, &types[..]) {
        (Some(opcode), &([ty @ from] | [ty, .., from]))
            if consistent && !(mods.contains(Mods::WIDE) && ty.bits() == 64) =>
        {
            Ok((opcode, Form { ty, from, mods }))
        }
        _ => Err(modifiers.unsupported()),
    }
}

/// Gives forms that mean the same one spelling, so that an engine has fewer to specialise.
fn normalise(opcode: Opcode, mut form: Form, sources: &mut [Reg]) -> (Opcode, Form) {
    let signless = match opcode {
        Opcode::Add | Opcode::Sub => !form.has(Mods::SAT),
        Opcode::Mul | Opcode::Mad => form.has(Mods::LO) && !form.has(Mods::SAT),
        Opcode::Setp => form.has(mods!(EQ NE)) && !form.ty.is_float(),
        Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Not | Opcode::Shl | Opcode::Neg => true,
        Opcode::Vadd | Opcode::Vsub => true,
        _ => false,
    };
    if signless {
        form = Form::of(Type::unsigned(form.ty.bits())).with(form.mods);
    }
    form.mods.remove(mods!(RN FULL CC));
    match opcode {
        Opcode::Selp => form = Form::of(super::container(form.ty.class())),
        Opcode::Setp => {
            let mirrors = [
                (Mods::GT, Mods::LT),
                (Mods::GE, Mods::LE),
                (Mods::GTU, Mods::LTU),
                (Mods::GEU, Mods::LEU),
            ];
            if let Some((written, mirror)) =
                mirrors.into_iter().find(|&(written, _)| form.has(written))
            {
                form.mods ^= written | mirror;
                sources.swap(0, 1);
            }
        }
        _ => {}
    }
    (opcode, form)
}

impl<'a> Lowerer<'a> {
    pub fn compute(
        &mut self,
        modifiers: &mut Modifiers<'_>,
        operands: &[Operand<'a>],
    ) -> Result<()> {
        let (opcode, written) = decode(modifiers)?;
        let row = opcode.row();
        let fit = if opcode == Opcode::Cvt {
            Fit::Wider
        } else {
            Fit::Exact
        };
        let mut operands = operands.iter();
        let mut next = || operands.next().ok_or_else(|| modifiers.wrong_count());
        let result = next()?;
        let mut sources = Elements::new();
        for &role in row.sources {
            match role.ty(written) {
                Some(_) if role == Role::Carry => sources.push(self.carry()),
                Some(ty) => sources.push(self.fitted_source(next()?, ty, fit)?),
                None => {}
            }
        }
        if operands.next().is_some() {
            return Err(modifiers.wrong_count());
        }
        let result_type = row.result.ty(written).unwrap_or(written.ty);
        let (first, second) = match result {
            Operand::Pair(pair) if row.mnemonic == "setp" => {
                (&pair[0], Some(self.destination(&pair[1], Type::Pred)?))
            }
            _ => (result, written.has(Mods::CC).then(|| self.carry())),
        };
        let first = self.fitted_destination(first, result_type, fit)?;
        let (opcode, form) = normalise(opcode, written, &mut sources);
        let Some(second) = second else {
            self.emit_compute(opcode, form, first, &sources);
            return Ok(());
        };
        // Either result may overwrite a source or the guard.
        if let Some(mut guard) = self.guard.take() {
            guard.predicate = self.computed(
                Class::Pred,
                Opcode::Mov,
                Form::of(Type::Pred),
                &[guard.predicate],
            );
            self.guard = Some(guard);
        }
        let held = self.computed(second.class, opcode, form.with(Mods::SECOND), &sources);
        self.emit_compute(opcode, form, first, &sources);
        self.copy(second, held);
        Ok(())
    }

    fn carry(&mut self) -> Reg {
        let carry = self.carry.unwrap_or_else(|| self.fresh(Class::Narrow));
        *self.carry.insert(carry)
    }

    pub fn mov(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand<'a>]) -> Result<()> {
        let (ty, count) = (modifiers.require(Type::named)?, modifiers.vector());
        let [to, from] = modifiers.finish(operands)?;
        let (to_length, from_length) = (self.vector_length(to)?, self.vector_length(from)?);
        if count == 1 && (to_length, from_length) != (1, 1) {
            return self.repack(ty, (to, to_length), (from, from_length));
        }
        let dst = self.elements(to, count, (ty, Fit::Exact), Self::fitted_destination)?;
        if let (
            Some(special),
            [
                dst @ Reg {
                    class: Class::Narrow | Class::Wide,
                    ..
                },
            ],
        ) = (self.special(from), &dst[..])
        {
            self.emit(Kind::Special(special), &[*dst], &[]);
            return Ok(());
        }
        let mut src = self.elements(from, count, (ty, Fit::Exact), Self::fitted_source)?;
        for (index, src) in src.iter_mut().enumerate() {
            if dst[..index].contains(src) {
                let saved = self.fresh(src.class);
                self.copy(saved, std::mem::replace(src, saved));
            }
        }
        for (dst, src) in dst.into_iter().zip(src) {
            self.copy(dst, src);
        }
        Ok(())
    }

    /// A `mov` between a scalar and the vector of its parts.
    fn repack(
        &mut self,
        whole: Type,
        (to, to_length): (&Operand<'a>, u32),
        (from, from_length): (&Operand<'a>, u32),
    ) -> Result<()> {
        let (whole, count) = match (to_length, from_length) {
            (1, count @ (2 | 4)) | (count @ (2 | 4), 1) if whole.bits() >= 8 * count => {
                (Type::unsigned(whole.bits()), count)
            }
            _ => return Err(self.error("this vector does not fill the instruction's type")),
        };
        let part = Type::unsigned(whole.bits() / count);
        if to_length == 1 {
            let mut parts = self.elements(from, count, (part, Fit::Exact), Self::fitted_source)?;
            parts.resize(4, self.number(Class::Narrow, 0));
            let dst = self.destination(to, whole)?;
            self.emit_compute(Opcode::Pack, Form::between(whole, part), dst, &parts);
            return Ok(());
        }
        let src = self.source(from, whole)?;
        let parts = self.elements(to, count, (part, Fit::Exact), Self::fitted_destination)?;
        for (dst, index) in parts.into_iter().zip(0..) {
            self.unpack(part, dst, src, index * part.bits());
        }
        Ok(())
    }

    /// Moves the value of type `ty` that starts at bit `start` of `src`.
    pub fn unpack(&mut self, ty: Type, dst: Reg, src: Reg, start: u32) {
        let start = self.number(Class::Narrow, start.into());
        self.emit_compute(
            Opcode::Unpack,
            Form::between(ty, super::container(src.class)),
            dst,
            &[src, start],
        );
    }
}
