//! The list of this crate's types that are stored in spaces.

use spaces_ecs::Types;

use crate::{
    animation::{Animator, ClipEnded, MarkReached, Socket},
    camera::Lens,
    level::Locator,
    lighting::{Light, Lighting},
    model::Model,
    text::Text,
};

/// Adds this crate's components to a set, for saves, scene files and scripts, and with them
/// [those of `spaces-spatial`](spaces_spatial::add_types).
///
/// # Panics
/// If the set has another type with the name of one of them.
#[must_use]
#[track_caller]
pub fn add_types(types: Types) -> Types {
    spaces_spatial::add_types(types)
        .with::<Model>()
        .with::<Lens>()
        .with::<Locator>()
        .with::<Lighting>()
        .with::<Light>()
        .with::<Text>()
        .with::<Animator>()
        .with::<Socket>()
        .with::<MarkReached>()
        .with::<ClipEnded>()
}
