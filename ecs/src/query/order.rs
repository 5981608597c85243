//! A query's items in another order than that of its rows.
//!
//! Every order here is total, since ties go by handle. So it does not matter which order a sort starts from, and each
//! sort starts from the order that it last gave in that space. If that order is still right, a single pass confirms it.

use std::cmp::Ordering;

use ahash::HashMap;

use super::cursor::Query;
use super::data::QueryData;
use super::filter::QueryFilter;
use super::join::link_type;
use crate::component::Component;
use crate::entity::Entity;
use crate::storage::{Graph, Storage};

/// Fewer items than this are sorted in less time than it takes to look up their last order.
const FEW_ITEMS: usize = 32;

impl<D: QueryData, F: QueryFilter> Query<'_, D, F> {
    /// The items in ascending order of a key. Those with equal keys come in the order of their handles, so they keep
    /// their places when rows move.
    ///
    /// The space remembers the order. While that order is still right, a later call only compares each item with the
    /// next.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// struct Score(u32);
    ///
    /// let mut league = Space::new("league");
    /// league.spawn_batch([Score(7), Score(2), Score(5)]);
    /// let mut scores = league.view::<&Score>();
    /// assert!(scores.sorted_by_key(|score| score.0).map(|score| score.0).eq([2, 5, 7]));
    /// ```
    pub fn sorted_by_key<'a, K: Ord>(
        &'a mut self,
        mut key: impl FnMut(&D::Item<'a>) -> K,
    ) -> std::vec::IntoIter<D::Item<'a>> {
        let storage = self.scope().storage;
        let (entities, items) = self.gather();
        let keys = Vec::from_iter(items.iter().map(&mut key));
        // The order is remembered under this closure's type, which differs for each caller's `key`.
        let compare =
            |a: usize, b: usize| keys[a].cmp(&keys[b]).then(entities[a].cmp(&entities[b]));
        sorted(storage, items.len(), compare, |order| arrange(items, order))
    }

    /// Like [`sorted_by_key`](Self::sorted_by_key), with a total order such as that of [`f32::total_cmp`].
    pub fn sorted_by<'a>(
        &'a mut self,
        mut compare: impl FnMut(&D::Item<'a>, &D::Item<'a>) -> Ordering,
    ) -> std::vec::IntoIter<D::Item<'a>> {
        let storage = self.scope().storage;
        let (entities, items) = self.gather();
        let compare =
            |a: usize, b: usize| compare(&items[a], &items[b]).then(entities[a].cmp(&entities[b]));
        let order = sorted(storage, items.len(), compare, <[u32]>::to_vec);
        arrange(items, &order)
    }

    /// The items by their depth in the hierarchy, so each comes after those of its ancestors. Those at one depth come
    /// in the order of their handles.
    pub fn parents_first(&mut self) -> std::vec::IntoIter<D::Item<'_>> {
        let storage = self.scope().storage;
        let (entities, items) = self.gather();
        let mut known = HashMap::default();
        let keys = entities.iter().map(|&entity| (depth(storage, entity, &mut known), entity));
        let keys = Vec::from_iter(keys);
        let compare = |a: usize, b: usize| keys[a].cmp(&keys[b]);
        sorted(storage, items.len(), compare, |order| arrange(items, order))
    }

    /// Calls `f` with each target of the relation `R` and the items of its sources, or with each parent and the items
    /// of its children if `R` is [`Parent`](crate::Parent). Targets and sources come in the order of their handles. An entity is in as
    /// many groups as it has targets.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// #[component(relation)]
    /// struct DockedAt(Entity);
    /// #[derive(Component)]
    /// struct Berth(usize);
    ///
    /// let mut sea = Space::new("sea");
    /// let (north, south) = (sea.spawn(()), sea.spawn(()));
    /// let ships = [north, south, north].map(|port| sea.spawn((Berth(0), DockedAt(port))));
    /// sea.query::<&mut Berth>().for_each_group::<DockedAt>(|_port, berths| {
    ///     berths.iter_mut().zip(1..).for_each(|(berth, number)| berth.0 = number);
    /// });
    /// assert_eq!(ships.map(|ship| sea.get::<Berth>(ship).unwrap().0), [1, 1, 2]);
    /// ```
    pub fn for_each_group<'a, R: Component>(
        &'a mut self,
        mut f: impl FnMut(Entity, &mut [D::Item<'a>]),
    ) {
        let scope = self.scope();
        let graph = Graph::of(link_type::<R>(), scope.storage, scope.links);
        let (entities, items) = self.gather();
        let mut links = Vec::with_capacity(entities.len());
        for (position, source) in entities.iter().enumerate() {
            links
                .extend(graph.targets(source.index).map(|target| (target, source.index, position)));
        }
        let compare = |a: usize, b: usize| links[a].cmp(&links[b]);
        let links: Vec<_> = sorted(scope.storage, links.len(), compare, |order| {
            order.iter().map(|&link| links[link as usize]).collect()
        });

        // Each group's items are lent to `f` and then put back, since they may be in another group too.
        let (mut items, mut group) = (Vec::from_iter(items.into_iter().map(Some)), Vec::new());
        for members in links.chunk_by(|a, b| a.0 == b.0) {
            group.extend(members.iter().filter_map(|&(.., position)| items[position].take()));
            f(scope.storage.slots().entity(members[0].0), &mut group);
            for (&(.., position), item) in members.iter().zip(group.drain(..)) {
                items[position] = Some(item);
            }
        }
    }

    fn gather(&mut self) -> (Vec<Entity>, Vec<D::Item<'_>>) {
        let (mut entities, mut items) = (Vec::new(), Vec::new());
        self.reborrow().with_entities().into_iter().for_each(|(entity, item)| {
            entities.push(entity);
            items.push(item);
        });
        (entities, items)
    }
}

/// Sorts the positions below `len`, and passes them to `finish`. The order is remembered under the type of `compare`.
fn sorted<Compare: FnMut(usize, usize) -> Ordering, Output>(
    storage: &Storage,
    len: usize,
    mut compare: Compare,
    finish: impl FnOnce(&[u32]) -> Output,
) -> Output {
    let (sort, is_kept) = (typeid::of::<Compare>(), len >= FEW_ITEMS);
    let mut order = if is_kept { storage.take_order(sort) } else { Vec::new() };
    order.retain(|&position| (position as usize) < len);
    order.extend((order.len()..len).map(|position| position as u32));
    // This sort merges the runs that are in order already, so a few changes cost little too.
    order.sort_by(|&a, &b| compare(a as usize, b as usize));
    let output = finish(&order);
    if is_kept {
        storage.keep_order(sort, order);
    }
    output
}

fn arrange<Item>(items: Vec<Item>, order: &[u32]) -> std::vec::IntoIter<Item> {
    let mut items = Vec::from_iter(items.into_iter().map(Some));
    let take = |&position: &u32| items[position as usize].take().expect("no position comes twice");
    Vec::from_iter(order.iter().map(take)).into_iter()
}

/// How many ancestors an entity has. `known` has the depths of the ancestors that earlier calls have passed.
fn depth(storage: &Storage, entity: Entity, known: &mut HashMap<u32, usize>) -> usize {
    let ancestors = || storage.lineage(entity).skip(1).map(|ancestor| ancestor.index);
    let (mut unknown, mut above) = (0, 0);
    for ancestor in ancestors() {
        if let Some(&depth) = known.get(&ancestor) {
            above = depth + 1;
            break;
        }
        unknown += 1;
    }
    known.extend(
        (above..above + unknown).rev().zip(ancestors()).map(|(depth, index)| (index, depth)),
    );
    above + unknown
}
