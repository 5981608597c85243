//! Systems, and running them over many spaces at once.
//!
//! `system` turns a function into a system, and `param` fetches its parameters. `plan` prepares the systems before any
//! of them runs. A `plugin` bundles systems with hooks, and `order` sorts them.
//!
//! `run` spreads spaces over threads, and `mail` delivers parcels afterwards. `step` takes a few spaces through one
//! step, with the help of `rates` and `states` where the schedule has those. `batch` runs the systems one after another,
//! `parallel` runs those of a large space on several threads, and `call` runs one system in each space of a batch.
//!
//! Whatever runs in parallel, the result must be the one that running the systems in order on one
//! thread would give.

mod amend;
mod batch;
mod call;
mod callers;
mod events;
mod mail;
mod order;
mod outcome;
mod outlet;
mod parallel;
mod param;
mod plan;
mod plugin;
mod rates;
mod report;
mod run;
mod saved_readers;
mod sources;
mod states;
mod step;
mod system;

pub use amend::{NumberedState, amend_system};
pub use events::{EventReader, EventWriter, Removed};
pub use mail::{Arrival, Delivery, deliver_mail};
pub use outlet::Outlet;
pub use param::{Composite, InTurn, Res, ResMut, Shared, SystemParam};
pub use plugin::Plugin;
pub use report::{Panicked, Problem, Report};
pub use run::Schedule;
pub use sources::Sources;
pub use system::{IntoSystem, System};
