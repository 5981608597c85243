//! Widgets for any [`Value`].

use egui::{DragValue, Ui};
use spaces_ecs::{Entity, Key, Space, Value};

/// The most items of a list that are shown.
const MOST_ITEMS: usize = 64;

pub(crate) struct Editor<'a> {
    pub space: &'a Space,
    /// The entity whose link was clicked.
    pub followed: Option<Entity>,
}

impl Editor<'_> {
    /// Returns whether the value was changed.
    pub fn edit(&mut self, ui: &mut Ui, value: &mut Value) -> bool {
        match value {
            Value::Bool(on) => ui.checkbox(on, "").changed(),
            Value::Int(number) => ui.add(DragValue::new(number)).changed(),
            Value::Float(number) => {
                ui.add(DragValue::new(number).speed(0.02).max_decimals(3)).changed()
            }
            Value::Vector(numbers) => {
                let each = |ui: &mut Ui| {
                    numbers
                        .each_mut()
                        .map(|n| ui.add(DragValue::new(n).speed(0.02).max_decimals(3)).changed())
                };
                ui.horizontal_wrapped(each).inner.contains(&true)
            }
            Value::Text(text) | Value::BigInt(text) => {
                retyped(ui, text).map(|new| *text = new).is_some()
            }
            Value::Key(key) => retyped(ui, key.as_str()).map(|new| *key = Key::new(&new)).is_some(),
            &mut Value::Entity(entity) => {
                if ui.link(self.space.subject(entity).to_string()).clicked() {
                    self.followed = Some(entity);
                }
                false
            }
            Value::Variant(name, inner) => {
                let both = |ui: &mut Ui| {
                    let renamed = retyped(ui, name).map(|new| *name = new.into()).is_some();
                    renamed | (**inner != Value::None && self.edit(ui, inner))
                };
                ui.vertical(both).inner
            }
            Value::List(items) if is_few_numbers(items) => {
                ui.horizontal_wrapped(|ui| {
                    items.iter_mut().fold(false, |changed, item| changed | self.edit(ui, item))
                })
                .inner
            }
            Value::List(items) => {
                self.rows(ui, items.iter_mut().enumerate().map(|(i, item)| (i.to_string(), item)))
            }
            Value::Struct(fields) => {
                self.rows(ui, fields.iter_mut().map(|(name, field)| (name.to_string(), field)))
            }
            Value::Map(entries) => {
                let label = |key: &Value| {
                    serde_json::to_string(&spaces_ecs::Plain(key.clone())).unwrap_or_default()
                };
                self.rows(ui, entries.iter_mut().map(|(key, entry)| (label(key), entry)))
            }
            _ => {
                ui.weak("none");
                false
            }
        }
    }

    fn rows<'v>(
        &mut self,
        ui: &mut Ui,
        rows: impl ExactSizeIterator<Item = (String, &'v mut Value)>,
    ) -> bool {
        let (hidden, mut changed) = (rows.len().saturating_sub(MOST_ITEMS), false);
        ui.vertical(|ui| {
            for (i, (label, value)) in rows.take(MOST_ITEMS).enumerate() {
                // A value that takes several lines goes below its name, so that deep nesting uses
                // little width.
                changed |= if is_one_line(value) {
                    let both = |ui: &mut Ui| {
                        ui.label(label);
                        self.edit(ui, value)
                    };
                    ui.push_id(i, |ui| ui.horizontal_wrapped(both).inner).inner
                } else {
                    ui.label(label);
                    ui.indent(i, |ui| self.edit(ui, value)).inner
                };
            }
            if hidden > 0 {
                ui.weak(format!("and {hidden} more"));
            }
        });
        changed
    }
}

fn is_one_line(value: &Value) -> bool {
    match value {
        Value::List(items) => is_few_numbers(items),
        Value::Variant(_, inner) => **inner == Value::None,
        _ => !matches!(value, Value::Struct(_) | Value::Map(_)),
    }
}

fn is_few_numbers(items: &[Value]) -> bool {
    items.len() <= 4 && items.iter().all(|item| matches!(item, Value::Int(_) | Value::Float(_)))
}

/// A text field that returns its new text only when editing ends, because a half-typed name or colour is seldom valid.
pub(crate) fn retyped(ui: &mut Ui, text: &str) -> Option<String> {
    let id = ui.scope_id().with("draft");
    let mut draft = ui.data_mut(|data| data.remove_temp(id)).unwrap_or_else(|| text.to_owned());
    let response = ui.add(
        egui::TextEdit::singleline(&mut draft)
            .desired_width(ui.available_size_before_wrap().x.clamp(60.0, 170.0) - 8.0),
    );
    if response.has_focus() {
        ui.data_mut(|data| data.insert_temp(id, draft));
        return None;
    }
    (response.lost_focus() && draft != text).then_some(draft)
}
