//! The panels: the spaces and their trees of names, and the components of the picked entity.

use egui::collapsing_header::CollapsingState;
use egui::{CollapsingHeader, ScrollArea, Ui};
use spaces_ecs::ComponentType;
use spaces_ecs::prelude::*;

use crate::editor::Editor;
use crate::pane::Pane;

/// Longer lists of entities are cut short; the search box reaches the rest.
const MOST_ENTITIES: usize = 200;

/// Lists every pane's spaces, and makes the pane of the one that is clicked the active one.
pub fn spaces(ui: &mut Ui, panes: &mut [Pane], active: &mut usize) {
    let lists = panes.iter().enumerate();
    let all: Vec<_> = lists
        .flat_map(|(i, pane)| (0..pane.document.spaces.len()).map(move |space| (i, space)))
        .collect();
    let height = ui.spacing().interact_size.y;
    ScrollArea::vertical()
        .id_salt("spaces")
        .max_height(130.0)
        .auto_shrink([false, true])
        .show_rows(ui, height, all.len(), |ui, rows| {
            for &(i, number) in &all[rows] {
                let (pane, shown) = (&mut panes[i], i == *active);
                let space = &pane.document.spaces[number];
                let label = format!("{} ({} entities)", space.name(), space.len());
                if ui.selectable_label(shown && number == pane.shown(), label).clicked() {
                    *active = i;
                    if number != pane.shown() {
                        pane.show(number);
                    }
                }
            }
        });
}

/// The tree of the shown space or, with a pattern, the entities whose names contain it.
pub fn tree(ui: &mut Ui, pane: &mut Pane, search: &mut String) {
    ui.add(egui::TextEdit::singleline(search).hint_text("search names, or /a/*/path"));
    let (space, mut picked) = (pane.space(), pane.picked);
    let tops = match search.as_str() {
        "" => {
            let unnamed = space.view_filtered::<Entity, (Without<Parent>, Without<Name>)>();
            space.glob("/*").into_iter().chain(&unnamed).collect()
        }
        path if path.starts_with('/') => space.glob(path),
        part => space.glob(&format!("/**/*{part}*")),
    };
    ScrollArea::both()
        .id_salt("tree")
        .auto_shrink(false)
        .show(ui, |ui| branches(ui, space, &tops, &mut picked));
    pane.picked = picked;
}

fn branches(ui: &mut Ui, space: &Space, entities: &[Entity], picked: &mut Option<Entity>) {
    for &entity in entities.iter().take(MOST_ENTITIES) {
        let name = space.get::<Name>(entity).map_or_else(|_| entity.to_string(), Name::to_string);
        let label = |ui: &mut Ui| ui.selectable_value(picked, Some(entity), name);
        match space.children(entity).unwrap_or_default() {
            [] => drop(ui.horizontal(|ui| {
                ui.add_space(ui.spacing().indent);
                label(ui)
            })),
            children => {
                let top = !space.has::<Parent>(entity) && entities.len() < 8;
                let state = CollapsingState::load_with_default_open(
                    ui.ctx(),
                    ui.scope_id().with((space.name(), entity)),
                    top,
                );
                state.show_header(ui, label).body(|ui| branches(ui, space, children, picked));
            }
        }
    }
    if entities.len() > MOST_ENTITIES {
        ui.weak(format!("and {} more", entities.len() - MOST_ENTITIES));
    }
}

/// Shows the picked entity's components, and writes back those that are edited.
pub fn components(ui: &mut Ui, pane: &mut Pane) {
    let Some(entity) = pane.picked.filter(|&entity| pane.space().contains(entity)) else {
        ui.weak("Click an object, or a name.");
        return;
    };
    let space = pane.space();
    ui.strong(space.subject(entity).to_string());
    let (mut editor, mut edits) = (Editor { space, followed: None }, Vec::new());
    let in_tree = [ComponentType::of::<Name>(), ComponentType::of::<Children>()];
    ScrollArea::both().auto_shrink(false).show(ui, |ui| {
        for ty in space.components(entity).into_iter().flatten().filter(|ty| !in_tree.contains(ty))
        {
            let open = !matches!(ty.name(), "Room" | "spaces::Origin");
            CollapsingHeader::new(ty.name()).default_open(open).show(ui, |ui| {
                match space.read(entity, ty) {
                    Ok(mut value) => {
                        edits.extend(editor.edit(ui, &mut value).then_some((ty, value)))
                    }
                    Err(error) => drop(ui.weak(error.to_string())),
                }
            });
        }
    });
    pane.picked = editor.followed.or(pane.picked);
    for (ty, value) in edits {
        if let Err(error) = pane.space_mut().patch(entity, ty, &value) {
            pane.document.note(error);
        }
    }
}
