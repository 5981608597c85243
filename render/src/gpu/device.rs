//! Opens a GPU device in one call, for programs that have none of their own.

use super::error::GpuError;
#[cfg(target_os = "linux")]
use super::headless;

/// An open graphics device. The renderer works equally well with a wgpu device that you open
/// yourself.
///
/// ```no_run
/// # use spaces_render::{Gpu, Renderer};
/// let gpu = Gpu::headless()?;
/// let renderer = Renderer::new(&gpu.device, &gpu.queue);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gpu {
    /// The adapter that was chosen.
    pub adapter: wgpu::Adapter,
    /// Its device, with the adapter's own limits.
    pub device: wgpu::Device,
    /// The device's queue.
    pub queue: wgpu::Queue,
}

impl Gpu {
    /// Opens the best adapter, a software one if need be, for off-screen pictures. wgpu's
    /// environment variables, such as `WGPU_BACKEND`, are honoured.
    pub fn headless() -> Result<Self, GpuError> {
        let settings = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
        #[cfg(target_os = "linux")]
        if settings.backends.contains(wgpu::Backends::VULKAN) && headless::lacks_runtime_dir() {
            return Self::open(best_adapter_without_wayland(settings)?);
        }
        Self::open(best_adapter(&wgpu::Instance::new(settings), None)?)
    }

    /// Opens the best adapter that can present to `surface`.
    pub fn for_surface(
        instance: &wgpu::Instance,
        surface: &wgpu::Surface<'_>,
    ) -> Result<Self, GpuError> {
        Self::open(best_adapter(instance, Some(surface))?)
    }

    fn open(adapter: wgpu::Adapter) -> Result<Self, GpuError> {
        let descriptor =
            wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) =
            pollster::block_on(adapter.request_device(&descriptor)).map_err(GpuError::device)?;
        Ok(Self { adapter, device, queue })
    }
}

fn best_adapter(
    instance: &wgpu::Instance,
    compatible_surface: Option<&wgpu::Surface<'_>>,
) -> Result<wgpu::Adapter, GpuError> {
    let power_preference =
        wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
    let options =
        wgpu::RequestAdapterOptions { power_preference, compatible_surface, ..Default::default() };
    pollster::block_on(instance.request_adapter(&options)).map_err(GpuError::NoAdapter)
}

/// Picks an adapter without probing for Wayland. That needs a separate instance for Vulkan, so this
/// function ranks the back ends itself, as wgpu would: a GPU before a software driver, and then
/// Vulkan before the others.
#[cfg(target_os = "linux")]
fn best_adapter_without_wayland(
    mut settings: wgpu::InstanceDescriptor,
) -> Result<wgpu::Adapter, GpuError> {
    let is_gpu = |adapter: &wgpu::Adapter| adapter.get_info().device_type != wgpu::DeviceType::Cpu;
    let instance = headless::vulkan_instance(&settings);
    let vulkan = instance.and_then(|instance| best_adapter(&instance, None).ok());
    settings.backends.remove(wgpu::Backends::VULKAN);
    let best_other = || best_adapter(&wgpu::Instance::new(settings), None);
    match vulkan {
        Some(vulkan) if is_gpu(&vulkan) => Ok(vulkan),
        Some(software) => Ok(best_other().ok().filter(is_gpu).unwrap_or(software)),
        None => best_other(),
    }
}
