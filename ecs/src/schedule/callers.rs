//! Lets a schedule that runs inside a system find the schedules that enclose it.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::plan::Plan;
use crate::space::Space;
use crate::util::unwind::panic_message;

/// A running exclusive system. It has the whole space, and so may run another schedule on it.
struct Caller<'p> {
    plan: &'p Plan,
    position: usize,
    /// The system's space, which is only compared and never dereferenced. While a system waits for other threads, rayon
    /// may have its thread step other spaces, so the list can also hold callers of unrelated spaces.
    space: *const Space,
    outer: *const Caller<'p>,
}

thread_local! {
    /// The innermost `Caller` on this thread. The pointer is null or points into this thread's
    /// stack.
    static CALLER: Cell<*const Caller<'static>> = const { Cell::new(std::ptr::null()) };
}

/// Calls `work` with the running systems that have this space, innermost first.
fn with_callers<R>(
    space: *const Space,
    work: impl FnOnce(&mut dyn Iterator<Item = &Caller<'_>>) -> R,
) -> R {
    // SAFETY: `run_exclusive` links a `Caller` into the list only for a call that cannot unwind,
    // and unlinks it before it is dropped. So each `Caller`, and its plan, is in a stack frame that
    // encloses this call, and no reference outlives `work`.
    let follow = |caller: *const Caller<'static>| unsafe { caller.as_ref() };
    let callers = std::iter::successors(follow(CALLER.get()), |caller| follow(caller.outer));
    work(
        &mut callers.take_while(|caller| caller.space == space).map(|caller| caller as &Caller<'_>),
    )
}

/// Calls `work` with the plans whose systems are running the current plan, outermost first, each
/// with how many levels out it is. A plan that is in the middle of changing its states is left out.
pub(super) fn enclosing_plans<R>(
    space: *const Space,
    work: impl FnOnce(&[(&Plan, usize)]) -> R,
) -> R {
    with_callers(space, |callers| {
        let mut plans: Vec<_> = (callers.zip(1..))
            .filter(|(caller, _)| caller.plan.system(caller.position).triggers.is_empty())
            .map(|(caller, levels_out)| (caller.plan, levels_out))
            .collect();
        plans.reverse();
        work(&plans)
    })
}

/// Extends a hash by the labels of the systems that are running the current plan.
pub(super) fn mix_callers(space: &Space, hash: u64) -> u64 {
    with_callers(space, |callers| {
        callers
            .fold(hash, |hash, caller| caller.plan.system(caller.position).label.mixed_into(hash))
    })
}

/// Runs the exclusive system at a position of a plan. If the system panics, returns the panic's
/// message.
#[inline(always)]
pub(super) fn run_exclusive(
    plan: &Plan,
    position: usize,
    space: &mut Space,
    run: impl FnOnce(&mut Space),
) -> Result<(), Box<str>> {
    let outer = CALLER.get();
    let caller = Caller { plan, position, space, outer };
    CALLER.set(std::ptr::from_ref(&caller).cast());
    // Dropping a panic's payload may panic again, so the `Caller` is unlinked first.
    let outcome = catch_unwind(AssertUnwindSafe(|| space.as_one_system(run)));
    CALLER.set(outer);
    outcome.map_err(panic_message)
}
