//! The errors of opening a device and of rendering.

use crate::{assets::MissingAsset, texture::TextureError};

const WHAT_TO_INSTALL: &str = if cfg!(target_os = "linux") {
    "Install your graphics driver's Vulkan support or, to draw without a GPU, Mesa's software driver \
     (`apt install mesa-vulkan-drivers` or `dnf install mesa-vulkan-drivers`)"
} else {
    "Install or update your graphics driver"
};

/// Why there is no device, or why it could not draw a frame.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// The machine has no usable graphics adapter. The message says what to install.
    #[error("no graphics adapter was found. {WHAT_TO_INSTALL}")]
    NoAdapter(#[source] wgpu::RequestAdapterError),
    /// The adapter refused to open a device, or wgpu refused some work, such as a target that cannot be drawn into.
    /// The device's limits may also be too low. The text is wgpu's message.
    #[error("the graphics device failed: {0}")]
    Device(String),
    /// A draw or a view names an asset that is not there.
    #[error(transparent)]
    Missing(#[from] MissingAsset),
    /// A view's target is an ordinary texture.
    #[error("a view cannot draw into the texture {0:?}, which was not made by `Texture::target`")]
    NotATarget(&'static str),
    /// A mesh, texture, viewport or picture is past the device's limits.
    #[error("{what} needs {needed} {unit}, and this device allows {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// What is too large, with its name.
        what: String,
        /// How large it is.
        needed: u64,
        /// The device's limit.
        limit: u64,
        /// The unit of both.
        unit: &'static str,
    },
    /// The picture asked for has no pixels, or too many.
    #[error(transparent)]
    Picture(#[from] TextureError),
    /// The device is gone for good, as after a driver's reset. Open another, and make a new
    /// [`Renderer`](crate::Renderer) on it. Assets and draw lists need no change.
    ///
    /// wgpu also gives a device up if it finds no memory for an upload's staging buffer.
    #[error("the graphics device was lost")]
    DeviceLost,
    /// The texture given to [`View::with_depth`](crate::View::with_depth) does not meet its requirements.
    #[error(
        "a shared depth buffer is one single-sampled Depth32Float texture of its target's size, with the usages \
         RENDER_ATTACHMENT and TEXTURE_BINDING"
    )]
    UnfitDepth,
    /// The device had no memory for the frame. The renderer has freed all but its target textures, and can still be used:
    /// draw again, or draw less.
    #[error("the graphics device is out of memory")]
    OutOfMemory,
    /// The device cannot draw a [`Stage`](crate::Stage). It can draw the list that [`Stage::list`](crate::Stage::list) gives.
    ///
    /// WebGL and some OpenGL ES devices have no storage buffers in vertex shaders.
    #[error(
        "a stage needs two storage buffers in vertex shaders, which this device lacks; draw `Stage::list` instead"
    )]
    NoVertexStorage,
    /// The device cannot draw a mesh in a pose. [`Mesh::posed`](crate::Mesh::posed) poses one on the CPU.
    #[error("a character needs four storage buffers in vertex shaders, which this device lacks")]
    NoSkinning,
}

impl GpuError {
    pub(super) fn device(error: impl ToString) -> Self {
        Self::Device(error.to_string())
    }

    /// Runs `work`, and returns the errors that wgpu would otherwise panic with. wgpu's error scopes belong to a
    /// thread, so this catches nothing that other users of the device cause.
    ///
    /// A resource that wgpu failed to create is invalid for ever, so keep nothing from work that failed.
    pub(super) fn catch<T>(
        device: &wgpu::Device,
        work: impl FnOnce() -> Result<T, Self>,
    ) -> Result<T, Self> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let validation = device.push_error_scope(Validation);
        let internal = device.push_error_scope(Internal);
        let memory = device.push_error_scope(OutOfMemory);
        let result = work();
        // Each use of a resource that got no memory is also a validation error. So check for lack of memory first, to
        // report the cause.
        let errors = [memory, internal, validation].map(|scope| pollster::block_on(scope.pop()));
        match errors.into_iter().flatten().next() {
            Some(wgpu::Error::OutOfMemory { .. }) => Err(Self::OutOfMemory),
            Some(error) => Err(Self::device(error)),
            None => result,
        }
    }

    /// wgpu reports a lost device only through one callback, which belongs to the device's owner. A lost
    /// device creates no buffers, so this tries to create one.
    pub(super) fn check_alive(device: &wgpu::Device) -> Result<(), Self> {
        Self::catch(device, || {
            let probe = device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: wgpu::MAP_ALIGNMENT,
                usage: wgpu::BufferUsages::MAP_WRITE,
                mapped_at_creation: true,
            });
            probe.get_mapped_range_mut(..).map(drop).map_err(|_| Self::DeviceLost)
        })
    }

    pub(super) fn check_sides(
        device: &wgpu::Device,
        size: [u32; 2],
        what: impl FnOnce() -> String,
    ) -> Result<(), Self> {
        let limit = device.limits().max_texture_dimension_2d;
        Self::check(size[0].max(size[1]).into(), limit.into(), "pixels a side", what)
    }

    pub(super) fn check_bytes(
        device: &wgpu::Device,
        bytes: u64,
        what: impl FnOnce() -> String,
    ) -> Result<(), Self> {
        Self::check(bytes, device.limits().max_buffer_size, "bytes in one buffer", what)
    }

    pub(super) fn check(
        needed: u64,
        limit: u64,
        unit: &'static str,
        what: impl FnOnce() -> String,
    ) -> Result<(), Self> {
        if needed > limit {
            Err(Self::TooLarge { what: what(), needed, limit, unit })
        } else {
            Ok(())
        }
    }
}
