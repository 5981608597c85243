//! Lets a step skip its checks of a space's `Extras` (events, hooks and other optional state) when they would find
//! nothing.
//!
//! Around each step, a schedule checks that its plug-ins and readers are registered in the space, and looks for events,
//! reported errors and parcels to deliver. That reads several cache lines behind two pointers, and can cost more than
//! the systems of a tiny space. So the space remembers the *plan* (one version of one schedule) for which it has passed
//! those checks. `DerefMut` clears that note, so no operation can change the extras and leave the note in place.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::state::{Extras, Space};

/// Identifies one version of one schedule. It is not simulated state.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct PlanId(u64);

impl PlanId {
    const NONE: Self = Self(0);
}

/// An id that no other plan has had.
impl Default for PlanId {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// A space's extras, with the plan for which they are *idle*: the plan's plug-ins are installed, its readers of events
/// and changes are registered, and there is no event, reported error, parcel or component that lasts one step to deal
/// with.
pub(crate) struct ExtrasBox {
    extras: Box<Extras>,
    idle_for: PlanId,
}

impl ExtrasBox {
    #[inline(always)]
    pub(crate) fn is_idle_for(&self, plan: PlanId) -> bool {
        self.idle_for == plan
    }

    /// Marks the extras as idle for `plan`, unless they hold something to deal with. Call this only once the plan's
    /// plug-ins are installed and all its readers are registered.
    #[inline]
    pub(crate) fn note_ready_for(&mut self, plan: PlanId) {
        let Extras { problems, simulated, .. } = &*self.extras;
        let is_idle = simulated.channels.is_empty()
            && problems.is_empty()
            && simulated.outbox.is_empty()
            && !simulated.relations.has_one_step_components()
            && simulated.schedule_memory.as_ref().is_none_or(|memory| !memory.must_check_readers);
        if is_idle {
            self.idle_for = plan;
        }
    }
}

impl Default for ExtrasBox {
    fn default() -> Self {
        Self { extras: Box::default(), idle_for: PlanId::NONE }
    }
}

impl Deref for ExtrasBox {
    type Target = Extras;

    #[inline(always)]
    fn deref(&self) -> &Extras {
        &self.extras
    }
}

impl DerefMut for ExtrasBox {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Extras {
        self.idle_for = PlanId::NONE;
        &mut self.extras
    }
}

impl Space {
    /// Whether the space has no extras, or they are [idle](ExtrasBox) for a plan.
    #[inline(always)]
    pub(crate) fn is_idle_for(&self, plan: PlanId) -> bool {
        self.extras.as_ref().is_none_or(|extras| extras.is_idle_for(plan))
    }
}
