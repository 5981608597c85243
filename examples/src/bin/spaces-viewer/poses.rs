//! `--poses`: measures a model's triangles at some moments of its clips. The triangles are taken from a draw list, and
//! skinned on the CPU.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spaces_ecs::{Entity, Space};
use spaces_render::glam::{Affine3A, DVec3, Vec3};
use spaces_render::{Animator, Assets, Batcher, Camera, DrawList, Layer, Lens, Level};
use spaces_spatial::Aabb;

use crate::clips::Clips;

#[derive(Deserialize)]
struct Question {
    /// The clip's index or name.
    clip: Value,
    time: f64,
}

#[derive(Serialize)]
struct Answer {
    clip: Value,
    time: f64,
    min: Vec3,
    max: Vec3,
    area: f64,
    centroid: DVec3,
}

pub fn report(clips: &Clips, assets: &Assets, file: &Path) -> Result<String> {
    let questions = read(file).with_context(|| file.display().to_string())?;
    let (mut surveyor, mut answers) = (Surveyor::new(&clips.level)?, Vec::new());
    for (Question { clip, time }, number) in questions.into_iter().zip(1..) {
        let layer =
            layer(clips, &clip).with_context(|| format!("{}: pose {number}", file.display()))?;
        // Round down to `f32`: rounding up could reach a step keyframe just after the requested time.
        let nearest = time as f32;
        let rounded_down = if f64::from(nearest) > time { nearest.next_down() } else { nearest };
        let Survey { bounds, area, centroid } = surveyor.survey(layer.at(rounded_down), assets)?;
        let Aabb { min, max } = if bounds.is_valid() { bounds } else { Aabb::default() };
        answers.push(Answer { clip, time, min, max, area, centroid });
    }
    Ok(serde_json::to_string(&answers)?)
}

fn read(file: &Path) -> Result<Vec<Question>> {
    Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&std::fs::read(file)?).0)?)
}

fn layer(clips: &Clips, clip: &Value) -> Result<Layer> {
    let count = clips.level.clips().count();
    let position = match (clip.as_str(), clip.as_f64()) {
        (Some(name), _) => clips.find(name)?,
        (_, Some(position))
            if position.fract() == 0.0 && (0.0..count as f64).contains(&position) =>
        {
            position as usize
        }
        _ => bail!("there is no clip {clip} among the model's {count}"),
    };
    Ok(clips.layer(position)?.0)
}

/// Measurements over all the triangles of one pose.
pub struct Survey {
    pub bounds: Aabb,
    area: f64,
    centroid: DVec3,
}

/// Measures the poses of one animated character, which it keeps in a space of its own.
pub struct Surveyor {
    space: Space,
    character: Entity,
    batcher: Batcher,
    list: DrawList,
}

impl Surveyor {
    pub fn new(level: &Level) -> Result<Self> {
        let mut space = Space::new("survey");
        let character = space.spawn(level.character()?);
        Ok(Self { space, character, batcher: Batcher::new(), list: DrawList::new() })
    }

    /// Measures the pose that `layer` gives. The layer's time is clamped to the length of its clip.
    pub fn survey(&mut self, layer: Layer, assets: &Assets) -> Result<Survey> {
        let Self { space, character, batcher, list } = self;
        space.get_mut::<Animator>(*character)?.layers = vec![layer.once()];
        let camera = Camera::new(Lens::default(), 1.0);
        batcher.keep_all(&camera, [(space, Affine3A::IDENTITY)]).batch(assets, list);
        if let Some(&missing) = list.missing().first() {
            return Err(missing.into());
        }

        let (mut bounds, mut area, mut moment) = (Aabb::EMPTY, 0.0, DVec3::ZERO);
        for draw in list.draws() {
            let mesh = assets.get(draw.mesh)?;
            let mut poses = draw.poses.clone().map(|pose| list.poses()[pose as usize]);
            for instance in
                draw.instances.clone().map(|instance| list.instances()[instance as usize])
            {
                let start = poses.next().unwrap_or_default();
                let vertices = mesh.posed(
                    &list.joint_matrices()[start.joint_matrix as usize..],
                    &list.morph_weights()[start.morph_weight as usize..],
                );
                let [x, y, z] = instance.axes.map(Into::into);
                let world = Affine3A::from_cols(x, y, z, instance.translation.into()).as_daffine3();
                for triangle in mesh.indices().as_chunks::<3>().0 {
                    let [a, b, c] = triangle.map(|corner| {
                        world.transform_point3(vertices[corner as usize].position.as_dvec3())
                    });
                    let own_area = (b - a).cross(c - a).length() / 2.0;
                    bounds =
                        bounds.union(&Aabb::from_points([a, b, c].map(|corner| corner.as_vec3())));
                    area += own_area;
                    moment += (a + b + c) * (own_area / 3.0);
                }
            }
        }
        Ok(Survey { bounds, area, centroid: if area > 0.0 { moment / area } else { DVec3::ZERO } })
    }
}
