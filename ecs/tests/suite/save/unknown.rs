//! What a program does not know is refused or, if it asks for that, passes through it unharmed.

use spaces_ecs::Value;
use spaces_ecs::save::{Fault, Unknown};

use super::*;

fn ignorant() -> Space {
    load_space(&saved(&crypt()), &Types::new())
}

#[test]
fn a_type_that_the_loader_was_not_told_of_is_refused_by_name_wherever_it_is() {
    type Place = fn(&mut Space);
    let places: [(&str, Place); 7] = [
        ("Boss", |space| _ = space.spawn(Boss)),
        ("Boss", |space| _ = space.insert_resource(Boss)),
        ("Cache", |space| _ = space.insert_resource(Cache(1))),
        ("Boss", |space| space.send(Boss)),
        ("Boss", |space| _ = space.read_events::<Boss>("waiting")),
        ("Health", |space| _ = space.read_removed::<Health>("waiting")),
        ("Boss", |space| {
            let boss = space.spawn(Boss);
            space.post(boss, "cave").unwrap();
        }),
    ];
    for (name, place) in places {
        let mut space = Space::new("inn");
        place(&mut space);
        // What a tool has kept is still there to be refused.
        for bytes in [saved(&space), saved(&load_space(&saved(&space), &Types::new()))] {
            let error = Loader::new(&Types::new().with::<Mood>()).load(&bytes).unwrap_err();
            assert!(matches!(error.fault(), Fault::UnknownTypes { names, .. } if names == &[name]));
            assert!(error.to_string().contains(name), "{error}");
        }
    }
}

#[test]
fn an_unknown_resource_keeps_the_tick_at_which_it_changed() {
    let mut original = Space::new("ward");
    let before = original.mark();
    original.insert_resource(Health(1));
    let after = original.mark();
    let between = load_space(&saved(&original), &Types::new());
    let back = load_space(&saved(&between), &types());
    let changed = [before, after].map(|mark| back.resource_changed_since::<Health>(mark));
    assert_eq!(changed, [true, false]);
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
