//! egui panels that show and edit a [`Space`], for any program that has egui.
//!
//! ```
//! use spaces_ecs::{Schedule, Space, Types};
//! use spaces_inspector::Inspector;
//!
//! let (mut space, types, schedule) = (Space::new("level"), Types::new(), Schedule::new().timed());
//! let mut inspector = Inspector::new();
//!
//! // Each frame:
//! # let mut output = egui::Context::default().run_ui(Default::default(), |ui| {
//! inspector.show(ui, &mut space, &types);
//! # });
//! # output.textures_delta.clear();
//! if inspector.take_step() {
//!     schedule.run([&mut space], 1.0 / 60.0)?;
//!     inspector.note_times(&schedule);
//! }
//! # Ok::<(), spaces_ecs::Panicked>(())
//! ```
//!
//! A panel only reads the space, and requests an edit. The edit is applied afterwards, and a fork (a copy) of the space
//! is kept for undo.

mod components;
mod edit;
mod editor;
mod search;
mod statistics;
mod tree;

use std::fmt;
use std::path::Path;

use egui::{Button, Panel, TextEdit, Ui};
use spaces_ecs::{Entity, Schedule, Space, Types};

use crate::edit::{Edit, History};
use crate::statistics::Statistics;
use crate::tree::Tree;

/// The state of the panels for one space: which entity is selected, whether the space is paused, and what can be
/// undone. The [crate's documentation](crate) has an example.
#[derive(Default)]
pub struct Inspector {
    /// The entity whose components are shown. Set it when the user clicks an object.
    pub picked: Option<Entity>,
    /// Whether the space is paused.
    pub paused: bool,
    wants_step: bool,
    tree: Tree,
    statistics: Statistics,
    history: History,
    /// Where to save. It is empty until the panel is first shown.
    path: String,
    /// Whether the user is being asked if the file at `path` may be overwritten.
    asks_to_overwrite: bool,
    /// A message about the result of the user's last action. It may be empty.
    status: String,
}

impl Inspector {
    /// An inspector with nothing picked, for a running space.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a panel on each side of `ui`, and returns whether the space was changed. `types` are the components that
    /// can be added.
    pub fn show(&mut self, ui: &mut Ui, space: &mut Space, types: &Types) -> bool {
        let left = Panel::left("spaces-inspector entities").default_size(240.0);
        let right = Panel::right("spaces-inspector components").default_size(320.0);
        left.show(ui, |ui| self.entities(ui, space)).inner
            | right.show(ui, |ui| self.details(ui, space, types)).inner
    }

    /// The contents of the left panel, for a layout of your own: the controls, and the tree of entities. Returns
    /// whether the space was changed.
    pub fn entities(&mut self, ui: &mut Ui, space: &mut Space) -> bool {
        self.picked.take_if(|entity| !space.contains(*entity));
        let mut edit = self.controls(ui, space);
        ui.separator();
        edit = self.tree.show(ui, space, &mut self.picked).or(edit);
        self.make(ui, edit, space)
    }

    /// The contents of the right panel: the systems' times, the tables' memory, and the picked entity's components.
    /// Returns whether the space was changed.
    pub fn details(&mut self, ui: &mut Ui, space: &mut Space, types: &Types) -> bool {
        let contents = |ui: &mut Ui| {
            self.statistics.show(ui, space);
            ui.separator();
            components::show(ui, space, types, &mut self.picked)
        };
        let edit = egui::ScrollArea::vertical().auto_shrink(false).show(ui, contents).inner;
        self.make(ui, edit, space)
    }

    /// Whether the space should take a step now: it is not paused, or the user has asked for one.
    pub fn take_step(&mut self) -> bool {
        std::mem::take(&mut self.wants_step) || !self.paused
    }

    /// Takes the times of a [timed](Schedule::timed) schedule's systems. Call it after each run.
    pub fn note_times(&mut self, schedule: &Schedule) {
        self.statistics.note(schedule.take_times());
    }

    fn controls(&mut self, ui: &mut Ui, space: &Space) -> Option<Edit> {
        let mut edit = None;
        ui.horizontal_wrapped(|ui| {
            ui.toggle_value(&mut self.paused, "Pause");
            if ui.button("Step").on_hover_text("Run one frame").clicked() {
                (self.paused, self.wants_step) = (true, true);
            }
            let back = ui.add_enabled(self.history.can_undo(), Button::new("Undo"));
            if back.on_hover_text("Put the whole space back to before the last edit").clicked() {
                edit = Some(Edit::Undo);
            }
            if ui.add_enabled(self.history.can_redo(), Button::new("Redo")).clicked() {
                edit = Some(Edit::Redo);
            }
        });
        self.saving(ui, space);
        if !self.status.is_empty() {
            ui.label(&self.status);
        }
        edit
    }

    /// The button *Save* and its path, and the question that comes before a file is overwritten.
    fn saving(&mut self, ui: &mut Ui, space: &Space) {
        if self.path.is_empty() {
            self.path = format!("{}.save", space.name().replace(['/', '\\', ':'], "_"));
        }
        let mut saves = false;
        ui.horizontal(|ui| {
            if ui.button("Save").clicked() {
                self.asks_to_overwrite = Path::new(&self.path).exists();
                saves = !self.asks_to_overwrite;
                self.status.clear();
            }
            // Changing the path cancels the overwrite prompt, which was about the old path.
            if ui.add(TextEdit::singleline(&mut self.path).desired_width(f32::INFINITY)).changed() {
                self.asks_to_overwrite = false;
            }
        });
        if self.asks_to_overwrite {
            ui.label(format!("{} exists already.", self.path));
            ui.horizontal(|ui| {
                saves = ui.button("Overwrite").clicked();
                let cancels = ui.button("Cancel").clicked();
                self.asks_to_overwrite = !(saves || cancels);
            });
        }
        if saves {
            self.status = match spaces_ecs::save::write_file(&self.path, space) {
                Ok(()) => format!("Saved to {}.", self.path),
                Err(error) => error.to_string(),
            };
        }
    }

    fn make(&mut self, ui: &Ui, edit: Option<Edit>, space: &mut Space) -> bool {
        let is_dragging = ui.input(|input| input.pointer.is_decidedly_dragging());
        self.history.is_mid_drag &= is_dragging;
        let Some(edit) = edit else { return false };
        let outcome = self.history.make(edit, space, &mut self.picked);
        self.history.is_mid_drag = is_dragging;
        self.status = outcome.err().unwrap_or_default();
        true
    }
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspector").field("picked", &self.picked).finish_non_exhaustive()
    }
}
