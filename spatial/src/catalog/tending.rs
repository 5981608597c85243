//! Decides when a catalog (the store of a space's bounding boxes: see the parent module) rebuilds its *forest*, which
//! is the search trees over the rows that stand still, and how much of the rebuild each update does. Rows that are not
//! in the forest are *loose*, and every search must scan them. Work is measured in [`Effort`], an estimate of
//! nanoseconds.
//!
//! Each update has a small fixed budget, plus more in proportion to the rows that it recomputed and to the effort that
//! searches have just spent on loose rows. As a result the rebuild causes no spike in the time of a step, even if a
//! thousand spaces were created together and all rebuild at once, and a space that is searched often gets its forest
//! soon.

use super::Catalog;
use super::chunk::Chunk;
use super::forest::{BUILD, Forest};
use super::rows::Footprint;
use crate::nested::PartIndex;
use crate::scene::boxes::WORD;
use crate::scene::sorter::Effort;

/// A row stands still once it has not changed for a whole period of this many updates.
const PERIOD: u64 = 8;

/// The budget that every update gets.
const ALLOWANCE: Effort = 4000;
/// The extra budget for each row that the update recomputed.
const PER_ROW: Effort = 4;

/// If a space is searched heavily within its first `LOADING` updates, as a newly loaded game level is, its forest
/// is built all at once. An incremental build would take about a hundred steps, each several times as expensive as
/// the later ones.
const LOADING: u64 = 4;

#[derive(Debug, Default)]
pub(super) struct Tending {
    pub(super) forest: Forest,
    next: Forest,
    stage: Stage,
    updates: u64,
    /// The effort that searches have spent on scanning loose rows since the last update.
    rent: Effort,
    /// The sum of `rent` over the updates of this period.
    rent_in_period: Effort,
    /// The effort spent on scanning loose rows that stand still, which a new forest would have saved. It is counted
    /// from the start of the last build.
    wasted: Effort,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Idle,
    /// Holds the number of the next word (64 rows) to gather. Words are counted through all of the catalog's chunks of
    /// rows, in the order of the chunks' ids.
    Gathering(usize),
    Building,
}

impl Tending {
    pub(super) fn forests(&mut self) -> [&mut Forest; 2] {
        [&mut self.forest, &mut self.next]
    }

    /// Whether this update starts a period. A period does not end while a forest is being built, so that the record
    /// of which rows moved during the build is not cleared.
    fn is_period_new(&self) -> bool {
        self.updates % PERIOD == 2 && self.stage == Stage::Idle
    }
}

impl<S: Footprint> Catalog<S> {
    pub(super) fn begin_update(&mut self) {
        self.extents.clear();
        let rent = self.loose.take_rent();
        if let Some(tending) = &mut self.tending {
            tending.updates += 1;
            (tending.rent, tending.rent_in_period) =
                (rent, tending.rent_in_period.saturating_add(rent));
            if tending.is_period_new() {
                // Every row that has moved is loose, so only the chunks with loose rows have `moved` bits to clear.
                self.loose
                    .chunks
                    .iter()
                    .for_each(|&position| self.chunks[position as usize].begin_period());
            }
        }
    }

    /// Does this update's share of building. Returns whether a new forest has replaced the current one.
    pub(super) fn tend(&mut self, recomputed: usize) -> bool {
        if self.rows > S::FOREST_ABOVE {
            self.tending
                .get_or_insert_with(|| Box::new(Tending { updates: 1, ..Tending::default() }));
        }
        let Some(tending) = self.tending.as_deref_mut() else { return false };
        if tending.is_period_new() && self.loose.rows + tending.forest.struck > 0 {
            let with_loose_rows = self
                .chunks
                .iter_mut()
                .filter_map(|chunk| (chunk.count_loose().0 > 0).then_some(chunk));
            let masks = with_loose_rows.flat_map(|chunk| &chunk.masks);
            let waiting: usize =
                masks.map(|masks| (masks.loose() & masks.still()).count_ones() as usize).sum();
            let rent = std::mem::take(&mut tending.rent_in_period);
            tending.wasted = tending
                .wasted
                .saturating_add((rent / self.loose.rows.max(1)).saturating_mul(waiting));
            let Forest { len, struck, .. } = tending.forest;
            let held = len - struck;
            if 4 * (waiting + struck) > held
                || (waiting > 0 && tending.wasted / BUILD > held + waiting)
            {
                tending.next.clear(held + waiting);
                (tending.stage, tending.wasted) = (Stage::Gathering(0), 0);
            }
        }

        let mut budget = match tending.updates <= LOADING && tending.rent >= ALLOWANCE {
            true => Effort::MAX,
            false => ALLOWANCE + PER_ROW * recomputed + tending.rent,
        };
        const WORDS: usize = super::CHUNK_ROWS / WORD;
        while let (Stage::Gathering(next), 1..) = (tending.stage, budget) {
            let (position, word) = (self.positions.get(next / WORDS), next % WORDS);
            let chunk = position.and_then(|&position| Some(&self.chunks[position? as usize]));
            tending.stage = match chunk.filter(|chunk| word < chunk.masks.len()) {
                Some(chunk) => {
                    budget = budget.saturating_sub(tending.next.gather::<S>(
                        chunk,
                        word,
                        chunk.masks[word].still(),
                    ));
                    Stage::Gathering(next + 1)
                }
                None if position.is_some() => Stage::Gathering((next / WORDS + 1) * WORDS),
                None => Stage::Building,
            };
        }
        let claim = |id: super::RowId, frame, place| {
            let (chunk, row) = (&mut self.chunks[self.positions[id.chunk()]? as usize], id.row());
            let is_still = chunk.masks.get(row / WORD)?.still() >> (row % WORD) & 1 != 0;
            (is_still && chunk.details.get(row).map_or(PartIndex::ROOT, S::frame) == frame).then(
                || {
                    chunk.hold(row, place);
                    chunk.get(row)
                },
            )
        };
        if tending.stage != Stage::Building || !tending.next.build(&mut budget, true, claim) {
            return false;
        }
        (tending.forest, tending.stage) = (std::mem::take(&mut tending.next), Stage::Idle);
        self.chunks.iter_mut().for_each(Chunk::adopt_next_forest);
        true
    }
}
