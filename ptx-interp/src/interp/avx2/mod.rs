//! Handlers for the common operations, on hosts with AVX2 and FMA. They give the same bits as those in
//! `portable`, to which they leave every fault and every rare case.

mod affine;
mod atomic;
mod compute;
mod load;
mod plan;
mod rows;
mod store;

use super::machine::Handler;
use crate::ir::{Kind, Op};

/// A fast handler for this operation, if there is one that the host can run.
pub(super) fn handler(op: &Op) -> Option<Handler> {
    if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")) {
        return None;
    }
    match &op.kind {
        &Kind::Compute(opcode, form) => compute::handler(op, opcode, form),
        Kind::Load(access) => load::handler(op, access),
        Kind::Store(access) => store::handler(op, access),
        Kind::Atomic(access, update) => atomic::handler(op, access, *update),
        _ => None,
    }
}
