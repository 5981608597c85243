//! A window that redraws continuously: it shows an [`App`]'s 3D views, with its egui UI on top (the *overlay*).
//!
//! All input arrives through egui, so a program reads keys with `ui.input(..)` or
//! `screen.egui().input(..)` and never sees winit.

use std::{sync::Arc, time::Instant};

use anyhow::{Context, Result, anyhow, bail};
use spaces_render::{Assets, Gpu, GpuError, Renderer, View};
use wgpu::CurrentSurfaceTexture;
use winit::{
    application::ApplicationHandler,
    dpi::LogicalSize,
    event::WindowEvent,
    event_loop::{ActiveEventLoop, EventLoop},
    window::{Window, WindowId},
};

use crate::overlay::Overlay;

/// A program with a window.
pub trait App {
    /// Lays out the overlay. egui may call this more than once for a frame.
    fn ui(&mut self, ui: &mut egui::Ui);

    /// Advances by one frame, after [`ui`](Self::ui), and draws it with [`Screen::render`].
    fn frame(&mut self, screen: &mut Screen<'_>) -> Result<()>;

    /// Whether to close the window; asked after each frame.
    fn is_done(&self) -> bool {
        false
    }
}

/// One frame of the window.
pub struct Screen<'a> {
    renderer: &'a mut Renderer,
    target: &'a wgpu::Texture,
    egui: &'a egui::Context,
    delta: f32,
}

impl Screen<'_> {
    /// The width and height in pixels, neither of them zero.
    pub fn size(&self) -> [u32; 2] {
        [self.target.width(), self.target.height()]
    }

    /// The width over the height.
    pub fn aspect(&self) -> f32 {
        self.target.width() as f32 / self.target.height() as f32
    }

    /// The seconds since the previous frame.
    pub fn delta(&self) -> f32 {
        self.delta
    }

    /// This frame's input, and whether the overlay wants it.
    pub fn egui(&self) -> &egui::Context {
        self.egui
    }

    /// Draws views into the window.
    pub fn render(&mut self, assets: &Assets, views: &[View<'_>]) -> Result<(), GpuError> {
        self.renderer.render(assets, views, self.target)
    }
}

/// Why [`run_window`] ended early.
#[derive(Debug)]
pub enum WindowError {
    /// There is no display or no GPU adapter. The app never ran, and can go on without a window.
    Unavailable(anyhow::Error),
    /// A frame failed.
    Failed(anyhow::Error),
}

/// Runs `app` in a window until the app is done or the window is closed. Call it once, on the main
/// thread.
pub fn run_window(title: &str, app: &mut dyn App) -> Result<(), WindowError> {
    // winit panics if there is a display but no keyboard library.
    let event_loop = std::panic::catch_unwind(EventLoop::new)
        .map_err(|_| anyhow!("a library of the window system is missing"))
        .and_then(|event_loop| event_loop.map_err(|_| anyhow!("there is no display")))
        .map_err(WindowError::Unavailable)?;
    let mut runner = Runner { title, app, open: None, result: Ok(()) };
    event_loop.run_app(&mut runner).map_err(|error| WindowError::Failed(error.into()))?;
    runner.result
}

struct Runner<'a> {
    title: &'a str,
    app: &'a mut dyn App,
    open: Option<OpenWindow>,
    result: Result<(), WindowError>,
}

impl ApplicationHandler for Runner<'_> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        match OpenWindow::new(event_loop, self.title) {
            Ok(open) => self.open = Some(open),
            Err(error) => {
                self.result = Err(WindowError::Unavailable(error));
                event_loop.exit();
            }
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        if event_loop.exiting() {
            return;
        }
        let Some(open) = self.open.as_mut() else { return };
        open.overlay.handle(&open.window, &event);
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => event_loop.exit(),
            WindowEvent::RedrawRequested => {
                self.result = open.redraw(self.app).map_err(WindowError::Failed);
                open.window.request_redraw();
                if self.result.is_err() || self.app.is_done() {
                    event_loop.exit();
                }
            }
            _ => {}
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        // Drop the surface while the connection to the display is still open.
        self.open = None;
    }
}

struct OpenWindow {
    renderer: Renderer,
    overlay: Overlay,
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    configured: bool,
    gpu: Gpu,
    instance: wgpu::Instance,
    window: Arc<Window>,
    last_frame: Instant,
}

impl OpenWindow {
    fn new(event_loop: &ActiveEventLoop, title: &str) -> Result<Self> {
        let attributes = Window::default_attributes()
            .with_title(title)
            .with_inner_size(LogicalSize::new(1280, 720));
        let window =
            Arc::new(event_loop.create_window(attributes).context("cannot open a window")?);
        let display = Box::new(event_loop.owned_display_handle());
        let instance = wgpu::Instance::new(
            wgpu::InstanceDescriptor::new_with_display_handle_from_env(display),
        );
        let surface = instance
            .create_surface(window.clone())
            .map_err(|_| anyhow!("no graphics driver can draw to one"))?;
        let gpu = Gpu::for_surface(&instance, &surface)?;

        let mut config = surface
            .get_default_config(&gpu.adapter, 1, 1)
            .context("the adapter cannot draw to a window")?;
        let formats = surface.get_capabilities(&gpu.adapter).formats;
        config.format = egui_wgpu::preferred_framebuffer_format(&formats)?;
        config.present_mode = wgpu::PresentMode::AutoVsync;
        window.request_redraw();
        Ok(Self {
            renderer: Renderer::new(&gpu.device, &gpu.queue),
            overlay: Overlay::new(&window, &gpu, config.format),
            surface,
            config,
            configured: false,
            gpu,
            instance,
            window,
            last_frame: Instant::now(),
        })
    }

    fn redraw(&mut self, app: &mut dyn App) -> Result<()> {
        let Some(frame) = self.acquire()? else {
            // There is no vsync to wait for while the window is hidden, so sleep instead of
            // spinning.
            std::thread::sleep(std::time::Duration::from_millis(15));
            return Ok(());
        };
        let delta = std::mem::replace(&mut self.last_frame, Instant::now()).elapsed().as_secs_f32();
        self.overlay.lay_out(&self.window, &self.gpu, |ui| app.ui(ui));
        let (renderer, egui) = (&mut self.renderer, self.overlay.context());
        app.frame(&mut Screen { renderer, target: &frame.texture, egui, delta })?;
        self.overlay.draw(&self.gpu, &frame.texture);
        self.window.pre_present_notify();
        self.gpu.queue.present(frame);
        Ok(())
    }

    /// The texture to draw next, unless this frame is to be skipped.
    fn acquire(&mut self) -> Result<Option<wgpu::SurfaceTexture>> {
        let limit = self.gpu.device.limits().max_texture_dimension_2d;
        let size = <[u32; 2]>::from(self.window.inner_size()).map(|side| side.min(limit));
        if size.contains(&0) {
            return Ok(None);
        }
        if !self.configured || size != [self.config.width, self.config.height] {
            [self.config.width, self.config.height] = size;
            self.surface.configure(&self.gpu.device, &self.config);
        }
        let (frame, still_configured) = match self.surface.get_current_texture() {
            CurrentSurfaceTexture::Success(frame) => (Some(frame), true),
            CurrentSurfaceTexture::Suboptimal(frame) => (Some(frame), false),
            CurrentSurfaceTexture::Timeout | CurrentSurfaceTexture::Occluded => (None, true),
            CurrentSurfaceTexture::Outdated => (None, false),
            CurrentSurfaceTexture::Lost => {
                let surface = self.instance.create_surface(self.window.clone());
                self.surface = surface.context("the window's surface was lost")?;
                (None, false)
            }
            CurrentSurfaceTexture::Validation => bail!("the window's surface cannot be drawn to"),
        };
        self.configured = still_configured;
        Ok(frame)
    }
}
