//! Gathering, scattering, resetting and forking many spaces.

use serde::Serialize;
use spaces_ecs::many::{self, Gathered};
use spaces_ecs::prelude::*;
use spaces_ecs::{Error, Outlet};

#[derive(Component, Clone, Debug, PartialEq, Serialize)]
#[component(tracked)]
struct Tag(String);
#[derive(Component, Clone, Debug, PartialEq, Serialize)]
#[component(tracked)]
struct Score(u32);
#[derive(Component, Clone, Serialize)]
#[component(relation)]
struct Hunts(Entity);
#[derive(Component, Clone, Serialize)]
struct Hero(Entity);

fn blanks(count: usize) -> Vec<Space> {
    (0..count).map(|number| Space::new(format!("world {number}"))).collect()
}

fn tags(space: &Space) -> Vec<Tag> {
    space.view::<&Tag>().iter().cloned().collect()
}

/// Does a few random things to a space.
fn play(space: &mut Space, random: &mut Random) {
    for _ in 0..random.random_range(0..6) {
        let tag = Tag(random.random::<u32>().to_string());
        let someone = space.entity_at(random.random_range(0..4));
        match (random.random_range(0..5), someone) {
            (0, Some(entity)) => space.despawn(entity).unwrap(),
            (1, Some(entity)) => _ = space.spawn((tag, Hunts(entity), Score(0))),
            (2, _) => _ = space.spawn((tag, Disabled)),
            _ => _ = space.spawn(tag),
        }
    }
}

#[test]
fn gathering_and_scattering_agree_with_a_loop() {
    let (random, mut gathered) = (&mut Random::new(1), Gathered::<Tag>::new());
    for count in [9000, 0, 1, 1, 1, 3, 3, 500, 500] {
        let mut spaces = blanks(count);
        spaces.iter_mut().for_each(|space| play(space, random));
        let expected = Vec::from_iter(spaces.iter().flat_map(tags));
        assert_eq!(gathered.gather(&spaces), expected);
        assert!(
            spaces.iter().enumerate().all(|(position, space)| gathered.of(position) == tags(space))
        );

        let too_many = [&expected[..], &[Tag("extra".into())]].concat();
        assert!(matches!(many::scatter(&mut spaces, &too_many), Err(Error::WrongCount { .. })));
        assert!(spaces.iter().flat_map(tags).eq(expected.iter().cloned()));

        gathered.values_mut().reverse();
        many::scatter(&mut Vec::from_iter(&mut spaces), gathered.values()).unwrap();
        assert!(spaces.iter().flat_map(tags).eq(expected.into_iter().rev()));
    }
}

#[test]
fn resources_are_gathered_from_the_spaces_that_have_them() {
    let (mut spaces, mut scores) = (blanks(3), Gathered::<Score>::new());
    spaces[1].insert_resource(Score(5));
    assert_eq!(scores.gather_resource(&spaces), [Score(5)]);
    assert_eq!(scores.offsets(), [0, 0, 1, 1]);
    assert!(many::scatter_resource(&mut spaces, &[Score(1)]).is_err());
    many::scatter_resource(&mut spaces, &[1, 2, 3].map(Score)).unwrap();
    assert_eq!(scores.gather_resource(&spaces), [1, 2, 3].map(Score));
}

#[test]
fn a_reset_space_is_a_duplicate_of_the_template_but_for_what_it_keeps() {
    for (seed, crowd) in (0..20).zip([0, 300].into_iter().cycle()) {
        let (random, mut template) = (&mut Random::new(seed), Space::new("template"));
        let hero = template.spawn(Tag("hero".into()));
        template.set_name(hero, "hero").unwrap();
        template.spawn_batch(vec![Hunts(hero); crowd]);
        template.insert_resource(Hero(hero));
        template.insert_resource(Score(0));
        let mut spaces = blanks(8);
        many::reset::<()>(&mut spaces, &template, |_, _| true).unwrap();

        for round in 1..4 {
            let old_heroes =
                Vec::from_iter(spaces.iter().map(|space| space.resource::<Hero>().unwrap().0));
            for space in &mut spaces {
                play(space, random);
                space.mark();
                space.insert_resource(Score(round));
            }
            let before = Vec::from_iter(spaces.iter().map(|space| space.checksum().unwrap()));
            let count =
                many::reset::<Score>(&mut spaces, &template, |position, _| position % 2 == 0)
                    .unwrap();
            assert_eq!(count, 4);

            let mut expected = template.duplicate().unwrap();
            expected.insert_resource(Score(round));
            for (position, space) in spaces.iter().enumerate() {
                space.validate();
                assert_eq!(space.name(), format!("world {position}"));
                if position % 2 == 1 {
                    assert_eq!(space.checksum().unwrap(), before[position]);
                    continue;
                }
                assert_eq!(space.checksum().unwrap(), expected.checksum().unwrap());
                let hero = space.find("/hero").unwrap();
                assert_eq!(
                    (space.resource::<Hero>().unwrap().0, space.sources::<Hunts>(hero).count()),
                    (hero, crowd)
                );
                assert!(!space.contains(old_heroes[position]));
            }
        }
    }
}

#[test]
fn forks_differ_from_their_source_only_in_name_and_seed() {
    let (random, mut spaces) = (&mut Random::new(2), blanks(5));
    for _ in 0..10 {
        let mut source = Space::new("source");
        (0..30).for_each(|_| play(&mut source, random));
        source.on_add::<Score>(|hook| {
            hook.resource_mut::<Score>().into_iter().for_each(|score| score.0 += 1)
        });
        many::fork_into(&mut spaces, &source, |position| 10 + position as u64).unwrap();
        for (position, space) in spaces.iter_mut().enumerate() {
            let mut expected = source.fork().unwrap();
            expected.insert_resource(Random::new(10 + position as u64));
            assert_eq!(space.checksum().unwrap(), expected.checksum().unwrap());
            assert!(source.view::<Entity>().iter().all(|entity| space.contains(entity)));

            space.insert_resource(Score(0));
            space.spawn(Score(7));
            assert_eq!(space.resource(), Some(&Score(1)), "it has the source's hook, once");
            play(space, random);
        }
    }
}

#[test]
fn an_outlet_hears_each_fork_and_each_episode() {
    let scores = Outlet::<Score>::new();
    let schedule = Schedule::new()
        .with(|mut out: EventWriter<Score>| out.send(Score(1)))
        .with(scores.system());
    let (template, mut spaces) = (Space::new("template"), blanks(3));
    many::fork_into(&mut spaces, &template, |_| 0).unwrap();
    for _ in 0..2 {
        schedule.run(&mut spaces, 0.1).unwrap();
        assert_eq!(scores.take().len(), 3);
        many::reset::<()>(&mut spaces, &template, |_, _| true).unwrap();
    }
}

#[test]
fn a_template_that_cannot_be_copied_changes_nothing() {
    #[derive(Component)]
    struct Socket;
    let (mut template, mut spaces) = (Space::new("template"), blanks(1));
    template.spawn(Socket);
    let kept = spaces[0].spawn(());
    assert!(matches!(
        many::reset::<()>(&mut spaces, &template, |_, _| true),
        Err(Error::NotCloneable { .. })
    ));
    assert!(matches!(
        many::fork_into(&mut spaces, &template, |_| 0),
        Err(Error::NotCloneable { .. })
    ));
    assert!(spaces[0].contains(kept));
}
