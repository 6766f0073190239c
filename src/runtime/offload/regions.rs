//! Each thread's open `target data` and `acc data` regions. They nest, and a task never moves to
//! another thread, so one stack serves.

use std::{cell::RefCell, mem::ManuallyDrop, sync::Arc};

use super::{Accelerator, Clause, Model, Region, Result, When};
use crate::runtime::event::{Event, span};

/// `None` is a region on the host, which maps nothing.
type Open = Option<(Arc<Accelerator>, Region)>;

thread_local! {
    // Never dropped, because exit handlers run after destructors and may still hold directives.
    static OPEN: ManuallyDrop<RefCell<Vec<Open>>> = const { ManuallyDrop::new(RefCell::new(vec![])) };
}

/// Begins a data region, and returns what its clauses yield, unless it is on the host.
pub fn begin_data(
    on: Option<Arc<Accelerator>>,
    model: Model,
    clauses: &[Clause],
) -> Result<Vec<u64>> {
    let (mut open, mut words) = (None, vec![]);
    if let Some(accelerator) = on {
        let mut region =
            accelerator.session("data", When::Now, |session| session.enter(model, clauses))?;
        words = std::mem::take(&mut region.words);
        open = Some((accelerator, region));
    } else {
        on_host("data");
    }
    OPEN.with(|stack| stack.borrow_mut().push(open));
    Ok(words)
}

/// Ends the innermost data region.
pub fn end_data() -> Result<()> {
    match OPEN.with(|stack| stack.borrow_mut().pop()).flatten() {
        Some((accelerator, region)) => {
            accelerator.session("end data", When::Now, |session| session.exit(region))
        }
        None => {
            on_host("end data");
            Ok(())
        }
    }
}

fn on_host(kind: &str) {
    let when = When::Now;
    span(Event::OnHost { kind, when }, || ());
}

pub(super) fn in_data_region() -> bool {
    OPEN.with(|stack| !stack.borrow().is_empty())
}
