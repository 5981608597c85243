//! Composites views over a target. A frame first uploads every asset that it needs, so if an asset
//! is missing, nothing is drawn. Then each view is a separate queue submission, which lets all
//! views reuse the same buffers.

use super::{
    IDLE_CALLS,
    canvas::Canvases,
    depth::DepthSharing,
    error::GpuError,
    layer::Layer,
    make,
    painter::{Painter, Prepared},
    pipelines::needs_encoding,
    view::View,
};
use crate::{assets::Assets, texture::Texture};

/// Everything that a renderer keeps on the GPU.
pub(super) struct Compositor {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pub painter: Painter,
    canvases: Canvases,
    /// An intermediate layer in which views are blended in linear light, for a target that holds sRGB values in a
    /// non-sRGB format, where the GPU would blend the encoded values. The number is the last render call that used the
    /// layer.
    stack: Option<(Layer, u64)>,
    depth_sharing: Option<DepthSharing>,
    calls: u64,
}

impl Compositor {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self {
            device: device.clone(),
            queue: queue.clone(),
            painter: Painter::new(device, queue),
            canvases: Canvases::default(),
            stack: None,
            depth_sharing: None,
            calls: 0,
        }
    }

    /// Drops whatever was created on demand and can be created again.
    pub fn release(&mut self) {
        self.painter.release();
        (self.canvases, self.stack, self.depth_sharing) = Default::default();
    }

    pub fn render(
        &mut self,
        assets: &Assets,
        views: &[View<'_>],
        target: &wgpu::Texture,
    ) -> Result<(), GpuError> {
        self.calls += 1;
        self.stack.take_if(|(_, last_call)| self.calls - *last_call > IDLE_CALLS);
        self.painter.begin_call(assets, self.calls);
        let prepared: Vec<Prepared> = GpuError::catch(&self.device.clone(), || {
            views.iter().map(|view| self.prepare(assets, view, target)).collect()
        })?;
        self.canvases.begin_call();

        let frame = target.create_view(&wgpu::TextureViewDescriptor {
            mip_level_count: Some(1),
            ..Default::default()
        });
        let on_frame = views.iter().filter(|view| view.target.is_none()).count();
        if on_frame < 2 || !needs_encoding(target.format()) {
            self.draw_all(views, &prepared, &frame, None);
            return Ok(());
        }

        let size = [target.width(), target.height()];
        let stack = match self.stack.take() {
            Some((stack, _)) if stack.size == size => stack,
            _ => Layer::new(&self.device, &self.painter.pipelines, size),
        };
        self.draw_all(views, &prepared, &stack.view, Some(wgpu::Color::TRANSPARENT));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let pass = make::flat_pass(&mut encoder, &frame, None);
        stack.lay_over(pass, &mut self.painter.pipelines, &frame, [0, 0]);
        self.queue.submit([encoder.finish()]);
        self.stack = Some((stack, self.calls));
        Ok(())
    }

    fn prepare(
        &mut self,
        assets: &Assets,
        view: &View<'_>,
        frame: &wgpu::Texture,
    ) -> Result<Prepared, GpuError> {
        if let Some((_, size)) = view.viewport {
            GpuError::check_sides(&self.device, size, || "a viewport".into())?;
        }
        if let Some(depth) = view.depth {
            let size =
                view.target.map(|target| assets.get(target).map(Texture::size)).transpose()?;
            DepthSharing::check(
                &self.device,
                depth,
                size.unwrap_or([frame.width(), frame.height()]),
            )?;
        }
        self.painter.prepare(assets, view)
    }

    /// Draws the views in order. `clear` applies only to `frame`: a target texture is always
    /// cleared by the first view that draws into it.
    fn draw_all(
        &mut self,
        views: &[View<'_>],
        prepared: &[Prepared],
        frame: &wgpu::TextureView,
        clear: Option<wgpu::Color>,
    ) {
        for (i, view) in views.iter().enumerate() {
            let (target, clear) = match view.target {
                Some(texture) => {
                    (&self.painter.uploads.texture(texture).view, Some(wgpu::Color::TRANSPARENT))
                }
                None => (frame, clear),
            };
            let is_first = views[..i].iter().all(|other| other.target != view.target);
            self.draw(view, &prepared[i], &target.clone(), if is_first { clear } else { None });
        }
    }

    fn draw(
        &mut self,
        view: &View<'_>,
        prepared: &Prepared,
        target: &wgpu::TextureView,
        clear: Option<wgpu::Color>,
    ) {
        let (corner, size) = view
            .viewport
            .unwrap_or(([0, 0], [target.texture().width(), target.texture().height()]));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        if size.contains(&0) {
            make::flat_pass(&mut encoder, target, clear);
        } else {
            let mut canvas = self.canvases.take(&self.device, &self.painter.pipelines, size);
            self.painter.set_up(&mut encoder, view);
            if let Some(depth) = view.depth {
                let sharing =
                    self.depth_sharing.get_or_insert_with(|| DepthSharing::new(&self.device));
                let one_level =
                    wgpu::TextureViewDescriptor { mip_level_count: Some(1), ..Default::default() };
                let (engine, samples) =
                    (depth.create_view(&one_level), canvas.readable_depth(&self.device));
                sharing.take(&mut encoder, &engine, &samples, corner);
                self.painter.paint(
                    view,
                    prepared,
                    size,
                    canvas.begin(&mut encoder, view.background, Some(&samples)),
                );
                sharing.give(&mut encoder, &engine, &samples, corner);
            } else {
                self.painter.paint(
                    view,
                    prepared,
                    size,
                    canvas.begin(&mut encoder, view.background, None),
                );
            }
            canvas.layer.lay_over(
                make::flat_pass(&mut encoder, target, clear),
                &mut self.painter.pipelines,
                target,
                corner,
            );
            self.canvases.put_back(canvas);
        }
        self.queue.submit([encoder.finish()]);
    }
}
