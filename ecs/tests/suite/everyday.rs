//! The small conveniences of queries, systems and spaces.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{AnyOf, Bundle, Error, InTurn, QueryData, SystemParam};

use crate::common::{A, B, Seen, Tracked, panic_of, take_seen, watching};

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(sparse)]
struct Wet;

#[test]
fn derived_bundles_nest_and_can_be_long() {
    #[derive(Component, Clone, Debug, Default, PartialEq)]
    struct N<const I: u8>;
    #[derive(Bundle, Clone, Debug, Default, PartialEq)]
    struct Long(
        N<0>,
        N<1>,
        N<2>,
        N<3>,
        N<4>,
        N<5>,
        N<6>,
        N<7>,
        N<8>,
        N<9>,
        N<10>,
        N<11>,
        N<12>,
        N<13>,
    );
    #[derive(Bundle, Clone, Debug, PartialEq)]
    struct Outer<T: Bundle> {
        long: Long,
        own: T,
    }

    let (mut space, outer) = (Space::default(), Outer { long: Long::default(), own: A(1) });
    let entity = space.spawn(outer.clone());
    assert_eq!(space.components(entity).unwrap().count(), 15);
    assert_eq!(space.remove::<Outer<A>>(entity).unwrap(), outer);
    space.insert(entity, A(2)).unwrap();
    space.insert_if_absent(entity, outer).unwrap();
    assert_eq!((space.get::<A>(entity).unwrap(), space.has::<N<13>>(entity)), (&A(2), true));
}

#[test]
fn derived_queries_and_parameters_claim_what_their_fields_do() {
    #[derive(QueryData)]
    struct Reading<'a> {
        entity: Entity,
        a: &'a A,
    }
    #[derive(QueryData)]
    struct Writing<'a>(&'a mut B, Reading<'a>, #[query(Has<Wet>)] bool);
    #[derive(SystemParam)]
    struct Both<'s> {
        all: Query<'s, Writing<'static>>,
        seen: ResMut<'s, Seen>,
    }
    fn copy(mut both: Both, reading: Query<Reading>) {
        both.all.for_each(|Writing(b, Reading { entity, a }, is_wet)| {
            b.0 = a.0 + reading.get(entity).unwrap().a.0;
            both.seen.0.push(b.0 + u32::from(is_wet));
        });
    }

    let mut space = watching("shelf");
    space.spawn((A(1), B(0)));
    space.spawn((A(2), B(0), Wet));
    space.run(copy).unwrap();
    assert_eq!(take_seen(&mut space), [2, 5]);
    assert!(panic_of(|| Schedule::new().with(|_: Both, _: Query<&B>| ())).contains("twice"));
}

#[test]
fn queries_in_turn_may_clash_with_each_other_and_with_nothing_else() {
    type Turns<'s> = InTurn<'s, (Query<'s, &'static mut A>, Query<'s, &'static A, With<B>>)>;
    let mut space = Space::default();
    let (plain, _) = (space.spawn(A(1)), space.spawn((A(7), B(0))));
    let follow = |mut turns: Turns| {
        let lead = turns.second().single().unwrap().0;
        turns.first().for_each(|a| a.0 += lead);
    };
    space.run(follow).unwrap();
    assert_eq!(space.get::<A>(plain).unwrap().0, 8);
    assert!(panic_of(|| Schedule::new().with(|_: Turns, _: Query<&A>| ())).contains("twice"));
    assert!(panic_of(|| Schedule::new().with(|_: Query<&A>, _: Turns| ())).contains("twice"));
}

#[test]
fn alternatives_are_disjoint_only_if_every_branch_is() {
    type Either = Or<(With<B>, With<Wet>)>;
    type WithBoth = Or<((With<B>, With<Wet>), (With<B>, With<Tracked>))>;
    type WithNeither = Or<(Without<B>, (Without<Wet>, Without<Tracked>))>;
    type LacksOne = Or<(Without<B>, Without<Wet>)>;
    let _ = Schedule::new()
        .with(|_: Query<&mut A, Either>, _: Query<&mut A, (Without<B>, Without<Wet>)>| ())
        .with(|_: Query<&mut A, WithBoth>, _: Query<&A, WithNeither>| ());
    let refused = [
        panic_of(|| Schedule::new().with(|_: Query<&mut A, Either>, _: Query<&A, Without<B>>| ())),
        panic_of(|| Schedule::new().with(|_: Query<&mut A, Either>, _: Query<&A, LacksOne>| ())),
    ];
    assert!(refused.iter().all(|message| message.contains("twice")));
}

#[test]
fn any_of_and_ref_tell_about_each_entity() {
    let mut space = Space::default();
    let [old, wet, _] =
        [space.spawn((A(1), Tracked(0))), space.spawn((Wet, Tracked(0))), space.spawn(Tracked(0))];
    let found = Vec::from_iter(
        space.view::<AnyOf<(&A, &Wet)>>().iter().map(|(a, wet)| (a.is_some(), wet.is_some())),
    );
    assert_eq!(found, [(true, false), (false, true)]);
    assert!(matches!(space.view::<&Tracked>().single(), Err(Error::NotSingle { count: 3, .. })));

    let mark = space.mark();
    space.get_mut::<Tracked>(wet).unwrap();
    let new = space.spawn(Tracked(0));
    let all = space.view::<Ref<Tracked>>().since(mark);
    let told = [old, wet, new]
        .map(|entity| all.get(entity).map(|value| (value.is_added(), value.is_changed())).unwrap());
    assert_eq!(told, [(false, false), (false, true), (true, true)]);
}

#[test]
fn a_system_hears_once_of_each_change_to_a_resource_also_across_a_save() {
    let write = |mut score: ResMut<Tracked>, time: Res<Time>| {
        if time.step() == 3 {
            score.0 += 1;
        }
    };
    let read = |score: Res<Tracked>, mut seen: ResMut<Seen>, time: Res<Time>| {
        seen.0.extend(Res::is_changed(&score).then_some(time.step() as u32));
    };
    let (schedule, mut space) =
        (Schedule::new().with(read.label("read")).with(write), watching("game"));
    space.insert_resource(Tracked(0));
    for step in 1..=7 {
        schedule.run([&mut space], 0.1).unwrap();
        #[cfg(feature = "save")]
        {
            let mut bytes = Vec::new();
            spaces_ecs::save::write(&mut bytes, &space).unwrap();
            let loader =
                spaces_ecs::save::Loader::new(&Types::new().with::<Tracked>().with::<Seen>());
            space = loader.load(&bytes).unwrap().into_space().unwrap();
        }
        let mark = space.mark();
        (step == 5).then(|| space.resource_mut::<Tracked>());
        assert_eq!(space.resource_changed_since::<Tracked>(mark), step == 5);
    }
    assert_eq!(take_seen(&mut space), [1, 4, 6]);
}

#[test]
fn a_borrowed_resource_comes_back_after_a_panic() {
    let mut space = watching("game");
    panic_of(|| space.with_resource(|_, seen: &mut Seen| panic!("{:?}", seen.0.push(1))));
    assert_eq!((take_seen(&mut space), space.with_resource(|_, _: &mut A| ())), (vec![1], None));
}

#[test]
fn a_child_goes_where_it_is_put() {
    let mut space = Space::default();
    let [parent, a, b, c] = [(); 4].map(|()| space.spawn(()));
    for (child, position) in [(a, 9), (b, 0), (c, 1), (a, 0)] {
        space.set_parent_at(child, parent, position).unwrap();
    }
    assert_eq!(space.children(parent).unwrap(), [a, b, c]);
}

#[test]
fn what_is_spawned_into_reserved_room_does_not_move() {
    let mut space = Space::default();
    space.reserve::<(A, B)>(1000);
    let first = space.spawn((A(0), B(0)));
    let address = |space: &Space| std::ptr::from_ref(space.get::<A>(first).unwrap());
    let before = address(&space);
    (1..1000).for_each(|i| _ = space.spawn((A(i), B(i))));
    assert_eq!(address(&space), before);
}

#[test]
fn a_systems_error_is_a_problem_of_the_run_after_its_commands() {
    fn spawn_and_fail(mut commands: Commands, all: Query<&A>) -> Result<(), Error> {
        commands.spawn(());
        all.single().map(drop)
    }
    let greet = |space: &mut Space, name: Shared<&'static str>| -> Result<(), String> {
        Err(format!("{} of {}", *name, space.len()))
    };
    let schedule = Schedule::new().share("Ann").with(spawn_and_fail).with(greet);
    let mut space = Space::default();
    let report = schedule.run([&mut space], 0.1).unwrap();
    let [first, second] = report.problems() else { panic!("{report:?}") };
    assert!(
        matches!(first.error(), Error::NotSingle { .. })
            && first.system().unwrap().ends_with("spawn_and_fail")
    );
    assert_eq!(second.error().to_string(), "Ann of 1");
    assert!(space.run(spawn_and_fail).is_err() && space.time().step() == 1);
}

#[test]
fn a_disabled_root_is_listed_and_a_lost_name_is_a_removal() {
    let mut space = Space::new("attic");
    let chest = space.spawn(spaces_ecs::Disabled);
    space.set_name(chest, "chest").unwrap();
    assert_eq!(space.glob("/*"), [chest]);
    assert_eq!(space.read_removed::<Name>("clerk").len(), 0);
    space.remove_name(chest).unwrap();
    assert!(space.read_removed::<Name>("clerk").eq([chest]));
}

#[test]
fn reserving_makes_room_where_a_bundle_with_requirements_will_go() {
    #[derive(Component, Clone, Default)]
    struct Hull;
    #[derive(Component)]
    #[component(requires(Hull))]
    struct Mast;

    let mut space = Space::new("yard");
    space.reserve::<Mast>(100);
    space.spawn(Mast);
    assert_eq!(space.tables().len(), 1);
}
