//! Runs 4,096 small predator-and-prey worlds as one batch, as for reinforcement learning: it writes actions, reads
//! observations, resets finished worlds, and looks ahead by forking.

use spaces_ecs::Error;
use spaces_ecs::many::{self, Gathered};
use spaces_ecs::prelude::*;

const WORLDS: usize = 4096;
/// The worlds are rings of this many cells.
const RING: i32 = 24;
const MOVES: [Move; 3] = [Move(-1), Move(0), Move(1)];

#[derive(Component, Clone, Copy)]
struct Fox(i32);
#[derive(Component, Clone, Copy)]
struct Hare(i32);
/// The action: what the fox does next.
#[derive(Component, Clone, Copy)]
struct Move(i32);
/// How many hares have been caught in a world, over all its episodes.
#[derive(Component, Clone, Copy)]
struct Caught(u32);

fn run_foxes(mut foxes: Query<(&mut Fox, &Move)>) {
    foxes.for_each(|(fox, step)| fox.0 = (fox.0 + step.0).rem_euclid(RING));
}

fn run_hares(mut hares: Query<&mut Hare>, mut random: ResMut<Random>) {
    hares.for_each(|hare| hare.0 = (hare.0 + random.random_range(-1..=1)).rem_euclid(RING));
}

fn catch(
    foxes: Query<&Fox>,
    hares: Query<(Entity, &Hare)>,
    mut caught: ResMut<Caught>,
    mut commands: Commands,
) {
    for (entity, hare) in &hares {
        if foxes.iter().any(|fox| fox.0 == hare.0) {
            caught.0 += 1;
            commands.despawn(entity);
        }
    }
}

/// The policy: go towards the nearest hare.
fn chase(fox: Fox, hares: &[Hare]) -> Move {
    let offsets = hares.iter().map(|hare| (hare.0 - fox.0 + RING / 2).rem_euclid(RING) - RING / 2);
    Move(offsets.min_by_key(|offset| offset.abs()).map_or(0, i32::signum))
}

fn blank_spaces(kind: &str, count: usize) -> Vec<Space> {
    (0..count).map(|number| Space::new(format!("{kind} {number}"))).collect()
}

/// Simulates each move for five steps in 100 forks of a world, and returns the move that catches the most hares.
fn look_ahead(world: &Space, schedule: &Schedule) -> Result<Move, Box<dyn std::error::Error>> {
    let mut futures = blank_spaces("future", 100 * MOVES.len());
    many::fork_into(&mut futures, world, |position| position as u64 % 100)?;
    many::scatter(&mut futures, &Vec::from_iter(MOVES.into_iter().flat_map(|step| [step; 100])))?;
    for _ in 0..5 {
        schedule.run(&mut futures, 1.0)?;
    }
    let mut caught = Gathered::<Caught>::new();
    let totals = caught
        .gather_resource(&futures)
        .chunks(100)
        .map(|tries| tries.iter().map(|caught| caught.0).sum::<u32>());
    Ok(totals.zip(MOVES).max_by_key(|&(total, _)| total).expect("there are moves").1)
}

fn template() -> Space {
    let mut template = Space::new("template");
    template.spawn((Fox(0), Move(0)));
    template.spawn_batch([3, 5, 12].map(Hare));
    template.insert_resource(Caught(0));
    template
}

/// Resets each world whose hares are all caught. The world keeps its count of catches and its random number
/// generator, so its next episode differs from the last.
fn reset_finished(worlds: &mut [Space], template: &Space) -> Result<usize, Error> {
    many::reset::<(Random, Caught)>(worlds, template, |_, world| world.view::<&Hare>().is_empty())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (schedule, template) =
        (Schedule::new().with(run_foxes).with(run_hares).with(catch), template());
    let mut worlds = blank_spaces("world", WORLDS);
    many::fork_into(&mut worlds, &template, |position| position as u64)?;
    let best = look_ahead(&worlds[0], &schedule)?;
    println!("looking ahead, the first fox should start with a move of {}", best.0);
    assert_eq!(best.0, 1, "two of the hares are that way");

    let (mut foxes, mut hares) = (Gathered::<Fox>::new(), Gathered::<Hare>::new());
    let (mut actions, mut episodes) = (Vec::new(), 0);
    for _ in 0..40 {
        foxes.gather(&worlds);
        hares.gather(&worlds);
        actions.clear();
        actions.extend(
            foxes.values().iter().enumerate().map(|(world, &fox)| chase(fox, hares.of(world))),
        );
        many::scatter(&mut worlds, &actions)?;
        schedule.run(&mut worlds, 1.0)?;
        episodes += reset_finished(&mut worlds, &template)?;
    }

    let caught: u32 =
        Gathered::<Caught>::new().gather_resource(&worlds).iter().map(|caught| caught.0).sum();
    println!(
        "in 40 steps of {WORLDS} worlds, {caught} hares were caught and {episodes} episodes ended"
    );
    assert!(episodes > WORLDS && caught as usize >= 3 * episodes);
    Ok(())
}
