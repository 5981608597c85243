//! Components whose type is known only while the program runs, behind safe handles.
//!
//! `any` pairs a pointer with its [`ComponentType`](crate::ComponentType), so that everything built
//! on it is safe code. `define` makes new types out of a list of fields.

mod any;
mod define;

pub use any::AnyComponent;
pub(crate) use any::{AnyMut, AnyRef};
