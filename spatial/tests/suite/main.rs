//! The integration tests of `spaces-spatial`, a module a topic.

#[cfg(feature = "ecs")]
mod ancestry;
#[cfg(feature = "ecs")]
mod casts;
#[cfg(feature = "ecs")]
mod collisions;
#[cfg(feature = "ecs")]
mod files;
#[cfg(feature = "ecs")]
mod flattened;
#[cfg(feature = "ecs")]
mod forms;
mod geometry;
mod handles;
#[cfg(feature = "ecs")]
mod index;
#[cfg(feature = "ecs")]
mod mixture;
mod portals;
#[cfg(feature = "ecs")]
mod replicated;
mod scenes;
#[cfg(feature = "script")]
mod scripts;
#[cfg(feature = "ecs")]
mod slides;
mod spawn_grid;
mod support;
#[cfg(feature = "ecs")]
mod swept;
#[cfg(feature = "ecs")]
mod waves;
