//! A field that is renamed with no alias is an error wherever it lies, and other changes to fields still load.

use std::collections::{BTreeMap, HashMap};

use spaces_ecs::save::Fault;
use spaces_ecs::{ComponentType, Value};

use super::*;

components! {
    struct Old { id: u8, weapon: Option<String> }
    struct Renamed { id: u8, held: Option<String> }
    struct Aliased { id: u8, #[serde(alias = "weapon")] held: Option<String>, note: Option<String> }
    struct Replaced { id: u8, gold: Option<u32> }
    struct Removed { id: u8 }

    /// Holds a struct in one of the places that it can have in a component.
    #[component(clone, serde, name = "Bag")]
    enum Bag<T> {
        Field { inner: T },
        Pair(u8, T),
        List(Vec<Option<Box<T>>>),
        Map(HashMap<String, T>),
        Flattened(Flattened<T>),
        Tagged(Vec<Tagged<T>>),
        Adjacent(Adjacent<T>),
        Untagged(Untagged<T>),
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flattened<T> {
    size: u8,
    #[serde(flatten)]
    inner: T,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged<T> {
    Rack { id: u8, weapon: Option<String> },
    Some(T),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "with")]
enum Adjacent<T> {
    Some(T),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged<T> {
    Number(u8),
    Some(T),
}

/// Loads a save whose one type has become `ty`.
fn load_as(bytes: &[u8], ty: ComponentType) -> Result<Space, String> {
    let mut types = Types::new();
    types.insert(ty).unwrap();
    Loader::new(&types).load(bytes).and_then(Loaded::into_space).map_err(|error| {
        assert!(matches!(error.fault(), Fault::Incompatible { .. }), "{error}");
        error.to_string()
    })
}

fn saved_rows<T: Component>(values: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut space = Space::new("inn");
    space.spawn_batch(values);
    saved(&space)
}

#[track_caller]
fn assert_rename(bytes: &[u8], ty: ComponentType, stored: &str, new: &str) {
    let error = load_as(bytes, ty).expect_err("the rename is not noticed");
    let names = format!("the stored field `{stored}` would be dropped while the new field `{new}`");
    assert!(error.contains(&names), "{error}");
}

#[test]
fn a_rename_is_refused_in_every_place_and_other_changes_are_not() {
    components! {
        #[component(name = "Bag")]
        struct Before(Bag<Old>);
    }
    let places: [fn(Old) -> Bag<Old>; 8] = [
        |inner| Bag::Field { inner },
        |inner| Bag::Pair(1, inner),
        |inner| Bag::List(vec![None, Some(inner.into())]),
        |inner| Bag::Map([("left".into(), inner)].into()),
        |inner| Bag::Flattened(Flattened { size: 1, inner }),
        |inner| {
            let rack = |weapon: &str| Tagged::Rack { id: 0, weapon: Some(weapon.into()) };
            Bag::Tagged(vec![rack("bow"), rack("pike"), Tagged::Some(inner)])
        },
        |inner| Bag::Adjacent(Adjacent::Some(inner)),
        |inner| Bag::Untagged(Untagged::Some(inner)),
    ];
    let mut dice = Random::new(3);
    for (number, place) in places.into_iter().enumerate() {
        // Only one row has anything to lose.
        let armed = dice.random_range(0..200_u8);
        let row = |id| Before(place(Old { id, weapon: (id == armed).then(|| "axe".into()) }));
        let bytes = saved_rows((0..200).map(row));
        println!("place {number}");
        assert_rename(&bytes, ComponentType::of::<Bag<Renamed>>(), "weapon", "held");
        for ty in [
            ComponentType::of::<Bag<Aliased>>(),
            ComponentType::of::<Bag<Replaced>>(),
            ComponentType::of::<Bag<Removed>>(),
        ] {
            assert_eq!(load_as(&bytes, ty).unwrap().len(), 200);
        }
    }
}

#[test]
fn a_rename_is_refused_for_any_shape_and_a_version_says_that_it_is_none() {
    components! {
        #[component(name = "Hero")]
        struct Before { hp: u32, pet: Entity, bag: BTreeMap<String, Mood>, home: Position }
        #[derive(Default)]
        #[component(name = "Hero")]
        #[serde(default)]
        struct Life { life: u32 }
        #[component(name = "Hero")]
        struct Friend { #[serde(default)] friend: Entity }
        #[component(name = "Hero")]
        struct Pack { #[serde(default, skip_serializing_if = "BTreeMap::is_empty")] pack: BTreeMap<String, Mood> }
        #[component(name = "Hero")]
        struct Others { #[serde(default)] gold: u64, #[serde(default)] speed: f32, #[serde(default)] names: BTreeMap<String, u8> }
        #[component(name = "Hero", version = 1)]
        struct Versioned { #[serde(default)] life: u32 }
    }
    let mut space = Space::new("inn");
    let (pet, bag) = (space.spawn(()), [("a".into(), Mood::Calm)].into());
    space.insert_resource(Before { hp: 9, pet, bag, home: Position { x: 1.0, y: 2.0 } });
    let bytes = saved(&space);
    assert_rename(&bytes, ComponentType::of::<Life>(), "hp", "life");
    assert_rename(&bytes, ComponentType::of::<Friend>(), "pet", "friend");
    assert_rename(&bytes, ComponentType::of::<Pack>(), "bag", "pack");
    load_as(&bytes, ComponentType::of::<Others>()).unwrap();

    let loader = Loader::new(&Types::new().with::<Versioned>())
        .migration::<Versioned>(0, |_| Value::of(&Versioned { life: 1 }));
    assert!(loader.load(&bytes).is_ok());
}

#[test]
fn a_field_is_missed_also_if_it_has_moved_or_its_struct_has_changed() {
    components! {
        struct Stats { #[serde(default)] hp: u32 }
        struct Titles { #[serde(default)] hp: String }
        struct Grown { id: u8, weapon: Option<String>, #[serde(default)] level: u8 }
        #[component(name = "Hero")]
        struct Before { hp: u32, squire: Option<Old> }
        #[component(name = "Hero")]
        struct Moved { #[serde(default = "stats")] stats: Stats, squire: Option<Old> }
        #[component(name = "Hero")]
        struct Unrelated { #[serde(default = "titles")] titles: Titles, squire: Option<Old> }
        #[component(name = "Hero")]
        struct Changed { hp: u32, page: Option<Grown> }
    }
    fn stats() -> Stats {
        Stats { hp: 0 }
    }
    fn titles() -> Titles {
        Titles { hp: String::new() }
    }
    let bytes = saved_rows([Before { hp: 9, squire: Some(Old { id: 1, weapon: None }) }]);
    assert_rename(&bytes, ComponentType::of::<Moved>(), "hp", "hp");
    assert_rename(&bytes, ComponentType::of::<Changed>(), "squire", "page");
    load_as(&bytes, ComponentType::of::<Unrelated>()).unwrap();
}

#[test]
fn a_number_that_is_narrowed_does_not_become_infinite() {
    components! {
        #[component(name = "Mass")]
        struct Wide(f64);
        #[component(name = "Mass")]
        struct Narrow(f32);
    }
    let narrowed = |mass| load_as(&saved_rows([Wide(mass)]), ComponentType::of::<Narrow>());
    assert!(narrowed(1e300).unwrap_err().contains("f32"));
    for mass in [0.1, f64::INFINITY] {
        assert!(narrowed(mass).unwrap().view::<&Narrow>().iter().eq([&Narrow(mass as f32)]));
    }
}

#[test]
fn a_field_that_was_left_out_of_the_save_is_not_taken_for_a_new_one() {
    components! {
        #[component(name = "Tag")]
        struct Before { #[serde(skip_serializing_if = "Option::is_none")] title: Option<u8>, rank: Option<u8> }
        #[component(name = "Tag")]
        struct After { title: Option<u8> }
    }
    let bytes = saved_rows([Before { title: None, rank: Some(1) }]);
    load_as(&bytes, ComponentType::of::<After>()).unwrap();
}

#[test]
fn a_rename_in_a_type_defined_at_run_time_is_refused() {
    let old = ComponentType::define("Imp", &[("hp", 10.into())]).unwrap();
    let mut space = Space::new("cellar");
    let imp = space.spawn(());
    space.insert_value(imp, old, &Value::from_fields([("hp", 3.into())])).unwrap();
    let new = ComponentType::define("Imp", &[("life", 10.into())]).unwrap();
    assert_rename(&saved(&space), new, "hp", "life");
}

#[test]
fn tuple_structs_and_variants_gain_and_lose_fields_at_their_end() {
    components! {
        struct Spot(f32, f32);
        struct One(u32);
        struct Two(u32, #[serde(default)] u32);
        struct Three(u32, #[serde(default)] u32, #[serde(default)] u32);
        struct Placed(Spot);
        struct Weighed(Spot, #[serde(default)] u8);
        struct Belt(Two);
        struct ShortBelt(One);
        enum Before { Stay, Walk(u8), Jump(u8, Vec<u8>), Rest(u8) }
        enum After { Stay, Walk(u8, #[serde(default)] u8), Jump(u8), Rest }

        #[component(name = "Kit")]
        struct Small { ammo: One, list: Vec<Three>, at: Placed, same: Placed, belt: Belt, act: Before }
        #[component(name = "Kit")]
        struct Large { ammo: Three, list: Vec<Two>, at: Weighed, same: Placed, belt: ShortBelt, act: After }
        #[component(name = "Kit")]
        struct Back { ammo: One, at: Placed }
    }
    let acts = [
        (Before::Stay, After::Stay),
        (Before::Walk(1), After::Walk(1, 0)),
        (Before::Jump(2, vec![3]), After::Jump(2)),
        (Before::Rest(4), After::Rest),
    ];
    let (spot, rows) = (|| Spot(1.0, 2.0), || acts.iter().cloned().cycle().zip(0..40));
    let bytes = saved_rows(rows().map(|((act, _), n)| {
        let (at, same, list) = (Placed(spot()), Placed(spot()), vec![Three(n, 2, 3); 2]);
        Small { ammo: One(n), list, at, same, belt: Belt(Two(n, 9)), act }
    }));
    let space = load_as(&bytes, ComponentType::of::<Large>()).unwrap();
    let expected = rows().map(|((_, act), n)| {
        let (at, same, list) = (Weighed(spot(), 0), Placed(spot()), vec![Two(n, 2); 2]);
        Large { ammo: Three(n, 0, 0), list, at, same, belt: ShortBelt(One(n)), act }
    });
    assert_eq!(Vec::from_iter(space.view::<&Large>().iter().cloned()), Vec::from_iter(expected));

    let space = load_as(&saved(&space), ComponentType::of::<Back>()).unwrap();
    let expected = (0..40).map(|n| Back { ammo: One(n), at: Placed(spot()) });
    assert!(space.view::<&Back>().iter().cloned().eq(expected));
}

#[test]
fn a_field_that_changes_its_type_is_not_taken_for_a_tuple_that_has_lost_fields() {
    components! {
        struct Spot(f32, f32);
        #[component(name = "Size")]
        struct Before(Spot);
        #[component(name = "Size")]
        struct Array([f32; 2]);
        #[component(name = "Size")]
        struct After(f32);
    }
    for bytes in [saved_rows([Before(Spot(1.0, 2.0))]), saved_rows([Array([1.0, 2.0])])] {
        assert!(load_as(&bytes, ComponentType::of::<After>()).unwrap_err().contains("f32"));
    }
}
