//! The nearest match along a relation, in any graph: with several targets for a source, with cycles, or with very long
//! chains.
//!
//! A search *settles* every entity that it passes: it caches that entity's nearest match. Later searches stop at
//! settled entities. So all the searches of one loop together visit each link once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ahash::HashMap;

use crate::storage::Graph;

/// Where a search has ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reached {
    /// The entity index of the match.
    pub target: u32,
    /// Whether no link on any shortest way there has changed since the last look.
    pub is_same_way: bool,
}

/// For each entity that has been passed, its nearest match and the number of steps to it.
#[derive(Default)]
pub(super) struct Nearest(Option<HashMap<u32, Option<(u32, Reached)>>>);

impl Nearest {
    /// The match that is the fewest steps from `start`, and at least one. Among equally near matches, the lowest index
    /// wins.
    pub(super) fn search(
        &mut self,
        graph: Graph<'_>,
        start: u32,
        is_match: &mut dyn FnMut(u32) -> bool,
        is_relinked: &dyn Fn(u32) -> bool,
    ) -> Option<Reached> {
        let settled = self.0.get_or_insert_default();
        if let Some(known) = settled.get(&start) {
            return known.map(|(_, reached)| reached);
        }
        let offer = |source: u32, (steps, beyond): (u32, Reached)| {
            let is_same_way = beyond.is_same_way && !is_relinked(source);
            Reverse((steps + 1, Reached { is_same_way, ..beyond }, source))
        };

        // First go outwards as far as the matches and the settled entities, and note the way back.
        let mut ways_back = HashMap::<u32, Vec<u32>>::from_iter([(start, Vec::new())]);
        let (mut ahead, mut offers) = (vec![start], BinaryHeap::new());
        while let Some(source) = ahead.pop() {
            for target in graph.targets(source) {
                if is_match(target) {
                    offers.push(offer(source, (0, Reached { target, is_same_way: true })));
                } else if let Some(known) = settled.get(&target) {
                    offers.extend(known.map(|beyond| offer(source, beyond)));
                } else {
                    let sources = ways_back.entry(target).or_insert_with(|| {
                        ahead.push(target);
                        Vec::new()
                    });
                    sources.push(source);
                }
            }
        }

        // Then hand the matches back along those ways, the nearest first.
        while let Some(Reverse((steps, reached, entity))) = offers.pop() {
            if let Some(sources) = ways_back.remove(&entity) {
                settled.insert(entity, Some((steps, reached)));
                offers.extend(sources.into_iter().map(|source| offer(source, (steps, reached))));
            }
        }
        settled.extend(ways_back.into_keys().map(|entity| (entity, None)));
        settled[&start].map(|(_, reached)| reached)
    }
}
