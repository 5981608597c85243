//! Computes the spatial index's bounding boxes from `Transform` and `Bounds`, eight at a time with SIMD.
//!
//! The boxes are stored in a `Catalog`, which asks for them a *word* (64 rows) at a time. A *block* is eight rows. A
//! *frame* is a coordinate system: the world, or the inside of a `Nested` entity. An entity's `Anchor` is the frame and
//! the room that contain it.

use crate::catalog::{Footprint, Placing, Rows};
use crate::components::lanes;
use crate::components::rooms::{Nested, Room};
use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::geometry::placement::{Columns, Turn, enclose, is_finite, is_valid};
use crate::hierarchy::{Anchor, Hierarchy};
use crate::nested::PartIndex;
use crate::scene::boxes::{BLOCK, Block, WORD, all_of, bits};
use crate::util::simd::{self, Kernel, Lanes};

/// The prefetch distance for bounds and boxes, in rows.
const AHEAD: usize = 48;

impl Footprint for Bounds {
    /// Each box is stored with its entity's anchor. For an entity that is itself a room, the anchor's room is that
    /// entity, and not a room among its ancestors.
    type Detail = Anchor;

    const IN_FRAMES: bool = true;
    const FOREST_ABOVE: usize = 2048;

    #[inline]
    fn frame(anchor: &Anchor) -> PartIndex {
        anchor.frame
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
        // If an entity is both a room and a frame, its box is in the outer frame but its room shape is in the inner
        // one, so its anchor does not name the entity as its own room.
        let is_room =
            rows.view.column::<Room>().is_some() && rows.view.column::<Nested>().is_none();
        if is_room || !word.details.is_empty() || rows.hierarchy.is_some_and(Hierarchy::has_anchors)
        {
            for lane in bits(word.stale) {
                let anchor = rows.hierarchy.map_or_else(Anchor::default, |hierarchy| {
                    hierarchy.node_at(indices[lane]).anchor
                });
                word.set_detail(
                    lane,
                    if is_room { Anchor { room: indices[lane], ..anchor } } else { anchor },
                );
            }
        }
    }
}

/// Where rows get their transforms from. Fetching them takes two steps, and `begin` has a long latency. So `begin`
/// is called for the next block before `finish` is called for the current block.
trait Source: Copy {
    type Row: Copy;
    type Begun<L: Lanes>: Copy;

    fn begin<L: Lanes>(self, rows: &[Self::Row]) -> Self::Begun<L>;
    fn finish<L: Lanes>(rows: &[Self::Row], begun: Self::Begun<L>) -> Columns<L>;
}

/// The source for rows without a parent, which use their own `Transform`.
#[derive(Clone, Copy)]
struct Own;

impl Source for Own {
    type Row = Transform;
    type Begun<L: Lanes> = Turn<L>;

    #[inline(always)]
    fn begin<L: Lanes>(self, transforms: &[Transform]) -> Turn<L> {
        lanes::turns(transforms)
    }

    #[inline(always)]
    fn finish<L: Lanes>(transforms: &[Transform], turn: Turn<L>) -> Columns<L> {
        lanes::columns(transforms, turn)
    }
}

/// The source for rows with a parent, whose transforms are looked up in the hierarchy by entity index.
#[derive(Clone, Copy)]
struct Inherited<'a>(&'a Hierarchy);

impl<'a> Source for Inherited<'a> {
    type Row = u32;
    type Begun<L: Lanes> = [&'a [[f32; 4]; 3]; BLOCK];

    #[inline(always)]
    fn begin<L: Lanes>(self, indices: &[u32]) -> Self::Begun<L> {
        let mut nodes = [&[[0.0; 4]; 3]; _];
        for (node, &index) in nodes.iter_mut().zip(&indices[..BLOCK]) {
            *node = &self.0.node_at(index).rows;
        }
        nodes
    }

    #[inline(always)]
    fn finish<L: Lanes>(_: &[u32], nodes: Self::Begun<L>) -> Columns<L> {
        let [a, d, g, j] = L::transpose(|lane| nodes[lane][0].into());
        let [b, e, h, k] = L::transpose(|lane| nodes[lane][1].into());
        let [c, f, i, l] = L::transpose(|lane| nodes[lane][2].into());
        [[a, b, c], [d, e, f], [g, h, i], [j, k, l]]
    }
}

#[inline]
fn fill<S: Source>(source: S, rows: &[S::Row], bounds: &[Bounds], word: &mut Placing<'_, Anchor>) {
    simd::run(Fill { source, rows, bounds, first: 0, word });
    let first = rows.len() - rows.len() % BLOCK;
    if first < rows.len() && word.stale >> first != 0 {
        let (rows, bounds) = (&padded(&rows[first..]), &padded(&bounds[first..]));
        simd::run(Fill { source, rows, bounds, first, word });
    }
}

/// Pads to a whole block by repeating the last value, which does not change the box around them all.
#[inline]
fn padded<T: Copy>(values: &[T]) -> [T; BLOCK] {
    std::array::from_fn(|lane| values[lane.min(values.len() - 1)])
}

/// Recomputes the boxes that `word.stale` selects among `rows`. It handles only whole blocks, and ignores any rows left
/// over at the end.
struct Fill<'a, 'w, S: Source> {
    source: S,
    rows: &'a [S::Row],
    bounds: &'a [Bounds],
    /// The position of the first of these rows in the word.
    first: usize,
    word: &'a mut Placing<'w, Anchor>,
}

impl<S: Source> Kernel for Fill<'_, '_, S> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self { source, rows, bounds, first, word } = self;
        let Placing { stale, compare, .. } = *word;
        let len = rows.len() - rows.len() % BLOCK;
        // A bit for the first row of each block to recompute.
        let mut starts = stale >> first & all_of(len) & (u64::MAX / u64::from(u8::MAX));
        if starts == 0 {
            return;
        }
        let (mut valid, mut differs, mut around) = (0, 0, load::<L>(word.around));
        let mut next = source.begin::<L>(&rows[starts.trailing_zeros() as usize..]);
        while starts != 0 {
            let (at, begun) = (starts.trailing_zeros() as usize, next);
            starts &= starts - 1;
            if starts != 0 {
                next = source.begin::<L>(&rows[starts.trailing_zeros() as usize..]);
            }
            let (columns, bounds) = (S::finish::<L>(&rows[at..], begun), &bounds[at..][..BLOCK]);
            let block = &mut word.blocks[(first + at) / BLOCK];
            // The transforms need no prefetch: they were just written, so they are in the cache.
            simd::prefetch_after(bounds, AHEAD / BLOCK);
            simd::prefetch_after(block, AHEAD / BLOCK);
            let faces = lanes::faces(bounds);
            let (mut world, mut lanes) = (enclose(&columns, faces), u8::MAX);
            if is_valid(&faces) & is_finite(&world) != u8::MAX {
                let mut checked = store(&world);
                lanes = empty_invalid(&mut checked, bounds);
                world = load(&checked);
            }
            valid |= u64::from(lanes) << at;
            if compare {
                differs |= u64::from(differing(&world, block)) << at;
            }
            *block = store(&world);
            for (low, high) in [(0, 3), (1, 4), (2, 5)] {
                (around[low], around[high]) =
                    (around[low].min(world[low]), around[high].max(world[high]));
            }
        }
        *word.around = store(&around);
        word.valid |= valid << first;
        word.differs |= differs << first;
    }
}

#[inline(always)]
fn load<L: Lanes>(block: &Block) -> [L; 6] {
    let mut boxes = [L::splat(0.0); 6];
    for (floats, row) in boxes.iter_mut().zip(&block.0) {
        *floats = L::load(row);
    }
    boxes
}

#[inline(always)]
fn store<L: Lanes>(boxes: &[L; 6]) -> Block {
    let mut block = Block::EMPTY;
    for (row, floats) in block.0.iter_mut().zip(boxes) {
        *row = floats.store();
    }
    block
}

/// Checks the boxes one by one, empties the invalid ones, and returns a bit for each valid box.
#[cold]
#[inline(never)]
fn empty_invalid(block: &mut Block, bounds: &[Bounds]) -> u8 {
    bounds.iter().enumerate().fold(0, |valid, (lane, bounds)| {
        let is_valid = block.get(lane).is_valid() && bounds.0.is_valid();
        if !is_valid {
            block.set(lane, &Aabb::EMPTY);
        }
        valid | u8::from(is_valid) << lane
    })
}

/// A bit for each box of `world` that differs from the box in the same lane of `block`. The bit is meaningless where
/// either box is empty.
#[inline(always)]
fn differing<L: Lanes>(world: &[L; 6], block: &Block) -> u8 {
    let zero = L::splat(0.0);
    let (mut least, mut most) = (zero, zero);
    for (&new, &old) in world.iter().zip(&load::<L>(block)) {
        let change = new - old;
        (least, most) = (least.min(change), most.max(change));
    }
    least.below(most)
}
