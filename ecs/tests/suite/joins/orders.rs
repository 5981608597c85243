//! Sorted and grouped queries.

use std::collections::BTreeMap;

use spaces_ecs::prelude::*;

use super::web::*;

fn compare_groups<R: Link>(space: &Space) {
    let mut expected = BTreeMap::<Entity, Vec<Entity>>::new();
    let mut sources = Vec::from_iter(space.view_filtered::<Entity, Without<Rare>>());
    sources.sort();
    for source in sources {
        for target in targets::<R>(space, source) {
            expected.entry(target).or_default().push(source);
        }
    }
    let mut found = Vec::new();
    let mut query = space.view_filtered::<Entity, Without<Rare>>();
    query.for_each_group::<R>(|target, sources| found.push((target, sources.to_vec())));
    assert_eq!(found, Vec::from_iter(expected));
}

#[test]
fn orders_agree_with_a_fresh_sort_on_graphs_that_change() {
    on_changing_webs(&[(10, 4), (150, 6)], 12, |Web { space, .. }| {
        let mut rich = space.view::<(Entity, &Gold)>();
        let mut expected = Vec::from_iter(rich.iter().map(|(entity, gold)| (gold.0, entity)));
        expected.sort();
        let expected = Vec::from_iter(expected.into_iter().map(|(_, entity)| entity));
        assert!(rich.sorted_by_key(|(_, gold)| gold.0).map(|item| item.0).eq(expected.clone()));
        assert!(rich.sorted_by(|a, b| a.1.0.cmp(&b.1.0)).map(|item| item.0).eq(expected));

        let lineage =
            |entity| std::iter::successors(Some(entity), |&one| space.parent(one).unwrap());
        let mut expected = Vec::from_iter(space.view::<Entity>());
        expected.sort_by_cached_key(|&entity| (lineage(entity).count(), entity));
        assert_eq!(Vec::from_iter(space.view::<Entity>().parents_first()), expected);

        compare_groups::<One>(space);
        compare_groups::<Many>(space);
        compare_groups::<Parent>(space);
    });
}

#[test]
fn an_order_that_still_holds_is_only_checked() {
    let mut space = Space::default();
    space.spawn_batch((0..1000).map(|number| Tally(number * 7919 % 100)));
    let mut comparisons = || {
        let mut count = 0;
        let mut tallies = space.query::<&mut Tally>();
        let sorted = tallies.sorted_by(|a, b| {
            count += 1;
            a.0.cmp(&b.0)
        });
        sorted.for_each(|tally| tally.0 += 1);
        count
    };
    assert!(comparisons() > 5000);
    assert_eq!([comparisons(), comparisons()], [999; 2]);
}
