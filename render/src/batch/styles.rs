//! A *style* is what one parallel batching job caches about a pair of mesh and material. Its *buckets* collect the
//! *slots* (indices of instances) to draw, with one bucket for each kind of draw. A bucket has a list of slots for each
//! *pass*: the camera's, and those of the shadow cascades.

use std::ops::Range;

use ahash::HashMap;
use glam::Vec3A;

use super::{
    cascades::CASCADES,
    kind::{Kind, Order},
};
use crate::{
    assets::{Assets, MissingAsset},
    draw_list::{Instance, PoseStart},
    handle::Handle,
    material::Material,
    mesh::Mesh,
    model::Model,
};

/// The number of passes: the camera's, then one for each shadow cascade.
pub(super) const PASSES: usize = 1 + CASCADES;

const GUESS_BITS: u32 = 10;

type Key = (Handle<Mesh>, Handle<Material>);

pub(super) struct Style {
    key: Key,
    /// The centre of the mesh's bounds.
    pub center: Vec3A,
    pub half_size: Vec3A,
    /// Whether `center` is the mesh's origin, in which case a row's size on screen needs no matrix.
    pub is_centered: bool,
    /// For each level of detail after the full mesh, the squared size on screen below which it is drawn.
    pub limits: Vec<f32>,
    /// The squared size on screen below which nothing is drawn. It is infinite if the mesh or material is unusable.
    pub least: f32,
    /// Two buckets for each level of detail. The second is for mirrored instances.
    pub buckets: Range<usize>,
    /// The first bucket for characters. A deformable mesh has a second set of buckets for them.
    pub first_posed: usize,
    pub blends: bool,
    pub casts: bool,
    /// Whether it is opaque, and drawn with one mesh at any size.
    pub is_simple: bool,
    /// An asset that the style lacks. If the style still has buckets, only a level of detail is missing.
    missing: Option<MissingAsset>,
    is_used: bool,
}

/// A bucket's sort key: its draw's order, whether it is in the second set for characters, the stamp (insertion number
/// in `Assets`) of the full-detail mesh, and the level of detail. Two meshes may use the same simpler mesh as a level
/// of detail. The last two fields then break the tie, so that the buckets are in the same order at any thread count.
pub(super) type BucketOrder = (Order, bool, u64, usize);

/// The instances of one kind, in each pass.
pub(super) struct Bucket {
    pub kind: Kind,
    pub order: BucketOrder,
    pub triangles: usize,
    pub slots: [Vec<u32>; PASSES],
    /// If the instances are posed, a pose for each slot.
    pub poses: [Vec<PoseStart>; PASSES],
    /// If the instances are translucent, the depth and the [rank](super::run::Rows::rank) of each in the camera's pass.
    pub depths: Vec<(f32, u64)>,
    /// The instances that are uploaded for this frame alone. They are in drawing order, so a draw list copies them in
    /// bulk.
    pub moving: Vec<Instance>,
    /// The index of the first of `moving`, once all buckets' moving instances are concatenated.
    pub first_moving: u32,
}

impl Bucket {
    fn new(kind: Kind, order: BucketOrder, triangles: usize) -> Self {
        let (slots, poses, depths, moving) = Default::default();
        Self { kind, order, triangles, slots, poses, depths, moving, first_moving: 0 }
    }
}

#[derive(Default)]
pub(super) struct Styles {
    styles: Vec<Style>,
    pub buckets: Vec<Bucket>,
    /// The indices in `styles` of the styles that this frame has used. Only their buckets hold anything.
    used: Vec<usize>,
    positions: HashMap<Key, u32>,
    /// A small direct-mapped cache in front of `positions`, indexed by a cheap hash. An entry may be for another key.
    guesses: Vec<u32>,
    /// The revision of the assets that the styles were made from.
    revision: u64,
}

impl Styles {
    /// Empties the buckets for a new frame.
    pub fn begin(&mut self, assets: &Assets) {
        if self.revision != assets.revision {
            *self = Self {
                revision: assets.revision,
                guesses: vec![0; 1 << GUESS_BITS],
                ..Self::default()
            };
        }
        for position in self.used.drain(..) {
            let style = &mut self.styles[position];
            style.is_used = false;
            for bucket in &mut self.buckets[style.buckets.clone()] {
                bucket.slots.iter_mut().for_each(Vec::clear);
                bucket.poses.iter_mut().for_each(Vec::clear);
                bucket.depths.clear();
                bucket.moving.clear();
            }
        }
    }

    #[inline(always)]
    pub fn of(&mut self, model: &Model, assets: &Assets) -> (&Style, &mut [Bucket]) {
        let key = (model.mesh, model.material);
        let mixed = (key.0.number() ^ key.1.number().rotate_left(16)).wrapping_mul(0x9e37_79b9);
        let guess = (mixed >> (32 - GUESS_BITS)) as usize;
        let mut position = self.guesses[guess] as usize;
        if self.styles.get(position).is_none_or(|style| style.key != key) {
            self.guesses[guess] = self.look_up(key, assets);
            position = self.guesses[guess] as usize;
        }
        let style = &mut self.styles[position];
        if !style.is_used {
            style.is_used = true;
            self.used.push(position);
        }
        (style, &mut self.buckets)
    }

    /// The assets that this frame's models lack.
    pub fn missing(&self) -> impl Iterator<Item = MissingAsset> {
        self.used.iter().filter_map(|&position| self.styles[position].missing)
    }

    /// The buckets that may hold something, each with its position.
    pub fn used_buckets(&self) -> impl Iterator<Item = (usize, &Bucket)> {
        let positions = self.used.iter().flat_map(|&style| self.styles[style].buckets.clone());
        positions.map(|position| (position, &self.buckets[position]))
    }

    /// Calls `visit` with each bucket that has moving instances, and with its position.
    pub fn for_each_moving(&mut self, mut visit: impl FnMut(usize, &mut Bucket)) {
        for position in self.used.iter().flat_map(|&style| self.styles[style].buckets.clone()) {
            if !self.buckets[position].moving.is_empty() {
                visit(position, &mut self.buckets[position]);
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn look_up(&mut self, key: Key, assets: &Assets) -> u32 {
        *self.positions.entry(key).or_insert_with(|| {
            let mut style = Style {
                key,
                center: Vec3A::ZERO,
                half_size: Vec3A::ZERO,
                is_centered: true,
                limits: Vec::new(),
                least: f32::INFINITY,
                buckets: self.buckets.len()..0,
                first_posed: self.buckets.len(),
                blends: false,
                casts: false,
                is_simple: false,
                missing: None,
                is_used: false,
            };
            style.missing = style.resolve(assets, &mut self.buckets).err();
            style.add_posed_buckets(assets, &mut self.buckets);
            style.buckets.end = self.buckets.len();
            self.styles.push(style);
            self.styles.len() as u32 - 1
        })
    }
}

impl Style {
    /// Whether the style has the assets that it needs to be drawn at all.
    #[inline(always)]
    pub fn is_whole(&self) -> bool {
        self.least != f32::INFINITY
    }

    /// The level of detail for an instance, from the squares of its radius and of half the view's height there.
    #[inline(always)]
    pub fn level(&self, radius_squared: f32, half_view: f32) -> usize {
        self.limits.iter().take_while(|&&limit| radius_squared < limit * half_view).count()
    }

    /// If any level of the mesh is deformable, adds a second set of buckets for posed instances. The style's buckets
    /// must be the last in the list.
    fn add_posed_buckets(&mut self, assets: &Assets, buckets: &mut Vec<Bucket>) {
        let is_posed =
            |bucket: &Bucket| assets.get(bucket.kind.mesh).is_ok_and(Mesh::is_deformable);
        if !buckets[self.buckets.start..].iter().any(is_posed) {
            return;
        }
        self.first_posed = buckets.len();
        for position in self.buckets.start..self.first_posed {
            let Bucket { kind, order: (order, _, stamp, level), triangles, .. } = buckets[position];
            let kind = Kind { posed: is_posed(&buckets[position]), ..kind };
            buckets.push(Bucket::new(kind, (order, true, stamp, level), triangles));
        }
    }

    fn resolve(&mut self, assets: &Assets, buckets: &mut Vec<Bucket>) -> Result<(), MissingAsset> {
        let (stamp, _) = assets.stamped(self.key.0)?;
        let mut add = |mesh, level| {
            [false, true].into_iter().try_for_each(|mirrored| {
                let kind = Kind { mesh, material: self.key.1, mirrored, posed: false };
                let (order, triangles) =
                    (kind.order(assets)?, assets.get(mesh)?.indices().len() / 3);
                buckets.push(Bucket::new(kind, (order, false, stamp, level), triangles));
                Ok(())
            })
        };
        add(self.key.0, 0)?;
        let (mesh, material) = (assets.get(self.key.0)?, assets.get(self.key.1)?);
        (self.center, self.half_size) =
            (mesh.bounds().center().into(), mesh.bounds().half_size().into());
        self.is_centered = self.center == Vec3A::ZERO;
        (self.least, self.blends) =
            (mesh.details.least_size.max(0.0).powi(2), material.is_see_through());
        self.casts = !(self.blends || material.unlit || mesh.indices().is_empty());
        self.is_simple = !self.blends && self.least == 0.0 && mesh.levels().is_empty();
        for (&(size, mesh), level) in mesh.levels().iter().zip(1..) {
            add(mesh, level)?;
            self.limits.push(size * size);
        }
        Ok(())
    }
}
