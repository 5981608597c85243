//! Handles follow their entities wherever serde can see them, and not only where the derive can.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use spaces_ecs::Error;
use spaces_ecs::prelude::*;

/// The derive cannot see into this, since it is no component.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Peg {
    holds: Entity,
}

fn peg(holds: Entity) -> Peg {
    Peg { holds }
}

/// Takes a rack and the coat on it through each operation that gives them new handles.
#[track_caller]
fn assert_follows<T>(make: impl Fn(Entity) -> T)
where
    T: Component + Debug + PartialEq + Serialize + DeserializeOwned,
{
    type Operation = fn(&mut Space, Entity, &mut Space) -> Entity;
    let operations: [Operation; 3] = [
        |from, rack, to| from.transfer(rack, to).unwrap(),
        |from, rack, to| to.attach(from.detach(&[rack]).unwrap(), None).unwrap()[0],
        |from, rack, to| {
            let copy = from.clone_entity(rack).unwrap();
            std::mem::swap(from, to);
            copy
        },
    ];
    for (number, operation) in operations.into_iter().enumerate() {
        let (mut hall, mut attic) = (Space::new("hall"), Space::new("attic"));
        attic.spawn_batch([(); 5]);
        let coat = hall.spawn(());
        let rack = hall.spawn(make(coat));
        hall.set_parent(coat, rack).unwrap();

        let rack = operation(&mut hall, rack, &mut attic);
        let new_coat = attic.children(rack).unwrap()[0];
        assert_ne!(new_coat, coat);
        assert_eq!(attic.get::<T>(rack).unwrap(), &make(new_coat), "operation {number}");
        assert!(hall.take_problems().is_empty() && attic.take_problems().is_empty());
    }
}

macro_rules! components {
    ($($item:item)*) => {$(
        #[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
        $item
    )*};
}

#[test]
fn handles_in_plain_structs_aliases_and_keys_follow() {
    type Labelled = HashMap<String, Entity>;
    components! {
        struct Nested { top: Entity, below: Vec<Option<Peg>> }
        struct Marked(#[component(entities)] Peg);
        struct Aliased(Labelled);
        struct Keyed(BTreeMap<Peg, u128>);
    }
    assert_follows(|coat| Nested { top: coat, below: vec![None, Some(peg(coat))] });
    assert_follows(|coat| Marked(peg(coat)));
    assert_follows(|coat| Aliased([("left".into(), coat)].into()));
    assert_follows(|coat| Keyed([(peg(coat), u128::MAX)].into()));
}

#[test]
fn handles_in_tagged_untagged_and_flattened_types_follow() {
    components! {
        #[serde(tag = "kind")]
        enum Tagged { Empty, Full { peg: Peg } }
        #[serde(untagged)]
        enum Untagged { Word(String), Full { peg: Peg } }
        struct Flattened { height: f32, #[serde(flatten)] peg: Peg }
    }
    assert_follows(|coat| Tagged::Full { peg: peg(coat) });
    assert_follows(|coat| Untagged::Full { peg: peg(coat) });
    assert_follows(|coat| Flattened { height: 1.7, peg: peg(coat) });
}

#[test]
fn a_value_that_is_rebuilt_keeps_its_skipped_fields_and_nested_options() {
    components! {
        struct Rack { peg: Peg, #[serde(skip)] dust: u32, label: Option<Option<u8>> }
    }
    assert_follows(|coat| Rack { peg: peg(coat), dust: 9, label: Some(None) });
}

#[test]
fn a_handle_that_can_be_seen_but_not_replaced_is_reported() {
    #[derive(Serialize)]
    struct Hook(Entity);
    #[derive(Component, Serialize)]
    struct WriteOnly(Hook);

    let (mut hall, mut attic) = (Space::new("hall"), Space::new("attic"));
    let coat = hall.spawn(());
    let rack = hall.spawn(WriteOnly(Hook(coat)));
    hall.transfer_batch(&[rack, coat], &mut attic).unwrap();
    let problems = attic.take_problems();
    assert!(matches!(problems[..], [Error::NotRemapped { .. }]));
    assert!(problems[0].to_string().contains("WriteOnly"));
}

#[test]
fn a_field_with_serde_is_searched_though_its_component_has_none() {
    #[derive(Component)]
    struct Rack(Vec<Peg>);

    let (mut hall, mut attic) = (Space::new("hall"), Space::new("attic"));
    let rack = hall.spawn(());
    hall.insert(rack, Rack(vec![peg(rack)])).unwrap();
    let rack = hall.transfer(rack, &mut attic).unwrap();
    assert_eq!(attic.get::<Rack>(rack).unwrap().0, [peg(rack)]);
}

#[test]
fn entries_whose_keys_are_left_behind_stay_apart() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Memory(HashMap<Entity, u32>);
    components! {
        struct Threat { direct: HashMap<Entity, u32>, pegs: BTreeMap<Peg, u32>, inside: Memory }
    }
    let travel = || {
        let (mut hall, mut attic) = (Space::new("hall"), Space::new("attic"));
        let direct = HashMap::from_iter((0..9).map(|amount| (hall.spawn(()), amount)));
        let pegs = direct.iter().map(|(&foe, &amount)| (peg(foe), amount)).collect();
        let guard = hall.spawn(Threat { inside: Memory(direct.clone()), direct, pegs });
        let guard = hall.transfer(guard, &mut attic).unwrap();

        // A second journey adds one more key that leads nowhere.
        let foe = attic.spawn(());
        let threat = attic.get_mut::<Threat>(guard).unwrap();
        threat.direct.insert(foe, 9);
        threat.pegs.insert(peg(foe), 9);
        threat.inside.0.insert(foe, 9);
        let guard = attic.transfer(guard, &mut hall).unwrap();
        let threat = hall.remove::<Threat>(guard).unwrap();
        assert!(threat.direct.keys().all(|&foe| !hall.contains(foe)));
        threat
    };
    let threat = travel();
    assert_eq!([threat.direct.len(), threat.pegs.len(), threat.inside.0.len()], [10; 3]);
    assert!(threat.direct.contains_key(&Entity::DANGLING));
    assert_eq!(threat, travel(), "the result depends on hashing");
}

#[test]
fn a_trait_object_with_several_bounds_is_a_field_like_any_other() {
    #[derive(Component)]
    struct Note(Box<dyn Debug + Send + Sync>, Entity);

    let (mut hall, mut attic) = (Space::new("hall"), Space::new("attic"));
    let coat = hall.spawn(());
    let note = hall.spawn(Note(Box::new(4), coat));
    let moved = hall.transfer_batch(&[note, coat], &mut attic).unwrap();
    let Note(text, about) = attic.get(moved[0]).unwrap();
    assert_eq!((format!("{text:?}"), *about), ("4".into(), moved[1]));
}
