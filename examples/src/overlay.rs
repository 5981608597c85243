//! egui over a window: its input, and its drawing on top of a finished frame.

use egui_wgpu::{RendererOptions, ScreenDescriptor};
use spaces_render::Gpu;
use winit::{event::WindowEvent, window::Window};

pub(crate) struct Overlay {
    input: egui_winit::State,
    renderer: egui_wgpu::Renderer,
    triangles: Vec<egui::ClippedPrimitive>,
    /// Textures that the previous frame used for the last time, and that can now be freed.
    unused: Vec<egui::TextureId>,
}

impl Overlay {
    pub fn new(window: &Window, gpu: &Gpu, format: wgpu::TextureFormat) -> Self {
        let context = egui::Context::default();
        context.set_theme(egui::Theme::Dark);
        let scale = Some(window.scale_factor() as f32);
        let max_side = Some(gpu.device.limits().max_texture_dimension_2d as usize);
        Self {
            input: egui_winit::State::new(
                context,
                egui::ViewportId::ROOT,
                window,
                scale,
                None,
                max_side,
            ),
            renderer: egui_wgpu::Renderer::new(&gpu.device, format, RendererOptions::default()),
            triangles: Vec::new(),
            unused: Vec::new(),
        }
    }

    pub fn context(&self) -> &egui::Context {
        self.input.egui_ctx()
    }

    pub fn handle(&mut self, window: &Window, event: &WindowEvent) {
        // The window redraws all the time, so egui's answer, whether to repaint, is ignored.
        _ = self.input.on_window_event(window, event);
    }

    /// Takes the input since the last frame and lays out the UI.
    pub fn lay_out(&mut self, window: &Window, gpu: &Gpu, ui: impl FnMut(&mut egui::Ui)) {
        let input = self.input.take_egui_input(window);
        let mut output = self.context().run_ui(input, ui);
        self.input.handle_platform_output(window, output.platform_output);
        self.triangles = self.context().tessellate(output.shapes, output.pixels_per_point);
        for texture in self.unused.drain(..) {
            self.renderer.free_texture(&texture);
        }
        self.unused.extend(output.textures_delta.free.drain());
        for (texture, changes) in output.textures_delta.set.drain() {
            for change in changes {
                self.renderer.update_texture(&gpu.device, &gpu.queue, texture, &change);
            }
        }
    }

    pub fn draw(&mut self, gpu: &Gpu, target: &wgpu::Texture) {
        let screen = ScreenDescriptor {
            size_in_pixels: [target.width(), target.height()],
            pixels_per_point: self.context().pixels_per_point(),
        };
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let uploads = self.renderer.update_buffers(
            &gpu.device,
            &gpu.queue,
            &mut encoder,
            &self.triangles,
            &screen,
        );
        let color = wgpu::RenderPassColorAttachment {
            view: &target.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations { load: wgpu::LoadOp::Load, store: wgpu::StoreOp::Store },
        };
        let pass =
            wgpu::RenderPassDescriptor { color_attachments: &[Some(color)], ..Default::default() };
        self.renderer.render(
            &mut encoder.begin_render_pass(&pass).forget_lifetime(),
            &self.triangles,
            &screen,
        );
        gpu.queue.submit(uploads.into_iter().chain([encoder.finish()]));
    }
}
