//! Reads a glTF node's role from its name, and turns that name into a valid, unique entity name.

use std::collections::HashMap;

/// A node's role, which the suffix of its name decides.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Plain,
    Room,
    Bound,
    Portal,
    Spawn,
}

/// Splits a name such as `Hall-Room.001` into `hall.001` and its role.
pub(super) fn parse_name(name: &str) -> (String, Role) {
    let name = name.trim().to_lowercase();
    let copy = name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('.');
    let (stem, number) = name.split_at(copy.map_or(name.len(), str::len));
    [
        ("-room", Role::Room),
        ("-bound", Role::Bound),
        ("-portal", Role::Portal),
        ("-spawn", Role::Spawn),
    ]
    .into_iter()
    .find_map(|(suffix, role)| Some((stem.strip_suffix(suffix)?.to_owned() + number, role)))
    .unwrap_or((name, Role::Plain))
}

/// Replaces whatever has a special meaning in an entity path (`/`, `.` and `..`) with underscores.
pub(super) fn path_part(label: &str) -> String {
    match label {
        "." | ".." => label.replace('.', "_"),
        _ => label.replace('/', "_"),
    }
}

/// Adds a number, as Blender would, to each name that an earlier sibling already has. A name that
/// was unique stays as it is.
pub(super) fn make_unique<'a>(nodes: impl Iterator<Item = (Option<usize>, &'a mut String)>) {
    let mut copies = HashMap::new();
    let namesakes =
        nodes.filter(|(parent, name)| copies.insert((*parent, (*name).clone()), 0).is_some());
    for (parent, name) in namesakes.collect::<Vec<_>>() {
        let original = (parent, name.clone());
        while copies.contains_key(&(parent, name.clone())) {
            let number =
                copies.entry(original.clone()).and_modify(|number| *number += 1).or_default();
            *name = format!("{}.{number:03}", original.1);
        }
        copies.insert((parent, name.clone()), 0);
    }
}
