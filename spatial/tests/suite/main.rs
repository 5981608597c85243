//! The integration tests of `spaces-spatial`, a module a topic.

mod geometry;
mod portals;
mod scenes;
mod support;
