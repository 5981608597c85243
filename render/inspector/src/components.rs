//! The panel that shows and edits the components of the picked (selected) entity.

use egui::collapsing_header::CollapsingState;
use egui::{ComboBox, Ui};
use spaces_ecs::prelude::*;
use spaces_ecs::{AnyComponent, ComponentType, Value};

use crate::edit::Edit;
use crate::editor::{Editor, retyped};

pub(crate) fn show(
    ui: &mut Ui,
    space: &Space,
    types: &Types,
    picked: &mut Option<Entity>,
) -> Option<Edit> {
    let Some(entity) = picked.filter(|&entity| space.contains(entity)) else {
        ui.weak("Click an object, or a name.");
        return None;
    };
    ui.strong(space.subject(entity).to_string());
    let name = space.get::<Name>(entity).map_or("", Name::as_str);
    let renamed = ui.horizontal(|ui| {
        ui.label("name");
        ui.push_id(entity, |ui| retyped(ui, name)).inner
    });
    let mut edit = renamed.inner.map(|name| Edit::Rename(entity, name));

    ComboBox::from_id_salt("add").selected_text("Add a component").show_ui(ui, |ui| {
        for ty in types.iter().filter(|&ty| !space.has_type(entity, ty) && can_be_added(ty)) {
            if ui.selectable_label(false, ty.name()).clicked() {
                edit = Some(Edit::Add(entity, ty));
            }
        }
    });

    let mut editor = Editor { space, followed: None };
    let in_tree = [
        ComponentType::of::<Name>(),
        ComponentType::of::<Children>(),
        ComponentType::of::<Parent>(),
    ];
    for ty in space.components(entity).into_iter().flatten().filter(|ty| !in_tree.contains(ty)) {
        let is_open = !ty.name().starts_with("spaces::");
        let state = CollapsingState::load_with_default_open(
            ui.ctx(),
            ui.scope_id().with(ty.name()),
            is_open,
        );
        let header = state.show_header(ui, |ui| {
            if ui.small_button("Remove").clicked() {
                edit = Some(Edit::Remove(entity, ty));
            }
            ui.add(egui::Label::new(egui::RichText::new(ty.name()).strong()).wrap());
        });
        header.body(|ui| match space.read(entity, ty) {
            Ok(mut value) => {
                edit = editor
                    .edit(ui, &mut value)
                    .then_some(Edit::Patch(entity, ty, value))
                    .or(edit.take())
            }
            Err(error) => drop(ui.weak(error.to_string())),
        });
    }
    *picked = editor.followed.or(*picked);
    edit
}

/// Whether the UI offers to add this type. It must have a default value that can be edited, and must not be one of the
/// library's internal types, whose names begin with `spaces::`.
fn can_be_added(ty: ComponentType) -> bool {
    !ty.name().starts_with("spaces::")
        && AnyComponent::from_value(ty, &Value::None).is_ok_and(|default| default.value().is_ok())
}
