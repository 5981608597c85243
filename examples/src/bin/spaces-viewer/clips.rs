//! Lists a model's animation clips, and replaces the static model with a character that plays one.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use spaces_ecs::did_you_mean;
use spaces_ecs::prelude::*;
use spaces_render::{Animator, Assets, Layer, Level, Model, animation_plugin};
use spaces_spatial::{Aabb, Bounds, update_index};

use crate::poses::Surveyor;

/// How many times a clip is sampled to find bounds for the camera to frame.
const FRAMED_MOMENTS: u32 = 12;

pub struct Clips {
    pub level: Level,
    pub schedule: Schedule,
    /// The index of the clip that is playing.
    pub playing: Option<usize>,
}

impl Clips {
    pub fn new(level: Level, assets: &Assets) -> Result<Self> {
        let schedule =
            Schedule::new().with_plugins([&animation_plugin(assets)])?.with(update_index);
        Ok(Self { level, schedule: schedule.timed(), playing: None })
    }

    /// The output of `--clips`. It fails if any clip is broken, since the indices of the others would then mislead.
    pub fn list(&self) -> Result<Value> {
        if self.level.clips().next().is_some() {
            self.level.character()?;
        }
        let entry = |(name, clip): (&str, &spaces_render::Clip)| {
            let marks = clip.marks().iter().map(|(time, name)| json!({"name": name, "time": time}));
            json!({"name": name, "duration": clip.duration(), "marks": Vec::from_iter(marks)})
        };
        Ok(self.level.clips().map(entry).collect())
    }

    /// The index of the clip called `wanted`. If there is none, `wanted` is read as an index.
    pub fn find(&self, wanted: &str) -> Result<usize> {
        self.level.character()?;
        let names = Vec::from_iter(self.level.clips().map(|(name, _)| name));
        let numbered = wanted.parse().ok().filter(|&position| position < names.len());
        match names.iter().position(|name| *name == wanted).or(numbered) {
            Some(position) => Ok(position),
            None => {
                let hint = did_you_mean(wanted, names.iter().copied());
                bail!("there is no clip {wanted:?} among the model's {}{hint}", names.len())
            }
        }
    }

    /// An animation layer that plays the clip with the index `position`, and that clip's length in seconds.
    pub fn layer(&self, position: usize) -> Result<(Layer, f32)> {
        let (name, clip) =
            self.level.clips().nth(position).context("the model has no such clip")?;
        Ok((Layer::new(name), clip.duration()))
    }

    /// Plays the clip with the index `position`, starting `time` seconds into it. The model's lights, cameras and rooms
    /// stay where they are.
    pub fn play(
        &mut self,
        space: &mut Space,
        assets: &Assets,
        position: usize,
        time: f32,
    ) -> Result<()> {
        let (mut animator, model, _) = self.level.character()?;
        let (layer, duration) = self.layer(position)?;
        let time = time.clamp(0.0, duration);

        // Start with bounds that fit only this clip, so that the camera frames it closely. The first step then widens
        // them to cover every possible pose.
        let (mut surveyor, mut framed) = (Surveyor::new(&self.level)?, Aabb::EMPTY);
        let moments =
            (0..=FRAMED_MOMENTS).map(|moment| duration * moment as f32 / FRAMED_MOMENTS as f32);
        for moment in moments.chain([time]) {
            framed = framed.union(&surveyor.survey(layer.at(moment), assets)?.bounds);
        }
        let bounds = Bounds(if framed.is_valid() { framed } else { Aabb::default() });

        for entity in Vec::from_iter(space.view_filtered::<Entity, With<Model>>()) {
            if space.has::<Animator>(entity) {
                space.despawn(entity)?;
            } else {
                space.remove_present::<(Model, Bounds)>(entity)?;
            }
        }
        animator.play(layer.at(time));
        let character = space.spawn((animator, model, bounds));
        space.set_name(character, "character")?;
        update_index(space);
        self.playing = Some(position);
        Ok(())
    }
}
