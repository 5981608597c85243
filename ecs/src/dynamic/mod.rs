//! Types, queries and systems that are defined at run time, for bindings to other languages.
//!
//! A [`StructType`] describes a component that has the layout of a C struct. A [`DynamicQuery`] hands out whole columns
//! of any types as raw pointers, so a loop over them is as fast as one over a Rust type. The functions here are the
//! untyped counterparts of the methods of [`Space`](crate::Space): they take a type as a value, and data by pointer.
//!
//! ```
//! use std::alloc::Layout;
//! use spaces_ecs::dynamic::{self, DynamicQuery, FieldType, StructType, Usage};
//! use spaces_ecs::{Space, Value};
//!
//! let heat = StructType::new("Heat", Layout::new::<f32>()).field("kelvin", 0, FieldType::F32).define()?;
//! let mut forge = Space::new("forge");
//! let values = [300.0_f32, 900.0];
//! // SAFETY: there are two values of the type.
//! let iron = unsafe { dynamic::spawn(&mut forge, &[(heat, values.as_ptr().cast())], 2) }?.last().unwrap();
//!
//! DynamicQuery::new("cool", &[(heat, Usage::Write)])?.for_each(&mut forge, |_, chunk| {
//!     // SAFETY: the column holds that many values, and nothing else uses them.
//!     let column = unsafe { std::slice::from_raw_parts_mut(chunk.columns()[0].cast::<f32>(), chunk.rows().len()) };
//!     column.iter_mut().for_each(|kelvin| *kelvin -= 50.0);
//! });
//! assert_eq!(forge.read_field(iron, &heat.field("kelvin")?)?, Value::Float(850.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod plan;
mod query;
mod values;

pub use plan::SpawnPlan;
pub use query::{Chunk, DynamicQuery, RawHandles, Usage};
pub use values::*;

pub use crate::component::struct_containers::{Container, ContainerAccess, Contents};
pub use crate::component::struct_type::{FieldType, StructType};
pub use crate::schedule::{NumberedState, amend_system};
