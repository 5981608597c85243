//! Each kind of serde type comes back the same through saves, migrations and `Value`, or is refused.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use spaces_ecs::save::Fault;
use spaces_ecs::{ComponentType, Value};

use super::*;

fn space_of<T: Component>(values: impl IntoIterator<Item = T>) -> Space {
    let mut space = Space::new("shelf");
    space.spawn_batch(values);
    space
}

fn values<T: Component + Clone>(space: &Space) -> Vec<T> {
    space.view::<&T>().into_iter().cloned().collect()
}

/// Checks some values that all differ. They are made anew each time, so that hash maps get new orders.
macro_rules! assert_kept {
    ($ty:ty: $($value:expr),+) => {{
        components! {
            #[component(name = "Kept")]
            struct Old { value: $ty }
            #[component(name = "Kept", version = 1)]
            struct New { value: $ty }
        }
        assert_kept(|| vec![$($value),+], |value| Old { value }, |value| New { value });
    }};
}

#[track_caller]
fn assert_kept<T, Old, New>(make: fn() -> Vec<T>, old: fn(T) -> Old, new: fn(T) -> New)
where
    Old: Component + Clone + Debug + PartialEq + Serialize + DeserializeOwned,
    New: Component + Clone + Debug + PartialEq,
{
    let olds = || make().into_iter().map(old).collect::<Vec<_>>();
    let bytes = saved(&space_of(olds()));
    assert_eq!(values::<Old>(&load_space(&bytes, &Types::new().with::<Old>())), olds(), "save");

    let migrating = Loader::new(&Types::new().with::<New>()).migration::<New>(0, Ok);
    let migrated = migrating.load(&bytes).unwrap().into_space().unwrap();
    assert_eq!(values::<New>(&migrated), Vec::from_iter(make().into_iter().map(new)), "migration");

    for (value, twin) in olds().into_iter().zip(olds()) {
        let tree = Value::of(&value).unwrap();
        assert_eq!(tree.to::<Old>().unwrap(), value, "Value");
        assert_eq!(tree, Value::of(&twin).unwrap(), "order in a Value");
        for other in olds() {
            let (mut space, ty) = (space_of([other]), ComponentType::of::<Old>());
            let entity = space.entity_at(0).unwrap();
            space.write_field(entity, &ty.field("value").unwrap(), &tree.fields()[0].1).unwrap();
            space.patch(entity, ty, &tree).unwrap();
            assert_eq!(space.get::<Old>(entity).unwrap(), &value, "patch");
        }
    }

    let checksums =
        || Vec::from_iter(olds().into_iter().map(|old| space_of([old]).checksum().unwrap()));
    assert_eq!(checksums(), checksums(), "order in a checksum");
    assert_eq!(HashSet::<_>::from_iter(checksums()).len(), make().len(), "checksums differ");
}

#[test]
fn options_and_extreme_numbers_are_kept() {
    assert_kept!(Option<Option<Option<u8>>>: None, Some(None), Some(Some(None)), Some(Some(Some(0))));
    assert_kept!(Option<()>: None, Some(()));
    assert_kept!((u64, i64): (u64::MAX, i64::MIN), (0, i64::MAX));
    assert_kept!((u128, i128): (u128::MAX, i128::MIN), (1, -1));
    assert_kept!((f32, f64): (f32::MAX, f64::MIN_POSITIVE), (f32::NEG_INFINITY, f64::MAX));
}

#[test]
fn maps_with_odd_keys_are_kept() {
    assert_kept!(HashMap<(i8, bool), char>: (0..20).map(|i| ((i, i < 5), 'é')).collect(), [].into());
    assert_kept!(BTreeMap<Option<String>, u8>: [(None, 1), (Some("".into()), 2)].into());
}

#[test]
fn tagged_untagged_and_flattened_types_are_kept() {
    components! {
        #[serde(tag = "kind")]
        enum Inner { Rest, Walk { pace: f32 } }
        #[serde(tag = "kind", content = "with")]
        enum Adjacent { Rest, Walk(u8, u8) }
        #[serde(untagged)]
        enum Loose { Number(u32), Word(String), Pair { left: u8, right: u8 } }
        struct Open { level: u8, #[serde(flatten)] rest: HashMap<String, u8> }
    }
    assert_kept!(Inner: Inner::Rest, Inner::Walk { pace: 0.1 });
    assert_kept!(Adjacent: Adjacent::Rest, Adjacent::Walk(1, 2));
    assert_kept!(Loose: Loose::Number(7), Loose::Word("7".into()), Loose::Pair { left: 1, right: 2 });
    assert_kept!(Open: Open { level: 1, rest: (0..20).map(|i| (format!("k{i}"), i)).collect() });
}

#[test]
fn the_order_of_a_set_in_a_flattened_variant_is_not_in_the_checksum() {
    components! {
        enum Trip { Made { stops: HashSet<u8> } }
        struct Diary { #[serde(flatten)] trip: Trip }
    }
    let checksum = |last| {
        space_of([Diary { trip: Trip::Made { stops: (0..last).collect() } }]).checksum().unwrap()
    };
    assert_eq!(checksum(30), checksum(30));
    assert_ne!(checksum(30), checksum(31));
}

#[test]
fn a_variant_that_would_load_as_another_is_refused_by_name() {
    components! {
        #[serde(untagged)]
        enum Length { Short(u8), Long(u16) }
        struct Rope { length: Length }
        struct Rigging { ropes: Vec<Option<Rope>> }
    }
    let refusal = |space: Space| save::write(&mut Vec::new(), &space).err();
    let (safe, lost) = (Length::Long(300), Length::Long(3));
    assert!(refusal(space_of([safe.clone(), Length::Short(3)])).is_none());

    let in_field = space_of([safe.clone(), lost.clone()].map(|length| Rope { length }));
    let ropes = [Length::Short(1), safe.clone(), lost.clone()].map(|length| Some(Rope { length }));
    let deep = space_of([2, 3].map(|count| Rigging { ropes: ropes[..count].into() }));
    for (space, name) in [(space_of([safe, lost]), "Length"), (in_field, "Rope"), (deep, "Rigging")]
    {
        let error = refusal(space).unwrap();
        assert!(matches!(error.fault(), Fault::Unsavable { .. }), "{error}");
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn a_conversion_is_never_given_the_bytes_of_a_field_that_has_moved() {
    components! {
        #[serde(from = "u8")]
        struct Digit(u8);
        #[component(name = "Dial")]
        struct Old { digit: u8, weight: u8 }
        #[component(name = "Dial")]
        struct New { weight: u8, digit: Digit }
    }
    impl From<u8> for Digit {
        fn from(digit: u8) -> Self {
            assert!(digit < 10);
            Self(digit)
        }
    }
    let bytes = saved(&space_of(vec![Old { digit: 4, weight: 200 }; 500]));
    let loaded = values::<New>(&load_space(&bytes, &Types::new().with::<New>()));
    assert_eq!(loaded, vec![New { weight: 200, digit: Digit(4) }; 500]);
}

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(clone, serde)]
struct Stock<T>(u8, PhantomData<T>);

fn stock<T>(count: u8) -> Stock<T> {
    Stock(count, PhantomData)
}

#[test]
fn each_instance_of_a_generic_type_is_a_type_of_its_own() {
    assert_eq!(ComponentType::of::<Stock<Vec<Boss>>>().name(), "Stock<Vec<Boss>>");
    let (bosses, moods) = (space_of([stock::<Boss>(1)]), space_of([stock::<Mood>(1)]));
    assert_ne!(bosses.checksum().unwrap(), moods.checksum().unwrap());
    assert_eq!(load(&saved(&bosses), &Types::new().with::<Stock<Mood>>()).unknown().len(), 1);

    let mut both = Space::new("shelf");
    both.spawn((stock::<Boss>(1), stock::<Mood>(2)));
    let both = load_space(&saved(&both), &Types::new().with::<Stock<Boss>>().with::<Stock<Mood>>());
    assert_eq!((values::<Stock<Boss>>(&both)[0].0, values::<Stock<Mood>>(&both)[0].0), (1, 2));
}

#[test]
fn a_save_that_names_a_generic_type_without_its_arguments_loads() {
    components! {
        #[component(name = "Stock")]
        struct Bare(u8, PhantomData<()>);
    }
    let bytes = saved(&space_of([Bare(3, PhantomData)]));
    let space = load_space(&bytes, &Types::new().with::<Stock<Boss>>());
    assert_eq!(values::<Stock<Boss>>(&space)[0].0, 3);
}

components! {
    #[component(name = "World")]
    struct Shaped { bodies: Vec<(Entity, [f32; 3])>, asleep: u32, awake: u32 }
    #[component(name = "World", opaque)]
    struct Opaque { bodies: Vec<(Entity, [f32; 3])>, asleep: u32, awake: u32 }
}

#[test]
fn an_opaque_type_keeps_its_handles_and_reads_what_was_saved_before_it_was_opaque() {
    let (mut old, mut new) = (Space::new("lab"), Space::new("lab"));
    let bodies = |space: &mut Space| vec![(space.spawn(Boss), [1.0, 2.0, 3.0]); 2000];
    let (first, second) = (bodies(&mut old), bodies(&mut new));
    old.spawn_batch(vec![Shaped { bodies: first, asleep: 1, awake: 2 }; 3]);
    new.spawn_batch(vec![Opaque { bodies: second, asleep: 1, awake: 2 }; 3]);
    let through_a_tool = saved(&load_space(&saved(&new), &types()));
    for bytes in [saved(&old), saved(&new), through_a_tool] {
        let loaded = load_space(&bytes, &types().with::<Opaque>());
        assert_eq!(loaded.checksum().unwrap(), new.checksum().unwrap());
        assert!(loaded.has::<Boss>(values::<Opaque>(&loaded)[2].bodies[9].0));
    }
}

#[test]
fn an_opaque_type_that_has_changed_or_cannot_be_read_back_is_refused() {
    components! {
        #[component(name = "World", opaque)]
        struct Swapped { bodies: Vec<(Entity, [f32; 3])>, awake: u32, asleep: u32 }
        #[component(name = "World", version = 1)]
        struct Size(usize);
        #[component(opaque)]
        struct Terse { #[serde(skip_serializing_if = "Option::is_none")] note: Option<u8> }
    }
    let bytes = saved(&space_of([Opaque { bodies: Vec::new(), asleep: 1, awake: 2 }]));
    for types in [Types::new().with::<Swapped>(), Types::new().with::<Shaped>()] {
        let error = Loader::new(&types).load(&bytes).unwrap_err().to_string();
        assert!(error.contains("World") && error.contains("raise its version"), "{error}");
    }
    let migrating = Loader::new(&Types::new().with::<Size>())
        .migration::<Size>(0, |old| Value::of(&old.to::<Vec<u8>>()?.len()));
    assert_eq!(values::<Size>(&migrating.load(&bytes).unwrap().into_space().unwrap()), [Size(3)]);

    let error = save::write(&mut Vec::new(), &space_of([Terse { note: None }])).unwrap_err();
    assert!(error.to_string().contains("Terse") && error.to_string().contains("opaque"), "{error}");
}
