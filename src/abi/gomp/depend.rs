//! GCC's array of `depend` clauses.
//!
//! The short form is `[total, writers, addresses...]`. The long one is `[0, total, writers,
//! exclusives, readers, addresses...]`, and ends with the addresses of depend objects, each of
//! which is an address and a type.

use std::slice;

use smallvec::SmallVec;

use crate::runtime::{
    fatal,
    task::{Access, Dependence},
};

/// Calls `body` with the dependences in `array`.
///
/// # Safety
/// `array` is null, which means none, or is laid out as above.
#[inline]
pub(super) unsafe fn with<R>(array: *const usize, body: impl FnOnce(&[Dependence]) -> R) -> R {
    let mut list = SmallVec::<[Dependence; 8]>::new();
    if !array.is_null() {
        // SAFETY: the function's contract.
        unsafe { decode(array, &mut list) };
    }
    body(&list)
}

unsafe fn decode(array: *const usize, list: &mut SmallVec<[Dependence; 8]>) {
    // SAFETY: the contract of `with`.
    let (counts, mut items) = unsafe {
        match *array.cast::<[usize; 2]>() {
            [0, 0] => return,
            [0, total] => (
                *array.add(2).cast(),
                slice::from_raw_parts(array.add(5), total),
            ),
            [total, writers] => (
                [writers, 0, total - writers],
                slice::from_raw_parts(array.add(2), total),
            ),
        }
    };
    for (count, access) in counts
        .into_iter()
        .zip([Access::Write, Access::Exclusive, Access::Read])
    {
        for &address in items.split_off(..count).unwrap_or_default() {
            list.push(Dependence { address, access });
        }
    }
    for &object in items {
        // SAFETY: the contract of `with`.
        let [address, kind] = unsafe { *(object as *const [usize; 2]) };
        let access = match kind as isize {
            1 => Access::Read,
            2 | 3 => Access::Write,
            4 => Access::Exclusive,
            kind => fatal(format_args!("unknown omp_depend_t dependence type {kind}")),
        };
        list.push(Dependence { address, access });
    }
}
