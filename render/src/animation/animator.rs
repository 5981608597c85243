//! The state of a character: which clips play, and how.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Value, Written};
use spaces_spatial::Transform;

use super::clip::Clip;
use super::skeleton::{Joint, Skeleton};
use crate::handle::Handle;

/// The empty name, cached. Loading builds a default value for each entity, and `Handle::new` would lock the global
/// table of interned names each time.
pub(super) static NO_NAME: LazyLock<Handle<()>> = LazyLock::new(|| Handle::new(""));

/// Makes an entity a character. This is all of its state: the pose follows from it and from the assets.
///
/// The [`animation_plugin`](crate::animation_plugin) advances its time. If the entity has a [`Model`](crate::Model),
/// that is drawn in the pose. On a client, a replicated character is played through a [`Playhead`](crate::Playhead).
///
/// ```
/// # use spaces_render::{Animator, Layer};
/// let mut knight = Animator::new("knight.glb#skeleton");
/// knight.play("Walk");
/// knight.cross_fade("Run", 0.25);
/// knight.cross_fade(Layer::new("Slash").masked("Spine").once().fading_out(0.2), 0.1);
/// assert_eq!(knight.layers.len(), 3);
/// ```
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "render::Animator", tracked, requires(Transform), spelling = spelling)]
#[serde(default)]
#[non_exhaustive]
pub struct Animator {
    /// The character's skeleton.
    pub skeleton: Handle<Skeleton>,
    /// The playing clips, from the bottom up. Adjacent layers with the same mask blend by weight. For each joint, only
    /// those with keys for it take part. If their weights sum to less than 1, the remainder goes to the layers below,
    /// and finally to the rest pose.
    pub layers: Vec<Layer>,
    /// The joint whose travel along X and Z is removed from the pose and applied to the entity's `Transform`. Masked
    /// and additive layers do not move the entity.
    pub root_motion: Option<Handle<Joint>>,
    /// Whether that joint's rotation about Y is also moved from the pose to the entity.
    pub root_turns: bool,
    /// How many clips have reached their ends, modulo 256. When a replicated layer disappears, this tells the client
    /// whether its clip had reached its end first, so that the client can send `ClipEnded`.
    pub(super) ends: u8,
}

/// One clip as an [`Animator`] plays it. A name converts to a layer that loops.
///
/// ```
/// # use spaces_render::{Animator, Layer};
/// let mut knight = Animator::new("knight.glb#skeleton");
/// knight.play(Layer::new("Walk").with_speed(1.5));
/// knight.blend(Layer::new("Wave").masked("Arm").once(), 0.2);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Layer {
    /// The name of a clip in the skeleton's own file, such as `Walk`, or else that of any clip in the assets.
    pub clip: Handle<Clip>,
    /// The seconds from the clip's start.
    pub time: f32,
    /// The playback speed; 1 by default. Below zero the clip plays backwards.
    pub speed: f32,
    /// The blend weight; 1 by default. An additive layer's weight is capped at 1.
    pub weight: f32,
    /// Whether the clip stops at its end instead of looping.
    pub once: bool,
    /// The seconds over which the layer fades out after the clip stops. With 0, the default, it holds its last pose.
    pub fade_out: f32,
    /// Confines the layer to this joint and its descendants.
    pub mask: Option<Handle<Joint>>,
    /// Whether the clip's difference from its first frame is added to the layers below.
    pub additive: bool,
    /// The weight that the layer is fading to. A layer that has faded to 0 is removed.
    pub fade_to: f32,
    /// The seconds that are left of the fade; 0 if there is none.
    pub fade_left: f32,
    /// Whether the clip has stopped at its end.
    pub ended: bool,
    /// The time in the clip at which the layer began to play. A client that receives the layer late plays it from
    /// there, so as to miss no events.
    pub(super) start: f32,
    /// Whether it has played yet, so that `start` is known.
    pub(super) has_begun: bool,
}

impl Animator {
    /// A character in its rest pose.
    pub fn new(skeleton: impl Into<Handle<Skeleton>>) -> Self {
        Self {
            skeleton: skeleton.into(),
            layers: Vec::new(),
            root_motion: None,
            root_turns: false,
            ends: 0,
        }
    }

    /// Switches to a layer at once, as a [cross-fade](Self::cross_fade) of zero seconds.
    pub fn play(&mut self, layer: impl Into<Layer>) {
        self.cross_fade(layer, 0.0);
    }

    /// [Blends](Self::blend) a layer in, and fades out the other layers that have the same `mask` and the same
    /// `additive`. For a looping clip, calling this again in each step changes nothing.
    pub fn cross_fade(&mut self, layer: impl Into<Layer>, seconds: f32) {
        let layer = layer.into();
        let is_rival = |other: &Layer| other.is_beside(&layer) && other.clip != layer.clip;
        let position = self.place(layer, seconds);
        let is_under_way = self.layers[position].goal() == layer.weight
            && self.layers.iter().all(|other| !is_rival(other) || other.is_leaving());
        if is_under_way && seconds > 0.0 {
            return;
        }
        // All fades restart and end together, so the sum of the weights stays constant.
        self.layers[position].fade(layer.weight, seconds);
        self.fade_away(is_rival, seconds);
    }

    /// Fades a layer to its weight over `seconds`, and leaves the others as they are. If its clip is already playing
    /// with that mask, a loop continues from its current time, and a clip that plays [once](Layer::once) restarts.
    pub fn blend(&mut self, layer: impl Into<Layer>, seconds: f32) {
        let layer = layer.into();
        let position = self.place(layer, seconds);
        if self.layers[position].goal() != layer.weight || seconds <= 0.0 {
            self.layers[position].fade(layer.weight, seconds);
        }
    }

    /// Fades out each layer that plays a clip, and then removes it.
    pub fn stop(&mut self, clip: impl Into<Handle<Clip>>, seconds: f32) {
        let clip = clip.into();
        let is_due = |layer: &Layer| !layer.is_leaving() || layer.fade_left > seconds;
        self.fade_away(|layer| layer.clip == clip && is_due(layer), seconds);
    }

    fn fade_away(&mut self, is_chosen: impl Fn(&Layer) -> bool, seconds: f32) {
        if seconds > 0.0 {
            let chosen = self.layers.iter_mut().filter(|layer| is_chosen(layer));
            chosen.for_each(|layer| layer.fade(0.0, seconds));
        } else {
            self.layers.retain(|layer| !is_chosen(layer));
        }
    }

    /// Updates the layer that plays this clip, or adds one that has no weight yet. Returns its position.
    fn place(&mut self, layer: Layer, seconds: f32) -> usize {
        let layer = Layer { has_begun: false, ..layer };
        if let Some(position) = self.layers.iter().position(|other| other.plays_same_clip(&layer)) {
            let playing = self.layers[position];
            let Layer { weight, fade_to, fade_left, .. } = playing;
            let Layer { time, start, has_begun, .. } = if layer.once { layer } else { playing };
            self.layers[position] =
                Layer { time, start, has_begun, weight, fade_to, fade_left, ..layer };
            return position;
        }
        // Unmasked layers go at the bottom of the list, then masked ones, then additive ones, in whatever order they
        // are started.
        let height = |layer: &Layer| (layer.additive, layer.mask.is_some());
        let neighbour = self.layers.iter().rposition(|other| other.is_beside(&layer));
        let below = || self.layers.iter().rposition(|other| height(other) <= height(&layer));
        let position = neighbour.or_else(below).map_or(0, |position| position + 1);
        let weight = if seconds > 0.0 { 0.0 } else { layer.weight };
        self.layers.reserve_exact(1);
        self.layers.insert(position, Layer { weight, ..layer });
        position
    }
}

impl Default for Animator {
    fn default() -> Self {
        Self::new(NO_NAME.cast())
    }
}

impl Layer {
    /// A clip that loops from its start, at its own speed and with a weight of 1.
    pub fn new(clip: impl Into<Handle<Clip>>) -> Self {
        Self {
            clip: clip.into(),
            time: 0.0,
            speed: 1.0,
            weight: 1.0,
            once: false,
            fade_out: 0.0,
            mask: None,
            additive: false,
            fade_to: 0.0,
            fade_left: 0.0,
            ended: false,
            start: 0.0,
            has_begun: false,
        }
    }

    /// This layer, starting some seconds into its clip.
    #[must_use]
    pub fn at(self, time: f32) -> Self {
        Self { time, ..self }
    }

    /// This layer at another speed.
    #[must_use]
    pub fn with_speed(self, speed: f32) -> Self {
        Self { speed, ..self }
    }

    /// This layer with another weight.
    #[must_use]
    pub fn with_weight(self, weight: f32) -> Self {
        Self { weight, ..self }
    }

    /// This layer, stopping at its end.
    #[must_use]
    pub fn once(self) -> Self {
        Self { once: true, ..self }
    }

    /// This layer, fading out over `seconds` once its clip has stopped at its end.
    #[must_use]
    pub fn fading_out(self, seconds: f32) -> Self {
        Self { fade_out: seconds, ..self }
    }

    /// This layer, confined to a joint and all below it.
    #[must_use]
    pub fn masked(self, joint: impl Into<Handle<Joint>>) -> Self {
        Self { mask: Some(joint.into()), ..self }
    }

    /// This layer, added to those below.
    #[must_use]
    pub fn additive(self) -> Self {
        Self { additive: true, ..self }
    }

    fn is_beside(&self, other: &Self) -> bool {
        (self.mask, self.additive) == (other.mask, other.additive)
    }

    pub(super) fn plays_same_clip(&self, other: &Self) -> bool {
        self.clip == other.clip && self.is_beside(other)
    }

    /// The layer's weight once any fade has finished.
    pub(super) fn goal(&self) -> f32 {
        if self.fade_left > 0.0 { self.fade_to } else { self.weight }
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.fade_left > 0.0 && self.fade_to == 0.0
    }

    pub(super) fn fade(&mut self, weight: f32, seconds: f32) {
        if seconds > 0.0 {
            (self.fade_to, self.fade_left) = (weight, seconds);
        } else {
            (self.weight, self.fade_to, self.fade_left) = (weight, 0.0, 0.0);
        }
    }

    /// The layer's weight, clamped to the range that blending and bounds rely on.
    #[inline]
    pub(super) fn effective_weight(&self) -> f32 {
        const MOST: f32 = 1e6;
        if self.weight > 0.0 {
            self.weight.min(if self.additive { 1.0 } else { MOST })
        } else {
            0.0
        }
    }

    /// The layer's time, brought within a clip of length `duration`.
    #[inline]
    pub(super) fn time_within(&self, duration: f32) -> f32 {
        if (0.0..=duration).contains(&self.time) {
            return self.time;
        }
        let time = if self.once { self.time.min(duration) } else { self.time.rem_euclid(duration) };
        if time > 0.0 { time } else { 0.0 }
    }
}

impl Default for Layer {
    fn default() -> Self {
        Self::new(NO_NAME.cast())
    }
}

impl From<Handle<Clip>> for Layer {
    fn from(clip: Handle<Clip>) -> Self {
        Self::new(clip)
    }
}

impl From<&str> for Layer {
    fn from(clip: &str) -> Self {
        Self::new(clip)
    }
}

/// Lets a scene file write a single layer as `play="Walk" speed="2"`.
fn spelling(written: &mut Written<'_>) -> Result<(), String> {
    let Some(clip) = written.remove("play") else { return Ok(()) };
    if written.fields.field("layers").is_some() {
        return Err("it has both \"play\" and \"layers\"".into());
    }
    let mut fields = vec![("clip", clip)];
    for name in ["time", "speed", "weight", "once", "fade_out", "mask", "additive"] {
        fields.extend(written.remove(name).map(|value| (name, value)));
    }
    written.set("layers", Value::List(vec![Value::from_fields(fields)]));
    Ok(())
}
