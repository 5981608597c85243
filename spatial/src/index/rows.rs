//! Some rows of a table as the index reads them: which have changed, and their boxes in the world.

use glam::{Vec3, Vec4};
use spaces_ecs::{Component, Entity, TableView, Tick};

use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::geometry::placement::{Columns, compose, enclose};
use crate::scene::boxes::{BLOCK, Block};
use crate::util::simd::{self, Kernel, Lanes};

/// The rows whose `T` was written or added after `since`.
#[inline]
pub(crate) fn changed_rows<T: Component>(
    table: &TableView<'_>,
    since: Tick,
) -> impl Iterator<Item = usize> {
    let changed = table.changed_since::<T>(since).into_iter().flat_map(Iterator::enumerate);
    changed.filter_map(|(row, changed)| changed.then_some(row))
}

/// Where rows with parents are in the world, and the update that last moved each.
#[derive(Clone, Copy)]
pub(super) struct Inherited<'s> {
    pub(super) worlds: &'s [Columns<f32>],
    /// Empty if none moved in this update.
    pub(super) moved: &'s [u64],
}

pub(super) struct Rows<'s> {
    pub(super) view: TableView<'s>,
    pub(super) transforms: &'s [Transform],
    pub(super) bounds: &'s [Bounds],
    pub(super) inherited: Option<Inherited<'s>>,
    pub(super) since: Tick,
    pub(super) update: u64,
}

impl Rows<'_> {
    pub(super) fn len(&self) -> usize {
        self.bounds.len()
    }

    pub(super) fn reshaped(&self) -> bool {
        self.view.reshaped_since(self.since)
    }

    /// The rows whose entities were `known` and whose boxes may now differ, some more than once.
    ///
    /// Comparing indices is enough: if a new entity has an old one's, its `Transform` is new too.
    pub(super) fn stale(&self, known: &[Entity]) -> impl Iterator<Item = usize> {
        let indices = if self.reshaped() { self.view.entities().indices() } else { &[] };
        let replaced = (0..indices.len())
            .filter(move |&row| known.get(row).is_none_or(|old| old.index() != indices[row]));
        let moved = self.inherited.map_or(&[][..], |inherited| inherited.moved);
        let carried = (0..moved.len()).filter(move |&row| moved[row] == self.update);
        let written = changed_rows::<Transform>(&self.view, self.since);
        written.chain(carried).chain(changed_rows::<Bounds>(&self.view, self.since)).chain(replaced)
    }

    /// One row's box in the world, unless it is not valid.
    #[inline]
    pub(super) fn world_bounds(&self, row: usize) -> Option<Aabb> {
        let Transform { translation, rotation, scale } = self.transforms[row];
        let columns = match self.inherited {
            Some(inherited) => inherited.worlds[row],
            None => compose(translation.into(), rotation.into(), scale.into()),
        };
        let local @ Aabb { min, max } = self.bounds[row].0;
        let [x, y, z, max @ ..] = enclose(&columns, [min.x, min.y, min.z, max.x, max.y, max.z]);
        Some(Aabb::new(Vec3::new(x, y, z), max.into()))
            .filter(|world| world.is_valid() && local.is_valid())
    }

    /// Writes every row's box to `blocks`, which must be just long enough, and returns the box around
    /// them all. A row whose box is not valid gets [`Aabb::EMPTY`] and is added to `invalid`.
    pub(super) fn fill(&self, blocks: &mut [Block], invalid: &mut Vec<u32>) -> Aabb {
        if self.inherited.is_none()
            && let Some(bounds) = simd::run(Fill { rows: self, blocks })
        {
            return bounds;
        }
        (0..self.len()).fold(Aabb::EMPTY, |all, row| {
            let bounds = self.world_bounds(row).unwrap_or_else(|| {
                invalid.push(row as u32);
                Aabb::EMPTY
            });
            blocks[row / BLOCK].set(row % BLOCK, &bounds);
            all.union(&bounds)
        })
    }
}

/// [`Rows::fill`] for rows without parents. It gives up if any box may be invalid.
struct Fill<'a, 's> {
    rows: &'a Rows<'s>,
    blocks: &'a mut [Block],
}

impl Kernel for Fill<'_, '_> {
    type Output = Option<Aabb>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Option<Aabb> {
        let (transforms, last_transforms) = self.rows.transforms.as_chunks::<BLOCK>();
        let (bounds, last_bounds) = self.rows.bounds.as_chunks::<BLOCK>();
        let (mut all, mut sound) = (Block::EMPTY, u8::MAX);
        for ((block, transforms), bounds) in self.blocks.iter_mut().zip(transforms).zip(bounds) {
            // The transforms were just written. These two have not been touched since the last update.
            simd::prefetch_after(bounds, 6);
            simd::prefetch_after(block, 6);
            sound &= place::<L>(transforms, bounds, block, &mut all);
        }
        if let Some(block) = self.blocks.get_mut(transforms.len()) {
            sound &= place::<L>(&padded(last_transforms), &padded(last_bounds), block, &mut all);
        }
        (sound == u8::MAX).then(|| all.bounds())
    }
}

/// Repeats the last value, which leaves the box around them all as it is.
#[inline(always)]
fn padded<T: Copy>(values: &[T]) -> [T; BLOCK] {
    std::array::from_fn(|lane| values[lane.min(values.len() - 1)])
}

/// Writes eight boxes and widens `all` to hold them. Returns a bit for each that is surely valid.
#[inline(always)]
fn place<L: Lanes>(
    transforms: &[Transform; BLOCK],
    bounds: &[Bounds; BLOCK],
    block: &mut Block,
    all: &mut Block,
) -> u8 {
    // Each vector is four floats that lie together in memory, and so takes one load.
    let mut vectors = [[Vec4::ZERO; BLOCK]; 5];
    for lane in 0..BLOCK {
        let (Transform { translation, rotation, scale }, Aabb { min, max }) =
            (&transforms[lane], &bounds[lane].0);
        vectors[0][lane] = Vec4::from(*rotation);
        vectors[1][lane] = translation.extend(scale.x);
        vectors[2][lane] = Vec4::new(translation.z, scale.x, scale.y, scale.z);
        vectors[3][lane] = min.extend(max.x);
        vectors[4][lane] = Vec4::new(min.z, max.x, max.y, max.z);
    }
    let ([x, y, z, scale_x], [.., scale_y, scale_z]) =
        (L::transpose(vectors[1]), L::transpose(vectors[2]));
    let columns = compose([x, y, z], L::transpose(vectors[0]), [scale_x, scale_y, scale_z]);
    let ([x, y, z, max_x], [.., max_y, max_z]) =
        (L::transpose(vectors[3]), L::transpose(vectors[4]));
    let world = enclose(&columns, [x, y, z, max_x, max_y, max_z]);

    // It is finite only if all its terms are.
    let mut size = (max_x - x) + (max_y - y) + (max_z - z);
    for (axis, high) in [(0, 3), (1, 4), (2, 5)] {
        (block.0[axis], block.0[high]) = (world[axis].store(), world[high].store());
        all.0[axis] = L::load(&all.0[axis]).min(world[axis]).store();
        all.0[high] = L::load(&all.0[high]).max(world[high]).store();
        size = size + (world[high] - world[axis]);
    }
    size.below(L::splat(f32::INFINITY)) & !(max_x.below(x) | max_y.below(y) | max_z.below(z))
}
