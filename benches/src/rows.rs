//! The table of benchmarks: what each row does, how it is reported, and its target. A *peer* is a library that Spaces
//! is compared with, and a row's *ratio* is the best peer's time or memory divided by ours.

use spaces_workloads::entities::{STANDARD_BYTES, TRAVELLERS};
use spaces_workloads::questions::Question;
use spaces_workloads::suite::Task;
use spaces_workloads::{Contender, Job, Trial, Work};

use crate::SPACES;
use crate::ours::ecs::otherwise;

/// One benchmark.
#[derive(Clone, Copy)]
pub struct Row {
    /// What it is called on the command line.
    pub name: &'static str,
    /// What is done.
    pub work: Work,
    /// What is reported.
    pub measure: Measure,
    /// The ratio of the best peer's figure to ours that a default build aims for.
    pub target: f64,
    /// How Spaces does the work. The peers always do it their fastest way.
    pub ours: Contender,
    /// How many threads rayon's pool has, or 0 for one on each core.
    pub threads: usize,
}

/// How the time or memory of a run is converted to the figure that is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// Nanoseconds for each entity or box.
    PerEntity,
    /// Nanoseconds for each space.
    PerSpace,
    /// Nanoseconds for the whole run.
    Nanoseconds,
    /// Microseconds for the whole run.
    Microseconds,
    /// Milliseconds for the whole run.
    Milliseconds,
    /// Bytes for each entity, beyond its components.
    EntityBytes,
    /// Bytes for each space.
    SpaceBytes,
}

impl Measure {
    /// The unit of the figure.
    pub fn unit(self) -> &'static str {
        match self {
            Self::PerEntity => "ns/entity",
            Self::PerSpace => "ns/space",
            Self::Nanoseconds => "ns",
            Self::Microseconds => "µs",
            Self::Milliseconds => "ms",
            Self::EntityBytes => "bytes/entity",
            Self::SpaceBytes => "bytes/space",
        }
    }

    /// Whether this measures time, and not memory.
    pub fn is_time(self) -> bool {
        !matches!(self, Self::EntityBytes | Self::SpaceBytes)
    }

    /// The figure for one run of `work` that took this many nanoseconds or bytes.
    pub fn figure(self, work: Work, amount: f64) -> f64 {
        let entities = if work.job == Job::Transfer { TRAVELLERS } else { work.entities };
        let per_entity = amount / (work.spaces * entities) as f64;
        match self {
            Self::PerEntity => per_entity,
            Self::EntityBytes => per_entity - STANDARD_BYTES as f64,
            Self::PerSpace | Self::SpaceBytes => amount / work.spaces as f64,
            Self::Nanoseconds => amount,
            Self::Microseconds => amount / 1e3,
            Self::Milliseconds => amount / 1e6,
        }
    }
}

impl Row {
    /// The ratio to aim for in this build. Spaces selects AVX2 at run time, but the peers use it only if the whole
    /// build targets AVX2. Such a build therefore has lower targets.
    pub fn target(&self) -> f64 {
        match (cfg!(target_feature = "avx2"), self.work.job) {
            (false, _) => self.target,
            (true, Job::Step) => 1.4,
            (true, _) => 0.95,
        }
    }

    /// Whether the ratio counts only the peers that use archetype tables. These rows measure visiting tables or moving
    /// between them, which a library built on sparse sets does not do.
    pub fn is_among_archetypes(&self) -> bool {
        matches!(self.name, "iter_fragmented" | "add_remove" | "statuses")
            || self.work.job == Job::Suite(Task::RemoveAndAdd)
    }

    const fn on_one_thread(self) -> Self {
        Self { threads: 1, ..self }
    }

    const fn by(self, trials: fn(Work) -> Vec<Trial>) -> Self {
        Self { ours: Contender { trials, ..SPACES }, ..self }
    }
}

const fn row(name: &'static str, job: Job, size: [usize; 2], measure: Measure, target: f64) -> Row {
    Row {
        name,
        work: Work { job, spaces: size[0], entities: size[1] },
        measure,
        target,
        ours: SPACES,
        threads: 0,
    }
}

const fn cull(name: &'static str, visible: usize, moving: usize, target: f64) -> Row {
    row(name, Job::Cull { visible, moving }, [1, MILLION], Measure::PerEntity, target)
}

const fn suite(name: &'static str, task: Task, entities: usize, target: f64) -> Row {
    row(name, Job::Suite(task), [1, entities], Measure::PerEntity, target)
}

const MILLION: usize = 1_000_000;

/// Every row.
pub const ROWS: &[Row] = &[
    row("many_spaces", Job::Step, [10_000, 100], Measure::PerSpace, 3.0),
    row("tiny_spaces_1", Job::Step, [4096, 1], Measure::PerSpace, 2.0).on_one_thread(),
    row("tiny_spaces_12", Job::Step, [4096, 12], Measure::PerSpace, 2.0).on_one_thread(),
    row("gather", Job::Gather, [4096, 12], Measure::PerSpace, 2.0).on_one_thread(),
    row("iter_10k", Job::Iterate, [1, 10_000], Measure::PerEntity, 2.0),
    row("iter_1m", Job::Iterate, [1, MILLION], Measure::PerEntity, 1.4),
    row("iter_fragmented", Job::Fragmented, [1, 26 * 20], Measure::Nanoseconds, 1.1),
    row("schedule", Job::Schedule, [1, 40_000], Measure::Microseconds, 1.15),
    row("heavy_compute", Job::Invert, [1, 1000], Measure::Milliseconds, 0.95),
    row("insert_10k", Job::Insert, [1, 10_000], Measure::PerEntity, 1.5),
    row("insert_1m", Job::InsertFresh, [1, MILLION], Measure::PerEntity, 2.5),
    row("churn", Job::Churn, [1, 10_000], Measure::PerEntity, 1.5),
    row("add_remove", Job::AddRemove, [1, 10_000], Measure::PerEntity, 1.4),
    row("add_remove_bulk", Job::AddRemoveBulk, [1, 10_000], Measure::PerEntity, 3.0),
    row("random_get", Job::RandomGet, [1, MILLION], Measure::PerEntity, 0.95),
    row("create_100", Job::Create, [1, 100], Measure::PerSpace, 1.7),
    row("transfer", Job::Transfer, [1, 100_000], Measure::PerEntity, 2.5),
    row("fork_100k", Job::Fork, [1, 100_000], Measure::PerEntity, 1.3),
    row("bytes_per_entity", Job::Hold, [1, MILLION], Measure::EntityBytes, 1.0),
    row("bytes_per_space", Job::Hold, [100, 0], Measure::SpaceBytes, 1.0),
    row("for_loop", Job::Iterate, [1, 10_000], Measure::PerEntity, 1.0).by(otherwise::for_loop),
    row("for_loop_tracked", Job::Iterate, [1, 10_000], Measure::PerEntity, 1.0)
        .by(otherwise::tracked_for_loop),
    row("get_loop", Job::RandomGet, [1, MILLION], Measure::PerEntity, 1.0).by(otherwise::get_loop),
    row("get_in_order", Job::GetInOrder, [1, 200_000], Measure::PerEntity, 1.0),
    row("get_loop_missing", Job::GetMissing, [1, MILLION], Measure::PerEntity, 1.0),
    row("transfer_single", Job::Transfer, [1, 100_000], Measure::PerEntity, 1.5)
        .by(otherwise::transfer_single),
    row("add_remove_sparse", Job::AddRemove, [1, 10_000], Measure::PerEntity, 1.0)
        .by(otherwise::add_remove_sparse),
    row("statuses", Job::Statuses, [1, 5000], Measure::Milliseconds, 1.0),
    row("statuses_sparse", Job::Statuses, [1, 5000], Measure::Milliseconds, 1.0)
        .by(otherwise::statuses_sparse),
    row("relations", Job::Relations, [1, 100_000], Measure::PerEntity, 1.5),
    row("join_one_hop", Job::Ask(Question::OneHop), [1, 100_000], Measure::PerEntity, 1.5),
    row("join_two_hops", Job::Ask(Question::TwoHops), [1, 100_000], Measure::PerEntity, 1.5),
    row("ancestor_value", Job::Ask(Question::Ancestor), [1, 100_000], Measure::PerEntity, 1.5),
    row("lookup_by_value", Job::Ask(Question::Lookup), [1, MILLION], Measure::Milliseconds, 1.0),
    suite("seven_systems_16", Task::Update, 16, 1.5),
    suite("seven_systems_1k", Task::Update, 1000, 1.5),
    suite("seven_systems_1m", Task::Update, MILLION, 1.5),
    suite("create_16", Task::Create, 16, 1.0),
    suite("create_1k", Task::Create, 1000, 1.0),
    suite("create_1m", Task::Create, MILLION, 1.0),
    suite("destroy_16", Task::Destroy, 16, 1.0),
    suite("destroy_1k", Task::Destroy, 1000, 1.0),
    suite("destroy_1m", Task::Destroy, MILLION, 1.0),
    suite("get_two_16", Task::Get, 16, 1.0),
    suite("get_two_1k", Task::Get, 1000, 1.0),
    suite("get_two_1m", Task::Get, MILLION, 1.0),
    suite("remove_and_add_16", Task::RemoveAndAdd, 16, 1.0),
    suite("remove_and_add_1k", Task::RemoveAndAdd, 1000, 1.0),
    suite("remove_and_add_1m", Task::RemoveAndAdd, MILLION, 1.0),
    cull("cull_1", 1, 0, 3.0),
    cull("cull_10", 10, 0, 5.0),
    cull("cull_50", 50, 0, 5.0),
    cull("cull_move_10", 10, 10, 3.0),
    cull("cull_move_all", 10, 100, 6.0),
    row("first_hit", Job::FirstHit, [1, 100_000], Measure::Milliseconds, 1.5).on_one_thread(),
    row("frame_1m", Job::Frame, [1000, 1000], Measure::Milliseconds, 2.5),
    row("crowd", Job::Crowd, [1, 20_000], Measure::Milliseconds, 10.0),
];
