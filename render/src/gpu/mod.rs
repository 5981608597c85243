//! The wgpu back end. It draws with a device and into a target that its caller owns.

mod canvas;
mod compositor;
mod copies;
mod depth;
mod device;
mod error;
#[cfg(target_os = "linux")]
mod headless;
mod layer;
mod lights;
mod make;
mod painter;
mod pipelines;
mod poses;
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

/// GPU memory is freed when what it holds has not been drawn for this many calls of the renderer.
const IDLE_CALLS: u64 = 64;
