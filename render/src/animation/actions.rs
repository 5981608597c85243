//! Registers an [`Animator`]'s methods as *actions*: functions on a component that scripts can call by name.

use serde::de::DeserializeOwned;
use spaces_ecs::{ComponentType, Error, Space, Value};

use super::animator::{Animator, Layer};
use super::clip::Clip;
use crate::handle::Handle;

pub(super) fn add_actions(space: &mut Space) {
    add(space, "play", Animator::cross_fade);
    add(space, "blend", Animator::blend);
    add(space, "stop", |animator, layer, seconds| animator.stop(layer.clip, seconds));
}

/// Registers an action. Its arguments are a clip, an optional fade in seconds, and optionally the layer's other fields.
fn add(space: &mut Space, name: &'static str, method: fn(&mut Animator, Layer, f32)) {
    space.add_action(ComponentType::of::<Animator>(), name, move |space, entity, arguments| {
        let clip: Handle<Clip> = argument(name, arguments, 0)?;
        let seconds: Option<f32> = argument(name, arguments, 1)?;
        let layer: Option<Layer> = argument(name, arguments, 2)?;
        let layer = Layer { clip, ..layer.unwrap_or_default() };
        method(space.get_mut::<Animator>(entity)?, layer, seconds.unwrap_or(0.0));
        Ok(Value::None)
    });
}

fn argument<T: DeserializeOwned>(
    action: &str,
    arguments: &[Value],
    position: usize,
) -> Result<T, Error> {
    let value = arguments.get(position).unwrap_or(&Value::None);
    value
        .to()
        .map_err(|error| Error::other(format!("argument {} of {action}: {error}", position + 1)))
}
