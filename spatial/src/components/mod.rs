//! The components that place an entity in the world, and that divide a space into rooms.
//!
//! They are plain data, which any code may write. So the layers that read them must expect values
//! that are not valid, leave those entities out, and say so once through `problem`.

pub(crate) mod lanes;
pub(crate) mod news;
pub(crate) mod problem;
pub(crate) mod rooms;
mod spelling;
pub(crate) mod transform;
