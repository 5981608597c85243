//! The tree of entities, its search box, and the buttons that spawn, despawn and reparent entities.

use egui::collapsing_header::CollapsingState;
use egui::{Button, ScrollArea, TextEdit, TextWrapMode, Ui};
use spaces_ecs::prelude::*;

use crate::edit::Edit;
use crate::search;

/// Longer lists of entities are cut short; the search box reaches the rest.
pub(crate) const MOST_ENTITIES: usize = 200;

#[derive(Default)]
pub(crate) struct Tree {
    search: String,
    /// After *Reparent* is clicked, the entity to move. The next entity that is picked becomes its parent.
    moving: Option<Entity>,
}

impl Tree {
    pub fn show(
        &mut self,
        ui: &mut Ui,
        space: &Space,
        picked: &mut Option<Entity>,
    ) -> Option<Edit> {
        let mut edit = None;
        ui.horizontal_wrapped(|ui| {
            if ui.button("Spawn").clicked() {
                edit = Some(Edit::Spawn { parent: None });
            }
            let mut button = |text, entity: Option<Entity>| {
                ui.add_enabled(entity.is_some(), Button::new(text))
                    .clicked()
                    .then_some(entity)
                    .flatten()
            };
            if let Some(parent) = button("Spawn child", *picked) {
                edit = Some(Edit::Spawn { parent: Some(parent) });
            }
            if let Some(entity) = button("Despawn", *picked) {
                edit = Some(Edit::Despawn(entity));
            }
            if let Some(child) =
                button("Unparent", picked.filter(|&child| space.has::<Parent>(child)))
            {
                edit = Some(Edit::Reparent { child, parent: None });
            }
            if let Some(child) =
                button(if self.moving.is_some() { "Cancel" } else { "Reparent" }, *picked)
            {
                self.moving = self.moving.xor(Some(child));
            }
        });
        if self.moving.is_some() {
            ui.strong("Click the new parent.");
        }
        let search =
            TextEdit::singleline(&mut self.search).hint_text("name, component, /a/*/path or query");
        ui.add(search.desired_width(f32::INFINITY));
        ScrollArea::vertical().id_salt("tree").auto_shrink(false).show(ui, |ui| {
            ui.style_mut().wrap_mode = Some(TextWrapMode::Wrap);
            if search::is_query(&self.search) {
                search::show(ui, space, &self.search, picked);
            } else {
                branches(ui, space, &found(space, self.search.trim()), picked);
            }
        });
        // A change of `picked` completes the reparenting. It is checked here, and not on a click in the tree, because
        // the user may also pick the new parent in the program's own view of the scene.
        if let Some(child) = self.moving.take_if(|child| Some(*child) != *picked) {
            edit = picked
                .replace(child)
                .map(|parent| Edit::Reparent { child, parent: Some(parent) })
                .or(edit);
        }
        edit
    }
}

/// The root entities or, given a search, the entities whose name or component names contain it.
fn found(space: &Space, search: &str) -> Vec<Entity> {
    if search.starts_with('/') {
        return space.glob(search);
    }
    let (part, mut found) = (search.to_lowercase(), Vec::new());
    let has_part = |name: &str| name.to_lowercase().contains(&part);
    for table in space.tables() {
        let (entities, names) = (table.entities().iter(), table.column::<Name>());
        match (search.is_empty(), names) {
            (true, _) => {
                if table.column::<Parent>().is_none() {
                    found.extend(entities);
                }
            }
            _ if table.types().any(|ty| ty.name().rsplit("::").next().is_some_and(has_part)) => {
                found.extend(entities)
            }
            (_, Some(names)) => found.extend(
                entities
                    .zip(names)
                    .filter(|(_, name)| has_part(name.as_str()))
                    .map(|(entity, _)| entity),
            ),
            (_, None) => {}
        }
    }
    // Named ones first, in an order that does not change when an entity moves to another table.
    let key = |&entity: &Entity| (!space.has::<Name>(entity), entity.index());
    if found.len() > MOST_ENTITIES {
        found.select_nth_unstable_by_key(MOST_ENTITIES, key);
    }
    let shown = found.len().min(MOST_ENTITIES);
    found[..shown].sort_unstable_by_key(key);
    found
}

pub(crate) fn label_of(space: &Space, entity: Entity) -> String {
    space.get::<Name>(entity).map_or_else(|_| entity.to_string(), Name::to_string)
}

fn branches(ui: &mut Ui, space: &Space, entities: &[Entity], picked: &mut Option<Entity>) {
    for &entity in entities.iter().take(MOST_ENTITIES) {
        let name = label_of(space, entity);
        let label = |ui: &mut Ui| ui.selectable_value(picked, Some(entity), name);
        match space.children(entity).unwrap_or_default() {
            [] => drop(ui.horizontal(|ui| {
                ui.add_space(ui.spacing().indent);
                label(ui)
            })),
            children => {
                let is_open = !space.has::<Parent>(entity) && entities.len() + children.len() < 16;
                let id = ui.scope_id().with((space.name(), entity));
                let state = CollapsingState::load_with_default_open(ui.ctx(), id, is_open);
                state.show_header(ui, label).body(|ui| branches(ui, space, children, picked));
            }
        }
    }
    if entities.len() > MOST_ENTITIES {
        ui.weak(format!("and {} more", entities.len() - MOST_ENTITIES));
    }
}
