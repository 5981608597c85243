//! How much the scripts of one space may use.

/// The limits of each space's scripts. See [`Scripts::limits`](super::Scripts::limits).
///
/// Budgets are counted in *ticks*: one for each call, return and turn of a loop, and more for
/// operations that do more. They do not depend on the machine or on time.
///
/// Each backtracking step of a string pattern match is one tick too. Reading or writing a field takes about 4, an event
/// 32, a spawn 80 and `print` 1,000. Queries, conversions and the string and table functions pay by size. A handler
/// also exhausts its budget by allocating more than the memory limit plus 256 bytes for each tick of the budget.
///
/// A few operations are one tick or none however large their operands: comparing strings, and finding the next key of a
/// table that is mostly empty, with `next` or a `for` loop. The time of an action, a Rust function that a script runs
/// with `entity:call`, is not counted. So the budget stops every endless loop, but slowly if the loop works on megabyte
/// strings.
///
/// All the handlers of a behaviour share its budget in one `run_scripts`, so endless exchanges of events stop. Each
/// [`run_director`](super::run_director) has budgets of its own, and so has each `emit` or `despawn` from Rust together
/// with the handlers that it triggers.
///
/// Exceeding the space's budget stops no behaviour. Instead, timers, events and `on_despawn` wait for the next step or
/// `run_director`. The waiting handlers then run first, in order, each once and with a fresh behaviour budget. Later
/// events queue behind them, even those from Rust. The waiting handlers are forked and saved with the space, and move
/// with a transferred entity. A repeating timer catches up on missed periods.
///
/// The memory limit counts what scripts hold, not their garbage, and not components. A handler that takes the VM past
/// twice the limit is stopped there. If the VM is over the limit when a handler returns, scripts are unloaded until it
/// is under half the limit. Of the script that held the most memory, the behaviour that ran last is stopped.
/// [`script_memory`](super::script_memory) gives a VM's present size.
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
