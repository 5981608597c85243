//! The plug-in that lists this crate's types for saves, scene files and scripts.

use spaces_ecs::{Plugin, Types};

use crate::{
    animation::{Animator, ClipEnded, MarkReached, Playhead, Socket},
    camera::Lens,
    level::Locator,
    lighting::{Light, Lighting},
    model::Model,
    text::Text,
};

/// The plug-in `render_types`: this crate's components and those of `spaces-spatial`, for saves, scene files and
/// scripts. It has no systems, since drawing happens outside a schedule and characters have a
/// [plug-in of their own](crate::animation_plugin).
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Health(u32);
///
/// let game = Plugin::new("game").with_plugin(&spaces_render::plugin()).with_types(&Types::new().with::<Health>());
/// assert!(["Health", "Model", "Transform"].iter().all(|name| game.types().get(name).is_some()));
/// ```
pub fn plugin() -> Plugin {
    let own_types = Types::new()
        .with::<Model>()
        .with::<Lens>()
        .with::<Locator>()
        .with::<Lighting>()
        .with::<Light>()
        .with::<Text>()
        .with::<Animator>()
        .with::<Playhead>()
        .with::<Socket>()
        .with::<MarkReached>()
        .with::<ClipEnded>();
    Plugin::new("render_types").with_types(spaces_spatial::plugin().types()).with_types(&own_types)
}
