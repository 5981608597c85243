//! Systems, and running them over many spaces at once.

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
