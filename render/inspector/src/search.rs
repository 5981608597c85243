//! Lists the matches of a `TextQuery`, a query written as a string, that the user has typed into the search box.

use egui::Ui;
use spaces_ecs::prelude::*;
use spaces_ecs::search::{QueryError, TextQuery};

use crate::tree::{MOST_ENTITIES, label_of};

/// The query variable, `$picked`, that stands for the selected entity.
const PICKED: &str = "picked";

/// Whether a search is a query, rather than a path or part of a name. Names may contain brackets or commas, so those
/// indicate a query only if the whole text parses as one.
pub(crate) fn is_query(search: &str) -> bool {
    let has_signs = || search.contains(['(', ',', '!', '|', '=', '<', '>']);
    search.contains('$') || (has_signs() && TextQuery::parse(search).is_ok())
}

/// Shows a line for each match, or else the query's error.
pub(crate) fn show(ui: &mut Ui, space: &Space, text: &str, picked: &mut Option<Entity>) {
    if let Err(error) = show_matches(ui, space, text, picked) {
        ui.colored_label(ui.visuals().error_fg_color, error.to_string());
    }
}

fn show_matches(
    ui: &mut Ui,
    space: &Space,
    text: &str,
    picked: &mut Option<Entity>,
) -> Result<(), QueryError> {
    let query = TextQuery::parse(text)?;
    let mut given = Vec::new();
    if query.variables().any(|variable| variable == PICKED) {
        let Some(entity) = *picked else {
            ui.weak("Pick an entity for $picked.");
            return Ok(());
        };
        given.push((PICKED, entity));
    }
    let matches = query.run(space, &Types::new(), &given)?;
    let variables = Vec::from_iter(query.variables().map(|variable| format!("${variable}")));
    ui.weak(format!("{} found: {}", matches.len(), variables.join(" ")));
    for entities in matches.iter().take(MOST_ENTITIES) {
        ui.horizontal_wrapped(|ui| {
            for &entity in entities {
                ui.selectable_value(picked, Some(entity), label_of(space, entity));
            }
        });
    }
    if matches.len() > MOST_ENTITIES {
        ui.weak(format!("and {} more", matches.len() - MOST_ENTITIES));
    }
    Ok(())
}
