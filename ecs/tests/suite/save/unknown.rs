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
        assert!(back.first_difference(&crypt()).unwrap().is_none());
    }
}

#[test]
fn unknown_changes_and_readers_keep_their_place() {
    let changed = |space: &mut Space| {
        let (mut seen, shouts) = (Vec::new(), space.read_events::<Shout>("listen").len());
        for mark in [crypt().mark(), Default::default()] {
            seen.push(
                space.query_filtered::<Entity, Changed<Health>>().since(mark).into_iter().count(),
            );
        }
        (seen, shouts)
    };
    assert_eq!(changed(&mut load_space(&saved(&ignorant()), &types())), changed(&mut crypt()));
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
