//! The components that place an entity in the world, and that divide a space into rooms.
//!
//! They are plain data, which any code may write. So the modules that read them must expect invalid values such as NaN,
//! leave those entities out, and report that once through the `problem` module.

pub(crate) mod lanes;
pub(crate) mod news;
pub(crate) mod problem;
pub(crate) mod rooms;
mod spelling;
pub(crate) mod transform;
