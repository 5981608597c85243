//! The time of each system, and the memory of each table.

use std::time::Duration;

use egui::{CollapsingHeader, Label, Ui};
use spaces_ecs::Space;

/// The most tables that are listed. The largest come first.
const MOST_TABLES: usize = 100;

/// The weight of each new run in the moving average of a system's time.
const SMOOTHING: f64 = 0.1;

#[derive(Default)]
pub(crate) struct Statistics {
    /// Each system's label and seconds.
    times: Vec<(String, f64)>,
}

impl Statistics {
    pub fn note(&mut self, times: Vec<(&str, Duration)>) {
        if !self.times.iter().map(|(name, _)| &**name).eq(times.iter().map(|&(name, _)| name)) {
            self.times =
                times.iter().map(|&(label, time)| (label.into(), time.as_secs_f64())).collect();
        }
        for ((_, shown), (_, time)) in self.times.iter_mut().zip(times) {
            *shown += (time.as_secs_f64() - *shown) * SMOOTHING;
        }
    }

    pub fn show(&self, ui: &mut Ui, space: &Space) {
        // The `sum` of no floats is negative zero, which would be shown with its sign.
        let total = self.times.iter().fold(0.0, |total, (_, time)| total + time);
        CollapsingHeader::new(format!("Systems: {:.3} ms", total * 1e3)).id_salt("systems").show(
            ui,
            |ui| {
                for (label, seconds) in &self.times {
                    row(ui, format!("{:>7.3} ms", seconds * 1e3), without_modules(label));
                }
            },
        );

        let total: usize = space.tables().map(|table| table.bytes()).sum();
        CollapsingHeader::new(format!("Tables: {}", size(total))).id_salt("tables").show(
            ui,
            |ui| {
                let mut tables = Vec::from_iter(space.tables().filter(|table| table.bytes() > 0));
                tables.sort_by_cached_key(|table| std::cmp::Reverse(table.bytes()));
                for table in tables.iter().take(MOST_TABLES) {
                    let types = Vec::from_iter(table.types().map(|ty| without_modules(ty.name())))
                        .join(", ");
                    row(
                        ui,
                        format!("{:>10}", size(table.bytes())),
                        &format!("{} × {types}", table.entities().len()),
                    );
                }
                if tables.len() > MOST_TABLES {
                    ui.weak(format!("and {} more", tables.len() - MOST_TABLES));
                }
            },
        );
    }
}

fn row(ui: &mut Ui, figure: String, subject: &str) {
    ui.horizontal_top(|ui| {
        ui.monospace(figure);
        ui.add(Label::new(subject).wrap());
    });
}

/// Strips the module path from a name. A closure or a generic name keeps its path, since its last
/// part alone says nothing.
fn without_modules(name: &str) -> &str {
    if name.contains(['{', '<']) { name } else { name.rsplit("::").next().unwrap_or(name) }
}

fn size(bytes: usize) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
