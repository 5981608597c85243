//! Systems, and running them over many spaces at once.
//!
//! `system` turns a function into a system, and `param` fetches its parameters. `plan` takes one space
//! through one step, `run` spreads spaces over threads, and `mail` delivers parcels afterwards.
//!
//! Whatever runs side by side, the result must be the one that running the systems in order on one
//! thread would give.

mod events;
mod mail;
mod param;
mod plan;
mod report;
mod run;
mod system;

pub use events::{EventReader, EventWriter, Removed};
pub use param::{Res, ResMut, Shared, SystemParam};
pub use report::{Panicked, Problem, Report};
pub use run::Schedule;
pub use system::{IntoSystem, System};
