//! Calling a system that takes parameters, in each of some spaces.
//!
//! The loop over the spaces is compiled together with the system's body, so one dynamic call serves
//! a whole [batch](super::batch).
//!
//! A system's *cursor* in a space holds the tick at which it last ran there. Its change filters compare with that tick.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::ControlFlow;

use super::outcome::Outcome;
use super::param::{Context, SharedValue, SystemParam};
use super::plan::{Plan, Planned};
use crate::query::Scope;
use crate::space::{Cursor, Pending, Space};
use crate::storage::CatchUp;
use crate::util::tuples::for_each_tuple;

/// The arguments of a call, other than the system and the spaces. One `Call` serves many systems in a row.
pub struct Call<'c> {
    shared: &'c [SharedValue],
    /// See [`Scope::split`].
    split: bool,
    /// The space that follows this batch, to be prefetched.
    next: Option<&'c Space>,
    /// Where commands go. It is `None` for a system that is known to have none.
    pending: Option<&'c mut Pending>,
    /// What to add to a space's tick to get the tick that this system's writes are marked with. It counts the earlier
    /// systems for which the space's tick has not been advanced yet.
    pub(super) lag: u64,
    /// Whether it is known that the system has no event to read.
    pub(super) is_quiet: bool,
    /// Whether to prefetch the system's columns in the next space while it runs in the current one.
    pub(super) prefetches: bool,
    /// In how many spaces the latest call has started the system. After a panic, the last of them is where it happened.
    pub(super) begun: usize,
}

impl<'c> Call<'c> {
    #[inline(always)]
    pub(super) fn new(
        plan: &'c Plan,
        split: bool,
        next: Option<&'c Space>,
        pending: Option<&'c mut Pending>,
    ) -> Self {
        Self {
            shared: &plan.shared,
            split,
            next,
            pending,
            lag: 0,
            is_quiet: false,
            prefetches: false,
            begun: 0,
        }
    }
}

/// The body of a system that takes parameters.
pub trait Fetching: Send + Sync {
    /// Runs the system in each space, skipping those that lack what a parameter needs.
    ///
    /// It returns `Break` after a space that needs work which takes `&mut Space`: the system has issued commands
    /// or failed there, or its run must be recorded by [`Plan::record_run`].
    ///
    /// # Safety
    /// As for [`SystemParam::fetch`], with the system's `needs`, for each space.
    unsafe fn run(
        &self,
        planned: &Planned,
        call: &mut Call<'_>,
        spaces: &[&Space],
    ) -> ControlFlow<()>;
}

/// A function with the types of its parameters.
pub struct Function<F, Params>(F, PhantomData<fn(Params)>);

impl<F, Params> Function<F, Params> {
    pub(super) fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

/// The body of [`Fetching::run`], for a system with the parameters `P`.
///
/// # Safety
/// As for that function.
#[inline(always)]
unsafe fn run_in_each<P: SystemParam, R: Outcome>(
    planned: &Planned,
    call: &mut Call<'_>,
    spaces: &[&Space],
    system: impl Fn(P::Item<'_>) -> R,
) -> ControlFlow<()> {
    let Call { shared, split, lag, is_quiet, .. } = *call;
    let (label, ids) = (&planned.system.label, P::ids());
    for (member, &space) in spaces.iter().enumerate() {
        call.begun = member + 1;
        if P::QUERIES && call.prefetches {
            prefetch_columns(planned, spaces.get(member + 1).copied().or(call.next));
        }

        let storage = &space.storage;
        let cursors = if P::READS_TICKS { space.cursors() } else { None };
        let cursor = cursors.and_then(|cursors| cursors.get(label, &planned.cursor_hint));
        let since = cursor.map_or(0, Cursor::tick);
        // `catch_up` adds changes that the system missed, such as those to an entity that was disabled at its last run.
        // A system that has never run sees everything as changed anyway.
        let catch_up = if since == 0 { CatchUp::None } else { storage.catch_up_for_reader(label) };
        let now = storage.tick() + lag;
        let scope = Scope { storage, links: space.links(), since, catch_up, now, split };
        let pending = call.pending.as_deref_mut();
        let context = &mut Context { space, scope, label, shared, pending, is_quiet };
        // SAFETY: the caller's contract.
        let Some(parameters) = (unsafe { P::fetch(ids, context) }) else { continue };
        if let Some(error) = system(parameters).failure()
            && let Some(pending) = &mut call.pending
        {
            pending.fail(error);
        }

        let may_have_commands = P::COMMANDS || R::MAY_FAIL;
        let mut must_stop =
            may_have_commands && call.pending.as_ref().is_some_and(|pending| !pending.is_empty());
        if P::READS_TICKS {
            match cursor {
                Some(cursor) if !storage.must_note_looks(&planned.system.needs.access.watched) => {
                    cursor.set(now)
                }
                _ => must_stop = true,
            }
        }
        if must_stop {
            return ControlFlow::Break(());
        }
    }
    ControlFlow::Continue(())
}

/// Prefetches the columns of a system's queries in a space that has long columns. Short columns need no such help,
/// since they are prefetched together with the rest of their space.
#[inline]
fn prefetch_columns(planned: &Planned, space: Option<&Space>) {
    if let Some(space) = space
        && space.has_long_columns()
    {
        for prefetch in &planned.system.needs.prefetches {
            prefetch(&space.storage);
        }
    }
}

macro_rules! fetching_function {
    ($($T:ident $t:ident),*) => {
        impl<F: Send + Sync, R: Outcome, $($T: SystemParam),*> Fetching for Function<F, ($($T,)*)>
        where
            F: Fn($($T::Item<'_>),*) -> R,
        {
            unsafe fn run(&self, planned: &Planned, call: &mut Call<'_>, spaces: &[&Space]) -> ControlFlow<()> {
                // SAFETY: the caller's contract.
                unsafe {
                    run_in_each::<($($T,)*), R>(planned, call, spaces, #[inline(always)] |($($t,)*)| {
                        (self.0)($($t),*)
                    })
                }
            }
        }
    };
}

fetching_function!();
for_each_tuple!(fetching_function);
