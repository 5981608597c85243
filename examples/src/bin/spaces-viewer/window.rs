//! The window: a pane for each open file, between the inspector's two panels, and what the keys and the pointer do.

use anyhow::Result;
use egui::{Align2, Color32, FontId, Key, Panel, Rect, ScrollArea, Sense, Ui};
use spaces_examples::{App, Screen};
use spaces_render::glam::Vec2;
use spaces_render::{Assets, Typesetter};

use crate::pane::{Pane, Viewport};
use crate::picking::pick;
use crate::preview::Preview;

/// The most seconds that one frame advances, so that a stall does not make the camera or the scene jump.
const LONGEST_STEP: f32 = 0.1;

pub struct Viewer {
    panes: Vec<Pane>,
    /// The pane that the panels show and the keys steer.
    active: usize,
    assets: Assets,
    preview: Preview,
    previewing: bool,
    typesetter: Typesetter,
}

impl Viewer {
    pub fn new(mut panes: Vec<Pane>, assets: Assets, typesetter: Typesetter) -> Self {
        panes.iter_mut().for_each(|pane| pane.document.watch());
        Self { panes, active: 0, assets, preview: Preview::new(), previewing: true, typesetter }
    }

    fn switches(&mut self, ui: &mut Ui) {
        let pane = &mut self.panes[self.active];
        if ui.checkbox(&mut pane.frozen.is_some(), "Freeze the frustum (F)").changed() {
            pane.toggle_frozen();
        }
        ui.checkbox(&mut pane.cull, "Cull (C)");
        ui.checkbox(&mut pane.gizmos, "Colliders, grids, places (G)");
        ui.checkbox(&mut self.previewing, "Preview the pick (V)");
        ui.weak("Fly with WASD, Q, E and Shift. Look by dragging or with the arrows. The wheel sets the speed.");
    }

    /// Lists the clips of the active pane's model, and plays the one that is clicked.
    fn clips(&mut self, ui: &mut Ui) {
        let document = &mut self.panes[self.active].document;
        let Some(clips) = &document.clips else { return };
        let mut clicked = None;
        ScrollArea::vertical().id_salt("clips").max_height(110.0).auto_shrink([false, true]).show(
            ui,
            |ui| {
                for (position, (name, clip)) in clips.level.clips().enumerate() {
                    let label = format!("▶ {name} ({:.2} s)", clip.duration());
                    if ui.selectable_label(clips.playing == Some(position), label).clicked() {
                        clicked = Some(position);
                    }
                }
            },
        );
        if let Some(position) = clicked {
            document.play(position, &self.assets);
        }
    }

    /// Lists every pane's spaces, and makes the pane of the one that is clicked the active one.
    fn spaces(&mut self, ui: &mut Ui) {
        let lists = self.panes.iter().enumerate();
        let all =
            Vec::from_iter(lists.flat_map(|(i, pane)| {
                (0..pane.document.spaces.len()).map(move |space| (i, space))
            }));
        let (area, height) = (
            ScrollArea::vertical().id_salt("spaces").max_height(110.0),
            ui.spacing().interact_size.y,
        );
        area.auto_shrink([false, true]).show_rows(ui, height, all.len(), |ui, rows| {
            for &(i, number) in &all[rows] {
                let pane = &mut self.panes[i];
                let (space, is_shown) = (&pane.document.spaces[number], number == pane.shown());
                let label = format!("{} ({} entities)", space.name(), space.len());
                if ui.selectable_label(is_shown && i == self.active, label).clicked() {
                    self.active = i;
                    if !is_shown {
                        pane.show(number, &self.assets);
                    }
                }
            }
        });
    }

    fn read_keys(&mut self, input: &egui::InputState, seconds: f32) {
        let pane = &mut self.panes[self.active];
        pane.flyer.steer(input, seconds);
        for event in &input.events {
            let egui::Event::Key { key, pressed: true, repeat: false, .. } = event else {
                continue;
            };
            match key {
                Key::F => pane.toggle_frozen(),
                Key::C => pane.cull ^= true,
                Key::G => pane.gizmos ^= true,
                Key::V => self.previewing ^= true,
                Key::P => pane.inspector.paused ^= true,
                _ => {}
            }
        }
    }

    /// Divides the area between the panels among the panes, and hands each pane its pointer input.
    fn lay_out_panes(&mut self, ui: &mut Ui) {
        let scale = ui.ctx().pixels_per_point();
        let pixels = |at: egui::Vec2| [at.x, at.y].map(|length| (length * scale).round() as u32);
        let points = |[x, y]: [u32; 2]| egui::vec2(x as f32, y as f32) / scale;
        let free = ui.available_rect_before_wrap();
        let columns = Viewport { corner: pixels(free.min.to_vec2()), size: pixels(free.size()) }
            .columns(self.panes.len());

        for (i, (pane, viewport)) in self.panes.iter_mut().zip(columns).enumerate() {
            pane.viewport = viewport;
            let rect =
                Rect::from_min_size(points(viewport.corner).to_pos2(), points(viewport.size));
            let response = ui.interact(rect, ui.scope_id().with(i), Sense::CLICK | Sense::DRAG);
            if response.clicked() || response.dragged() {
                self.active = i;
            }
            pane.flyer.drag(response.drag_delta());
            if response.hovered() {
                let wheel = ui.input(|input| input.smooth_scroll_delta.y);
                pane.flyer.speed = (pane.flyer.speed * (wheel / 200.0).exp()).clamp(1e-6, 1e7);
            }
            if response.clicked()
                && let Some(at) = response.interact_pointer_pos()
            {
                let at = (at - rect.min) / rect.size();
                pane.inspector.picked =
                    pick(pane.space(), &self.assets, &pane.camera().ray(Vec2::new(at.x, at.y)));
            }

            let caption = format!(
                "{}: {} objects in {} draws",
                pane.document.name,
                pane.stage().count(),
                pane.stage().draws().len()
            );
            let color = if i == self.active { Color32::WHITE } else { Color32::GRAY };
            let corner = rect.min + egui::vec2(8.0, 6.0);
            ui.painter_at(rect).text(
                corner,
                Align2::LEFT_TOP,
                caption,
                FontId::proportional(14.0),
                color,
            );
        }
    }
}

impl App for Viewer {
    fn ui(&mut self, ui: &mut Ui) {
        let mut edited = false;
        Panel::left("spaces").default_size(240.0).show(ui, |ui| {
            ui.collapsing("View", |ui| self.switches(ui));
            self.spaces(ui);
            self.clips(ui);
            ui.separator();
            let (shown, pane) = (self.panes[self.active].shown(), &mut self.panes[self.active]);
            edited |= pane.inspector.entities(ui, &mut pane.document.spaces[shown]);
        });
        let (shown, Pane { document, inspector, .. }) =
            (self.panes[self.active].shown(), &mut self.panes[self.active]);
        Panel::right("components").default_size(320.0).show(ui, |ui| {
            edited |= inspector.details(ui, &mut document.spaces[shown], &document.types);
        });
        if edited {
            document.refresh();
        }
        if !document.log.is_empty() {
            Panel::bottom("log").default_size(90.0).resizable(true).show(ui, |ui| {
                ScrollArea::vertical().auto_shrink(false).stick_to_bottom(true).show(ui, |ui| {
                    document.log.iter().for_each(|message| _ = ui.monospace(message));
                });
            });
        }
        self.lay_out_panes(ui);
    }

    fn frame(&mut self, screen: &mut Screen<'_>) -> Result<()> {
        let seconds = screen.delta().min(LONGEST_STEP);
        if !screen.egui().text_edit_focused() {
            screen.egui().input(|input| self.read_keys(input, seconds));
        }
        for pane in &mut self.panes {
            pane.document.advance(seconds, &mut pane.inspector, &mut self.assets);
            if !pane.stage().missing().is_empty() {
                pane.document.supply_assets(pane.shown(), &mut self.assets);
            }
            pane.prepare(&mut self.assets, &mut self.typesetter);
        }

        let mut views: Vec<_> = self.panes.iter().flat_map(Pane::views).collect();
        let pane = &self.panes[self.active];
        if self.previewing
            && let Some(picked) = pane.inspector.picked
        {
            let Viewport { corner: [x, y], size: [width, height] } = pane.viewport;
            let side = width.min(height) / 3;
            let inset = Viewport { corner: [x + width - side, y + height - side], size: [side; 2] };
            views.push(self.preview.view(pane.space(), picked, &self.assets, seconds, inset));
        }
        Ok(screen.render(&self.assets, &views)?)
    }
}
