//! The wgpu back end. It draws with a device and into a target that its caller owns.

mod canvas;
mod depth;
mod device;
mod error;
mod layer;
mod lights;
mod make;
mod painter;
mod pipelines;
mod renderer;
mod stages;
mod stream;
mod textures;
mod uniforms;
mod uploads;
mod view;

pub use device::Gpu;
pub use error::GpuError;
pub use renderer::Renderer;
pub use view::View;
