//! How long glTF levels take to load, and how long culling takes from each of a list of camera positions (*views*).
//!
//! `cargo bench -p spaces-benches --bench levels -- [FILE…]` takes glTF files, each with its views in
//! `NAME.views.json`. By default it takes those in `../shared/levels`, beside the repository.
//!
//! It reports how the cost varies from view to view, which criterion would average away.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use spaces_ecs::{Entity, Space};
use spaces_render::{Assets, Level};
use spaces_spatial::{Found, Frustum, SpatialIndex, update_index};

/// How many times each view is timed. Its cost is the median of those times.
const ROUNDS: usize = 51;

#[path = "../../examples/src/bin/spaces-viewer/views.rs"]
mod views;

fn main() -> Result<()> {
    // Cargo passes `--bench`.
    let named =
        std::env::args_os().skip(1).filter(|arg| !arg.as_encoded_bytes().starts_with(b"--"));
    let mut files: Vec<PathBuf> = named.map(PathBuf::from).collect();
    if files.is_empty() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/levels");
        files.extend(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        files.retain(|path| path.extension().is_some_and(|extension| extension == "glb"));
        files.sort();
    }
    if files.is_empty() {
        println!("No levels to time: name some glTF files, each with a NAME.views.json beside it.");
        return Ok(());
    }
    println!("{:28}{:>8}{:>22}{:>22}", "", "open", "rooms, µs a view", "objects, µs a view");
    println!("{:28}{:>8}{:>14}{:>8}{:>14}{:>8}", "level", "ms", "median", "99%", "median", "99%");
    let mut all = Times::default();
    for file in &files {
        all.iter_mut().zip(measure(file)?).for_each(|(all, times)| all.extend(times));
    }
    print!("{:36}", "all views");
    finish_line(&all);
    Ok(())
}

/// For each view, the time to find its rooms and the time to find its objects.
type Times = [Vec<Duration>; 2];

fn measure(file: &Path) -> Result<Times> {
    let views = file.with_extension("views.json");
    let frusta = read_views(&views).with_context(|| views.display().to_string())?;

    let start = Instant::now();
    let (level, mut space, mut assets) = (Level::open(file)?, Space::new("level"), Assets::new());
    level.add_assets(&mut assets);
    level.spawn(&mut space, "level")?;
    update_index(&mut space);
    print!(
        "{:28}{:>8}",
        file.file_name().unwrap_or_default().display(),
        start.elapsed().as_millis()
    );

    let index: &SpatialIndex = space.resource().context("the space has no index")?;
    let times = [SpatialIndex::visible_rooms, SpatialIndex::cull]
        .map(|query| time_views(&frusta, |frustum, found| query(index, frustum, found)));
    finish_line(&times);
    Ok(times)
}

fn finish_line(times: &Times) {
    for times in times {
        let [median, worst] =
            [50, 99].map(|percent| percentile(times, percent).as_secs_f64() * 1e6);
        print!("{median:>14.1}{worst:>8.1}");
    }
    println!();
}

fn read_views(path: &Path) -> Result<Vec<Frustum>> {
    let views: views::Views = serde_json::from_slice(&std::fs::read(path)?)?;
    let cameras = views.cameras().map_err(anyhow::Error::msg)?;
    ensure!(!cameras.is_empty(), "it has no views");
    Ok(cameras.iter().map(|(camera, ())| camera.frustum()).collect())
}

/// The median time of a query for each view. The views are timed in rotation, so that the branch predictor cannot learn
/// any one of them.
fn time_views(frusta: &[Frustum], query: impl Fn(&Frustum, &mut Found<Entity>)) -> Vec<Duration> {
    let (mut found, mut times) = (Found::new(), vec![Vec::new(); frusta.len()]);
    for _ in 0..ROUNDS {
        for (frustum, times) in frusta.iter().zip(&mut times) {
            found.clear();
            let start = Instant::now();
            query(black_box(frustum), &mut found);
            times.push(start.elapsed());
            black_box(&found.ids);
        }
    }
    times.iter().map(|times| percentile(times, 50)).collect()
}

fn percentile(times: &[Duration], percent: usize) -> Duration {
    *times.to_vec().select_nth_unstable((times.len() * percent).div_ceil(100) - 1).1
}
