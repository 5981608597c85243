//! Characters on a client, over a link that loses, repeats, delays and reorders packets.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Protocol, Replica};
use spaces_render::*;

use super::{figure, playing, schedule, step};

const STEP: f32 = 1.0 / 60.0;

struct Game {
    schedule: Schedule,
    server: Space,
    hero: Entity,
    feed: Feed,
    client: Space,
    replica: Replica,
    /// The server's packets, each with the number of steps until it arrives.
    on_the_way: Vec<(u32, Vec<u8>)>,
    loss: f64,
    most_delay: u32,
    random: Pcg32,
    /// The events that the server and the client have heard.
    heard: [Vec<String>; 2],
}

impl Game {
    fn new(seed: u64, loss: f64, most_delay: u32) -> Self {
        let protocol = Protocol::new(&Types::new().with::<Animator>()).unwrap();
        let mut server = Space::new("server");
        let mut game = Self {
            schedule: schedule(&figure()),
            hero: server.spawn(playing([])),
            server,
            feed: Feed::new(&protocol),
            client: Space::new("client"),
            replica: Replica::new(&protocol),
            on_the_way: Vec::new(),
            loss,
            most_delay,
            random: Pcg32::seed_from_u64(seed),
            heard: Default::default(),
        };
        game.run(40);
        game
    }

    fn animator(&mut self) -> &mut Animator {
        self.server.get_mut(self.hero).unwrap()
    }

    fn shown(&self) -> &Animator {
        let twin = self.replica.counterpart(self.hero).unwrap();
        self.client.get::<Playhead>(twin).unwrap().animator()
    }

    fn run(&mut self, steps: u32) {
        for _ in 0..steps {
            self.replica.packets().for_each(|packet| _ = self.feed.receive(packet).unwrap());
            step(&self.schedule, &mut self.server, STEP);
            self.feed.update(&mut self.server);
            for packet in self.feed.packets() {
                if !self.random.random_bool(self.loss) {
                    self.on_the_way
                        .push((self.random.random_range(0..=self.most_delay), packet.to_vec()));
                }
            }
            for (_, packet) in self.on_the_way.extract_if(.., |(delay, _)| *delay == 0) {
                self.replica.receive(&packet).unwrap();
            }
            self.on_the_way.iter_mut().for_each(|(delay, _)| *delay -= 1);
            self.replica.apply(&mut self.client);
            step(&self.schedule, &mut self.client, STEP);
            for (space, heard) in
                [&mut self.server, &mut self.client].into_iter().zip(&mut self.heard)
            {
                let marks = space.read_events::<MarkReached>("test");
                heard
                    .extend(marks.iter().map(|mark| format!("{} {}", mark.clip.name(), mark.name)));
                let ends = space.read_events::<ClipEnded>("test");
                heard.extend(ends.iter().map(|end| format!("{} ended", end.clip.name())));
                // Marks and ends are two types of event, which have no order between them.
                heard.sort_by_key(|event| event.ends_with("ended"));
            }
        }
    }
}

fn links() -> impl Iterator<Item = Game> {
    let kinds = [(0.0, 0), (0.1, 1), (0.3, 3), (0.0, 5)];
    (0..8).map(move |seed| {
        let (loss, most_delay) = kinds[seed as usize % kinds.len()];
        Game::new(seed, loss, most_delay)
    })
}

#[test]
fn a_client_hears_each_mark_and_end_of_each_one_shot_clip_once() {
    for (number, mut game) in links().enumerate() {
        for _ in 0..15 {
            let random = &mut game.random;
            let speed: f32 = [1.0, 2.0, 5.0, -2.0][random.random_range(0..4)];
            let start = if speed < 0.0 { 1.0 } else { [0.0, 0.0, 0.2][random.random_range(0..3)] };
            let layer = Layer::new(["forward", "raise"][random.random_range(0..2)])
                .once()
                .with_speed(speed);
            let layer = layer.at(start).fading_out([0.0, 0.04, 0.15][random.random_range(0..3)]);
            let (fade, pause) =
                ([0.0, 0.1][random.random_range(0..2)], random.random_range(12..40));
            game.animator().cross_fade(layer, fade);
            game.run((1.0 / speed.abs() / STEP) as u32 + pause);
        }
        let [server, client] = &game.heard;
        assert_eq!(server.iter().filter(|event| event.ends_with("ended")).count(), 15);
        assert_eq!(client, server, "link {number}");
    }
}

#[test]
fn a_client_hears_the_end_of_a_clip_that_the_server_follows_with_another_at_once() {
    for (number, mut game) in links().enumerate() {
        for round in 0..10 {
            game.animator()
                .play(Layer::new(["forward", "raise"][round / 2 % 2]).once().with_speed(2.0));
            while !game.animator().layers[0].ended {
                game.run(1);
            }
        }
        game.run(30);
        let [server, client] = &game.heard;
        assert_eq!(client, server, "link {number}");
    }
}

#[test]
fn a_loop_on_a_client_runs_smoothly_and_stays_level_with_the_servers() {
    for (number, mut game) in links().enumerate() {
        game.animator().play("forward");
        game.run(20);
        // The run ends between two marks.
        for _ in 0..4 * 60 + 20 {
            let before = game.shown().layers[0].time;
            game.run(1);
            let now = game.shown().layers[0].time;
            let steps = (now - before).rem_euclid(1.0) / STEP;
            assert!((0.49..1.51).contains(&steps), "link {number}: it moved by {steps} steps");
            let behind = (game.animator().layers[0].time - now + 0.5).rem_euclid(1.0) - 0.5;
            assert!(behind.abs() < 6.0 * STEP, "link {number}: it is {behind} s behind");
        }
        let [server, client] = &game.heard;
        assert_eq!((client, server.len()), (server, 14), "link {number}");
    }
}

#[test]
fn a_client_follows_seeks_pauses_and_fades_and_keeps_the_servers_value() {
    for mut game in links() {
        game.animator().play("forward");
        game.run(30);
        game.animator().cross_fade(Layer::new("raise").with_speed(0.0).at(0.4), 0.2);
        game.run(40);
        assert_eq!(game.shown().clone(), *game.animator());
        game.animator().layers[0].time = 0.35;
        game.run(40);
        assert_eq!(game.shown().clone(), *game.animator());
        let twin = game.replica.counterpart(game.hero).unwrap();
        assert_eq!(game.client.get::<Animator>(twin).unwrap(), game.shown());
    }
}

#[test]
fn a_client_hears_each_mark_once_through_pauses() {
    for (number, mut game) in links().enumerate() {
        // The time is assigned as a scene file would, and lies beyond a mark.
        let mut layer = Layer::new("forward");
        layer.time = 0.35;
        game.animator().layers.push(layer);
        for _ in 0..25 {
            let steps = game.random.random_range(8..20);
            game.animator().layers[0].speed = 1.0;
            game.run(steps);
            game.animator().layers[0].speed = 0.0;
            game.run(12);
        }
        game.animator().layers[0].speed = 1.0;
        game.run(20);
        while !(0.6..0.7).contains(&game.animator().layers[0].time) {
            game.run(1);
        }
        let [server, client] = &game.heard;
        assert_eq!(client, server, "link {number}");
    }
}

#[test]
fn a_socket_on_a_client_moves_on_while_nothing_arrives() {
    let mut game = Game::new(0, 0.0, 0);
    game.animator().play("forward");
    game.run(5);
    let hat = game.client.spawn(Socket::new("hips"));
    game.client.set_parent(hat, game.replica.counterpart(game.hero).unwrap()).unwrap();
    game.loss = 1.0;
    game.run(24);
    let place = game.client.get::<spaces_spatial::Transform>(hat).unwrap().translation;
    super::assert_near(place, [0.0, 1.0, 1.0]);
}

#[test]
fn a_client_that_joins_later_does_not_hear_what_has_ended() {
    let mut game = Game::new(0, 0.0, 0);
    game.animator().play(Layer::new("forward").once().with_speed(10.0));
    game.run(20);
    let protocol = Protocol::new(&Types::new().with::<Animator>()).unwrap();
    (game.replica, game.client) = (Replica::new(&protocol), Space::new("latecomer"));
    game.heard[1].clear();
    game.run(20);
    assert_eq!((game.shown().layers[0].time, game.heard[1].len()), (1.0, 0));
}
