//! The primitives that the schema is built from, which loom replaces to explore their orderings.

#[cfg(loom)]
pub(super) use loom::sync::{
    Mutex,
    atomic::{AtomicPtr, AtomicUsize},
};
#[cfg(not(loom))]
pub(super) use std::sync::{
    Mutex,
    atomic::{AtomicPtr, AtomicUsize},
};
