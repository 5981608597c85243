//! A *canvas* is the multisampled colour and depth buffers in which one view is drawn before it is composited over its
//! target.
//!
//! Going through a canvas leaves the target's own pixels showing where a view is transparent, works
//! with a target of any format, and lets a view show the texture that it draws into.

use ahash::HashMap;
use wgpu::{LoadOp, Operations, StoreOp, TextureDescriptor, TextureUsages, TextureView};

use super::{
    layer::Layer,
    make,
    pipelines::{DEPTH_FORMAT, Pipelines, SAMPLES},
};
use crate::color::Color;

/// The canvas of a given size is forgotten after this many render calls in which no view had that
/// size.
const LIFE: u64 = 8;

/// The canvases that are kept from one frame to the next, by size.
#[derive(Default)]
pub(super) struct Canvases {
    kept: HashMap<[u32; 2], Kept>,
    calls: u64,
}

#[derive(Default)]
struct Kept {
    canvas: Option<Canvas>,
    last_call: u64,
    /// Whether this size was needed again after its canvas was freed, as happens when a frame takes
    /// several render calls.
    recurs: bool,
}

impl Canvases {
    pub fn begin_call(&mut self) {
        self.calls += 1;
        self.kept.retain(|_, kept| self.calls - kept.last_call <= LIFE);
    }

    pub fn take(&mut self, device: &wgpu::Device, pipelines: &Pipelines, size: [u32; 2]) -> Canvas {
        match self.kept.get_mut(&size).map(|kept| (kept.canvas.take(), kept)) {
            Some((Some(canvas), _)) => return canvas,
            Some((None, kept)) => kept.recurs = true,
            // A new size usually means that a window is being resized, so free the idle canvases of
            // other sizes.
            None => {
                let idle = self
                    .kept
                    .values_mut()
                    .filter(|kept| !kept.recurs && kept.last_call < self.calls);
                idle.for_each(|kept| kept.canvas = None);
            }
        }
        Canvas::new(device, pipelines, size)
    }

    pub fn put_back(&mut self, canvas: Canvas) {
        let kept = self.kept.entry(canvas.layer.size).or_default();
        (kept.canvas, kept.last_call) = (Some(canvas), self.calls);
    }
}

pub(super) struct Canvas {
    samples: TextureView,
    depth: TextureView,
    /// Replaces `depth` in a view that shares its depth buffer with the host application's own
    /// renderer. Not every GPU can read a multisampled depth texture, so this is created only for
    /// such a view.
    readable_depth: Option<TextureView>,
    /// The multisample resolve target.
    pub layer: Layer,
}

impl Canvas {
    fn new(device: &wgpu::Device, pipelines: &Pipelines, size: [u32; 2]) -> Self {
        let samples = TextureDescriptor {
            sample_count: SAMPLES,
            ..make::texture(size, TextureUsages::empty())
        };
        Self {
            samples: make::view(device, &samples),
            depth: make::view(device, &TextureDescriptor { format: DEPTH_FORMAT, ..samples }),
            readable_depth: None,
            layer: Layer::new(device, pipelines, size),
        }
    }

    pub fn readable_depth(&mut self, device: &wgpu::Device) -> TextureView {
        let depth = make::texture(self.layer.size, TextureUsages::TEXTURE_BINDING);
        let depth = TextureDescriptor { sample_count: SAMPLES, format: DEPTH_FORMAT, ..depth };
        self.readable_depth.get_or_insert_with(|| make::view(device, &depth)).clone()
    }

    /// Begins a render pass on the canvas. With a `shared` depth buffer, the pass loads and stores
    /// that buffer instead of clearing the canvas's own.
    pub fn begin<'a>(
        &self,
        encoder: &'a mut wgpu::CommandEncoder,
        background: Color,
        shared: Option<&TextureView>,
    ) -> wgpu::RenderPass<'a> {
        let [r, g, b, a] = background.to_linear().map(f64::from);
        let background = wgpu::Color { r: r * a, g: g * a, b: b * a, a };
        encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            label: Some("view"),
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &self.samples,
                depth_slice: None,
                resolve_target: Some(&self.layer.view),
                ops: Operations { load: LoadOp::Clear(background), store: StoreOp::Discard },
            })],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: shared.unwrap_or(&self.depth),
                depth_ops: Some(match shared {
                    Some(_) => Operations { load: LoadOp::Load, store: StoreOp::Store },
                    None => Operations { load: LoadOp::Clear(0.0), store: StoreOp::Discard },
                }),
                stencil_ops: None,
            }),
            ..Default::default()
        })
    }
}
