//! `spaces-crypt`: a dungeon crawler for two players, or for as many bots as there are crypts.
//!
//! The module `parts` has the components, and `motion`, `combat`, `heroes`, `gait` and `paging` the systems. `places`
//! builds spaces from `files`, and `world` runs them. `interface` and `screen` show the game, and `play` puts it in a
//! window.
//!
//! | What | How | Where |
//! |---|---|---|
//! | The town, the battle and the crypts | A space each, all run by one plug-in. A thread builds the crypts while the town is played; a gate works once its crypt is there | `places.rs`, `world.rs` |
//! | The battle | It is drawn with the town by handing both spaces to one `cull`, and cannot reach the town | `field.xml`, `screen.rs` |
//! | Going through a gate | The hero, its bag and its pet are one subtree, which is transferred to the next space. A hook puts the hero, and what `Follows` it, at the entrance | `heroes.rs` |
//! | HUD and pause menu | Two more spaces, laid over the game as views, with `Text`. Pausing stops running the game's spaces, and sets the menu's state to `Open` | `interface.rs`, `hud.xml`, `menu.xml` |
//! | Rooms | glTF rooms and portals. The great hall holds most of the debris | `make_models.py`, `floor.rs` |
//! | Walls | Thin colliders along the rooms' sides. Creatures use `move_and_slide`, bots cast a ray to see, and shots are `Swept` | `walls.rs`, `motion.rs` |
//! | The lever | It refers to the path `/vault/door`, which resolves only once a hero comes near and the vault is loaded | `lever.luau`, `paging.rs` |
//! | Monsters | A `Spawner` places them in the great hall, 14 units from any hero. A script picks their prey, and Rust walks them there | `crypt.xml`, `creature.luau`, `motion.rs` |
//! | Walking and attacking | Each creature is an animated character, whose attack is masked to its chest. The bag is in a socket | `gait.rs`, `creature.luau` |
//! | Hits and loot | Collision events, heard by an observer in Rust and by `on_collision_began` in Luau | `combat.rs`, `loot.luau` |
//! | Sound | A hook on the `Sound` component sends its tone to an audio player, which depends only on the crate kira | `world.rs`, `speaker.rs` |
//! | Save, load and rewind | One save of all the game's spaces; a snapshot of them all each second | `world.rs` |
//!
//! `python3 examples/content/make_models.py` writes the glTF files of that folder. In a level, a locator called
//! `Pillar-spawn` stands for an instance of the prefab `Pillar`. Walking assumes that rooms are upright boxes with
//! no transform of their own.

mod combat;
mod files;
mod floor;
mod gait;
mod heroes;
mod interface;
mod motion;
mod paging;
mod parts;
mod places;
mod play;
mod screen;
mod speaker;
mod walls;
mod world;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use serde_json::json;
use spaces_ecs::Space;
use spaces_examples::{
    PICTURE_SIZE, WindowError, check_folder, exit_code, picture, print, progress_bar, run_window,
    thread_pool,
};

use crate::{interface::Interface, play::Play, screen::Painter, world::World};

const DEFAULT_FRAMES: u64 = 1000;

/// A crawler for two players on one keyboard. Without a window, bots play.
#[derive(Parser)]
#[command(name = "spaces-crypt", version, allow_negative_numbers = true)]
struct Options {
    /// Open no window, and let a bot play each crypt
    #[arg(long)]
    headless: bool,
    /// How many frames to run, at 60 to the second [default: 1000, or in a window until it is closed]
    #[arg(long, value_name = "N")]
    frames: Option<u64>,
    /// How many crypts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=2000))]
    crypts: u32,
    /// How many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Draw the last frame to this file
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// Let bots play, and print their results as one JSON object
    #[arg(long)]
    json: bool,
    /// Take the content from this folder, and reload it when it is edited
    #[arg(long, value_name = "DIR")]
    content: Option<PathBuf>,
    /// The quick save [default: crypt.save]; bots write it after their last frame, if it is given
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Go on from a save, which decides the crypts and the parties
    #[arg(long, value_name = "FILE")]
    load: Option<PathBuf>,
    /// Let bots play, and after their last frame rewind and play to the same point again
    #[arg(long)]
    rewind: bool,
}

fn main() -> ExitCode {
    exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    [&options.png, &options.save].into_iter().flatten().try_for_each(|path| check_folder(path))?;
    let pool = thread_pool(options.threads)?;
    if !(options.headless || options.json || options.rewind) {
        let mut world = start(options, &[0, 0])?;
        let save = options.save.as_deref().unwrap_or(Path::new("crypt.save"));
        let played =
            run_window("Spaces: crypt", &mut Play::new(&mut world, &pool, save, options.frames)?);
        match played {
            Ok(()) => return draw(&mut world, options),
            Err(WindowError::Failed(error)) => return Err(error),
            Err(WindowError::Unavailable(why)) => eprintln!("Bots play, without a window: {why}."),
        }
    }
    let parties: Vec<_> = (0..options.crypts.max(2)).map(|seat| seat % options.crypts).collect();
    let mut world = start(options, &parties)?;
    pool.install(|| serve(&mut world, options))?;
    draw(&mut world, options)
}

fn start(options: &Options, parties: &[u32]) -> Result<World> {
    let mut world = World::new(options.content.as_deref(), options.crypts, parties)?;
    if let Some(path) = &options.load {
        world.load(path)?;
    }
    Ok(world)
}

/// Lets the bots play, and prints how it went.
fn serve(world: &mut World, options: &Options) -> Result<()> {
    world.finish_building()?;
    let frames = options.frames.unwrap_or(DEFAULT_FRAMES);
    let (bar, started) = (progress_bar("playing", frames), Instant::now());
    for _ in 0..frames {
        if let Err(mistakes) = world.reload() {
            eprintln!("Not reloaded: {mistakes}");
        }
        if options.rewind {
            world.remember()?;
        }
        world.step([None; 2])?;
        bar.inc(1);
    }
    let ms_per_frame = started.elapsed().as_secs_f64() * 1e3 / frames.max(1) as f64;
    drop(bar);

    let (end, mut replayed) = (world.now(), 0);
    if options.rewind {
        world.rewind()?;
        replayed = end - world.now();
        (0..replayed).try_for_each(|_| world.step([None; 2]))?;
    }
    if let Some(path) = &options.save {
        world.save(path)?;
    }

    let tally = world.tally();
    let report = json!({
        "crypts": world.crypts(),
        "entities": world.spaces.iter().map(Space::len).sum::<usize>(),
        "frames": frames,
        "replayed": replayed,
        "threads": rayon::current_num_threads(),
        // Text, since many JSON readers round a number this large.
        "checksum": format!("{:016x}", world.spaces.checksum()?),
        "transfers": tally.transfers,
        "waves": tally.waves,
        "kills": tally.kills,
        "sounds": world.speaker.played(),
        "problems": world.problems,
        "ms_per_frame": (ms_per_frame * 1e3).round() / 1e3,
    });
    if options.json {
        return print(report);
    }
    let mut rows = report.as_object().into_iter().flatten();
    rows.try_for_each(|(name, value)| {
        print(format!("{name:<13}{:>17}", value.to_string().trim_matches('"')))
    })
}

fn draw(world: &mut World, options: &Options) -> Result<()> {
    let Some(path) = &options.png else { return Ok(()) };
    let (mut interface, mut painter) =
        (Interface::new(world.content.factory())?, Painter::new(world.assets())?);
    let (assets, views) = painter.views(world, &mut interface, PICTURE_SIZE, 0.0)?;
    Ok(picture(assets, &views)?.save_png(path)?)
}
