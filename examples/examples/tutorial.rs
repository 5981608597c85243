//! The game of the tutorial: two spaces, a rollback and a save.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::save::{self, Loader};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// How many paces from the left edge something is.
#[derive(Component, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Position(i32);

/// An entity that gains this component also gets a `Position`, if it has none.
#[derive(Component, Clone, Serialize, Deserialize)]
#[component(requires(Position))]
struct Miner {
    health: u32,
}

#[derive(Component, Clone, Serialize, Deserialize)]
struct Coin;

#[derive(Component, Clone, Serialize, Deserialize)]
struct Trap;

/// Leads to the space of this name.
#[derive(Component, Clone, Serialize, Deserialize)]
struct Gate(String);

/// A relation: what is carried is despawned with its carrier, and moves between spaces with it.
#[derive(Component, Clone, Serialize, Deserialize)]
#[component(relation = "despawn")]
struct CarriedBy(Entity);

/// The player's input. It is not part of the game's state, so it is not a component.
#[derive(Clone, Copy)]
struct Stride(i32);

fn walk(mut miners: Query<&mut Position, With<Miner>>, stride: Shared<Stride>) {
    miners.for_each(|position| position.0 += stride.0);
}

fn pick_up(
    miners: Query<(Entity, &Position), With<Miner>>,
    coins: Query<(Entity, &Position), With<Coin>>,
    mut commands: Commands,
) {
    for (miner, here) in &miners {
        for (coin, _) in coins.iter().filter(|(_, there)| *there == here) {
            commands.remove::<Position>(coin);
            commands.insert(coin, CarriedBy(miner));
        }
    }
}

/// A trap hurts, and takes a coin.
fn spring_traps(
    mut miners: Query<(Entity, &Position, &mut Miner)>,
    traps: Query<&Position, With<Trap>>,
    carried: Sources<CarriedBy>,
    mut commands: Commands,
) {
    miners.for_each(|(entity, here, miner)| {
        if traps.iter().any(|there| there == here) {
            miner.health -= 1;
            carried.of(entity).take(1).for_each(|coin| commands.despawn(coin));
        }
    });
}

/// A system sees only its own space. To reach another, it posts an entity there.
fn travel(
    mut miners: Query<(Entity, &mut Position), With<Miner>>,
    gates: Query<(&Position, &Gate), Without<Miner>>,
    mut commands: Commands,
) {
    miners.for_each(|(miner, here)| {
        if let Some((_, Gate(to))) = gates.iter().find(|(there, _)| *there == here) {
            *here = Position(0);
            commands.post(miner, to);
        }
    });
}

fn rules() -> Plugin {
    let things = Types::new().with::<Position>().with::<Miner>().with::<Coin>().with::<Trap>();
    Plugin::new("rules")
        .with_types(&things.with::<Gate>().with::<CarriedBy>())
        .share(Stride(0))
        .with(walk)
        .with(pick_up)
        .with(spring_traps)
        .with(travel)
        .setup(|space| {
            space.on_add::<Miner>(|hook| {
                if hook.cause() == Cause::Transfer {
                    println!("The miner enters the {}.", hook.name());
                }
            });
        })
}

fn new_game() -> Spaces {
    let mut meadow = Space::new("meadow");
    meadow.spawn(Miner { health: 3 });
    meadow.spawn_batch([1, 3].map(|x| (Coin, Position(x))));
    meadow.spawn((Gate("cave".into()), Position(4)));

    let mut cave = Space::new("cave");
    cave.spawn((Trap, Position(2)));
    cave.spawn((Coin, Position(3)));

    let mut game = Spaces::new();
    game.insert(meadow);
    game.insert(cave);
    game
}

fn play(schedule: &mut Schedule, game: &mut Spaces, strides: &[i32]) -> Result {
    for &stride in strides {
        *schedule.shared_mut().ok_or("no input")? = Stride(stride);
        let report = schedule.run(game.updating(), 1.0)?;
        report.problems().iter().for_each(|problem| eprintln!("{problem}"));
    }
    Ok(())
}

/// Prints the miner's health and coins, and returns them.
fn look(game: &Spaces) -> Result<(u32, usize)> {
    let space = game.iter().find(|space| !space.view::<&Miner>().is_empty()).ok_or("no miner")?;
    let miners = space.view::<(Entity, &Miner)>();
    let (miner, &Miner { health }) = miners.single()?;
    let coins = space.sources::<CarriedBy>(miner).count();
    println!("In the {}, with {health} health and {coins} coins.", space.name());
    Ok((health, coins))
}

fn main() -> Result {
    let rules = rules();
    let (mut schedule, mut game) = (Schedule::new().with_plugins([&rules])?, new_game());
    play(&mut schedule, &mut game, &[1, 1, 1, 1])?;
    assert_eq!(look(&game)?, (3, 2));

    // Walk into the trap, go back, and jump over it instead.
    let before = game.snapshot()?;
    play(&mut schedule, &mut game, &[1, 1])?;
    assert_eq!(look(&game)?, (2, 1));
    game.restore(&before)?;
    play(&mut schedule, &mut game, &[1])?;

    // `save::write_file` and `Loader::load_file` do the same with a file.
    let mut bytes = Vec::new();
    save::write(&mut bytes, &game)?;
    if let Some(path) = std::env::args_os().nth(1) {
        // Load the given file instead: a save that the C++ version of this tutorial wrote at this point.
        bytes = std::fs::read(path)?;
    }
    let mut loaded = Loader::new(rules.types()).load(&bytes)?.into_collection()?;

    for game in [&mut game, &mut loaded] {
        play(&mut schedule, game, &[2])?;
        assert_eq!(look(game)?, (3, 3));
    }
    assert_eq!(game.checksum()?, loaded.checksum()?);
    Ok(())
}
