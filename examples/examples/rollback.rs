//! Rollback netcode. Each peer simulates at once with a guess at the other's input; when the real
//! input arrives and differs, it restores the snapshot of that frame and replays.

use std::collections::VecDeque;

use serde::Serialize;
use spaces_ecs::prelude::*;

/// How many frames a packet takes to arrive.
const LAG: usize = 5;
const FRAMES: usize = 600;

#[derive(Component, Clone, Serialize)]
struct Ship {
    player: usize,
    x: f32,
}

#[derive(Component, Clone, Serialize)]
struct Shot {
    from: Entity,
    fuel: u32,
}

/// Both players' sticks, for the frame that is being simulated.
#[derive(Component, Clone, Copy, Default, PartialEq, Serialize)]
struct Inputs([i8; 2]);

fn steer(
    mut ships: Query<(Entity, &mut Ship)>,
    inputs: Res<Inputs>,
    mut random: ResMut<Random>,
    mut commands: Commands,
) {
    for (entity, ship) in &mut ships {
        match inputs.0[ship.player] {
            0 => _ = commands.spawn(Shot { from: entity, fuel: random.random_range(5..20) }),
            stick => ship.x += f32::from(stick),
        }
    }
}

fn burn(mut shots: Query<(Entity, &mut Shot)>, mut commands: Commands) {
    shots.for_each(|(entity, shot)| {
        shot.fuel -= 1;
        if shot.fuel == 0 {
            commands.despawn(entity);
        }
    });
}

struct Peer {
    player: usize,
    game: Space,
    /// The inputs of each frame so far. This player's are known, and the other's are known or guessed.
    inputs: Vec<Inputs>,
    /// The state before each of the last frames, in a ring.
    snapshots: Vec<Space>,
    replayed: usize,
}

impl Peer {
    fn new(player: usize) -> anyhow::Result<Self> {
        let mut game = Space::new("duel");
        game.insert_resource(Random::new(1));
        game.spawn_batch([0, 1].map(|player| Ship { player, x: 0.0 }));
        let snapshots = (0..=LAG).map(|_| game.fork()).collect::<Result<_, _>>()?;
        Ok(Self { player, game, inputs: Vec::new(), snapshots, replayed: 0 })
    }

    fn simulate(&mut self, schedule: &Schedule, frame: usize) -> anyhow::Result<()> {
        // Restoring *into* the snapshot reuses its memory.
        self.snapshots[frame % (LAG + 1)].restore(&self.game)?;
        self.game.insert_resource(self.inputs[frame]);
        schedule.run([&mut self.game], 1.0 / 60.0)?;
        Ok(())
    }

    /// Plays the next frame, guessing that the other player has not moved their stick.
    fn play(&mut self, schedule: &Schedule, stick: i8) -> anyhow::Result<()> {
        let mut inputs = self.inputs.last().copied().unwrap_or_default();
        inputs.0[self.player] = stick;
        self.inputs.push(inputs);
        self.simulate(schedule, self.inputs.len() - 1)
    }

    fn receive(&mut self, schedule: &Schedule, frame: usize, stick: i8) -> anyhow::Result<()> {
        let other = 1 - self.player;
        if self.inputs[frame].0[other] != stick {
            self.inputs[frame..].iter_mut().for_each(|inputs| inputs.0[other] = stick);
            self.game.restore(&self.snapshots[frame % (LAG + 1)])?;
            self.replayed += self.inputs.len() - frame;
            (frame..self.inputs.len()).try_for_each(|frame| self.simulate(schedule, frame))?;
        }
        Ok(())
    }
}

fn main() -> anyhow::Result<()> {
    let schedule = Schedule::new().with(steer).with(burn);
    let mut peers = [Peer::new(0)?, Peer::new(1)?];
    let (mut thumbs, mut sticks, mut network) = (Random::new(2), [0; 2], VecDeque::new());

    for now in 0..FRAMES + LAG {
        if now < FRAMES {
            for (peer, stick) in peers.iter_mut().zip(&mut sticks) {
                if thumbs.random_ratio(1, 10) {
                    *stick = thumbs.random_range(-1..=1);
                }
                peer.play(&schedule, *stick)?;
            }
            network.push_back((now, sticks));
        }
        if let Some((frame, sticks)) = network.pop_front_if(|(sent, _)| *sent + LAG <= now) {
            peers[0].receive(&schedule, frame, sticks[1])?;
            peers[1].receive(&schedule, frame, sticks[0])?;
        }
    }

    // Real peers would exchange checksums of confirmed frames, and look for the first difference only if those
    // disagree.
    for peer in &peers {
        println!(
            "player {} replayed {} frames: {:016x}",
            peer.player,
            peer.replayed,
            peer.game.checksum()?
        );
    }
    match peers[0].game.first_difference(&peers[1].game)? {
        Some(difference) => anyhow::bail!("desync: {difference}"),
        None => Ok(()),
    }
}
