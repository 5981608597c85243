//! The index of a space with a handful of entities and no hierarchy: one list of boxes for all its tables.
//!
//! A game may have a hundred thousand such spaces. Each step finds them cold, so what counts is how few
//! cache lines they take.

use spaces_ecs::{Entity, Space};

use super::fill::Fill;
use super::fixtures::Fixtures;
use crate::catalog::Catalog;
use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::hierarchy::Hierarchy;
use crate::scene::boxes::{BLOCK, Block, Word, all_of, resize_snugly};
use crate::util::simd;

const MOST: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Few {
    blocks: Vec<Block>,
    entities: Vec<Entity>,
}

impl Few {
    #[inline]
    pub(super) fn word(&self) -> Option<Word<'_, Entity>> {
        (!self.entities.is_empty()).then_some(Word {
            blocks: &self.blocks,
            values: &self.entities,
            ahead: &[],
        })
    }

    /// Recomputes every box, and returns the one around them. `None` if the space is not of this kind, or
    /// has a box that is not valid.
    pub(super) fn refill(&mut self, space: &Space, reshaped: bool) -> Option<Aabb> {
        // The smallest spaces use arrays of half the size, since initialising them is much of the work.
        match space.len() <= MOST / 2 {
            true => self.refill_up_to::<{ MOST / 2 }>(space, reshaped),
            false => self.refill_up_to::<MOST>(space, reshaped),
        }
    }

    fn refill_up_to<const N: usize>(&mut self, space: &Space, reshaped: bool) -> Option<Aabb> {
        let (mut transforms, mut bounds) = ([Transform::IDENTITY; N], [Bounds::default(); N]);
        let mut len = 0;
        for table in space.tables().filter(|table| !table.entities().is_empty()) {
            if reshaped && (Hierarchy::covers(&table) || Fixtures::covers(&table)) {
                return None;
            }
            let Some((own_transforms, own_bounds)) = Catalog::<Bounds>::columns(&table) else {
                continue;
            };
            let rows = len..len + own_bounds.len();
            transforms.get_mut(rows.clone())?.copy_from_slice(own_transforms);
            bounds[rows.clone()].copy_from_slice(own_bounds);
            if reshaped {
                self.entities.truncate(len);
                self.entities.extend(table.entities().iter());
            }
            len = rows.end;
        }
        self.entities.truncate(len);
        resize_snugly(&mut self.blocks, len.div_ceil(BLOCK), Block::EMPTY);
        let (stale, mut around) = (all_of(len), Block::EMPTY);
        let (transforms, bounds, blocks) =
            (&transforms[..len], &bounds[..len], &mut self.blocks[..]);
        let (valid, _) = simd::run(Fill {
            transforms,
            bounds,
            inherited: None,
            stale,
            compare: false,
            blocks,
            around: &mut around,
        });
        (valid == stale).then(|| around.bounds())
    }
}
