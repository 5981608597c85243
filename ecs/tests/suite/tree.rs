//! The hierarchy, names, keys and the collection of spaces.

use spaces_ecs::Error;
use spaces_ecs::prelude::*;

use crate::common::{A, named};

#[test]
fn a_detached_child_outlives_its_old_parent() {
    let mut space = Space::new("family");
    let [parent, leaves, stays] = [(); 3].map(|()| space.spawn(()));
    for child in [leaves, stays] {
        space.set_parent(child, parent).unwrap();
    }
    space.remove_parent(leaves).unwrap();
    space.despawn(parent).unwrap();
    assert_eq!((space.contains(leaves), space.contains(stays)), (true, false));
}

#[test]
fn nothing_can_be_its_own_ancestor() {
    let mut space = Space::new("loop");
    let top = named(&mut space, "top", None);
    let middle = named(&mut space, "middle", Some(top));
    let bottom = named(&mut space, "bottom", Some(middle));
    for parent in [top, middle, bottom] {
        assert_eq!(
            space.set_parent(top, parent).unwrap_err().to_string(),
            "/top (#0v1) cannot be its own ancestor"
        );
    }
}

#[test]
fn children_keep_their_order_as_they_come_and_go() {
    let mut space = Space::new("queue");
    let parent = space.spawn(());
    let mut expected = std::collections::VecDeque::new();
    for i in 0..300 {
        expected.push_back(space.spawn(A(i)));
        space.set_parent(expected[expected.len() - 1], parent).unwrap();
        if i % 3 > 0 {
            space.despawn(expected.pop_front().unwrap()).unwrap();
        }
        assert_eq!(expected, space.children(parent).unwrap());
    }
    let many: Vec<_> = expected.iter().copied().step_by(2).collect();
    drop(space.detach(&many).unwrap());
    assert!(space.children(parent).unwrap().iter().eq(expected.iter().skip(1).step_by(2)));
}

#[test]
fn a_very_long_chain_needs_no_stack() {
    // Unoptimised, a million take too long for every run of the tests.
    const DEPTH: usize = if cfg!(debug_assertions) { 50_000 } else { 1_000_000 };
    let work = || {
        let (mut space, mut other) = (Space::new("deep"), Space::new("other"));
        let chain: Vec<_> = space.spawn_batch((0..DEPTH).map(|_| ())).collect();
        let links = || chain.windows(2).map(|pair| (pair[1], pair[0]));
        // Half is built downwards and half upwards: neither may be quadratic.
        for (child, parent) in links().take(DEPTH / 2).chain(links().skip(DEPTH / 2).rev()) {
            space.set_parent(child, parent).unwrap();
        }
        assert!(space.set_parent(chain[0], chain[DEPTH - 1]).is_err());
        let mut fork = space.fork().unwrap();
        let moved = space.transfer(chain[0], &mut other).unwrap();
        assert_eq!(other.descendants(moved).unwrap().count(), DEPTH - 1);
        other.validate();
        fork.despawn(chain[0]).unwrap();
        assert!(fork.is_empty() && space.is_empty());
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_key_follows_its_object_out_and_in() {
    let (mut space, key) = (Space::new("crypt"), Key::new("/vault/door"));
    assert_eq!(space.resolve(&key), None);
    let vault = named(&mut space, "vault", None);
    let door = named(&mut space, "door", Some(vault));
    assert_eq!(space.resolve(&key), Some(door));
    let paged = space.detach(&[door]).unwrap();
    assert_eq!(space.resolve(&key), None);
    let back = space.attach(paged, Some(vault)).unwrap();
    assert_eq!(space.resolve(&key), Some(back[0]));
    space.set_name(vault, "tomb").unwrap();
    assert_eq!((space.resolve(&key), space.path(back[0]).unwrap().as_str()), (None, "/tomb/door"));
}

#[test]
fn keys_are_folded() {
    let folded = ["/a//b/./c/../", "a/../../b", "a/..", "", "/", "/../a"]
        .map(|path| Key::new(path).to_string());
    assert_eq!(folded, ["/a/b", "../b", ".", "", "/", "/../a"]);
    let mut space = Space::new("keys");
    let a = named(&mut space, "a", None);
    let found = [".", "", "/", "..", "../a", "../../a", "/../a"]
        .map(|path| space.resolve_from(a, &path.into()).is_some());
    assert_eq!(found, [true, false, false, false, true, false, false]);
}

#[test]
fn a_clone_loses_its_name_and_finds_its_own_children() {
    let mut space = Space::new("cells");
    let cell = named(&mut space, "cell", None);
    let [lever, door] = ["lever", "door"].map(|name| named(&mut space, name, Some(cell)));
    let copy = space.clone_entity(cell).unwrap();
    assert!(!space.has::<Name>(copy));
    let &[copied_lever, copied_door] = space.children(copy).unwrap() else { panic!() };
    let found = [lever, copied_lever].map(|lever| space.find_from(lever, "../door").unwrap());
    assert_eq!(found, [door, copied_door]);

    let taken = space.set_name(lever, "door").unwrap_err();
    assert_eq!(taken.to_string(), "the name \"door\" is taken by /cell/door (#2v1)");
    assert!(matches!(space.set_parent(copied_door, cell), Err(Error::NameTaken { .. })));
    assert!(
        ["", ".", "..", "a/b"]
            .iter()
            .all(|bad| matches!(space.set_name(copy, bad), Err(Error::BadName { .. })))
    );
}

#[test]
fn messages_show_names_and_offer_the_nearest() {
    let mut space = Space::new("crypt");
    let vault = named(&mut space, "vault", None);
    let door = named(&mut space, "door", Some(vault));
    assert_eq!(
        space.find("/valt/dor").unwrap_err().to_string(),
        "nothing is named \"/valt/dor\"; did you mean \"/vault/door\"?"
    );
    assert_eq!(space.find("/kitchen").unwrap_err().to_string(), "nothing is named \"/kitchen\"");
    assert_eq!(
        space.get::<A>(door).unwrap_err().to_string(),
        "/vault/door (#1v1) has no component suite::common::A"
    );
    assert!(format!("{space:?}").contains("vault"));
}

#[test]
fn patterns_match_like_folders() {
    let mut space = Space::new("crypt");
    for wing in ["west", "east"] {
        let wing = named(&mut space, wing, None);
        let cell = named(&mut space, "cell", Some(wing));
        for (name, parent) in [("door", wing), ("door", cell), ("drain", cell)] {
            named(&mut space, name, Some(parent));
        }
    }
    let paths = |pattern| {
        space
            .glob(pattern)
            .into_iter()
            .map(|e| space.path(e).unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(paths("/*"), "/east /west");
    assert_eq!(paths("/?est/cell/d*"), "/west/cell/door /west/cell/drain");
    assert_eq!(paths("/**/**/door"), "/east/door /east/cell/door /west/door /west/cell/door");
    assert_eq!((space.glob("/**").len(), paths("/north/*").as_str()), (10, ""));
}

#[test]
fn a_collection_keeps_layers_and_finds_objects() {
    let mut spaces = Spaces::new();
    for name in ["hud", "town", "cave", "sky"] {
        spaces.insert(Space::new(name));
    }
    spaces.role_mut("hud").unwrap().layer = 1;
    spaces.role_mut("sky").unwrap().layer = -1;
    spaces.role_mut("cave").unwrap().visible = false;
    spaces.role_mut("town").unwrap().updating = false;
    assert!(spaces.iter().map(Space::name).eq(["sky", "town", "cave", "hud"]));
    assert!(spaces.visible().map(|space| space.name().to_owned()).eq(["sky", "town", "hud"]));
    assert!(spaces.updating().map(|space| space.name().to_owned()).eq(["sky", "cave", "hud"]));

    spaces.remove("sky").unwrap();
    let [town, cave] = spaces.get_many_mut(["town", "cave"]).unwrap();
    let hero = named(town, "hero", None);
    let hero = town.transfer(hero, cave).unwrap();
    assert_eq!(spaces.find("cave:/hero").unwrap().1, hero);
    assert!(spaces.find("cav:/hero").unwrap_err().to_string().ends_with("did you mean \"cave\"?"));
    assert!(spaces.find("hero").is_err() && spaces.get_many_mut(["hud", "hud"]).is_err());

    assert_eq!(spaces.insert(Space::new("cave")).unwrap().len(), 1);
    assert!(
        spaces.visible().map(|space| space.name().to_owned()).eq(["town", "hud"]),
        "the new cave is hidden like the old"
    );
}

#[test]
fn despawning_the_leaves_spares_the_parents_that_become_leaves() {
    let mut space = Space::new("orchard");
    let [tree, leaf, _stone] = [(); 3].map(|()| space.spawn(()));
    space.set_parent(leaf, tree).unwrap();
    assert_eq!(space.despawn_all::<Without<Children>>(), 2);
    assert!(space.contains(tree));
}

#[test]
fn a_long_list_of_children_keeps_its_order_through_removals_and_returns() {
    let (mut space, mut random) = (Space::new("nest"), Random::new(1));
    let parent = space.spawn(());
    let all: Vec<_> = space.spawn_batch(std::iter::repeat_n((), 300)).collect();
    all.iter().for_each(|&child| space.set_parent(child, parent).unwrap());
    let mut expected = all.clone();
    for turn in 0..3000 {
        let child = all[random.random_range(0..all.len())];
        expected.retain(|&other| other != child);
        if random.random_bool(0.6) {
            space.set_parent(child, parent).unwrap();
            expected.push(child);
        } else {
            space.remove_parent(child).unwrap();
        }
        // Reading the list of children compacts it, so most turns do not read it.
        if turn % 400 < 3 {
            assert_eq!(space.fork().unwrap().children(parent).unwrap(), expected);
            assert_eq!(space.duplicate().unwrap().checksum().unwrap(), space.checksum().unwrap());
            assert_eq!(space.children(parent).unwrap(), expected);
            space.validate();
        }
    }
    all.iter().for_each(|&child| space.remove_parent(child).unwrap());
    assert!(!space.has::<Children>(parent));
}

#[test]
fn a_miss_offers_a_name_only_among_few() {
    for (count, nearest) in [(256, Some("/door 0")), (257, None)] {
        let mut space = Space::new("hall");
        for i in 0..count {
            let door = space.spawn(());
            space.set_name(door, &format!("door {i}")).unwrap();
        }
        let Err(Error::NotFound { nearest: found, .. }) = space.find("/dor 0") else { panic!() };
        assert_eq!(found.as_deref(), nearest);
    }
}
