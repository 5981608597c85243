//! What can go wrong in a job.
//!
//! A job's processes are its *ranks*, and a *collective* call is one that all ranks must make.

/// Why a collective call has failed. Every rank gets an error.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    /// The job could not start.
    #[error("{}{cause}", .variable.as_ref().map(|variable| format!("{variable} says that this process is one of several, but ")).unwrap_or_default())]
    #[non_exhaustive]
    Launch {
        cause: &'static str,
        /// The environment variable, with its value, by which a launcher such as `mpirun` says that there are other
        /// ranks, if MPI cannot reach them.
        variable: Option<String>,
    },

    /// One rank could not do its part. If several failed, this is the lowest-numbered rank.
    #[error("{}{message}", .rank.map(|rank| format!("rank {rank}: ")).unwrap_or_default())]
    #[non_exhaustive]
    Failed {
        /// `None` in a job of one process.
        rank: Option<usize>,
        message: String,
    },

    /// The ranks were set up differently, as with other types or systems, so they would not compute the same thing.
    #[error("the ranks disagree: rank 0 has {first}, where rank {rank} has {other}")]
    #[non_exhaustive]
    Disagreement { rank: usize, first: String, other: String },

    /// The ranks have not made the same collective calls. The job cannot go on.
    #[error("the ranks are out of step: rank {rank} {}", if *.has_left { "has left the job" } else { "is in another collective call, or has other arguments" })]
    #[non_exhaustive]
    OutOfStep { rank: usize, has_left: bool },
}
