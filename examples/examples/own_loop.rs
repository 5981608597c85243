//! The ECS inside an engine that already has a main loop, a fixed time step and a thread pool.

use spaces_ecs::prelude::*;

#[derive(Component)]
struct Position(f32);

#[derive(Component)]
struct Player;

#[derive(Component)]
struct Finished(Entity);

/// The engine's input, which systems in every space may read.
struct Input {
    throttle: f32,
}

fn drive(mut cars: Query<&mut Position, With<Player>>, input: Shared<Input>, time: Res<Time>) {
    let distance = input.throttle * time.delta();
    cars.for_each(|position| position.0 += distance);
}

fn judge(
    cars: Query<(Entity, &Position), With<Player>>,
    mut finished: EventWriter<Finished>,
    mut commands: Commands,
) {
    for (car, _) in cars.iter().filter(|(_, position)| position.0 >= 100.0) {
        finished.send(Finished(car));
        commands.remove::<Player>(car);
    }
}

fn main() -> anyhow::Result<()> {
    const STEP: f32 = 1.0 / 64.0;

    // The engine's pool. Spaces makes no threads: it uses the pool that it is called in.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
    let mut schedule = Schedule::new().share(Input { throttle: 0.0 }).with(drive).with(judge);

    // Spaces are plain values, kept wherever the engine likes.
    let mut tracks = [Space::new("race"), Space::new("slow-motion replay")];
    tracks[1].time_mut().set_scale(0.5);
    for track in &mut tracks {
        track.spawn((Player, Position(0.0)));
    }

    let mut finishers = 0;
    for frame in 1..=300 {
        schedule.shared_mut::<Input>().expect("it was shared above").throttle = 50.0;
        let report = pool.install(|| schedule.run(&mut tracks, STEP))?;
        report.problems().iter().for_each(|problem| eprintln!("{problem}"));

        // Between runs the engine has the spaces to itself.
        for track in &mut tracks {
            if let Some(&Finished(car)) = track.read_events("engine").first() {
                println!("frame {frame}: {} finishes the {}", track.subject(car), track.name());
                finishers += 1;
            }
        }
    }
    anyhow::ensure!(finishers == 2, "both cars should have finished");
    Ok(())
}
