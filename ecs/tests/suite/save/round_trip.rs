//! A loaded space is the saved one, and goes on as it would.

use std::sync::{Arc, Mutex};

use spaces_ecs::save::Fault;
use spaces_ecs::{ComponentType, Error, Value};

use super::*;

#[test]
fn a_loaded_space_goes_on_exactly_as_the_original() {
    let mut original = crypt();
    for _ in 0..12 {
        let bytes = saved(&original);
        assert!(load(&bytes, &types()).unknown().is_empty());
        let (mut loaded, mut ahead) = (load_space(&bytes, &types()), original.fork().unwrap());
        assert_eq!(saved(&loaded), bytes);
        run(&mut loaded, 7);
        run(&mut ahead, 7);
        assert_same(&loaded, &ahead);
        assert_eq!(saved(&loaded), saved(&ahead));
        run(&mut original, 1);
    }
}

#[test]
fn free_and_retired_slots_and_empty_tables_come_back() {
    let mut original = Space::new("churn");
    for _ in 0..u16::MAX {
        let passing = original.spawn(Boss);
        original.despawn(passing).unwrap();
    }
    let all: Vec<_> = original.spawn_batch((0..9).map(Health)).collect();
    [4, 0, 7].into_iter().for_each(|i| original.despawn(all[i]).unwrap());
    let mut loaded = load_space(&saved(&original), &types());
    for _ in 0..5 {
        assert_eq!(loaded.spawn(Boss).to_string(), original.spawn(Boss).to_string());
    }
    assert_same(&loaded, &original);
}

#[test]
fn a_handle_out_of_the_save_or_to_the_dead_never_reaches_a_bystander() {
    let (mut here, mut there) = (Space::new("here"), Space::new("there"));
    let (bystander, foreign, dead) = (here.spawn(Boss), there.spawn(Boss), here.spawn(Boss));
    assert_eq!(bystander.index(), foreign.index());
    here.despawn(dead).unwrap();
    here.spawn_batch([Follows(foreign), Follows(dead)]);

    let loaded = load(&saved(&here), &types()).into_spaces();
    let targets: Vec<_> =
        loaded[0].view::<&Follows>().into_iter().map(|follows| follows.0).collect();
    assert_eq!(targets[0], Entity::DANGLING);
    assert!(matches!(loaded[0].get::<Boss>(targets[1]), Err(Error::Dead { .. })));
    assert!(matches!(loaded[0].get::<Boss>(bystander), Err(Error::WrongSpace { .. })));
}

#[test]
fn hooks_survive_a_load_and_see_whole_entities() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let mut live = Space::new("live");
    live.spawn(Opens("/old".into()));
    let log = seen.clone();
    live.on_remove::<Opens>(move |hook| {
        log.lock().unwrap().push((hook.cause(), "gone".to_owned()))
    });
    let log = seen.clone();
    live.on_add::<Opens>(move |hook| {
        let followed = hook.get::<Follows>(hook.entity()).map(|follows| hook.path(follows.0));
        log.lock().unwrap().push((hook.cause(), followed.ok().flatten().unwrap_or_default()));
    });

    let old = live.load_from(load_space(&saved(&crypt()), &types()));
    assert_eq!((old.len(), live.name()), (1, "live"));
    assert_same(&live, &crypt());
    live.validate();
    live.spawn(Opens("/new".into()));
    let expected = [(Cause::Load, "gone"), (Cause::Load, "/vault/door"), (Cause::Spawn, "")];
    assert_eq!(*seen.lock().unwrap(), expected.map(|(cause, text)| (cause, text.to_owned())));
}

#[test]
fn a_space_loads_in_the_background_and_is_swapped_in_without_a_copy() {
    let bytes = saved(&crypt());
    let loader = Loader::new(&types());
    let loading = std::thread::spawn(move || loader.load(&bytes)?.into_space());
    let mut live = crypt();
    run(&mut live, 20);

    let loaded = loading.join().unwrap().unwrap();
    let door = loaded.find("/vault/door").unwrap();
    let address = std::ptr::from_ref(loaded.get::<Position>(door).unwrap());
    live.load_from(loaded);
    assert!(std::ptr::eq(live.get::<Position>(door).unwrap(), address));
    assert_same(&live, &crypt());
}

#[test]
fn a_subtree_pages_out_and_in() {
    let mut space = crypt();
    let key = space.get::<Opens>(space.find("/lever").unwrap()).unwrap().0.clone();
    let vault = space.find("/vault").unwrap();
    space.insert(vault, Follows(space.resolve(&key).unwrap())).unwrap();
    let page = saved(&space.detach(&[vault]).unwrap());
    assert_eq!(space.resolve(&key), None);

    assert!(matches!(
        load(&page, &types()).into_space().unwrap_err().fault(),
        Fault::WrongContents { .. }
    ));
    assert_eq!(load(&page, &types()).into_spaces()[0].len(), 2);
    let vault = space.attach(load(&page, &types()).into_parcel().unwrap(), None).unwrap()[0];
    let door = space.resolve(&key).unwrap();
    assert_eq!(space.get::<Follows>(vault).unwrap().0, door);
    assert_eq!(space.get::<Mood>(door).unwrap(), &Mood::Says("creak".into()));
    space.validate();
}

#[test]
fn a_waiting_parcel_is_delivered_after_a_load() {
    let (mut crypt, mut town) = (load_space(&saved(&crypt()), &types()), Space::new("town"));
    Schedule::new().run([&mut crypt, &mut town], 1.0).unwrap();
    let hero = town.view::<&Follows>().into_iter().next().unwrap().0;
    assert_eq!((town.len(), town.get::<Health>(hero).unwrap()), (2, &Health(20)));
}

#[test]
fn a_collection_keeps_its_order_and_roles() {
    let mut spaces = Spaces::new();
    ["menu", "level", "hud"].into_iter().for_each(|name| drop(spaces.insert(Space::new(name))));
    spaces.role_mut("menu").unwrap().layer = 2;
    spaces.role_mut("level").unwrap().updating = false;
    let loaded = load(&saved(&spaces), &types()).into_collection().unwrap();
    assert!(loaded.iter().map(Space::name).eq(["level", "hud", "menu"]));
    assert!(
        ["menu", "level", "hud"]
            .iter()
            .all(|name| loaded.role(name).unwrap() == spaces.role(name).unwrap())
    );

    let twins = saved([&Space::new("twin"), &Space::new("twin")]);
    assert!(load(&twins, &types()).into_collection().is_err());
}

#[test]
fn derived_types_come_back_as_their_default() {
    let mut space = crypt();
    space.insert_resource(Cache(5));
    let loaded = load_space(&saved(&space), &types());
    assert_eq!(loaded.resource::<Cache>(), Some(&Cache(0)));
    assert_eq!(loaded.get::<Cache>(loaded.find("/vault").unwrap()).unwrap(), &Cache(0));
}

#[test]
fn types_defined_at_run_time_are_saved_like_any_other() {
    let old = ComponentType::define("Ghoul", &[("hp", 10.into()), ("cry", "boo".into())]).unwrap();
    let new = ComponentType::define("Ghoul", &[("speed", 1.5.into()), ("hp", 0.into())]).unwrap();
    let mut space = Space::new("cellar");
    let ghoul = space.spawn(());
    space.set_name(ghoul, "ghoul").unwrap();
    space.insert_value(ghoul, old, &Value::from_fields([("hp", 3.into())])).unwrap();

    let with = |ty| {
        let mut types = Types::new();
        types.insert(ty).unwrap();
        load_space(&saved(&space), &types)
    };
    assert_same(&with(old), &space);
    let changed = with(new);
    let field = |name| {
        changed.read_field(changed.find("/ghoul").unwrap(), &new.field(name).unwrap()).unwrap()
    };
    assert_eq!([field("hp"), field("speed")], [3.into(), 1.5.into()]);
}

#[test]
fn a_type_that_cannot_be_saved_is_named() {
    #[derive(Component)]
    struct Socket;
    #[derive(Component, Serialize)]
    struct WriteOnly;
    components! {
        struct Lopsided { #[serde(skip_serializing)] secret: u8 }
        #[component(name = "Boss")]
        struct Impostor;
    }
    let refusal = |change: fn(&mut Space)| {
        let mut space = crypt();
        change(&mut space);
        let error = save::write(Vec::new(), &space).unwrap_err();
        assert!(matches!(error.fault(), Fault::Unsavable { .. }));
        error.to_string()
    };
    assert!(refusal(|space| _ = space.spawn(Socket)).contains("Socket cannot be saved"));
    assert!(
        refusal(|space| _ = space.insert_resource(WriteOnly)).contains("WriteOnly cannot be saved")
    );
    assert!(
        refusal(|space| space.send(Lopsided { secret: 1 })).contains("Lopsided cannot be saved")
    );
    assert!(refusal(|space| _ = space.spawn(Impostor)).contains("is named \"Boss\" too"));

    // Only values count: a table that they have left is no obstacle.
    let mut space = Space::new("once");
    let gone = space.spawn((Socket, Impostor, Boss));
    space.despawn(gone).unwrap();
    assert!(load_space(&saved(&space), &types()).is_empty());
}

#[test]
fn a_program_may_have_its_own_name_and_time() {
    components! {
        struct Name(u8);
        struct Time(u8);
    }
    let mut space = crypt();
    space.insert(space.find("/lever").unwrap(), Name(1)).unwrap();
    space.insert_resource(Time(2));
    assert_same(&load_space(&saved(&space), &types().with::<Name>().with::<Time>()), &space);
}

#[test]
fn columns_of_many_blocks_and_changing_forms_come_back() {
    components! {
        struct Note { #[serde(default, skip_serializing_if = "Option::is_none")] text: Option<String>, at: Entity }
    }
    let mut spaces = [Space::new("a"), Space::new("b")];
    for space in &mut spaces {
        let at = space.spawn(Boss);
        let text = |i: u32| (i < 7000 || i.is_multiple_of(2)).then(|| i.to_string());
        space.spawn_batch(
            (0..9000).map(|i| (Note { text: text(i), at }, Position { x: i as f32, y: 0.0 })),
        );
    }
    let loaded = load(&saved(&spaces), &types().with::<Note>()).into_spaces();
    assert_eq!(loaded.len(), 2);
    loaded.iter().zip(&spaces).for_each(|(loaded, original)| assert_same(loaded, original));
}

#[test]
fn a_standard_entity_takes_little_more_than_its_hundred_bytes() {
    components! {
        struct Matrix([f32; 16]);
        struct Vectors([[f32; 3]; 3]);
    }
    let mut space = Space::new("many");
    space.spawn_batch((0..10_000).map(|_| (Matrix([0.5; 16]), Vectors([[0.5; 3]; 3]))));
    assert!(saved(&space).len() < 10_000 * 103);
}

#[test]
fn a_chain_of_parents_needs_no_stack() {
    // Even with the shorter chain, the stack has less than 16 bytes per level, so any recursion would overflow it.
    const LENGTH: usize = if cfg!(debug_assertions) { 20_000 } else { 1_000_000 };
    let chain = std::thread::Builder::new().stack_size(256 << 10).spawn(|| {
        let mut space = Space::new("chain");
        let links: Vec<_> = space.spawn_batch((0..LENGTH).map(|_| Boss)).collect();
        links.windows(2).for_each(|pair| space.set_parent(pair[0], pair[1]).unwrap());
        assert_same(&load_space(&saved(&space), &types()), &space);
        let page = saved(&space.detach(&links[LENGTH - 1..]).unwrap());
        load(&page, &types()).into_parcel().unwrap().contents().len()
    });
    assert_eq!(chain.unwrap().join().unwrap(), LENGTH);
}
