//! Relations, where their model does not reach: crowds, copies, hooks, files and scripts.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{AnyComponent, ComponentType, MapEntities, TargetDeath, Value};

use crate::common::{Seen, take_seen, watching};

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(relation)]
struct Likes(Entity);

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(relation = "despawn")]
struct Inside(Entity);

#[test]
fn a_crowd_is_listed_in_ascending_order_and_makes_no_table() {
    let mut space = Space::default();
    let all = Vec::from_iter(space.spawn_batch([(); 1000]));
    (1..1000).for_each(|i| space.insert(all[i * 37 % 1000], Likes(all[i % 2])).unwrap());
    assert!(space.sources::<Likes>(all[1]).eq(all.iter().copied().skip(1).step_by(2)));
    assert_eq!(space.insert_all::<With<Likes>>(Likes(all[0])), 999);
    assert_eq!([0, 1].map(|i| space.sources::<Likes>(all[i]).count()), [999, 0]);
    assert_eq!(space.tables().len(), 1);
    space.validate();
    space.clear();
    let heir = space.spawn(());
    assert_eq!(space.sources::<Likes>(heir).count(), 0);
}

#[test]
fn a_long_chain_and_a_ring_die_together() {
    let mut space = Space::default();
    let chain = Vec::from_iter(space.spawn_batch(std::iter::repeat_n((), 50_000)));
    (0..chain.len())
        .for_each(|i| space.insert(chain[i], Inside(chain[(i + 1) % chain.len()])).unwrap());
    space.despawn(chain[7]).unwrap();
    assert!(space.is_empty());
}

#[test]
fn copies_are_sources_too_and_hooks_hear_of_a_relation_that_goes() {
    let mut space = watching("club");
    space.on_remove::<Likes>(|hook| hook.resource_mut::<Seen>().unwrap().0.push(1));
    let star = space.spawn(());
    let fan = space.spawn(Likes(star));
    let copy = space.clone_entity(fan).unwrap();
    assert!(space.sources::<Likes>(star).eq([fan, copy]));
    let twin = space.duplicate().unwrap();
    assert_eq!(twin.sources::<Likes>(twin.entity_at(star.index()).unwrap()).count(), 2);
    space.transfer(star, &mut Space::default()).unwrap();
    assert_eq!((take_seen(&mut space).len(), space.view::<&Likes>().count()), (2, 0));
}

/// Only serde can see into this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Member {
    who: Entity,
    #[serde(skip)]
    mood: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Roster {
    leader: Option<Entity>,
    all: BTreeSet<Entity>,
    ranks: BTreeMap<Entity, u8>,
    #[serde(skip)]
    meetings: u32,
}

/// This has no serde.
#[derive(Clone, Debug, PartialEq, MapEntities)]
struct Seat(u8, Entity);

/// A relation whose type has been forgotten. Its value is made from two targets, of which the first may be gone.
struct Holding {
    make: fn(Option<Entity>, Entity) -> AnyComponent,
    show: fn(&Space, Entity) -> Option<String>,
}

macro_rules! holdings {
    (|$gone:ident, $kept:ident, $all:ident| $($ty:ty = $make:expr;)*) => {[$({
        #[derive(Component, Clone)]
        #[component(relation)]
        struct Holds($ty);
        Holding {
            #[allow(unused_variables)]
            make: |$gone, $kept| {
                let $all = || $gone.into_iter().chain([$kept]);
                AnyComponent::new(Holds($make))
            },
            show: |space, source| Some(format!("{:?}", space.get::<Holds>(source).ok()?.0)),
        }
    }),*]};
}

#[test]
fn a_target_that_goes_leaves_every_kind_of_collection() {
    let holdings = holdings! { |gone, kept, all|
        (Vec<Entity>, VecDeque<Entity>, LinkedList<Entity>) = (all().collect(), all().collect(), all().collect());
        (BTreeSet<Entity>, HashSet<Entity>, BinaryHeap<Entity>) = (all().collect(), all().collect(), all().collect());
        (HashMap<Entity, u8>, BTreeMap<Entity, u8>) = (all().zip([1; 2]).collect(), all().zip([1; 2]).collect());
        BTreeMap<bool, Entity> = all().map(|target| (target == kept, target)).collect();
        HashMap<Entity, Entity> = all().map(|target| (target, kept)).collect();
        HashSet<(u8, Entity)> = all().map(|target| (1, target)).collect();
        [Option<Box<Entity>>; 2] = [gone.map(Box::new), Some(Box::new(kept))];
        (Box<[Entity]>, Box<[(u8, Entity)]>) = (all().collect(), all().map(|target| (1, target)).collect());
        (Arc<[Entity]>, Arc<BTreeSet<Entity>>) = (all().collect(), Arc::new(all().collect()));
        Vec<Option<Entity>> = vec![gone, Some(kept)];
        Vec<Vec<Entity>> = vec![gone.into_iter().collect(), all().collect()];
        Vec<(f32, [Entity; 2])> = all().map(|target| (0.5, [kept, target])).collect();
        (Entity, Entity) = (gone.unwrap_or(Entity::DANGLING), kept);
        Vec<Entity> = all().chain(all()).collect();
        Vec<(Entity, Member)> = all().map(|target| (target, Member { who: kept, mood: 7 })).collect();
        Vec<Seat> = all().map(|target| Seat(1, target)).collect();
        Vec<Member> = all().map(|who| Member { who, mood: 7 }).collect();
        Roster = Roster { leader: gone, all: all().collect(), ranks: all().zip([1; 2]).collect(), meetings: 7 };
    };
    // Each is given the source and its two targets, and returns the space and handles of those that remain.
    type Parting = fn(Space, [Entity; 3]) -> (Space, Entity, Entity);
    let partings: [Parting; 3] = [
        |mut space, [source, gone, kept]| {
            space.despawn(gone).map(|()| (space, source, kept)).unwrap()
        },
        |mut space, [source, gone, kept]| {
            space.transfer(gone, &mut Space::default()).unwrap();
            (space, source, kept)
        },
        |mut space, [source, _, kept]| {
            let mut abroad = Space::default();
            let moved = space.transfer_batch(&[kept, source], &mut abroad).unwrap();
            (abroad, moved[1], moved[0])
        },
    ];
    for (holding, part) in holdings.iter().flat_map(|holding| partings.map(|part| (holding, part)))
    {
        let mut space = Space::default();
        let all @ [source, gone, kept] = [(); 3].map(|()| space.spawn(()));
        let value = (holding.make)(Some(gone), kept);
        let ty = value.ty();
        space.insert_any(source, value).unwrap();
        assert!(space.sources_of_type(gone, ty).eq([source]));

        let (mut space, source, kept) = part(space, all);
        let found = (holding.show)(&space, source);
        assert!(space.sources_of_type(kept, ty).eq([source]), "{found:?}");
        let model = space.spawn(());
        space.insert_any(model, (holding.make)(None, kept)).unwrap();
        assert_eq!(found, (holding.show)(&space, model));
        assert!(found.is_some());

        space.despawn(kept).unwrap();
        assert_eq!((holding.show)(&space, source), None, "the last target has gone");
        assert!(space.take_problems().is_empty());
    }
}

#[test]
fn an_item_that_leaves_takes_its_other_targets_with_it() {
    #[derive(Component, Serialize)]
    #[component(relation)]
    struct Couples(Vec<(Entity, Entity)>);

    let mut space = Space::default();
    let [a, b, c, d] = [(); 4].map(|()| space.spawn(()));
    let host = space.spawn(Couples(vec![(a, b), (c, d)]));
    space.despawn(a).unwrap();
    assert_eq!([b, c].map(|guest| space.sources::<Couples>(guest).count()), [0, 1]);
    space.validate();
    space.despawn(d).unwrap();
    assert!(!space.has::<Couples>(host));
    space.validate();

    // The same holds where the other target is a map's value, or is seen only by serde.
    #[derive(Component, Serialize)]
    #[component(relation)]
    struct Partners(BTreeMap<Entity, Entity>);
    #[derive(Component, Serialize)]
    #[component(relation)]
    struct Escorts(Vec<(Entity, Member)>);

    let [a, d] = [(); 2].map(|()| space.spawn(()));
    let couples = [(a, b), (c, d)];
    let escorts = couples.map(|(guest, who)| (guest, Member { who, mood: 0 }));
    space.spawn((Partners(couples.into()), Escorts(escorts.into())));
    space.despawn(a).unwrap();
    assert_eq!(space.sources::<Partners>(b).chain(space.sources::<Escorts>(b)).count(), 0);
    space.validate();
}

#[test]
fn a_relation_with_no_target_yet_keeps_its_data() {
    #[derive(Component, Clone, Serialize, Deserialize)]
    #[component(relation)]
    struct Squad {
        members: Vec<Entity>,
        leader: Entity,
        morale: u32,
    }
    let fields = [("port", Entity::DANGLING.into()), ("fee", 3.into())];
    let docked = ComponentType::define_relation("Moored", &fields, TargetDeath::Despawn).unwrap();
    let is_whole = |space: &Space, captain| {
        space.validate();
        space.get::<Squad>(captain).is_ok_and(|squad| squad.morale == 7)
            && space.has_type(captain, docked)
    };

    let (mut town, mut cave) = (Space::new("town"), Space::new("cave"));
    let captain = town.spawn(Squad { members: Vec::new(), leader: Entity::DANGLING, morale: 7 });
    town.insert_value(captain, docked, &Value::None).unwrap();
    let copy = town.clone_entity(captain).unwrap();
    assert!(
        is_whole(&town, captain) && is_whole(&town, copy) && is_whole(&town.fork().unwrap(), copy)
    );
    #[cfg(feature = "save")]
    {
        let (mut bytes, mut types) = (Vec::new(), Types::new().with::<Squad>());
        types.insert(docked).unwrap();
        spaces_ecs::save::write(&mut bytes, &town).unwrap();
        let loaded =
            spaces_ecs::save::Loader::new(&types).load(&bytes).unwrap().into_space().unwrap();
        assert!(is_whole(&loaded, loaded.entity_at(copy.index()).unwrap()));
    }
    let moved = town.transfer(copy, &mut cave).unwrap();
    assert!(is_whole(&cave, moved));

    // A handle that is dead already is a target that has been lost.
    town.insert(captain, Squad { members: vec![copy], leader: Entity::DANGLING, morale: 7 })
        .unwrap();
    assert!(!town.has::<Squad>(captain));
}

#[test]
fn an_item_with_no_target_yet_keeps_its_data_and_a_bare_dangling_handle_goes() {
    #[derive(Component, Clone, Debug, PartialEq)]
    #[component(relation)]
    struct Crew(Vec<Seat>, Vec<Member>, BTreeMap<u8, Entity>, Vec<Entity>);

    let vacant = Entity::DANGLING;
    let crew = |bare| {
        let members = vec![Member { who: vacant, mood: 7 }];
        Crew(vec![Seat(1, vacant)], members, [(1, vacant)].into(), bare)
    };
    let mut space = Space::default();
    let [gone, kept] = [(); 2].map(|()| space.spawn(()));
    let ship = space.spawn(crew(vec![gone, vacant, kept]));
    assert_eq!(space.get::<Crew>(ship).unwrap(), &crew(vec![gone, kept]));
    space.despawn(gone).unwrap();
    assert_eq!(space.get::<Crew>(ship).unwrap(), &crew(vec![kept]));
}

#[test]
fn targets_that_go_together_cost_their_source_one_pass() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    static VISITS: AtomicUsize = AtomicUsize::new(0);
    struct Counted(Entity);
    impl MapEntities for Counted {
        fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
            VISITS.fetch_add(1, Relaxed);
            self.0 = map(self.0);
        }
    }
    #[derive(Component)]
    #[component(relation)]
    struct Army(Vec<Counted>);
    #[derive(Component)]
    struct Doomed;

    let mut space = Space::default();
    let mut all = Vec::from_iter(space.spawn_batch((0..500).map(|_| Doomed)));
    all.extend(space.spawn_batch([(); 500]));
    let general = space.spawn(Army(all.iter().copied().map(Counted).collect()));
    let mut check = |die: &dyn Fn(&mut Space), left: &[Entity]| {
        let before = space.get::<Army>(general).unwrap().0.len();
        VISITS.store(0, Relaxed);
        die(&mut space);
        assert_eq!(VISITS.load(Relaxed), before);
        assert!(space.get::<Army>(general).unwrap().0.iter().map(|member| &member.0).eq(left));
    };
    check(&|space| _ = space.despawn_all::<With<Doomed>>(), &all[500..]);
    check(&|space| space.despawn(all[500]).unwrap(), &all[501..]);
    let leave_corpses = |space: &mut Space| {
        // A hook on another type makes no difference.
        space.on_remove::<Likes>(|_| ());
        let mut commands = CommandBuffer::new();
        for &soldier in &all[501..900] {
            commands.despawn(soldier);
            commands.spawn(());
        }
        space.apply(commands);
    };
    check(&leave_corpses, &all[900..]);
}

#[test]
fn no_command_or_hook_sees_the_targets_that_earlier_commands_despawned() {
    #[derive(Component)]
    #[component(relation)]
    struct Squad(Vec<Entity>);
    #[derive(Component)]
    struct Witness;
    #[derive(Component)]
    struct Sizes(Vec<usize>);

    fn size(space: &Space) -> usize {
        space.view::<&Squad>().iter().map(|squad| squad.0.len()).sum()
    }
    fn note(hook: &mut spaces_ecs::Hook<'_>) {
        let size = size(hook);
        hook.resource_mut::<Sizes>().unwrap().0.push(size);
    }
    let mut space = Space::default();
    let all = [(); 7].map(|()| space.spawn(()));
    let (captain, witness, cart) =
        (space.spawn(Squad(all.into())), space.spawn(Witness), space.spawn(()));
    let passenger = space.spawn(Witness);
    space.set_parent(passenger, cart).unwrap();
    space.insert_resource(Sizes(Vec::new()));
    space.on_add::<Witness>(note);
    space.on_remove::<Witness>(note);

    let mut commands = CommandBuffer::new();
    let looks: [&dyn Fn(&mut CommandBuffer); 6] = [
        &|commands| commands.spawn(Witness),
        &|commands| commands.insert(all[6], Witness),
        &|commands| commands.despawn(witness),
        &|commands| commands.despawn(cart),
        &|commands| commands.remove::<Witness>(all[6]),
        &|commands| {
            commands.push(|space| {
                assert_eq!(size(space), 1);
                Ok(())
            })
        },
    ];
    for (member, look) in all.into_iter().zip(looks) {
        commands.despawn(member);
        look(&mut commands);
    }
    commands.despawn(all[6]);
    space.apply(commands);
    assert_eq!(space.resource::<Sizes>().unwrap().0, [6, 5, 4, 3, 2]);
    assert!(!space.has::<Squad>(captain) && space.take_problems().is_empty());
}

#[test]
fn a_hook_sees_a_list_that_goes_with_the_targets_that_it_had() {
    #[derive(Component)]
    #[component(relation)]
    struct Crew(Vec<Entity>, BTreeSet<Entity>);

    let mut space = watching("ship");
    space.on_remove::<Crew>(|hook| {
        let Crew(list, set) = hook.get(hook.entity()).unwrap();
        assert_eq!((list.len(), set.len()), (2, 1));
        hook.resource_mut::<Seen>().unwrap().0.push(1);
    });
    let [first, second, last] = [(); 3].map(|()| space.spawn(()));
    space.spawn(Crew(vec![last, first, second, last, first], [first, second, last].into()));
    [first, second, last].into_iter().for_each(|member| space.despawn(member).unwrap());
    assert_eq!(take_seen(&mut space).len(), 1);
}

#[cfg(feature = "script")]
#[test]
fn scene_files_name_targets_by_paths_and_scripts_follow_them_both_ways() {
    use spaces_ecs::prefab::Content;
    use spaces_ecs::script::Scripts;

    let scene = r#"<scene>
      <component name="DockedAt" relation="despawn"><field name="port" type="entity"/></component>
      <prefab name="Ship"><DockedAt port="/port"/><entity name="cat"><Likes>../mate</Likes></entity><entity name="mate"/></prefab>
      <entity name="port"><Behaviour script="port.luau"/></entity>
      <entity name="sloop" prefab="Ship"/>
      <entity name="ghost"><Likes>/nobody</Likes></entity>
    </scene>"#;
    let script = r#"function on_step(self)
        local ships = self:sources("DockedAt")
        assert(#ships == 2 and ships[1].DockedAt.port == self)
        ships[2].DockedAt.port = space:find("/ghost")
        self:despawn()
    end"#;
    let mut content = Content::embedded(
        [("sea.xml", scene), ("port.luau", script)],
        &Types::new().with::<Likes>(),
    );
    let scripts = Scripts::new(&mut content);
    content.load(["sea.xml"]).unwrap();
    let mut sea = Space::new("sea");
    content.factory().spawn_scene(&mut sea, "sea.xml").unwrap();
    let [problem] = &sea.take_problems()[..] else { panic!("one path leads nowhere") };
    assert!(
        problem.to_string().contains("/ghost") && problem.to_string().contains("nobody"),
        "{problem}"
    );

    let ship = content.factory().spawn(&mut sea, "Ship").unwrap();
    let [cat, mate] = ["cat", "mate"].map(|name| sea.find_from(ship, name).unwrap());
    assert!(sea.sources::<Likes>(mate).eq([cat]));
    let schedule = Schedule::new().with_plugins([&scripts.plugin()]).unwrap();
    let report = schedule.run([&mut sea], 0.1).unwrap();
    assert!(report.problems().is_empty(), "{report:?}");
    assert!(sea.contains(ship) && sea.find("/sloop").is_err());
    sea.validate();
}
