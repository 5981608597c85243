//! How much the scripts of one space may use.

/// The limits of each space's scripts. See [`Scripts::limits`](super::Scripts::limits).
///
/// Budgets are counted in *ticks*: one for each call, return and turn of a loop, and more for
/// operations that do more. They do not depend on the machine or on time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The ticks that one behaviour may use in a step, in all its handlers. Past it, the behaviour
    /// is stopped. By default 1,000,000.
    pub behaviour_budget: u32,
    /// The ticks that all behaviours may use in a step. Past it, timers and events wait for the
    /// next step, and the remaining `on_step`s are left out. By default 32,000,000.
    pub space_budget: u64,
    /// The bytes that the VM may keep. While a handler runs it may hold twice as much, garbage
    /// included. By default 32 MiB; less than 2 MiB counts as that.
    pub memory: usize,
    /// Scripts cannot spawn into a space that has this many entities. By default 2,000,000.
    pub entities: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            behaviour_budget: 1_000_000,
            space_budget: 32_000_000,
            memory: 32 << 20,
            entities: 2_000_000,
        }
    }
}
