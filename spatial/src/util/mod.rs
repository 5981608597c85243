//! Helpers that know nothing of shapes or scenes, and import nothing else from this crate.
//!
//! `simd` is the only module of the crate that has unsafe code.

pub(crate) mod once;
pub(crate) mod simd;
