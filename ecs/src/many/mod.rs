//! Many spaces as one batch, for training agents, sweeping parameters or looking ahead.
//!
//! Each function takes a slice of spaces or of references to them, and uses all threads once there is enough work.
//! If you reuse the spaces and arrays, the functions allocate nothing but the heap memory of the components
//! themselves.
//!
//! ```
//! use spaces_ecs::many::{self, Gathered};
//! use spaces_ecs::prelude::*;
//!
//! #[derive(Component, Clone, Copy, Debug, PartialEq)]
//! struct Height(f32);
//!
//! let mut template = Space::new("template");
//! template.spawn(Height(1.0));
//! let mut worlds: Vec<_> = (0..3).map(|number| Space::new(format!("world {number}"))).collect();
//! many::reset::<()>(&mut worlds, &template, |_, _| true)?;
//!
//! many::scatter(&mut worlds, &[Height(4.0), Height(5.0), Height(6.0)])?;
//! many::reset::<Random>(&mut worlds, &template, |position, _| position == 1)?;
//! let mut heights = Gathered::<Height>::new();
//! assert_eq!(heights.gather(&worlds), [Height(4.0), Height(1.0), Height(6.0)]);
//! # Ok::<(), spaces_ecs::Error>(())
//! ```

mod arrays;
mod copies;

pub use arrays::{Gathered, scatter, scatter_resource};
pub use copies::{fork_into, reset, reset_keeping};
