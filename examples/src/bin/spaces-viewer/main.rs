//! `spaces-viewer`: opens levels, saves and scene files, to look at, to edit and to check.
//!
//! `document` opens a file and `pane` draws one. `window` puts panes side by side, next to the
//! `inspector`; `sightlines` answers `--views`.

mod document;
mod editor;
mod fly;
mod inspector;
mod pane;
mod picking;
mod preview;
mod sightlines;
mod views;
mod window;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;
use spaces_examples::{PICTURE_SIZE, WindowError, exit_code, picture, print, run_window};
use spaces_render::Assets;
use spaces_render::glam::Vec3;

use crate::document::Document;
use crate::fly::Flyer;
use crate::pane::{Pane, Viewport};
use crate::window::Viewer;

/// Opens levels (.glb, .gltf), scene files (.xml) and saves (any other name), side by side.
#[derive(Parser)]
#[command(name = "spaces-viewer", version)]
struct Options {
    /// What to open
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder that a scene's includes and scripts may come from [default: the scene's own]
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

fn main() -> ExitCode {
    exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    let mut assets = Assets::new();
    let open = |file: &PathBuf| Document::open(file, options.content.as_deref(), &mut assets);
    let mut documents: Vec<_> = options.files.iter().map(open).collect::<Result<_>>()?;

    if options.dump || options.views.is_some() {
        let [document] = &mut documents[..] else { bail!("--dump and --views take one file") };
        return print(match &options.views {
            Some(views) => sightlines::report(document.only_space()?, views)?,
            None => serde_json::to_string_pretty(&document.dump()?)?,
        });
    }

    let mut panes: Vec<_> =
        documents.into_iter().map(|document| Pane::new(document, &mut assets)).collect();
    for pane in &mut panes {
        pane.cull = !options.no_cull;
        if let Some((eye, target)) = options.eye.zip(options.target) {
            pane.flyer = Flyer::new(eye, target - eye, pane.flyer.speed);
        }
    }
    if let Some(path) = &options.png {
        return draw(&mut panes, &assets, path);
    }
    match run_window("spaces-viewer", &mut Viewer::new(panes, assets)) {
        Ok(()) => Ok(()),
        Err(WindowError::Failed(error)) => Err(error),
        Err(WindowError::Unavailable(error)) => {
            Err(error).context("cannot open a window (--png, --views and --dump need none)")
        }
    }
}

fn draw(panes: &mut [Pane], assets: &Assets, path: &Path) -> Result<()> {
    let whole = Viewport { corner: [0, 0], size: PICTURE_SIZE };
    for (viewport, pane) in whole.columns(panes.len()).zip(&mut *panes) {
        pane.viewport = viewport;
        pane.prepare(assets);
    }
    let views: Vec<_> = panes.iter().flat_map(Pane::views).collect();
    Ok(picture(assets, &views)?.save_png(path)?)
}
