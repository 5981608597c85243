//! The tests of spaces-ecs, in one program so that they link once.

mod against_model;
mod allocator;
mod batches;
mod by_handle;
mod checksums;
mod collections;
mod common;
mod crossing;
mod disabling;
mod dynamic;
mod dynamic_containers;
mod events;
mod everyday;
mod frame_rates;
mod games;
mod handles;
mod joins;
mod layouts;
mod limits;
mod many;
mod model;
mod order;
mod panics;
mod plugins;
#[cfg(asan)]
mod poisoning;
#[cfg(feature = "prefab")]
mod prefab;
mod queries;
mod rates;
mod readers;
mod reflection;
mod relations;
mod remapping;
#[cfg(feature = "replicate")]
mod replication;
mod restoring;
mod retiring;
#[cfg(feature = "save")]
mod save;
mod schedules;
#[cfg(feature = "script")]
mod script;
#[cfg(all(feature = "replicate", feature = "script"))]
mod shapes;
mod soak;
mod soundness;
mod sparse;
mod states;
mod tree;
mod whole_columns;
mod whole_tables;
