//! Counts the *ticks* of the running function, and decides when its VM collects garbage. A tick is the unit of a
//! script's budget: a call, a return or a turn of a loop.
//!
//! Once the budget of ticks is spent, every later tick fails too, so `pcall` cannot keep a script going.
//!
//! Luau's own collector is off: it would let garbage count against the memory limit, and hide how
//! much a function allocates.
//!
//! A collection can change the slot that a table gives to a key which is removed and inserted again, and so the order
//! of `pairs`. When a collection is due depends on how long the VM has run, which differs in a replay. To keep that
//! from affecting a function's results, a collection waits for the start of the next function, unless the running one
//! allocates a quarter of the memory limit.
//!
//! Only one thread uses a meter at a time; the atomics are for `Sync`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use mlua::Lua;

use super::error::Outcome;
use super::limits::Limits;

/// The smallest memory limit. It leaves room for the standard library, and for Luau's allocator, which takes memory a
/// page at a time.
const LEAST_MEMORY: usize = 2 << 20;
/// The heap grows by at least this between collections.
const LEAST_GROWTH: usize = 128 << 10;
/// The bytes that a function may allocate for each tick of its budget. Ticks alone would not bound its work, since
/// joining two long strings is only one tick.
const BYTES_PER_TICK: usize = 256;

pub(super) struct Meter {
    budget: u32,
    pub memory: usize,
    /// The ticks that the running function has left. Below zero, it is out of budget.
    left: AtomicI64,
    /// What the running function had allocated by the last collection.
    allocated: AtomicUsize,
    /// The size of the heap after the last collection.
    kept: AtomicUsize,
    collect_at: AtomicUsize,
    is_due: AtomicBool,
}

impl Meter {
    pub fn new(limits: &Limits) -> Self {
        Self {
            budget: limits.behaviour_budget,
            memory: limits.memory.max(LEAST_MEMORY),
            left: 0.into(),
            allocated: 0.into(),
            kept: 0.into(),
            collect_at: 0.into(),
            is_due: false.into(),
        }
    }

    /// Starts a function of a behaviour that has already `spent` some of its budget.
    pub fn start(&self, lua: &Lua, spent: u32) {
        if self.is_due.load(Relaxed) {
            self.collect(lua);
        }
        self.left.store(i64::from(self.budget) - i64::from(spent), Relaxed);
        self.allocated.store(0, Relaxed);
    }

    /// What the behaviour has spent by now.
    pub fn spent(&self) -> u32 {
        self.budget - self.left.load(Relaxed).max(0) as u32
    }

    /// How many ticks the running function may still be charged.
    pub fn left(&self) -> usize {
        self.left.load(Relaxed).max(0) as usize
    }

    /// Makes the running function fail at its next tick.
    pub fn cut_off(&self) {
        self.left.store(-1, Relaxed);
    }

    #[inline]
    pub fn charge(&self, ticks: usize) -> Outcome<()> {
        let left = self.left.load(Relaxed).saturating_sub_unsigned(ticks as u64);
        self.left.store(left, Relaxed);
        if left < 0 { self.exhausted() } else { Ok(()) }
    }

    /// Charges the ticks if the budget has that many left, and returns whether it had.
    #[inline]
    pub fn try_charge(&self, ticks: usize) -> bool {
        self.left.load(Relaxed) >= ticks as i64 && self.charge(ticks).is_ok()
    }

    #[cold]
    fn exhausted(&self) -> Outcome<()> {
        Err(format!("used up its budget of {} ticks; is there an endless loop?", self.budget)
            .into())
    }

    /// Counts one tick, and collects garbage if that cannot wait.
    pub fn tick(&self, lua: &Lua) -> Outcome<()> {
        let (used, collect_at) = (lua.used_memory(), self.collect_at.load(Relaxed));
        self.is_due.store(used >= collect_at, Relaxed);
        if used >= collect_at.saturating_add(self.memory / 4) {
            let grown = used.saturating_sub(self.kept.load(Relaxed));
            let allowed = (self.budget as usize * BYTES_PER_TICK).saturating_add(self.memory);
            if self.allocated.fetch_add(grown, Relaxed) + grown > allowed {
                self.cut_off();
            }
            self.collect(lua);
        }
        self.charge(1)
    }

    /// Collects all garbage, and returns the size of what is left.
    #[cold]
    pub fn collect(&self, lua: &Lua) -> usize {
        lua.expire_registry_values();
        // The error is ignored: a collection fails only if memory has run out, and then the script gets that error from
        // its next allocation.
        _ = lua.gc_collect();
        self.pace(lua)
    }

    /// Treats everything on the heap as live, and plans the next collection.
    pub fn pace(&self, lua: &Lua) -> usize {
        lua.gc_stop();
        let kept = lua.used_memory();
        self.kept.store(kept, Relaxed);
        self.is_due.store(false, Relaxed);
        self.collect_at.store(kept + (kept / 2).clamp(LEAST_GROWTH, self.memory / 4), Relaxed);
        kept
    }

    /// Whether the last collection left more than the limit.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.kept.load(Relaxed) > self.memory
    }
}
