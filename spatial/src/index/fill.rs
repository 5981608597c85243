//! From `Transform` and `Bounds` to boxes, eight or sixteen at a time.

use spaces_ecs::__private::Stretch;

use crate::catalog::{Footprint, Placing, Rows};
use crate::components::lanes;
use crate::components::rooms::{Nested, Room};
use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::geometry::placement::{Columns, Turn, enclose, is_finite, is_valid};
use crate::hierarchy::{Anchor, Hierarchy};
use crate::nested::PartIndex;
use crate::scene::boxes::{BLOCK, Block, WORD, all_of, bits};
use crate::util::simd::{self, Floats, WideKernel};

/// About as many cache lines as memory delivers while one block is computed.
const BACKLOG_LINES: usize = 5;

/// How many rows ahead of their use bounds and boxes are asked for.
const AHEAD: usize = 48;

impl Footprint for Bounds {
    /// Here a room counts as its own nearest room.
    type Detail = Anchor;

    const IN_FRAMES: bool = true;
    const FOREST_ABOVE: usize = 2048;

    #[inline]
    fn frame(anchor: &Anchor) -> PartIndex {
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
/// So it is taken while the rows before are finished.
trait Source: Copy {
    type Row: Copy;
    type Begun<F: Floats>: Copy;

    fn begin<F: Floats>(self, rows: &[Self::Row]) -> Self::Begun<F>;
    fn finish<F: Floats>(rows: &[Self::Row], begun: Self::Begun<F>) -> Columns<F>;
}

/// For rows without a parent.
#[derive(Clone, Copy)]
struct Own;

impl Source for Own {
    type Row = Transform;
    type Begun<F: Floats> = Turn<F>;

    #[inline(always)]
    fn begin<F: Floats>(self, transforms: &[Transform]) -> Turn<F> {
        lanes::turns(transforms)
    }

    #[inline(always)]
    fn finish<F: Floats>(transforms: &[Transform], turn: Turn<F>) -> Columns<F> {
        lanes::columns(transforms, turn)
    }
}

/// For rows with a parent, by their entity indices.
#[derive(Clone, Copy)]
struct Inherited<'a>(&'a Hierarchy);

impl<'a> Source for Inherited<'a> {
    type Row = u32;
    type Begun<F: Floats> = [&'a [[f32; 4]; 3]; 2 * BLOCK];

    #[inline(always)]
    fn begin<F: Floats>(self, indices: &[u32]) -> Self::Begun<F> {
        let mut nodes = [&[[0.0; 4]; 3]; _];
        for (node, &index) in nodes.iter_mut().zip(&indices[..F::LEN]) {
            *node = &self.0.node_at(index).rows;
        }
        nodes
    }

    #[inline(always)]
    fn finish<F: Floats>(_: &[u32], nodes: Self::Begun<F>) -> Columns<F> {
        let [a, d, g, j] = F::transpose(|lane| nodes[lane][0].into());
        let [b, e, h, k] = F::transpose(|lane| nodes[lane][1].into());
        let [c, f, i, l] = F::transpose(|lane| nodes[lane][2].into());
        [[a, b, c], [d, e, f], [g, h, i], [j, k, l]]
    }
}

#[inline]
fn fill<S: Source>(source: S, rows: &[S::Row], bounds: &[Bounds], word: &mut Placing<'_, Anchor>) {
    let (is_whole, fill) =
        (word.stale == all_of(rows.len()), Fill { source, rows, bounds, first: 0, word });
    let mut first = if is_whole { simd::run_widest(fill) } else { simd::run(fill) };
    if first + BLOCK <= rows.len() {
        first +=
            simd::run(Fill { source, rows: &rows[first..], bounds: &bounds[first..], first, word });
    }
    if first < rows.len() && word.stale >> first != 0 {
        let (rows, bounds) = (&padded(&rows[first..]), &padded(&bounds[first..]));
        simd::run(Fill { source, rows, bounds, first, word });
    }
}

/// The last value is repeated, which leaves the box around them all as it is.
#[inline]
fn padded<T: Copy>(values: &[T]) -> [T; BLOCK] {
    std::array::from_fn(|lane| values[lane.min(values.len() - 1)])
}

/// Recomputes the stale ones among some rows of a word, as far as they fill all lanes, and returns how far that is.
struct Fill<'a, 'w, S: Source> {
    source: S,
    rows: &'a [S::Row],
    bounds: &'a [Bounds],
    /// Where in the word they start.
    first: usize,
    word: &'a mut Placing<'w, Anchor>,
}

impl<S: Source> WideKernel for Fill<'_, '_, S> {
    type Output = usize;

    #[inline(always)]
    fn run_with<F: Floats>(self) -> usize {
        let Self { source, rows, bounds, first, word } = self;
        let Placing { stale, compare, common, streams, .. } = *word;
        let len = rows.len() - rows.len() % F::LEN;
        // A bit for the first row of each turn of the loop.
        let mut starts = stale >> first & all_of(len) & (u64::MAX / u64::from(F::ALL));
        if starts == 0 {
            return len;
        }
        // This is mostly arithmetic, so meanwhile memory can deliver the next space's columns.
        let lines = starts.count_ones() as usize * F::PARTS * BACKLOG_LINES;
        let mut backlog = Stretch::from_backlog(lines * 64);
        let (mut valid, mut differs) = (0, 0);
        let (low, high) = (F::splat(f32::INFINITY), F::splat(f32::NEG_INFINITY));
        let mut around = [low, low, low, high, high, high];
        let mut next = source.begin::<F>(&rows[starts.trailing_zeros() as usize..]);
        while starts != 0 {
            let (at, begun) = (starts.trailing_zeros() as usize, next);
            starts &= starts - 1;
            if starts != 0 {
                next = source.begin::<F>(&rows[starts.trailing_zeros() as usize..]);
            }
            for _ in 0..F::PARTS {
                backlog.prefetch::<BACKLOG_LINES>();
            }
            let (columns, bounds) = (S::finish::<F>(&rows[at..], begun), &bounds[at..][..F::LEN]);
            let (mut world, sound) = match common {
                Some(Aabb { min, max }) => {
                    let (x, y, z) = (F::splat(min.x), F::splat(min.y), F::splat(min.z));
                    let faces = [x, y, z, F::splat(max.x), F::splat(max.y), F::splat(max.z)];
                    (enclose(&columns, faces), F::ALL)
                }
                None => {
                    // The transforms need none of this: they were just written, so they are in the cache.
                    simd::prefetch_after(bounds, AHEAD / F::LEN);
                    let faces = lanes::faces(bounds);
                    (enclose(&columns, faces), is_valid(&faces))
                }
            };
            let mut lanes = F::ALL;
            if sound & is_finite(&world) != F::ALL {
                (world, lanes) = empty_invalid(world, bounds);
            }
            valid |= u64::from(lanes) << at;
            let blocks = &mut word.blocks[(first + at) / BLOCK..][..F::PARTS];
            if compare {
                differs |= u64::from(differing(&world, blocks)) << at;
            }
            if streams {
                for (part, block) in blocks.iter_mut().enumerate() {
                    for (row, floats) in block.0.iter_mut().zip(&world) {
                        floats.stream(part, row);
                    }
                }
            } else {
                simd::prefetch_after(blocks, AHEAD / F::LEN);
                store(&world, blocks);
            }
            for (low, high) in [(0, 3), (1, 4), (2, 5)] {
                (around[low], around[high]) =
                    (around[low].min(world[low]), around[high].max(world[high]));
            }
        }
        let mut parts = [Block::EMPTY; 2];
        store(&around, &mut parts);
        for part in &parts[..F::PARTS] {
            word.around.enclose(part);
        }
        word.valid |= valid << first;
        word.differs |= differs << first;
        len
    }
}

#[inline(always)]
fn load<F: Floats>(blocks: &[Block]) -> [F; 6] {
    let mut boxes = [F::splat(0.0); 6];
    for (row, floats) in boxes.iter_mut().enumerate() {
        *floats = F::join(|part| blocks[part].0[row]);
    }
    boxes
}

#[inline(always)]
fn store<F: Floats>(boxes: &[F; 6], blocks: &mut [Block]) {
    for (part, block) in blocks[..F::PARTS].iter_mut().enumerate() {
        for (row, floats) in block.0.iter_mut().zip(boxes) {
            *row = floats.part(part);
        }
    }
}

/// Looks at each box by itself, empties those that are not valid, and gives a bit for each of the others.
#[inline(always)]
fn empty_invalid<F: Floats>(world: [F; 6], bounds: &[Bounds]) -> ([F; 6], u16) {
    #[cold]
    #[inline(never)]
    fn check(blocks: &mut [Block], bounds: &[Bounds]) -> u16 {
        bounds.iter().enumerate().fold(0, |valid, (at, bounds)| {
            let (block, lane) = (&mut blocks[at / BLOCK], at % BLOCK);
            let is_valid = block.get(lane).is_valid() && bounds.0.is_valid();
            if !is_valid {
                block.set(lane, &Aabb::EMPTY);
            }
            valid | u16::from(is_valid) << at
        })
    }
    let mut blocks = [Block::EMPTY; 2];
    store(&world, &mut blocks);
    let valid = check(&mut blocks, bounds);
    (load(&blocks), valid)
}

/// A bit for each box that differs from the blocks'. It means nothing where either is empty.
#[inline(always)]
fn differing<F: Floats>(world: &[F; 6], blocks: &[Block]) -> u16 {
    let zero = F::splat(0.0);
    let (mut least, mut most) = (zero, zero);
    for (&new, &old) in world.iter().zip(&load::<F>(blocks)) {
        let change = new - old;
        (least, most) = (least.min(change), most.max(change));
    }
    least.less(most)
}
