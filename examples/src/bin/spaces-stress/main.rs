//! `spaces-stress`: thousands of small living worlds, updated in parallel, culled, batched and drawn.
//!
//! Each world is one space, called a *tile*. The module `life` is the simulation and `populate` its starting state;
//! `world` runs all the tiles, and `demo` times a frame of them, in a window (`live`) or without. Under `mpirun`, each
//! process, or *rank*, does all this for its share of the tiles. `crowd` adds animated people, whose model and clips
//! are in `folk`.

mod art;
mod crowd;
mod demo;
mod flight;
mod folk;
mod life;
mod live;
mod memory;
mod offscreen;
mod populate;
mod report;
mod sculpt;
mod tile;
mod world;

use std::{
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;
use spaces_cluster::Job;
use spaces_examples::{
    PICTURE_SIZE, WindowError, check_folder, exit_code, picture, print, run_window, thread_pool,
};
use spaces_render::GpuError;

use crate::{art::Art, demo::Demo, live::Live, offscreen::Offscreen, world::World};

const DEFAULT_FRAMES: u64 = 300;
const PICTURE_ASPECT: f32 = PICTURE_SIZE[0] as f32 / PICTURE_SIZE[1] as f32;

/// Updates thousands of spaces in parallel, then culls, batches and draws them.
#[derive(Parser)]
#[command(name = "spaces-stress", version, allow_negative_numbers = true)]
struct Options {
    /// How many spaces
    #[arg(long, value_name = "N", default_value_t = 1000)]
    spaces: u32,
    /// How many entities in each space
    #[arg(long, value_name = "N", default_value_t = 1000)]
    entities: u32,
    /// How many animated folk walk on the islands, in all and besides those entities
    #[arg(long, value_name = "N", default_value_t = 0)]
    crowd: u32,
    /// How many frames to run [default: 300, or in a window until it is closed]
    #[arg(long, value_name = "N")]
    frames: Option<u64>,
    /// How many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The seed of everything random
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Open no window, even with a display
    #[arg(long)]
    headless: bool,
    /// Open no window, but draw every frame off screen, and time that too
    #[arg(long)]
    draw: bool,
    /// Where to draw the last frame [default without a window or --json: stress.png]
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    /// Save all spaces after the last frame
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Go on from a save, which decides the spaces, entities, crowd and seed
    #[arg(long, value_name = "FILE")]
    load: Option<PathBuf>,
    /// On every Nth frame, go back N frames and replay them
    #[arg(long, value_name = "N")]
    rollback: Option<NonZeroU32>,
}

fn main() -> ExitCode {
    let job = match Job::join() {
        Ok(job) => job,
        Err(error) => return exit_code(Err(error.into())),
    };
    let is_first = job.rank() == 0;
    match Options::try_parse().map(|options| run(&job, options)) {
        Err(usage) => {
            _ = is_first.then(|| usage.print());
            ExitCode::from(usage.exit_code() as u8)
        }
        // Every rank gets this error, so only the first rank prints it.
        Ok(Err(error)) if !is_first && error.is::<spaces_cluster::Error>() => ExitCode::FAILURE,
        Ok(result) => exit_code(result),
    }
}

fn run(job: &Job, options: Options) -> Result<()> {
    // Check the output folders now, so that a long run does not fail at its very end.
    let picture = if job.rank() == 0 { options.png.as_ref() } else { None };
    let written = [picture, options.save.as_ref()];
    job.agree(written.into_iter().flatten().try_for_each(|path| check_folder(path)))?;
    let (pool, art) = (job.agree(thread_pool(options.threads))?, Art::new());
    let mut offscreen = job.agree(options.draw.then(Offscreen::new).transpose())?;
    let world = pool.install(|| build(job, &options, &art))?;
    let mut demo = Demo::new(pool, art, world);

    let may_open_window = !options.headless && !options.draw && job.ranks() == 1;
    let windowed = may_open_window && run_in_window(&mut demo, options.frames)?;
    if !windowed {
        run_headless(&mut demo, options.frames.unwrap_or(DEFAULT_FRAMES), offscreen.as_mut())?;
    }
    if let Some(path) = &options.save {
        demo.pool.install(|| demo.world.save(path))?;
    }
    let report = report::report(&demo, offscreen.map(|screen| screen.adapter()), options.json)?;
    if job.rank() == 0 {
        print(report)?;
    }

    let default_png = (!windowed && !options.json).then(|| "stress.png".into());
    match options.png.or(default_png) {
        Some(path) => draw(&mut demo, &path),
        None => Ok(()),
    }
}

fn build(job: &Job, options: &Options, art: &Art) -> Result<World> {
    let copies = 1 + u32::from(options.rollback.is_some());
    let mut world = match &options.load {
        Some(path) => {
            job.agree(memory::check_save(path, copies, job.ranks()))?;
            World::load(job, path, art)?
        }
        None => {
            let Options { spaces, entities, crowd, seed, .. } = *options;
            job.agree(memory::check_size(spaces, entities, crowd, copies, job.ranks()))?;
            World::new(job, spaces, entities, crowd, seed, art)?
        }
    };
    if let Some(period) = options.rollback {
        world.roll_back_every(period)?;
    }
    Ok(world)
}

/// Returns whether there was a window to run in.
fn run_in_window(demo: &mut Demo, frames: Option<u64>) -> Result<bool> {
    match run_window("Spaces: stress demo", &mut Live::new(demo, frames)) {
        Ok(()) => Ok(true),
        Err(WindowError::Failed(error)) => Err(error),
        Err(WindowError::Unavailable(why)) => {
            eprintln!("Running without a window: {why}.");
            Ok(false)
        }
    }
}

fn run_headless(demo: &mut Demo, frames: u64, mut offscreen: Option<&mut Offscreen>) -> Result<()> {
    let bar = world::progress(demo.world.job(), "running", frames);
    for _ in 0..frames {
        demo.update()?;
        let camera = demo.camera(PICTURE_ASPECT);
        demo.cull_and_batch(&camera);
        if let Some(offscreen) = &mut offscreen {
            demo.draw(camera, offscreen)?;
        }
        bar.inc(1);
    }
    if frames == 0 {
        demo.cull_and_batch(&demo.camera(PICTURE_ASPECT));
    }
    Ok(())
}

fn draw(demo: &mut Demo, path: &Path) -> Result<()> {
    // Cull again for the picture, since the last frame may have been culled for a window with another aspect ratio, or
    // with a frozen frustum.
    let camera = demo.camera(PICTURE_ASPECT);
    match demo.world.job().ranks() {
        1 => demo.cull_and_batch(&camera),
        _ => demo.stage_all_ranks(&camera)?,
    }
    if demo.world.job().rank() > 0 {
        return Ok(());
    }
    match picture(&demo.art.assets, &demo.views(camera, 1.0)) {
        Err(why @ GpuError::NoAdapter(_)) => eprintln!("There is no picture: {why}."),
        picture => {
            picture?.save_png(path)?;
            eprintln!("Drew the last frame to {}.", path.display());
        }
    }
    Ok(())
}
