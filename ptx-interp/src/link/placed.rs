//! Addresses of variables and functions, and the initial values that hold them.

use super::{FunctionId, Linked, Symbol, undefined};
use crate::error::Result;
use crate::syntax::{Element, Linkage, elements};
use crate::types::FUNCTION_WINDOW;

/// The distance between the addresses of two functions.
const FUNCTION_STRIDE: u64 = 16;

/// Linked modules whose variables have addresses.
pub(crate) struct Placed {
    pub linked: Linked,
    addresses: Vec<u64>,
    /// The start and end of each `.const` variable, in order.
    constants: Vec<(u64, u64)>,
}

impl Placed {
    pub fn new(linked: Linked, addresses: Vec<u64>) -> Placed {
        assert_eq!(
            addresses.len(),
            linked.variables.len(),
            "each variable needs one address"
        );
        let mut constants: Vec<_> = (linked.variables.iter().zip(&addresses))
            .filter(|(variable, _)| variable.constant)
            .map(|(variable, &start)| (start, start.saturating_add(variable.size)))
            .collect();
        constants.sort_unstable();
        Placed {
            linked,
            addresses,
            constants,
        }
    }

    pub fn address(&self, variable: usize) -> u64 {
        self.addresses[variable]
    }

    pub fn is_constant(&self, address: u64) -> bool {
        let after = self
            .constants
            .partition_point(|&(start, _)| start <= address);
        after > 0 && address < self.constants[after - 1].1
    }

    /// A weak function that nothing defines is at 0, so that code can test for it.
    pub fn function_address(&self, id: FunctionId) -> u64 {
        match self.linked.function(id).1 {
            function if function.body.is_none() && function.linkage == Linkage::Weak => 0,
            _ => FUNCTION_WINDOW + u64::from(id.0) * FUNCTION_STRIDE,
        }
    }

    pub fn function_at(&self, address: u64) -> Option<FunctionId> {
        let offset = address.checked_sub(FUNCTION_WINDOW)?;
        let index = offset / FUNCTION_STRIDE;
        (offset % FUNCTION_STRIDE == 0 && index < self.linked.functions.len() as u64)
            .then_some(FunctionId(index as u32))
    }

    pub fn initialise(&self, variable: usize, zeroed: &mut [u8]) -> Result<()> {
        let item = self.linked.variable_items[variable];
        let (source, declared) = (
            self.linked.module(item).source(),
            self.linked.declaration(item),
        );
        let size = declared.ty.bytes() as usize;
        elements(source, declared, &mut |index, element, at| {
            let bits = match element {
                Element::Literal(literal) => literal.bits(declared.ty).ok_or_else(|| {
                    source.error(at, "this value does not have the variable's type")
                })?,
                Element::Address {
                    name,
                    offset,
                    shift,
                } => {
                    let address = match self.linked.symbol(item.module, name) {
                        Some(Symbol::Function(id)) => self.function_address(id),
                        Some(Symbol::Variable(other)) => self.address(other),
                        Some(Symbol::Shared(_) | Symbol::DynamicShared) => {
                            return Err(
                                source.error(at, "an initialiser cannot point to shared memory")
                            );
                        }
                        Some(Symbol::Undefined(_)) | None => {
                            return Err(source.error(at, undefined(name)));
                        }
                    };
                    address.wrapping_add(offset) >> shift
                }
            };
            zeroed[index as usize * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            Ok(())
        })
    }
}
