//! Characters in scene files: `<Animator file>`, and `<mark>`, which names a moment in a clip so that playback reports
//! reaching it.

use spaces_ecs::prefab::Reading;
use spaces_ecs::{Value, Written, did_you_mean};
use spaces_spatial::Bounds;

use super::{Importer, refuse_others};
use crate::animation::{Animator, Clip, Joint, Skeleton};
use crate::assets::Assets;
use crate::handle::Handle;
use crate::model::Model;

impl Importer {
    /// Turns the `file` of an `<Animator>` into that file's skeleton.
    pub(super) fn rewrite_animator(
        &self,
        written: &mut Written<'_>,
        reading: &mut Reading<'_>,
    ) -> Result<(), String> {
        let Some(file) = written.take::<String>("file")? else { return Ok(()) };
        let file = reading.locate(&file)?;
        let (animator, ..) =
            self.open(&file, reading)?.level.character().map_err(|error| error.to_string())?;
        animator.skeleton.with_name(|name| written.set("skeleton", name));
        Ok(())
    }

    /// Gives a character the model and bounds from its skeleton's file, and warns of names that do not exist.
    pub(super) fn complete_animator(
        &self,
        animator: &Animator,
        fields: &Value,
        reading: &mut Reading<'_>,
    ) {
        let assets = self.assets.lock();
        let name = animator.skeleton.with_name(str::to_owned);
        let Some((_, skeleton)) = assets.find(animator.skeleton) else {
            // Do not warn of a name with `#`, such as `hero.glb#skeleton`. It refers to a glTF file, which the program
            // may open later.
            if fields.field("skeleton").is_some() && !name.contains('#') {
                reading.warn(format_args!("Animator: no skeleton {name:?}"));
            }
            return;
        };
        if let Some(file) = name.strip_suffix("#skeleton") {
            reading.supply(Model {
                mesh: Handle::from_file(&format!("{file}#character")),
                ..Model::default()
            });
        }
        let unknown = unknown_names(animator, skeleton, &assets);
        if unknown.is_empty() {
            animator
                .reach(&assets)
                .into_iter()
                .flatten()
                .for_each(|reach| reading.supply(Bounds(reach)));
        } else if !fields.fields().is_empty() {
            unknown
                .iter()
                .flatten()
                .for_each(|cause| reading.warn(format_args!("Animator: {cause}")));
        }
    }

    /// Reads `<mark file clip name time>`.
    pub(super) fn define_mark(
        &self,
        mut written: Written<'_>,
        reading: &mut Reading<'_>,
    ) -> Result<(), String> {
        let mut text = |field: &str| {
            written.take::<String>(field)?.ok_or_else(|| format!("it needs a {field:?}"))
        };
        let (file, clip, name) = (reading.locate(&text("file")?)?, text("clip")?, text("name")?);
        let time = written.take::<f32>("time")?.ok_or("it needs a \"time\"")?;
        refuse_others(&written, &["file", "clip", "name", "time"])?;

        let opened = self.open(&file, reading)?;
        let (mut assets, handle) =
            (self.assets.lock(), Handle::<Clip>::from_file(&format!("{file}#clip:{clip}")));
        let Some((_, unmarked)) = assets.find(handle) else {
            let hint = did_you_mean(&clip, opened.level.clips().map(|(name, _)| name));
            return Err(format!("{file} has no clip {clip:?}{hint}"));
        };
        if !(0.0..=unmarked.duration()).contains(&time) {
            reading.warn(format_args!(
                "mark: {time} is not within the {} seconds of {clip:?}",
                unmarked.duration()
            ));
        }
        let marked = unmarked.clone().with_mark(time, name);
        assets.insert(handle, marked);
        Ok(())
    }
}

/// Returns an entry for each clip or joint that the animator names but that does not exist. The entry is a warning, or
/// `None` for a clip of a glTF file (a name with `#`), which the program may add later.
fn unknown_names(animator: &Animator, skeleton: &Skeleton, assets: &Assets) -> Vec<Option<String>> {
    fn text<T>(handle: Handle<T>) -> String {
        handle.with_name(str::to_owned)
    }
    let warning = |kind: &str, name: String, mut known: Vec<String>| {
        known.sort_unstable();
        format!("no {kind} {name:?}{}", did_you_mean(&name, known.iter().map(String::as_str)))
    };
    let mut unknown = Vec::new();
    for layer in &animator.layers {
        if !skeleton.own_clips.contains_key(&layer.clip) && assets.find(layer.clip).is_none() {
            let (name, known) = (text(layer.clip), skeleton.own_clips.keys().copied().map(text));
            unknown.push((!name.contains('#')).then(|| warning("clip", name, known.collect())));
        }
    }
    let joints = animator.layers.iter().filter_map(|layer| layer.mask).chain(animator.root_motion);
    for joint in joints.filter(|&joint: &Handle<Joint>| skeleton.find(joint).is_none()) {
        let known = skeleton.joints().iter().map(|joint| text(joint.name));
        unknown.push(Some(warning("joint", text(joint), known.collect())));
    }
    unknown
}
