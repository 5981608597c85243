//! Cameras, parallel culling and batching of many spaces into plain draw lists, and a wgpu back end.
//!
//! An entity with a [`Model`] and a `Transform` is drawn. A model names a [`Mesh`] and a
//! [`Material`] in the [`Assets`]. A [`Batcher`] turns what a [`Camera`] sees into a
//! [`DrawList`], which any graphics API can draw. With the feature `gpu`, a `Renderer` draws lists
//! as the layers of a frame.

mod assets;
mod batch;
mod camera;
mod color;
mod draw_list;
#[cfg(feature = "gpu")]
mod gpu;
mod handle;
mod level;
mod lines;
mod material;
mod mesh;
mod model;
mod primitives;
mod text;
mod texture;
mod types;

pub use assets::{Asset, Assets, MissingAsset};
pub use batch::{Batcher, Visible};
pub use camera::{Camera, Lens};
pub use color::{Color, ParseColorError};
pub use draw_list::{Draw, DrawList, Instance};
pub use glam;
#[cfg(feature = "gpu")]
pub use gpu::{Gpu, GpuError, Lighting, Renderer, View};
pub use handle::Handle;
pub use level::{Level, LevelError, Locator};
pub use lines::{LineEnd, Lines};
pub use material::{AlphaMode, Material};
pub use mesh::{Mesh, MeshError, Vertex};
pub use model::Model;
pub use texture::{Filter, Texture, TextureError, Wrap};
pub use types::add_types;
#[cfg(feature = "gpu")]
pub use wgpu;
