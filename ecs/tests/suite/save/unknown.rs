//! What a program does not know passes through it unharmed.

use spaces_ecs::Value;
use spaces_ecs::save::Unknown;

use super::*;

fn ignorant() -> Space {
    load_space(&saved(&crypt()), &Types::new())
}

#[test]
fn unknown_components_resources_and_events_survive_a_load_and_a_save() {
    let names =
        ["Boss", "Cache", "Follows", "Health", "Mood", "Opens", "Position", "Score", "Shout"];
    assert_eq!(load(&saved(&crypt()), &Types::new()).unknown(), names);

    for partial in [Types::new(), Types::new().with::<Health>().with::<Mood>()] {
        let between = load_space(&saved(&crypt()), &partial).duplicate().unwrap();
        let again = load_space(&saved(&between), &partial);
        assert_same(&again, &between);
        let back = load_space(&saved(&again), &types());
        assert!(crate::common::have_same_values(&back, &crypt()));
    }
}

#[test]
fn unknown_changes_and_readers_keep_their_place() {
    let mut original = Space::new("ward");
    let patients: Vec<_> = original.spawn_batch((0..5).map(Health)).collect();
    original.send(Shout(patients[0], "heard".into()));
    assert_eq!(original.read_events::<Shout>("nurse").len(), 1);
    original.send(Shout(patients[1], "unheard".into()));
    let mark = original.mark();
    original.get_mut::<Health>(patients[3]).unwrap().0 = 33;

    let between = load_space(&saved(&original), &Types::new());
    let mut back = load_space(&saved(&between), &types());
    let changed = back.query_filtered::<&Health, Changed<Health>>().since(mark);
    assert!(changed.into_iter().eq([&Health(33)]));
    assert!(back.read_events::<Shout>("nurse").iter().map(|shout| &shout.1).eq(["unheard"]));
}

#[test]
fn unknown_values_can_be_shown() {
    let space = ignorant();
    let (lever, vault) = (space.find("/lever").unwrap(), space.find("/vault").unwrap());
    let angry = Value::from_fields([("at", vault.into()), ("since", 9.into())]);
    let expected = [
        ("Follows", space.find("/vault/door").unwrap().into()),
        ("Mood", Value::Variant("Angry".into(), angry.into())),
        ("Opens", Key::new("/vault/door").into()),
    ];
    assert_eq!(space.get::<Unknown>(lever).unwrap().iter().collect::<Vec<_>>(), expected);
    assert!(space.resource::<Unknown>().unwrap().iter().map(|(name, _)| name).eq(["Score"]));
}

#[test]
fn unknown_components_follow_their_entities() {
    let (mut space, mut other) = (ignorant().fork().unwrap(), Space::new("other"));
    other.spawn_batch([Boss, Boss, Boss]);
    let [lever, door] = ["/lever", "/vault/door"].map(|path| space.find(path).unwrap());
    space.transfer_batch(&[door, lever], &mut other).unwrap();
    space.despawn(space.find("/vault").unwrap()).unwrap();

    let [space, other] = load(&saved([&space, &other]), &types()).into_spaces().try_into().unwrap();
    assert_eq!(space.view::<&Mood>().into_iter().count(), 0);
    let lever = other.find("/lever").unwrap();
    assert_eq!(other.get::<Follows>(lever).unwrap().0, other.find("/door").unwrap());
    assert_eq!(
        other.get::<Mood>(lever).unwrap(),
        &Mood::Angry { at: Some(Entity::DANGLING), since: 9 }
    );
}

#[test]
fn a_real_value_replaces_an_unknown_one() {
    let mut space = ignorant();
    space.insert(space.find("/lever").unwrap(), Mood::Calm).unwrap();
    space.insert_resource(Score { points: 77, best: Vec::new() });
    space.send(Shout(Entity::DANGLING, "new".into()));

    let mut space = load_space(&saved(&space), &types());
    assert_eq!(space.get::<Mood>(space.find("/lever").unwrap()).unwrap(), &Mood::Calm);
    assert_eq!(space.resource::<Score>().unwrap().points, 77);
    assert_eq!(space.read_events::<Shout>("late").len(), 1);
}

#[test]
fn unknown_types_make_no_tables_of_their_own() {
    let mut space = Space::new("varied");
    space.spawn(Boss);
    space.spawn(Health(1));
    space.spawn((Boss, Mood::Calm));
    assert_eq!(load_space(&saved(&space), &Types::new()).tables().len(), 1);
}
