//! `spaces-viewer`: opens levels, saves and scene files, to look at, to edit and to check.
//!
//! The module `document` opens a file and `pane` draws one. `window` puts panes side by side, between the inspector's
//! panels; `clips` plays a model; `sightlines` answers `--views`, and `poses` answers `--poses`.

mod clips;
mod document;
mod fly;
mod framing;
mod pane;
mod picking;
mod poses;
mod preview;
mod sightlines;
mod views;
mod window;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;
use spaces_examples::{
    PICTURE_SIZE, WindowError, exit_code, picture, print, run_window, typesetter,
};
use spaces_render::glam::Vec3;
use spaces_render::{Assets, Typesetter};

use crate::document::Document;
use crate::pane::{Pane, Viewport};
use crate::window::Viewer;

/// Opens levels (.glb, .gltf), scene files (.xml) and saves (any other name), side by side.
#[derive(Parser)]
#[command(name = "spaces-viewer", version)]
struct Options {
    /// What to open
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder that the files which a scene or a model names may come from [default: its own]
    #[arg(long, value_name = "DIR")]
    content: Option<PathBuf>,
    /// Draw a picture, and open no window
    #[arg(long, value_name = "FILE", group = "output")]
    png: Option<PathBuf>,
    /// Print, as JSON, the rooms kept for each view in this file; needs no adapter
    #[arg(long, value_name = "FILE", group = "output")]
    views: Option<PathBuf>,
    /// Print the entities as JSON, or else the mistakes; needs no adapter
    #[arg(long, group = "output")]
    dump: bool,
    /// Print, as JSON, the name, length and marks of each of a model's clips; needs no adapter
    #[arg(long, group = "output")]
    clips: bool,
    /// Print, as JSON, the box, area and centroid of a model at each {clip, time} in this file; needs no adapter
    #[arg(long, value_name = "FILE", group = "output")]
    poses: Option<PathBuf>,
    /// Play this clip of a model, by its name or its position from 0
    #[arg(long, conflicts_with_all = ["views", "dump", "clips", "poses"])]
    clip: Option<String>,
    /// Start this many seconds into the clip, by default the first, or into a scene
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with_all = ["views", "dump", "clips", "poses"])]
    time: Option<f32>,
    /// Print, as JSON, the matches of a query such as 'Parent($child, /hall)'; needs no adapter
    #[arg(long, value_name = "TEXT", group = "output")]
    query: Option<String>,
    /// A font for text, ahead of the built-in ones; may be repeated
    #[arg(long, value_name = "FILE")]
    font: Vec<PathBuf>,
    /// Draw everything, with no culling
    #[arg(long)]
    no_cull: bool,
    /// Where the camera starts [default: at the file's first camera, locator or room]
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true, requires = "target")]
    eye: Option<Vec3>,
    /// What the camera looks at
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true, requires = "eye")]
    target: Option<Vec3>,
}

fn point(text: &str) -> Result<Vec3> {
    let numbers = text.split(',').map(|number| number.trim().parse());
    match numbers.collect::<Result<Vec<f32>, _>>().as_deref() {
        Ok(&[x, y, z]) if Vec3::new(x, y, z).is_finite() => Ok(Vec3::new(x, y, z)),
        _ => bail!("expected three numbers, such as 1,2.5,-3"),
    }
}

fn seconds(text: &str) -> Result<f32> {
    match text.parse() {
        Ok(seconds @ 0.0..=86_400.0) => Ok(seconds),
        _ => bail!("expected a number of seconds from 0 to 86400"),
    }
}

fn main() -> ExitCode {
    exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    let mut assets = Assets::new();
    let open = |file: &PathBuf| {
        Document::open(file, options.content.as_deref(), options.dump, &mut assets)
    };
    let mut documents: Vec<_> = options.files.iter().map(open).collect::<Result<_>>()?;

    if let Some(text) = &options.query {
        let [document] = &mut documents[..] else { bail!("--query takes one file") };
        return print(serde_json::to_string_pretty(&document.matches(text)?)?);
    }
    if options.dump || options.views.is_some() {
        let [document] = &mut documents[..] else { bail!("--dump and --views take one file") };
        return print(match &options.views {
            Some(views) => sightlines::report(document.only_space()?, views)?,
            None => serde_json::to_string_pretty(&document.dump()?)?,
        });
    }

    if options.clips || options.poses.is_some() {
        let [Document { clips: Some(clips), .. }] = &documents[..] else {
            bail!("--clips and --poses take one .glb or .gltf file")
        };
        return print(match &options.poses {
            Some(file) => poses::report(clips, &assets, file)?,
            None => clips.list()?.to_string(),
        });
    }
    for document in &mut documents {
        if options.clip.is_some() || options.time.is_some() {
            document.start_at(options.clip.as_deref(), options.time.unwrap_or(0.0), &assets)?;
        } else if options.png.is_none() && document.is_character() {
            document.play(0, &assets);
        }
    }

    let mut typesetter = typesetter(&options.font)?;
    // In a window, the area between the inspector's panels is about square.
    let aspect =
        if options.png.is_some() { PICTURE_SIZE[0] as f32 / PICTURE_SIZE[1] as f32 } else { 1.0 };
    let aspect = aspect / documents.len() as f32;
    let mut panes = Vec::from_iter(
        documents.into_iter().map(|document| Pane::new(document, aspect, &mut assets)),
    );
    for pane in &mut panes {
        pane.cull = !options.no_cull;
        if let Some((eye, target)) = options.eye.zip(options.target) {
            pane.flyer = pane.flyer.widened().moved(eye, target - eye);
        }
    }
    if let Some(path) = &options.png {
        return draw(&mut panes, &mut assets, &mut typesetter, path);
    }
    match run_window("spaces-viewer", &mut Viewer::new(panes, assets, typesetter)) {
        Ok(()) => Ok(()),
        Err(WindowError::Failed(error)) => Err(error),
        Err(WindowError::Unavailable(error)) => Err(error)
            .context("cannot open a window (--png, --views, --dump and --query need none)"),
    }
}

fn draw(
    panes: &mut [Pane],
    assets: &mut Assets,
    typesetter: &mut Typesetter,
    path: &Path,
) -> Result<()> {
    let whole = Viewport { corner: [0, 0], size: PICTURE_SIZE };
    for (viewport, pane) in whole.columns(panes.len()).zip(&mut *panes) {
        pane.viewport = viewport;
        pane.prepare(assets, typesetter);
    }
    let views: Vec<_> = panes.iter().flat_map(Pane::views).collect();
    Ok(picture(assets, &views)?.save_png(path)?)
}
