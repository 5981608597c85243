//! Spaces' side of every job, through the public API as a user would write it.

mod casting;
mod crowd;
mod culling;
pub(crate) mod ecs;
mod frame;
mod questions;
pub(crate) mod statuses;
mod suite;

use spaces_workloads::{Contender, Job};

/// Spaces itself.
pub const SPACES: Contender = Contender {
    name: "Spaces",
    trials: |work| match work.job {
        Job::Crowd => vec![crowd::trial(work.entities)],
        Job::Cull { visible, moving } => vec![culling::trial(work.entities, visible, moving)],
        Job::FirstHit => vec![casting::trial(work.entities)],
        Job::Frame => vec![frame::trial(work.spaces, work.entities)],
        Job::Ask(question) => questions::trials(question, work.entities),
        _ => ecs::trials(work),
    },
};
