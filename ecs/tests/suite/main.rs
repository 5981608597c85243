//! The tests of spaces-ecs, in one program so that they link once.

mod against_model;
mod common;
mod crossing;
mod events;
mod handles;
mod model;
#[cfg(feature = "prefab")]
mod prefab;
mod queries;
mod reflection;
#[cfg(feature = "save")]
mod save;
mod schedules;
#[cfg(feature = "script")]
mod script;
mod tree;
