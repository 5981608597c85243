//! The wgpu back end. It draws with a device and into a target that its caller owns.

mod canvas;
mod device;
mod error;
mod layer;
mod make;
mod pipelines;
mod renderer;
mod stream;
mod uploads;
mod view;

pub use device::Gpu;
pub use error::GpuError;
pub use renderer::Renderer;
pub use view::{Lighting, View};
