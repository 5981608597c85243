//! Helpers that know nothing of entities or components.
//!
//! Every other layer may use them, so they import nothing else from this crate.

pub(crate) mod attempt;
pub(crate) mod bits;
pub(crate) mod id_map;
pub(crate) mod label;
pub(crate) mod snug;
pub(crate) mod spelling;
pub(crate) mod trail;
pub(crate) mod tuples;
pub(crate) mod unwind;
