//! From `Transform` and `Bounds` to boxes, eight at a time.

use glam::Vec4;

use crate::catalog::{Footprint, Placing, Rows};
use crate::components::rooms::{Nested, Room};
use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::geometry::placement::{Columns, compose, enclose};
use crate::hierarchy::{Anchor, Hierarchy};
use crate::nested::Part;
use crate::scene::boxes::{BLOCK, Block, bits};
use crate::util::simd::{self, Kernel, Lanes};

impl Footprint for Bounds {
    /// Here a room counts as its own nearest room.
    type Detail = Anchor;

    const IN_FRAMES: bool = true;
    const FOREST_ABOVE: usize = 2048;

    #[inline]
    fn frame(anchor: &Anchor) -> Part {
        anchor.frame
    }

    #[inline]
    fn place(rows: &Rows<'_, Self>, word: &mut Placing<'_, Anchor>) {
        let indices = &rows.view.entities().indices()[word.rows.clone()];
        let (valid, differs) = simd::run(Fill {
            transforms: &rows.transforms[word.rows.clone()],
            bounds: &rows.shapes[word.rows.clone()],
            inherited: rows.hierarchy.map(|hierarchy| (hierarchy, indices)),
            stale: word.stale,
            compare: word.compare,
            blocks: word.blocks,
            around: word.around,
        });
        (word.valid, word.differs) = (valid, word.differs | differs);

        // A room that is also a frame is in the frame around it, and its shape is not.
        let is_room =
            rows.view.column::<Room>().is_some() && rows.view.column::<Nested>().is_none();
        if is_room || !word.details.is_empty() || rows.hierarchy.is_some_and(Hierarchy::has_anchors)
        {
            for lane in bits(word.stale) {
                let anchor = rows
                    .hierarchy
                    .map_or_else(Anchor::default, |it| it.node_at(indices[lane]).anchor);
                word.set_detail(
                    lane,
                    if is_room { Anchor { room: indices[lane], ..anchor } } else { anchor },
                );
            }
        }
    }
}

/// Recomputes some blocks of up to 64 rows. It gives a bit for each of those rows that is valid, and if
/// asked to `compare`, for each that differs from what was there.
pub(super) struct Fill<'a> {
    pub(super) transforms: &'a [Transform],
    pub(super) bounds: &'a [Bounds],
    /// With the rows' entity indices, if they have parents.
    pub(super) inherited: Option<(&'a Hierarchy, &'a [u32])>,
    pub(super) stale: u64,
    pub(super) compare: bool,
    pub(super) blocks: &'a mut [Block],
    /// It is widened to hold the new boxes.
    pub(super) around: &'a mut Block,
}

impl Kernel for Fill<'_> {
    type Output = (u64, u64);

    #[inline(always)]
    fn run<L: Lanes>(self) -> (u64, u64) {
        let (mut valid, mut differs) = (0, 0);
        for (number, block) in self.blocks.iter_mut().enumerate() {
            let first = number * BLOCK;
            if (self.stale >> first) as u8 == 0 {
                continue;
            }
            let (mut spare_bounds, mut spare_transforms) = (None, None);
            let bounds = eight(&self.bounds[first..], &mut spare_bounds);
            // Only the bounds and the block are prefetched. The transforms were just written, so they are
            // in the cache.
            simd::prefetch_after(bounds, 6);
            simd::prefetch_after(block, 6);
            let columns = match self.inherited {
                Some((hierarchy, indices)) => inherit::<L>(hierarchy, &indices[first..]),
                None => own::<L>(eight(&self.transforms[first..], &mut spare_transforms)),
            };
            let (mut world, mut sound) = place(&columns, bounds);
            if sound != u8::MAX {
                (world, sound) = empty_invalid(world, bounds);
            }
            if self.compare {
                differs |= u64::from(differing(&world, block)) << first;
            }
            for (axis, high) in [(0, 3), (1, 4), (2, 5)] {
                (block.0[axis], block.0[high]) = (world[axis].store(), world[high].store());
                self.around.0[axis] = L::load(&self.around.0[axis]).min(world[axis]).store();
                self.around.0[high] = L::load(&self.around.0[high]).max(world[high]).store();
            }
            valid |= u64::from(sound) << first;
        }
        (valid & self.stale, differs)
    }
}

/// The first eight values. If there are fewer, the last is repeated, which leaves the box around them all as it is.
#[inline(always)]
fn eight<'a, T: Copy>(values: &'a [T], spare: &'a mut Option<[T; BLOCK]>) -> &'a [T; BLOCK] {
    match values.first_chunk() {
        Some(whole) => whole,
        None => spare.insert(std::array::from_fn(|lane| values[lane.min(values.len() - 1)])),
    }
}

#[inline(always)]
fn own<L: Lanes>(transforms: &[Transform; BLOCK]) -> Columns<L> {
    // Each vector is four floats that lie together in memory, and so takes one load.
    let mut vectors = [[Vec4::ZERO; BLOCK]; 3];
    for (lane, Transform { translation, rotation, scale }) in transforms.iter().enumerate() {
        vectors[0][lane] = Vec4::from(*rotation);
        vectors[1][lane] = translation.extend(scale.x);
        vectors[2][lane] = Vec4::new(translation.z, scale.x, scale.y, scale.z);
    }
    let ([x, y, z, scale_x], [.., scale_y, scale_z]) =
        (L::transpose(vectors[1]), L::transpose(vectors[2]));
    compose([x, y, z], L::transpose(vectors[0]), [scale_x, scale_y, scale_z])
}

#[inline(always)]
fn inherit<L: Lanes>(hierarchy: &Hierarchy, indices: &[u32]) -> Columns<L> {
    let mut vectors = [[Vec4::ZERO; BLOCK]; 3];
    for lane in 0..BLOCK {
        let rows = &hierarchy.node_at(indices[lane.min(indices.len() - 1)]).rows;
        for (&row, vectors) in rows.iter().zip(&mut vectors) {
            vectors[lane] = row.into();
        }
    }
    let [a, d, g, j] = L::transpose(vectors[0]);
    let [b, e, h, k] = L::transpose(vectors[1]);
    let [c, f, i, l] = L::transpose(vectors[2]);
    [[a, b, c], [d, e, f], [g, h, i], [j, k, l]]
}

/// Eight boxes in their frames' coordinates, and a bit for each that is surely valid.
#[inline(always)]
fn place<L: Lanes>(columns: &Columns<L>, bounds: &[Bounds; BLOCK]) -> ([L; 6], u8) {
    let mut vectors = [[Vec4::ZERO; BLOCK]; 2];
    for (lane, Bounds(Aabb { min, max })) in bounds.iter().enumerate() {
        vectors[0][lane] = min.extend(max.x);
        vectors[1][lane] = Vec4::new(min.z, max.x, max.y, max.z);
    }
    let ([x, y, z, max_x], [.., max_y, max_z]) =
        (L::transpose(vectors[0]), L::transpose(vectors[1]));
    let world = enclose(columns, [x, y, z, max_x, max_y, max_z]);

    // The sum of the sizes is finite only if each is, so one comparison checks them all.
    let mut size = (max_x - x) + (max_y - y) + (max_z - z);
    for axis in 0..3 {
        size = size + (world[axis + 3] - world[axis]);
    }
    (
        world,
        size.below(L::splat(f32::INFINITY)) & !(max_x.below(x) | max_y.below(y) | max_z.below(z)),
    )
}

/// Looks at each box by itself, empties those that are not valid, and gives a bit for each of the others.
#[inline(always)]
fn empty_invalid<L: Lanes>(mut world: [L; 6], bounds: &[Bounds; BLOCK]) -> ([L; 6], u8) {
    #[cold]
    #[inline(never)]
    fn check(block: &mut Block, bounds: &[Bounds; BLOCK]) -> u8 {
        (0..BLOCK).fold(0, |valid, lane| {
            let is_valid = block.get(lane).is_valid() && bounds[lane].0.is_valid();
            if !is_valid {
                block.set(lane, &Aabb::EMPTY);
            }
            valid | u8::from(is_valid) << lane
        })
    }
    let mut block = Block::EMPTY;
    for (row, lanes) in block.0.iter_mut().zip(world) {
        *row = lanes.store();
    }
    let valid = check(&mut block, bounds);
    for (row, lanes) in block.0.iter().zip(&mut world) {
        *lanes = L::load(row);
    }
    (world, valid)
}

/// A bit for each box that differs from the block's. It means nothing where either is empty.
#[inline(always)]
fn differing<L: Lanes>(world: &[L; 6], block: &Block) -> u8 {
    let zero = L::splat(0.0);
    let (mut least, mut most) = (zero, zero);
    for (&new, old) in world.iter().zip(&block.0) {
        let change = new - L::load(old);
        (least, most) = (least.min(change), most.max(change));
    }
    least.below(most)
}
