//! The nearest match along a relation, in any graph: with several targets for a source, with cycles, or with very long
//! chains.
//!
//! A search *settles* every entity that it passes: it caches that entity's nearest match. Later searches stop at
//! settled entities. So all the searches of one loop together visit each link once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ahash::HashMap;

use crate::storage::Graph;

/// For each entity that has been passed, the number of steps to its nearest match, and that match's entity index.
#[derive(Default)]
pub(super) struct Nearest(Option<HashMap<u32, Option<(u32, u32)>>>);

impl Nearest {
    /// The match that is the fewest steps from `start`, and at least one. Among equally near matches, the lowest index
    /// wins.
    pub(super) fn search(
        &mut self,
        graph: Graph<'_>,
        start: u32,
        is_match: &mut dyn FnMut(u32) -> bool,
    ) -> Option<u32> {
        let settled = self.0.get_or_insert_default();
        if let Some(known) = settled.get(&start) {
            return known.map(|(_, nearest)| nearest);
        }
        let offer =
            |source: u32, (steps, nearest): (u32, u32)| Reverse((steps + 1, nearest, source));

        // First go outwards as far as the matches and the settled entities, and record each link in reverse.
        let mut ways_back = HashMap::<u32, Vec<u32>>::from_iter([(start, Vec::new())]);
        let (mut ahead, mut offers) = (vec![start], BinaryHeap::new());
        while let Some(source) = ahead.pop() {
            for target in graph.targets(source) {
                if is_match(target) {
                    offers.push(offer(source, (0, target)));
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

        // Then propagate the matches backwards along those links, the nearest first, as in Dijkstra's algorithm.
        while let Some(Reverse((steps, nearest, entity))) = offers.pop() {
            if let Some(sources) = ways_back.remove(&entity) {
                settled.insert(entity, Some((steps, nearest)));
                offers.extend(sources.into_iter().map(|source| offer(source, (steps, nearest))));
            }
        }
        settled.extend(ways_back.into_keys().map(|entity| (entity, None)));
        settled[&start].map(|(_, nearest)| nearest)
    }
}
