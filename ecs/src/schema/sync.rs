//! The locks and atomics of the `schema` module. Under `cfg(loom)` they are loom's, so that tests can explore every
//! interleaving of threads.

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
