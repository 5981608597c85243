//! The demo in a window: live timings, and keys to pause and to freeze the frustum.

use anyhow::Result;
use egui::Key;
use indicatif::HumanCount;
use spaces_examples::{App, Screen, Timings};
use spaces_render::{Camera, Color, Lines};

use crate::{demo::Demo, flight};

/// The number of recent frames that the live timings cover.
const RECENT: usize = 30;

pub struct Live<'a> {
    demo: &'a mut Demo,
    last_frame: Option<u64>,
    paused: bool,
    /// While the frustum is frozen: the camera that culls, and how far the view has pulled back
    /// from it, from 0 to 1.
    frozen: Option<(Camera, f32)>,
    quit: bool,
    draw: Timings,
    frame_seconds: f32,
}

impl<'a> Live<'a> {
    pub fn new(demo: &'a mut Demo, last_frame: Option<u64>) -> Self {
        Self {
            demo,
            last_frame,
            paused: false,
            frozen: None,
            quit: false,
            draw: Timings::new(RECENT),
            frame_seconds: 0.0,
        }
    }

    fn figures(&self, ui: &mut egui::Ui) {
        let mut row = |name: &str, value: String| {
            ui.label(name);
            ui.label(egui::RichText::new(format!("{value:>11}")).monospace().strong());
            ui.end_row();
        };
        for (name, count) in self.demo.counts() {
            row(name, HumanCount(count).to_string());
        }
        for (name, timings) in self.demo.stages.iter().chain([("submit", &self.draw)]) {
            row(name, format!("{:.2} ms", timings.latest(RECENT).median()));
        }
        row("whole frame", format!("{:.1} ms", self.frame_seconds * 1e3));
    }

    fn read_keys(&mut self, screen: &Screen<'_>) {
        for event in screen.egui().input(|input| input.events.clone()) {
            let egui::Event::Key { key, pressed: true, repeat: false, .. } = event else {
                continue;
            };
            match key {
                Key::Space | Key::P => self.paused = !self.paused,
                Key::F if self.frozen.is_some() => self.frozen = None,
                Key::F => self.frozen = Some((self.demo.camera(screen.aspect()), 0.0)),
                Key::Escape | Key::Q => self.quit = true,
                _ => {}
            }
        }
    }
}

impl App for Live<'_> {
    fn ui(&mut self, ui: &mut egui::Ui) {
        let panel =
            egui::Window::new("Spaces").title_bar(false).resizable(false).default_pos([12.0, 12.0]);
        panel.show(ui.ctx(), |ui| {
            egui::Grid::new("figures").show(ui, |ui| self.figures(ui));
            ui.add_space(6.0);
            ui.label(if self.paused { "Space: go on" } else { "Space: pause" });
            ui.label(if self.frozen.is_some() {
                "F: release the frustum"
            } else {
                "F: freeze the frustum"
            });
            ui.label("Esc: quit");
        });
    }

    fn frame(&mut self, screen: &mut Screen<'_>) -> Result<()> {
        self.read_keys(screen);
        self.frame_seconds +=
            (screen.delta() - self.frame_seconds) * (screen.delta() * 4.0).min(1.0);
        if !self.paused && !self.is_done() {
            self.demo.update()?;
        }

        let (mut camera, mut lines, mut haze) =
            (self.demo.camera(screen.aspect()), Lines::new(), 1.0);
        self.demo.cull_and_batch(self.frozen.as_ref().map_or(&camera, |(frozen, _)| frozen));
        if let Some((frozen, pulled)) = &mut self.frozen {
            *pulled = (*pulled + screen.delta() / 1.5).min(1.0);
            camera = flight::pulled_back(frozen, &self.demo.world.tile(), *pulled, screen.aspect());
            lines.frustum(frozen, f32::INFINITY, Color::hex(0xffe040));
            haze += 4.0 * *pulled;
        }
        let [sky, tiles] = self.demo.views(camera, haze);
        Ok(self
            .draw
            .time(|| screen.render(&self.demo.art.assets, &[sky, tiles.with_lines(&lines)]))?)
    }

    fn is_done(&self) -> bool {
        self.quit || self.last_frame.is_some_and(|last| self.demo.frames >= last)
    }
}
