//! Predicting the client's own entities, and interpolating the others.

use super::*;

components! {
    struct Walk(f32);
}

fn walk(mut walkers: Query<(&mut Place, &Walk)>) {
    walkers.for_each(|(place, walk)| place.translation[0] += walk.0);
}

struct Game {
    server: Space,
    rules: Schedule,
    hero: Entity,
    link: Link,
}

impl Game {
    fn new() -> Self {
        let (mut server, mut link) =
            (Space::new("server"), Link::new(&protocol().input::<Walk>().interpolate::<Place>()));
        let hero = server.spawn(Place::default());
        link.feed.own([hero]);
        link.replica.predict_with(Schedule::new().with(walk), 0.1);
        link.settle(&mut server);
        Self { server, rules: Schedule::new().with(walk), hero, link }
    }

    /// Returns where the client shows the hero after the step.
    fn step(&mut self, input: Option<f32>) -> f32 {
        if let Some(distance) = input {
            self.link.replica.input(&mut self.link.client, Walk(distance)).unwrap();
        }
        self.link.send_up();
        self.link.feed.apply_input(&mut self.server);
        self.rules.run([&mut self.server], 0.1).unwrap();
        self.link.feed.update(&mut self.server);
        self.link.send_down();
        self.link.client.get::<Place>(self.link.twin(self.hero)).unwrap().translation[0]
    }
}

#[test]
fn the_player_sees_each_input_at_once_and_exactly_once_over_a_bad_link() {
    for seed in 0..10 {
        let (mut game, mut total) = (Game::new(), 0.0);
        game.link.spoil(seed, 0.2, 2..7);
        for step in 0..200 {
            let input = (step < 150).then_some((step % 5) as f32);
            total += input.unwrap_or(0.0);
            assert_eq!(game.step(input), total, "at step {step} of game {seed}");
        }
        assert_eq!(game.server.get::<Place>(game.hero).unwrap().translation[0], total);
    }
}

#[test]
fn what_the_client_could_not_foresee_is_corrected_with_its_inputs_kept() {
    let mut game = Game::new();
    game.link.spoil(0, 0.0, 3..4);
    (0..10).for_each(|_| _ = game.step(Some(1.0)));
    game.server.get_mut::<Place>(game.hero).unwrap().translation[0] -= 100.0;
    assert_eq!([(); 5].map(|()| game.step(Some(1.0))), [11.0, 12.0, 13.0, -86.0, -85.0]);
}

#[test]
fn others_are_drawn_between_two_known_states() {
    let mut game = Game::new();
    let ghoul = game.server.spawn(Place::default());
    (0..20).for_each(|_| _ = game.step(None));
    let start = game.link.replica.step() as f64;
    for is_lost in [false, true, false] {
        game.link.down.loss = f64::from(is_lost);
        game.server.get_mut::<Place>(ghoul).unwrap().translation[0] += 8.0;
        game.step(None);
    }
    let drawn = |after: f64| {
        let (from, to, fraction) =
            game.link.replica.between::<Place>(game.link.twin(ghoul), start + after).unwrap();
        from.translation[0] + (to.translation[0] - from.translation[0]) * fraction
    };
    assert_eq!(
        [-50.0, -5.0, 0.0, 0.5, 1.0, 2.0, 2.5, 9.0].map(drawn),
        [0.0, 0.0, 0.0, 4.0, 8.0, 16.0, 20.0, 24.0]
    );
}

#[test]
fn a_stall_of_the_server_leaves_no_lasting_lag() {
    let mut game = Game::new();
    for _ in 0..20 {
        game.link.replica.input(&mut game.link.client, Walk(1.0)).unwrap();
        game.link.send_up();
    }
    let shown = (0..100).map(|_| game.step(Some(1.0))).last().unwrap();
    assert!(shown - game.server.get::<Place>(game.hero).unwrap().translation[0] <= 4.0);
}

#[test]
fn a_hero_stops_when_its_feed_is_dropped_or_lets_go_of_it() {
    let partings: [fn(&mut Feed); 2] = [|feed| *feed = Feed::new(&protocol()), |feed| feed.own([])];
    for part in partings {
        let mut game = Game::new();
        game.step(Some(1.0));
        part(&mut game.link.feed);
        game.rules.run([&mut game.server], 0.1).unwrap();
        assert_eq!(game.server.get::<Place>(game.hero).unwrap().translation[0], 1.0);
    }
}

#[test]
fn a_hero_stops_when_its_feed_leaves_between_an_input_and_the_update() {
    let partings: [fn(&mut Feed); 2] =
        [|feed| *feed = Feed::new(&protocol()), |feed| feed.update(&mut Space::new("lobby"))];
    for part in partings {
        let mut game = Game::new();
        game.link.replica.input(&mut game.link.client, Walk(1.0)).unwrap();
        game.link.send_up();
        assert!(game.link.feed.apply_input(&mut game.server));
        game.rules.run([&mut game.server], 0.1).unwrap();
        part(&mut game.link.feed);
        game.rules.run([&mut game.server], 0.1).unwrap();
        assert_eq!(game.server.get::<Place>(game.hero).unwrap().translation[0], 1.0);
    }
}

#[test]
fn an_input_that_a_restore_brings_back_is_not_acted_on_again() {
    let mut game = Game::new();
    game.link.replica.input(&mut game.link.client, Walk(1.0)).unwrap();
    game.link.send_up();
    game.link.feed.apply_input(&mut game.server);
    game.rules.run([&mut game.server], 0.1).unwrap();
    let snapshot = game.server.snapshot().unwrap();
    game.link.feed.update(&mut game.server);
    game.server.restore(&snapshot).unwrap();
    assert_eq!([game.step(None), game.step(None)], [1.0; 2]);
}

#[test]
fn a_new_owners_input_outlasts_the_old_owners() {
    let mut game = Game::new();
    let mut heir = Link::new(&protocol().input::<Walk>());
    heir.settle(&mut game.server);
    for (link, distance) in [(&mut game.link, 1.0), (&mut heir, 10.0)] {
        link.replica.input(&mut link.client, Walk(distance)).unwrap();
        link.send_up();
    }
    game.link.feed.apply_input(&mut game.server);
    game.link.feed.own([]);
    heir.feed.own([game.hero]);
    heir.feed.apply_input(&mut game.server);
    game.link.feed.apply_input(&mut game.server);
    assert_eq!(game.server.get::<Walk>(game.hero).unwrap(), &Walk(10.0));
}

/// Something that a server may do to its space between giving an input and the next update. It returns the space that
/// the game goes on in.
type Upheaval = fn(Space) -> Space;

fn walker_of(space: &Space) -> Entity {
    space.view_filtered::<Entity, With<Place>>().iter().next().unwrap()
}

const UPHEAVALS: [Upheaval; 8] = [
    |space| space,
    |space| space.fork().unwrap(),
    |space| space.duplicate().unwrap(),
    |mut space| {
        let snapshot = space.snapshot().unwrap();
        Schedule::new().run([&mut space], 0.1).unwrap();
        space.restore(&snapshot).unwrap();
        space
    },
    |space| {
        let mut bytes = Vec::new();
        spaces_ecs::save::write(&mut bytes, &space).unwrap();
        let types = types().with::<Walk>();
        spaces_ecs::save::Loader::new(&types).load(&bytes).unwrap().into_space().unwrap()
    },
    |mut space| {
        let original = walker_of(&space);
        space.clone_entity(original).unwrap();
        space.despawn(original).unwrap();
        space
    },
    |mut space| {
        let mut next = Space::new("next");
        space.transfer(walker_of(&space), &mut next).unwrap();
        next
    },
    |mut space| {
        // This space has run before, and so believes that its steps need no tidying.
        let mut next = Space::new("next");
        next.run(|_: EventReader<Walk>| ()).unwrap();
        let parcel = space.detach(&[walker_of(&space)]).unwrap();
        next.attach(parcel, None).unwrap();
        next
    },
];

#[test]
fn an_input_moves_its_hero_once_whatever_happens_to_the_space_after_its_client_has_left() {
    for seed in 0..100 {
        let (mut game, mut luck) = (Game::new(), Random::new(seed));
        game.link.replica.input(&mut game.link.client, Walk(1.0)).unwrap();
        game.link.send_up();
        assert!(game.link.feed.apply_input(&mut game.server));
        let Game { mut server, rules, link, .. } = game;
        drop(link);
        for _ in 0..3 {
            for _ in 0..luck.random_range(0..3) {
                server = UPHEAVALS[luck.random_range(0..UPHEAVALS.len())](server);
            }
            assert!(rules.run([&mut server], 0.1).unwrap().problems().is_empty());
            server.validate();
            let hero = walker_of(&server);
            assert_eq!(server.get::<Place>(hero).unwrap().translation[0], 1.0, "game {seed}");
            assert_eq!(server.components(hero).unwrap().count(), 1, "game {seed}");
        }
    }
}

#[test]
fn a_hero_that_is_posted_during_its_step_leaves_the_input_behind() {
    let (mut game, mut lobby) = (Game::new(), Space::new("lobby"));
    game.link.replica.input(&mut game.link.client, Walk(1.0)).unwrap();
    game.link.send_up();
    game.link.feed.apply_input(&mut game.server);
    let leave = |heroes: Query<Entity, With<Walk>>, mut commands: Commands| {
        heroes.iter().for_each(|hero| commands.post(hero, "lobby"));
    };
    Schedule::new().with(walk).with(leave).run([&mut game.server, &mut lobby], 0.1).unwrap();
    game.rules.run([&mut lobby], 0.1).unwrap();
    assert_eq!(lobby.get::<Place>(walker_of(&lobby)).unwrap().translation[0], 1.0);
}

#[test]
fn a_server_that_runs_no_schedule_loses_the_input_when_it_serves() {
    let servings: [fn(&mut Game); 2] = [
        |game| game.link.feed.update(&mut game.server),
        |game| spaces_ecs::replicate::serve([(&mut game.server, [])]),
    ];
    for serve in servings {
        let mut game = Game::new();
        game.link.replica.input(&mut game.link.client, Walk(1.0)).unwrap();
        game.link.send_up();
        game.link.feed.apply_input(&mut game.server);
        let snapshot = game.server.snapshot().unwrap();
        serve(&mut game);
        game.server.restore(&snapshot).unwrap();
        assert!(game.server.has::<Walk>(game.hero));
        serve(&mut game);
        assert!(!game.server.has::<Walk>(game.hero));
    }
}

#[test]
fn a_client_stops_predicting_a_hero_that_it_no_longer_owns() {
    let mut game = Game::new();
    game.link.spoil(0, 0.0, 2..3);
    (0..5).for_each(|_| _ = game.step(Some(1.0)));
    let successor = game.server.spawn(Place::default());
    game.link.feed.own([successor]);
    let shown = (0..20).map(|_| game.step(Some(1.0))).last().unwrap();
    assert_eq!(shown, game.server.get::<Place>(game.hero).unwrap().translation[0]);
}
