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
        spaces_ecs::replicate::serve([(&mut game.server, [])]);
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
