//! Values, components by name, run-time types and actions.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{ComponentType, Key, Plain, Value};

#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Bag {
    owner: Option<Entity>,
    home: Key,
    #[serde(rename = "coins")]
    money: u64,
    items: Vec<Item>,
    marks: HashMap<u8, (char, f32)>,
    lock: Lock,
    #[serde(skip)]
    opened: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Lock {
    level: i8,
    #[serde(skip)]
    attempts: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Item {
    Rock,
    Note(String),
    Dice(u8, u8),
    Potion { strength: f32 },
}

fn bag(owner: Entity) -> Bag {
    Bag {
        owner: Some(owner),
        home: "../shelf".into(),
        money: u64::MAX,
        items: vec![
            Item::Rock,
            Item::Note("12".into()),
            Item::Dice(1, 6),
            Item::Potion { strength: 0.1 },
        ],
        marks: (0..20).map(|i| (i, ('é', 0.1))).collect(),
        lock: Lock { level: -3, attempts: 0 },
        opened: 0,
    }
}

fn fields<const N: usize>(fields: [(&'static str, Value); N]) -> Value {
    Value::from_fields(fields)
}

#[test]
fn a_value_loses_nothing_and_does_not_depend_on_hashing() {
    let owner = Space::new("elsewhere").spawn(());
    let value = Value::of(&bag(owner)).unwrap();
    assert_eq!(value.field("owner"), Some(&Value::Entity(owner)));
    assert_eq!(value.field("home"), Some(&Value::Key("../shelf".into())));
    assert_eq!(value.to::<Bag>().unwrap(), bag(owner));
    assert_eq!(value, Value::of(&bag(owner)).unwrap());
    assert_eq!(Value::of(&value).unwrap().to::<Value>().unwrap(), value);
    assert_eq!(Value::of(&u128::MAX).unwrap().to::<u128>().unwrap(), u128::MAX);
}

#[test]
fn only_three_f32_of_fixed_length_are_a_vector() {
    let list = Value::from([1.0, 2.0, 3.0]);
    assert_eq!(Value::of(&[1.0_f32, 2.0, 3.0]).unwrap(), Value::Vector([1.0, 2.0, 3.0]));
    assert_eq!(Value::of(&vec![1.0_f32, 2.0, 3.0]).unwrap(), list);
    assert_eq!(Value::of(&(1.0_f32, 2.0_f32, 3.0_f64)).unwrap(), list);
    assert_eq!(Value::Vector([1.0, 2.0, 3.0]).to::<Vec<u8>>().unwrap(), [1, 2, 3]);
}

#[test]
fn a_plain_value_prints_and_reads_as_its_type_does() {
    let items = bag(Entity::DANGLING).items;
    let json = serde_json::to_string(&Plain(Value::of(&items).unwrap())).unwrap();
    assert_eq!(json, serde_json::to_string(&items).unwrap());
    assert_eq!(serde_json::from_str::<Plain>(&json).unwrap().0.to::<Vec<Item>>().unwrap(), items);
    let grid = Value::of(&BTreeMap::from([((1, 2), 3)])).unwrap();
    assert_eq!(serde_json::to_string(&Plain(grid)).unwrap(), "[[[1,2],3]]");
}

#[test]
fn a_value_that_is_too_deep_is_an_error() {
    #[derive(Serialize, Deserialize)]
    struct Chain(Option<Box<Chain>>);
    let chain = (0..200).fold(Chain(None), |chain, _| Chain(Some(Box::new(chain))));
    assert!(Value::of(&chain).unwrap_err().to_string().contains("128 deep"));
    assert!(Value::Int(1).to::<Chain>().err().unwrap().to_string().contains("128 deep"));
}

#[test]
fn a_refused_write_names_the_field_and_changes_nothing() {
    let (mut space, ty) = (Space::new("test"), ComponentType::of::<Bag>());
    let entity = space.spawn(bag(Entity::DANGLING));
    space.set_name(entity, "sack").unwrap();
    let potion = fields([("Potion", fields([("strenght", 1.into())]))]);
    for (change, expected) in [
        (
            ("items", ["Rock".into(), potion].into()),
            r#"items.1.Potion.strenght: no field "strenght"; did you mean "strength"?"#,
        ),
        (("lock", fields([("level", 300.into())])), "lock.level: 300 is out of range for i8"),
        (("owner", 7.into()), "owner: expected an entity"),
        (("opened", 7.into()), r#"no field "opened""#),
    ] {
        let message = space
            .patch(entity, ty, &fields([("coins", 1.into()), change]))
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(expected) && message.contains("/sack") && message.contains("Bag"),
            "{message}"
        );
    }
    assert_eq!(*space.get::<Bag>(entity).unwrap(), bag(Entity::DANGLING));
    assert!(ty.field("coin").unwrap_err().to_string().contains(r#"did you mean "coins"?"#));
}

#[test]
fn writes_keep_what_serde_skips() {
    let (mut space, ty) = (Space::new("test"), ComponentType::of::<Bag>());
    let before = Bag { opened: 5, lock: Lock { level: 1, attempts: 2 }, ..Bag::default() };
    let entity = space.spawn(before.clone());
    space.write_field(entity, &ty.field("coins").unwrap(), &9.into()).unwrap();
    space.patch(entity, ty, &fields([("owner", entity.into())])).unwrap();
    assert_eq!(*space.get::<Bag>(entity).unwrap(), Bag { money: 9, owner: Some(entity), ..before });
}

#[test]
fn a_patch_can_set_a_field_that_serde_never_writes() {
    #[derive(Component, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Gun {
        #[serde(skip_serializing, default)]
        barrel_heat: u32,
        #[serde(alias = "catch")]
        lock: Lock,
    }

    let (mut space, ty) = (Space::new("range"), ComponentType::of::<Gun>());
    let gun = space.spawn(Gun { barrel_heat: 3, lock: Lock { level: 1, attempts: 2 } });
    for (change, barrel_heat, level) in [
        (("catch", fields([("level", 5.into())])), 3, 5),
        (("barrelHeat", 8.into()), 8, 5),
        (("barrelHeat", 0.into()), 0, 5),
    ] {
        space.patch(gun, ty, &fields([change])).unwrap();
        assert_eq!(
            space.get(gun).ok(),
            Some(&Gun { barrel_heat, lock: Lock { level, attempts: 2 } })
        );
    }
}

#[test]
fn fields_with_forms_of_their_own_go_through_serde() {
    #[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Camel {
        top_speed: f32,
        tags: BTreeMap<String, bool>,
        #[serde(skip)]
        cache: u8,
    }
    #[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        lock: Lock,
        target: Entity,
    }
    #[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Speed(f32);
    #[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct At([f32; 3]);

    let mut space = Space::new("test");
    let camel = Camel { tags: [("old".into(), true)].into(), cache: 4, ..Camel::default() };
    let entity = space.spawn((camel, Flat::default(), Speed(1.0), At([0.0; 3])));
    for (ty, name, value) in [
        (ComponentType::of::<Camel>(), "topSpeed", Value::Float(2.0)),
        (ComponentType::of::<Camel>(), "tags", Value::Map(vec![("new".into(), false.into())])),
        (ComponentType::of::<Flat>(), "target", entity.into()),
        (ComponentType::of::<Flat>(), "level", 3.into()),
        (ComponentType::of::<Speed>(), "value", Value::Float(4.0)),
        (ComponentType::of::<At>(), "value", Value::Vector([1.0, 2.0, 3.0])),
        (ComponentType::of::<At>(), "y", Value::Float(5.0)),
    ] {
        let field = ty.field(name).unwrap();
        space.write_field(entity, &field, &value).unwrap();
        assert_eq!(space.read_field(entity, &field).unwrap(), value);
    }
    assert_eq!(space.get::<Camel>(entity).unwrap().cache, 4);
    assert_eq!(space.get::<Flat>(entity).unwrap().target, entity);
    assert!(ComponentType::of::<Camel>().field("top_speed").is_err());
    let flat = ComponentType::of::<Flat>();
    space.patch(entity, flat, &fields([("level", "4".into())])).unwrap();
    assert_eq!(space.get::<Flat>(entity).unwrap().lock.level, 4);
    assert!(space.patch(entity, flat, &fields([("levle", 5.into())])).is_err());
    let typo = flat.field("levle");
    assert!(typo.unwrap_err().to_string().contains(r#"did you mean "level"?"#));
}

#[derive(Component, Serialize)]
pub struct Percent {
    share: u8,
}

impl<'de> Deserialize<'de> for Percent {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Unchecked {
            share: u8,
        }
        Ok(Self { share: Unchecked::deserialize(input)?.share.min(100) })
    }
}

#[test]
fn private_fields_and_the_hierarchy_keep_their_invariants() {
    let mut space = Space::new("test");
    let (parent, entity) = (space.spawn(()), space.spawn(Percent { share: 1 }));
    space
        .write_field(entity, &ComponentType::of::<Percent>().field("share").unwrap(), &200.into())
        .unwrap();
    assert_eq!(space.get::<Percent>(entity).unwrap().share, 100);

    space.set_parent(entity, parent).unwrap();
    let ty = ComponentType::of::<spaces_ecs::Parent>();
    assert_eq!(space.read(entity, ty).unwrap(), parent.into());
    assert!(space.patch(entity, ty, &entity.into()).is_err());
    assert!(space.insert_value(parent, ty, &entity.into()).is_err());
    assert!(space.remove_type(entity, ty).is_err());
    space.validate();
}

fn badge() -> ComponentType {
    let fields = [
        ("shiny", true.into()),
        ("motto", "none".into()),
        ("at", [0, 0, 1].into()),
        ("rank", 1.into()),
        ("issuer", Key::new("/king").into()),
        ("wearer", Entity::DANGLING.into()),
    ];
    ComponentType::define("Badge", &fields).unwrap()
}

#[test]
fn a_run_time_type_is_its_name_and_fields_together() {
    assert_eq!(badge(), badge());
    assert_ne!(badge(), ComponentType::define("Badge", &[("rank", 1.into())]).unwrap());
    assert!(ComponentType::define("Twice", &[("a", 1.into()), ("a", 1.into())]).is_err());
    assert!(ComponentType::define("Nested", &[("a", fields([]))]).is_err());
}

#[test]
fn a_run_time_type_moves_forks_and_remaps_like_any_other() {
    let (mut town, mut cave) = (Space::new("town"), Space::new("cave"));
    let marker = ComponentType::define("Marker", &[]).unwrap();
    let knights: Vec<_> = (0..40).map(|_| town.spawn(())).collect();
    for (i, &knight) in knights.iter().enumerate() {
        let own = fields([("motto", format!("motto {i}").into()), ("wearer", knight.into())]);
        town.insert_value(knight, badge(), &own).unwrap();
        town.insert_value(knight, marker, &Value::None).unwrap();
    }
    let (fork, checksum) = (town.fork().unwrap(), town.checksum().unwrap());
    town.write_field(knights[3], &badge().field("rank").unwrap(), &2.into()).unwrap();
    assert_ne!(town.checksum().unwrap(), checksum);
    town.restore(&fork).unwrap();
    assert_eq!(town.checksum().unwrap(), checksum);

    town.despawn(knights[0]).unwrap();
    town.remove_type(knights[1], badge()).unwrap();
    town.insert_value(knights[2], badge(), &Value::None).unwrap();
    assert_eq!(town.entities_with(&[badge(), marker]).len(), 38);
    let moved = town.transfer(knights[39], &mut cave).unwrap();
    assert!(cave.components(moved).unwrap().map(ComponentType::name).eq(["Badge", "Marker"]));
    let expected = fields([
        ("shiny", true.into()),
        ("motto", "motto 39".into()),
        ("at", Value::Vector([0.0, 0.0, 1.0])),
        ("rank", 1.into()),
        ("issuer", Key::new("/king").into()),
        ("wearer", moved.into()),
    ]);
    assert_eq!(cave.read(moved, badge()).unwrap(), expected);
    town.validate();
}

#[test]
fn actions_are_called_by_name_on_entities_that_have_their_component() {
    #[derive(Component, Clone)]
    struct Door(i64);

    let (mut space, ty) = (Space::new("test"), ComponentType::of::<Door>());
    space.add_action(ty, "open", |space, door, arguments| {
        let angle: (i64,) =
            Value::List(arguments.to_vec()).to().map_err(spaces_ecs::Error::other)?;
        Ok(std::mem::replace(&mut space.get_mut::<Door>(door)?.0, angle.0).into())
    });
    space.add_action(ty, "echo", |space, door, _| space.call(door, "echo", &[]));
    let (door, wall) = (space.spawn(Door(5)), space.spawn(()));

    assert_eq!(space.call(door, "open", &[90.into()]).unwrap(), Value::Int(5));
    assert_eq!(space.fork().unwrap().call(door, "open", &[0.into()]).unwrap(), Value::Int(90));
    assert!(
        space.call(door, "opne", &[]).unwrap_err().to_string().contains(r#"did you mean "open"?"#)
    );
    assert!(space.call(wall, "open", &[]).is_err());
    assert!(space.call(door, "echo", &[]).is_err(), "endless recursion is stopped");
    assert!(space.actions(door).unwrap().eq(["echo", "open"]));
}

#[test]
fn a_field_may_borrow_for_ever() {
    #[derive(Component)]
    struct Label(&'static str, Option<&'static [u8]>);
    #[derive(Component, Serialize, Deserialize)]
    struct Sign {
        size: u8,
        #[serde(skip)]
        text: &'static str,
    }

    let mut space = Space::new("road");
    let post = space.spawn((Label("post", None), Sign { size: 1, text: "north" }));
    space.patch(post, ComponentType::of::<Sign>(), &fields([("size", 2.into())])).unwrap();
    let (label, sign) = (space.get::<Label>(post).unwrap(), space.get::<Sign>(post).unwrap());
    assert_eq!((label.0, label.1, sign.size, sign.text), ("post", None, 2, "north"));
}
