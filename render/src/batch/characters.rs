//! Batches the rows that have an [`Animator`]. A character that is visible or casts a visible shadow is posed once, and
//! gives an instance for each part (mesh) of its model. The rows are divided among parallel *jobs*; see `sift.rs`.
//!
//! Joint matrices stay in the character's own coordinates, and the instance's transform takes the result to the world.
//! So they are as precise far from the origin as near it. A character's instances always count as moving: they are
//! uploaded in every frame, and never kept on the GPU.

use glam::{Affine3A, Vec3A};
use spaces_spatial::Bounds;

use super::kept::MOVING;
use super::run::{self, Row, Rows};
use super::sift::{Input, Job, Screen};
use super::styles::Styles;
use crate::animation::{Animator, JointMatrix, Playhead, Pose, Poser};
use crate::assets::{Assets, MissingAsset};
use crate::color::Color;
use crate::deformation::Part;
use crate::draw_list::{Instance, PoseStart, is_mirrored};
use crate::model::Model;

/// What a job has posed in this frame.
#[derive(Default)]
pub(super) struct Posed {
    pub joint_matrices: Vec<JointMatrix>,
    pub morph_weights: Vec<f32>,
    /// Where this job's matrices and weights start, once all jobs' lists are concatenated.
    pub start: PoseStart,
    pub missing: Vec<MissingAsset>,
}

impl Posed {
    pub fn clear(&mut self) {
        self.joint_matrices.clear();
        self.morph_weights.clear();
        self.missing.clear();
    }

    fn note(&mut self, missing: MissingAsset) {
        if self.missing.last() != Some(&missing) {
            self.missing.push(missing);
        }
    }
}

/// What all parts of one character have in common.
struct Shown<'a> {
    pose: Pose<'a>,
    world: Affine3A,
    color: Color,
    is_seen: bool,
    /// A bit for each shadow cascade that the character is drawn in.
    shadows: u32,
    rank: u64,
}

/// What a job needs to draw characters.
struct Sifter<'a> {
    styles: &'a mut Styles,
    posed: &'a mut Posed,
    input: Input<'a>,
    screen: Screen,
    /// The default model. If a character's model has this material, its parts keep their own materials.
    default: Model,
}

impl Job {
    pub(super) fn sift_characters(&mut self, rows: &Rows<'_>, input: Input<'_>, screen: Screen) {
        let (animators, bounds) = (rows.column::<Animator>(), rows.column::<Bounds>());
        let playheads = rows.column::<Playhead>();
        let Self { styles, posed, poser, .. } = self;
        let mut sifter = Sifter { styles, posed, input, screen, default: Model::default() };
        rows.for_each_placed(|row, model, place| {
            let animator =
                playheads.get(row.number).map_or(&animators[row.number], Playhead::animator);
            let character = (animator, model, bounds.get(row.number));
            if let Err(missing) = sifter.character(character, (row, rows.rank(row), place), poser) {
                sifter.posed.note(missing);
            }
        });
    }
}

impl Sifter<'_> {
    fn character(
        &mut self,
        (animator, model, bounds): (&Animator, &Model, Option<&Bounds>),
        (row, rank, place): (Row, u64, run::Pose<'_>),
        poser: &mut Poser,
    ) -> Result<(), MissingAsset> {
        let assets = self.input.assets;
        let mesh = assets.get(model.mesh)?;
        let reach = bounds.map_or(mesh.bounds(), |bounds| bounds.0);
        let center = place.place(reach.center().into());
        let least = mesh.details.least_size.max(0.0).powi(2);
        if place.radius_squared(mesh.bounds().half_size().into())
            < least * self.screen.half_view(center)
        {
            return Ok(());
        }
        let shadows = match self.input.cascades {
            Some((cascades, cull)) if row.casts => {
                let radius = place.radius_squared(reach.half_size().into()).sqrt();
                let reached =
                    if cull && bounds.is_some() { cascades.reached_by(center, radius) } else { !0 };
                cascades.showing(radius) & reached
            }
            _ => 0,
        };
        if shadows == 0 && !row.is_seen {
            return Ok(());
        }

        let pose = poser.pose(assets, animator, Affine3A::IDENTITY)?;
        let shown = Shown {
            pose,
            world: place.world(),
            color: model.color,
            is_seen: row.is_seen,
            shadows,
            rank,
        };
        if mesh.deformation.parts.is_empty() {
            let whole = Part {
                mesh: model.mesh,
                material: model.material,
                owner: None,
                place: Affine3A::IDENTITY,
            };
            return self.part(&whole, &shown, assets);
        }
        for part in &mesh.deformation.parts {
            let material = if model.material == self.default.material {
                part.material
            } else {
                model.material
            };
            self.part(&Part { material, ..*part }, &shown, assets)?;
        }
        Ok(())
    }

    fn part(
        &mut self,
        part: &Part,
        shown: &Shown<'_>,
        assets: &Assets,
    ) -> Result<(), MissingAsset> {
        let Pose { skeleton, joints, morph_weights } = shown.pose;
        let (style, buckets) = self.styles.of(&Model::new(part.mesh, part.material), assets);
        let mut shadows = if style.casts { shown.shadows } else { 0 };
        if !style.is_whole() || (shadows == 0 && !shown.is_seen) {
            return Ok(());
        }
        let mesh = assets.get(part.mesh)?;
        let owner = part.owner.map(|joint| skeleton.position(joint)).transpose()?;
        // `carried` approximates the posed mesh's transform, which decides its level of detail and its winding.
        let (world, carried) = match mesh.bound_to(skeleton)?.get(mesh.deformation.main_joint) {
            Some(&(joint, bind)) => (shown.world, shown.world * (joints[joint] * bind).to_affine()),
            None => {
                let carrier = owner
                    .map_or(Affine3A::IDENTITY, |joint| joints[joint].to_affine() * part.place);
                (shown.world * carrier, shown.world * carrier)
            }
        };
        let carried = run::Pose::of(carried);
        let (squared, center): (f32, Vec3A) =
            (carried.radius_squared(style.half_size), carried.place(style.center));
        let half_view = self.screen.half_view(center);
        if squared < style.least * half_view {
            return Ok(());
        }
        let level = style.level(squared, half_view);
        let drawn = if level == 0 { mesh } else { assets.get(mesh.levels()[level - 1].1)? };
        let skin = drawn.bound_to(skeleton)?;
        let mirrored = if skin.is_empty() { is_mirrored(&world) } else { carried.mirrored };
        let bucket = &mut buckets[style.first_posed + 2 * level + usize::from(mirrored)];

        let Posed { joint_matrices: matrices, morph_weights: weights, .. } = self.posed;
        let start =
            PoseStart { joint_matrix: matrices.len() as u32, morph_weight: weights.len() as u32 };
        matrices.extend(skin.iter().map(|&(joint, bind)| joints[joint] * bind));
        let own_weights = morph_weights[skeleton.weights_of(owner)].iter().copied();
        weights.extend(own_weights.chain(std::iter::repeat(0.0)).take(drawn.morph_targets().len()));

        let slot = MOVING | bucket.moving.len() as u32;
        bucket.moving.push(Instance::new(&world, shown.color));
        if shown.is_seen && style.blends {
            bucket.depths.push((self.screen.depth(center), shown.rank));
        }
        let mut add_to = |pass: usize| {
            bucket.slots[pass].push(slot);
            bucket.poses[pass].extend(bucket.kind.posed.then_some(start));
        };
        if shown.is_seen {
            add_to(0);
        }
        while shadows != 0 {
            add_to(1 + shadows.trailing_zeros() as usize);
            shadows &= shadows - 1;
        }
        Ok(())
    }
}
