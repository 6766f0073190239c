//! Parameters, registers and the variables of a function.

use super::names::{Binding, CallParam, Registers, Shape};
use super::{Lowerer, MAX_REGISTERS, container};
use crate::error::Result;
use crate::ir::{Base, Constant, Kind, MAX_LOCAL_BYTES, Memory, Op, Param, Reg, Shared, SharedUse};
use crate::syntax::{self, Declaration, parameters};
use crate::types::{Class, Space};

const MAX_PARAM_BYTES: u64 = 32 << 10;

impl<'a> Lowerer<'a> {
    /// Declares the parameters, and returns the registers of the results.
    pub fn signature(&mut self, header: &syntax::Function) -> Result<Vec<Reg>> {
        let mut results = Vec::new();
        for declared in parameters(self.source, header.results)? {
            results.extend(
                self.declare(&declared, false)?
                    .into_iter()
                    .flat_map(Registers::iter),
            );
        }
        for declared in parameters(self.source, header.params)? {
            if header.entry {
                self.kernel_param(&declared)?;
            } else {
                let registers = self.declare(&declared, true)?;
                self.function
                    .params
                    .extend(registers.into_iter().flat_map(Registers::iter));
            }
        }
        Ok(results)
    }

    fn kernel_param(&mut self, declared: &Declaration) -> Result<()> {
        self.at = declared.name.start;
        let end = self
            .function
            .kernel_params
            .last()
            .map_or(0, |param| param.offset + param.size);
        let offset = end.next_multiple_of(declared.align as usize);
        if declared.space.is_none() {
            return Err(self.error("a kernel's parameters must be in `.param` space"));
        }
        if offset as u64 + declared.size() > MAX_PARAM_BYTES {
            return Err(self.error("a kernel's parameters may have at most 32 KiB"));
        }
        self.function.kernel_params.push(Param {
            offset,
            size: declared.size() as usize,
        });
        self.names.bind(
            self.source.word(declared.name),
            Binding::KernelParam(offset as u32),
        );
        Ok(())
    }

    /// Binds a name, and returns the registers that it has.
    pub fn declare(&mut self, declared: &Declaration, input: bool) -> Result<Option<Registers>> {
        self.at = declared.name.start;
        let (name, size, align) = (
            self.source.word(declared.name),
            declared.size(),
            declared.align,
        );
        let shape = match declared.space {
            None => Shape::Registers(declared.ty.class(), declared.vector),
            Some(Space::Param)
                if size > MAX_LOCAL_BYTES.into() || self.classes.len() > MAX_REGISTERS as usize =>
            {
                return Err(self.error("these parameters are too large"));
            }
            Some(Space::Param) => Shape::CallParam {
                size: size as u32,
                align,
                input,
            },
            Some(space) => {
                let variable = Shared::Function(self.id, self.at.0);
                let binding = match space {
                    Space::Local => Binding::Local(self.reserve_local(size, align)?),
                    _ => Binding::Shared(SharedUse {
                        variable,
                        size,
                        align,
                    }),
                };
                self.names.bind(name, binding);
                return Ok(None);
            }
        };
        if let Some(count) = declared.numbered {
            self.names.bind_family(name, count, shape);
            return Ok(None);
        }
        let (registers, binding) = shape.allocate(&mut self.classes);
        self.names.bind(name, binding);
        Ok(Some(registers))
    }

    fn reserve_local(&mut self, size: u64, align: u32) -> Result<u32> {
        let offset = self.function.local_bytes.next_multiple_of(align);
        if u64::from(offset) + size > MAX_LOCAL_BYTES.into() {
            return Err(self.error("a thread may have at most 512 KiB of local memory"));
        }
        self.function.local_bytes = offset + size as u32;
        self.function.local_align = self.function.local_align.max(align);
        Ok(offset)
    }

    /// Where in local memory a parameter is copied on entry, so that it has an address.
    pub fn home(&mut self, param: CallParam) -> Result<u32> {
        if !param.input {
            return Err(self.error("only a parameter that a function receives has an address"));
        }
        if let Some(&home) = self.homes.get(&param.words.first.index) {
            return Ok(home);
        }
        let home = self.reserve_local(u64::from(param.words.count) * 8, param.align.max(8))?;
        let address = self.constant(
            Class::Wide,
            Constant {
                base: Base::Local,
                offset: home.into(),
            },
        );
        for (word, offset) in param.words.iter().zip((0..).step_by(8)) {
            let memory = Memory {
                space: Some(Space::Local),
                offset,
                ty: container(word.class),
                count: 1,
                strong: false,
                may_overhang: false,
            };
            self.prologue.push(Op {
                kind: Kind::Store(memory),
                guard: None,
                dst: Default::default(),
                src: [address, word][..].into(),
                ordinal: 0,
                folded: 0,
                at: self.at,
                loc: None,
            });
        }
        self.homes.insert(param.words.first.index, home);
        Ok(home)
    }
}
