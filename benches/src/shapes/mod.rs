//! A *shape* is an awkward workload that real games have, paired with a plain workload, its *twin*, that does the same
//! useful work.
//!
//! Both sides run on Spaces. The ratio of the awkward case to its twin shows whether a cost depends
//! on the work done, or on something else, such as what a space once held.

mod ecs;
mod level;
mod replication;
mod spatial;

use spaces_workloads::Trial;

/// An awkward case and its plain twin.
#[derive(Clone, Copy)]
pub struct Shape {
    /// What it is called on the command line.
    pub name: &'static str,
    /// The number of entities, tables or spaces that make the case awkward.
    pub size: usize,
    /// What is compared.
    pub gauge: Gauge,
    /// The most that the awkward case should cost, in multiples of its twin.
    pub ceiling: f64,
    /// Sets up the trials of the awkward case and of the twin, in that order, for a given size. Both must compute the
    /// same result.
    pub twins: fn(usize) -> [Trial; 2],
}

/// What is compared between the two sides of a [`Shape`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gauge {
    /// The median time of a run.
    Time,
    /// The heap memory that is still allocated after a run.
    Heap,
    /// The awkward side's longest run and the twin's median run, among this many runs from the
    /// start. The first two runs are left out.
    WorstOf(usize),
}

const fn timed(
    name: &'static str,
    size: usize,
    ceiling: f64,
    twins: fn(usize) -> [Trial; 2],
) -> Shape {
    Shape { name, size, gauge: Gauge::Time, ceiling, twins }
}

const fn worst(
    name: &'static str,
    size: usize,
    steps: usize,
    twins: fn(usize) -> [Trial; 2],
) -> Shape {
    Shape { name, size, gauge: Gauge::WorstOf(steps), ceiling: 4.0, twins }
}

/// Every shape.
pub const SHAPES: &[Shape] = &[
    timed("emptied_tables", 14_000, 1.5, ecs::emptied_tables),
    Shape { gauge: Gauge::Heap, ..timed("room_memory", 50, 1.5, ecs::room_memory) },
    timed("idle_systems", 10_000, 2.0, ecs::idle_systems),
    timed("idle_systems_tiny", 10_000, 2.0, ecs::idle_systems_tiny),
    timed("name_miss", 10_000, 20.0, ecs::name_miss),
    timed("path_miss", 10_000, 20.0, ecs::path_miss),
    timed("despawn_children", 100_000, 10.0, ecs::despawn_children),
    timed("despawn_children_tiny", 1000, 10.0, ecs::despawn_children_tiny),
    timed("squad_dies", 10_000, 10.0, ecs::squad_dies),
    timed("set_dies", 10_000, 20.0, ecs::set_dies),
    timed("sparse_army", 1_000_000, 5.0, ecs::sparse_army),
    timed("other_rules", 100_000, 2.0, ecs::other_rules),
    timed("posted_crowd", 10_000, 5.0, ecs::posted_crowd),
    timed("checksum", 100_000, 1.0, ecs::checksum),
    timed("delta", 100_000, 0.03, replication::delta),
    timed("quiet_delta", 100_000, 0.003, replication::quiet_delta),
    timed("watchers", 100_000, 2.0, replication::watchers),
    timed("join", 100_000, 10.0, replication::join),
    timed("one_nested", 100_000, 1.5, spatial::one_nested),
    timed("movers_in_rooms", 100_000, 3.0, spatial::movers_in_rooms),
    timed("sliding_door", 100_000, 2.0, spatial::sliding_door),
    timed("skeletons", 10_000, 3.0, spatial::skeletons),
    timed("neighbours", 100_000, 1.5, spatial::neighbours),
    timed("broken_wall", 100_000, 1.5, spatial::broken_wall),
    timed("level_rollback", 100_000, 1.5, spatial::level_rollback),
    timed("crewed_ships", 100, 4.5, spatial::crewed_ships),
    timed("bullet_streams", 20_000, 1.5, spatial::bullet_streams),
    timed("still_contacts", 200_000, 2.0, spatial::still_contacts),
    worst("worst_frame", 1000, 120, spatial::made_together),
    worst("worst_frame_streaming", 500_000, 250, spatial::streaming),
    worst("worst_frame_shifting", 500_000, 200, spatial::shifting),
];
