//! From `Transform` and `Bounds` to boxes, eight at a time.

use glam::Vec4;
use spaces_ecs::__private::Stretch;

use crate::catalog::{Footprint, Placing, Rows};
use crate::components::lanes;
use crate::components::rooms::{Nested, Room};
use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::geometry::placement::{Columns, Turn, enclose, is_finite, is_valid};
use crate::hierarchy::{Anchor, Hierarchy};
use crate::nested::Part;
use crate::scene::boxes::{BLOCK, Block, WORD, bits};
use crate::util::simd::{self, Kernel, Lanes};

/// About as many cache lines as memory delivers while one block is computed.
const BACKLOG_LINES: usize = 5;

impl Footprint for Bounds {
    /// Here a room counts as its own nearest room.
    type Detail = Anchor;

    const IN_FRAMES: bool = true;
    const FOREST_ABOVE: usize = 2048;

    #[inline]
    fn frame(anchor: &Anchor) -> Part {
        anchor.frame
    }

    fn common(all: &[Self]) -> Option<Aabb> {
        let bits = |Self(Aabb { min, max }): &Self| bytemuck::cast::<_, [u64; 3]>([*min, *max]);
        let first = all.first().filter(|first| first.0.is_valid())?;
        all.iter().all(|other| bits(other) == bits(first)).then_some(first.0)
    }

    #[inline]
    fn place(rows: &Rows<'_, Self>, word: &mut Placing<'_, Anchor>) {
        let indices = &rows.view.entities().indices()[word.rows.clone()];
        let bounds = &rows.shapes[word.rows.clone()];
        match rows.hierarchy {
            Some(hierarchy) => {
                if word.stale == u64::MAX {
                    let later = &rows.view.entities().indices()[word.rows.end..];
                    hierarchy.prefetch_nodes(&later[..later.len().min(WORD)]);
                }
                fill(Inherited(hierarchy), indices, bounds, word);
            }
            None => fill(Own, &rows.transforms[word.rows.clone()], bounds, word),
        }

        if !rows.is_rehoused {
            return;
        }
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

/// Where rows get their transforms from. That takes two steps, of which the first has a long wait in it.
/// It is taken for a whole word at once, so that the waits overlap.
trait Source: Copy {
    type Row: Copy;
    type Begun<L: Lanes>: Copy;

    fn blank<L: Lanes>() -> Self::Begun<L>;
    fn begin<L: Lanes>(self, rows: &[Self::Row; BLOCK]) -> Self::Begun<L>;
    fn finish<L: Lanes>(rows: &[Self::Row; BLOCK], begun: &Self::Begun<L>) -> Columns<L>;
}

/// For rows without a parent.
#[derive(Clone, Copy)]
struct Own;

impl Source for Own {
    type Row = Transform;
    type Begun<L: Lanes> = Turn<L>;

    #[inline(always)]
    fn blank<L: Lanes>() -> Turn<L> {
        [L::splat(0.0); _]
    }

    #[inline(always)]
    fn begin<L: Lanes>(self, transforms: &[Transform; BLOCK]) -> Turn<L> {
        lanes::turns(transforms)
    }

    #[inline(always)]
    fn finish<L: Lanes>(transforms: &[Transform; BLOCK], turn: &Turn<L>) -> Columns<L> {
        lanes::columns(transforms, *turn)
    }
}

/// For rows with a parent, by their entity indices.
#[derive(Clone, Copy)]
struct Inherited<'a>(&'a Hierarchy);

impl<'a> Source for Inherited<'a> {
    type Row = u32;
    type Begun<L: Lanes> = [&'a [[f32; 4]; 3]; BLOCK];

    #[inline(always)]
    fn blank<L: Lanes>() -> Self::Begun<L> {
        [&[[0.0; 4]; 3]; BLOCK]
    }

    #[inline(always)]
    fn begin<L: Lanes>(self, indices: &[u32; BLOCK]) -> Self::Begun<L> {
        let mut nodes = Self::blank::<L>();
        for (node, &index) in nodes.iter_mut().zip(indices) {
            *node = &self.0.node_at(index).rows;
        }
        nodes
    }

    #[inline(always)]
    fn finish<L: Lanes>(_: &[u32; BLOCK], nodes: &Self::Begun<L>) -> Columns<L> {
        let mut vectors = [[Vec4::ZERO; BLOCK]; 3];
        for (lane, rows) in nodes.iter().enumerate() {
            for (&row, vectors) in rows.iter().zip(&mut vectors) {
                vectors[lane] = row.into();
            }
        }
        let [a, d, g, j] = L::transpose(vectors[0]);
        let [b, e, h, k] = L::transpose(vectors[1]);
        let [c, f, i, l] = L::transpose(vectors[2]);
        [[a, b, c], [d, e, f], [g, h, i], [j, k, l]]
    }
}

#[inline]
fn fill<S: Source>(source: S, rows: &[S::Row], bounds: &[Bounds], word: &mut Placing<'_, Anchor>) {
    let ((rows, last_rows), (bounds, last_bounds)) = (rows.as_chunks(), bounds.as_chunks());
    simd::run(Fill { source, rows, bounds, first: 0, word });
    if !last_rows.is_empty() && word.stale >> (rows.len() * BLOCK) != 0 {
        let first = rows.len();
        simd::run(Fill {
            source,
            rows: &[padded(last_rows)],
            bounds: &[padded(last_bounds)],
            first,
            word,
        });
    }
}

/// The last value is repeated, which leaves the box around them all as it is.
#[inline]
fn padded<T: Copy>(values: &[T]) -> [T; BLOCK] {
    std::array::from_fn(|lane| values[lane.min(values.len() - 1)])
}

/// Recomputes the stale ones of a word's blocks from `first` on.
struct Fill<'a, 'w, S: Source> {
    source: S,
    rows: &'a [[S::Row; BLOCK]],
    bounds: &'a [[Bounds; BLOCK]],
    first: usize,
    word: &'a mut Placing<'w, Anchor>,
}

impl<S: Source> Kernel for Fill<'_, '_, S> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self { source, rows, bounds, first, word } = self;
        let Placing { stale, compare, common, streams, .. } = *word;
        let (stale, count) = ((stale >> (first * BLOCK)).to_le_bytes(), rows.len().min(BLOCK));
        let (rows, bounds) = (&rows[..count], &bounds[..count]);
        let mut begun = [S::blank::<L>(); BLOCK];
        for at in 0..count {
            if stale[at] != 0 {
                begun[at] = source.begin::<L>(&rows[at]);
            }
        }

        let (blocks, around) = (&mut word.blocks[first..][..count], &mut *word.around);
        let (mut valid, mut differs) = ([0; BLOCK], [0; BLOCK]);
        // This is mostly arithmetic, so meanwhile memory can deliver the next space's columns.
        let mut backlog = Stretch::from_backlog(count * BACKLOG_LINES * 64);
        for at in 0..count {
            if stale[at] == 0 {
                continue;
            }
            backlog.prefetch::<BACKLOG_LINES>();
            let columns = S::finish::<L>(&rows[at], &begun[at]);
            let (mut world, sound) = match common {
                Some(Aabb { min, max }) => {
                    let (x, y, z) = (L::splat(min.x), L::splat(min.y), L::splat(min.z));
                    let faces = [x, y, z, L::splat(max.x), L::splat(max.y), L::splat(max.z)];
                    (enclose(&columns, faces), u8::MAX)
                }
                None => {
                    // The transforms need none of this: they were just written, so they are in the cache.
                    simd::prefetch_after(&bounds[at], 6);
                    let faces = lanes::faces(&bounds[at]);
                    (enclose(&columns, faces), is_valid(&faces))
                }
            };
            valid[at] = u8::MAX;
            if sound & is_finite(&world) != u8::MAX {
                (world, valid[at]) = empty_invalid(world, &bounds[at]);
            }
            let block = &mut blocks[at];
            if compare {
                differs[at] = differing(&world, block);
            }
            if streams {
                L::stream(world, &mut block.0);
            } else {
                simd::prefetch_after(block, 6);
                for (row, lanes) in block.0.iter_mut().zip(world) {
                    *row = lanes.store();
                }
            }
            for (axis, high) in [(0, 3), (1, 4), (2, 5)] {
                around.0[axis] = L::load(&around.0[axis]).min(world[axis]).store();
                around.0[high] = L::load(&around.0[high]).max(world[high]).store();
            }
        }
        word.valid |= u64::from_le_bytes(valid) << (first * BLOCK);
        word.differs |= u64::from_le_bytes(differs) << (first * BLOCK);
    }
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
