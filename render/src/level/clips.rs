//! Converts the animations of a glTF file to `Clip`s.

use ahash::HashSet;
use gltf::json::accessor::Type;
use serde_json::Value;

use super::accessor::Accessor;
use super::error::{Fault, refuse};
use super::extensions::{index, items};
use super::joints::Joints;
use super::names::make_unique;
use super::source::Source;
use crate::animation::{Channel, Clip, Interpolation, Property};

/// Roughly the most bytes that one number of a key takes once it is laid out for sampling.
const SAMPLED_NUMBER_SIZE: usize = 32;

/// Reads each animation, and gives it a unique name. A broken animation keeps its place in the list.
pub(super) fn read(source: &Source<'_>, joints: &Joints) -> Vec<(String, Result<Clip, Fault>)> {
    let animations = || items(&source.document.extended.animations);
    let mut names = Vec::from_iter(animations().enumerate().map(|(number, json)| {
        let given = json["name"].as_str().filter(|name| !name.trim().is_empty());
        given.map_or_else(|| format!("clip{number}"), str::to_owned)
    }));
    make_unique(names.iter_mut().map(|name| (None, name)));
    let clips = Vec::from_iter(
        animations().zip(&names).map(|(json, name)| clip(source, joints, json, name)),
    );
    names.into_iter().zip(clips).collect()
}

fn clip(source: &Source<'_>, joints: &Joints, json: &Value, name: &str) -> Result<Clip, Fault> {
    if items(&json["channels"]).next().is_none() {
        source.warn(format_args!("the animation {name:?} has no channels"));
    }
    let (mut channels, mut targets) = (Vec::new(), HashSet::default());
    for (number, written) in items(&json["channels"]).enumerate() {
        let (path, node) = (written["target"]["path"].as_str(), &written["target"]["node"]);
        let within = |fault: Fault| fault.within(format_args!("channel {number}"));
        // In glTF, a channel with no node has its target defined by an extension, and no such extension is supported.
        if node.is_null() {
            source.warn(format_args!(
                "channel {number} of the animation {name:?} is left out: it moves no node"
            ));
            continue;
        }
        let channel = channel(source, joints, json, written).map_err(within)?;
        if !targets.insert((channel.joint, path)) {
            source.warn(format_args!(
                "channel {number} of the animation {name:?} takes the place of an earlier one for its node"
            ));
        }
        channels.push((number, channel));
    }
    let mut clip = Clip::of_numbered(channels).map_err(Fault::new)?;

    let mut marks = Vec::new();
    for (mark, times) in json["extras"]["marks"].as_object().into_iter().flatten() {
        for time in times.as_array().map_or(std::slice::from_ref(times), Vec::as_slice) {
            let Some(time) = time.as_f64() else {
                refuse!("the time of the mark {mark:?} is no number")
            };
            source.budget.spend(1, mark.len() + 32)?;
            marks.push((time as f32, mark));
        }
    }
    // `with_mark` inserts each mark (a named moment) in order of time. Sorting first makes every insertion a cheap
    // append.
    marks.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (time, mark) in marks {
        clip = clip.with_mark(time, mark);
    }
    Ok(clip)
}

fn channel(
    source: &Source<'_>,
    joints: &Joints,
    animation: &Value,
    json: &Value,
) -> Result<Channel, Fault> {
    let node = &json["target"]["node"];
    let Some(joint) = joints.of(node) else { refuse!("there is no node {node}") };
    let (property, kind) = match json["target"]["path"].as_str() {
        Some("translation") => (Property::Translation, Type::Vec3),
        Some("rotation") => (Property::Rotation, Type::Vec4),
        Some("scale") => (Property::Scale, Type::Vec3),
        Some("weights") => (Property::MorphWeights, Type::Scalar),
        _ => refuse!("its path {} is not one that glTF defines", json["target"]["path"]),
    };
    let sampler = index::<()>(&json["sampler"])
        .and_then(|sampler| animation["samplers"].get(sampler.value()));
    let Some(sampler) = sampler else { refuse!("there is no sampler {}", json["sampler"]) };
    let interpolation = match sampler.get("interpolation").map_or(Some("LINEAR"), Value::as_str) {
        Some("STEP") => Interpolation::Step,
        Some("LINEAR") => Interpolation::Linear,
        Some("CUBICSPLINE") => Interpolation::Cubic,
        _ => refuse!("its interpolation {} is not one that glTF defines", sampler["interpolation"]),
    };
    let numbers = |field: &str, kind: Type| {
        let Some(accessor) = index(&sampler[field]) else { refuse!("its sampler has no {field}") };
        let accessor = Accessor::open(source, accessor, &[kind])?;
        source.budget.spend(accessor.count, kind.multiplicity() * SAMPLED_NUMBER_SIZE)?;
        let elements = (0..accessor.count).map(|element| accessor.vector(element).to_array());
        Ok(Vec::from_iter(
            elements.flat_map(|element| element.into_iter().take(kind.multiplicity())),
        ))
    };
    let (times, values) = (numbers("input", Type::Scalar)?, numbers("output", kind)?);

    let targets = joint.morph_weights.len();
    let per_key = if interpolation == Interpolation::Cubic { 3 } else { 1 };
    if property == Property::MorphWeights
        && targets > 0
        && values.len() != times.len() * per_key * targets
    {
        refuse!(
            "its {} weights do not fit {} keys for the {targets} morph targets of {:?}",
            values.len(),
            times.len(),
            joint.name
        );
    }
    Ok(Channel { joint: joint.name, property, interpolation, times, values })
}
