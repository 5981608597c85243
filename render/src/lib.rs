//! Cameras, parallel culling and batching of many spaces into plain draw lists, and a wgpu back end.
//!
//! An entity with a [`Model`] and a `Transform` is drawn. A model names a [`Mesh`] and a [`Material`] in the
//! [`Assets`]. A [`Batcher`] turns what a [`Camera`] sees into a [`DrawList`], which any graphics API can draw. A
//! [`Stage`] adds lights and shadows, and keeps objects that do not move on the GPU from frame to frame. With the
//! feature `gpu`, a `Renderer` draws lists and stages, one over another, to make a frame.
//!
//! An entity with an [`Animator`] is a character, which plays [`Clip`]s on a [`Skeleton`].

mod animation;
mod assets;
mod batch;
mod camera;
mod color;
mod deformation;
mod detail;
mod draw_list;
#[cfg(feature = "gpu")]
mod gpu;
mod handle;
mod ktx2;
mod level;
mod lighting;
mod lines;
mod material;
mod mesh;
mod model;
mod names;
mod primitives;
#[cfg(feature = "prefab")]
pub mod scene_files;
mod text;
mod texture;
mod types;
mod visitor;

pub use animation::{
    AnimationError, Animator, Channel, Clip, ClipEnded, Interpolation, Joint, JointMatrix, Layer,
    MarkReached, Playhead, Pose, Poser, Property, Skeleton, Socket, animation_plugin,
};
pub use assets::{Asset, Assets, MissingAsset};
pub use batch::{Batcher, Stage, Staging, Visible};
pub use camera::{Camera, Lens};
pub use color::{Color, ParseColorError};
pub use deformation::{Influences, MorphOffset};
pub use draw_list::{Draw, DrawList, Instance, PoseStart};
pub use glam;
#[cfg(feature = "gpu")]
pub use gpu::{Gpu, GpuError, Renderer, View};
pub use handle::Handle;
pub use level::{Level, LevelError, Locator};
pub use lighting::{Light, Lighting, PlacedLight, Shading};
pub use lines::{LineEnd, Lines};
pub use material::{AlphaMode, Map, Maps, Material};
pub use mesh::{Mesh, MeshError, Vertex, VertexExtra};
pub use model::Model;
#[cfg(feature = "text")]
pub use text::Typesetter;
pub use text::{Align, Glyph, Glyphs, Text};
pub use texture::{Filter, Texture, TextureError, Wrap};
pub use types::plugin;
#[cfg(feature = "gpu")]
pub use wgpu;
