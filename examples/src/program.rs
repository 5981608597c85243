//! What every program does on a command line: threads, progress, a picture, output and errors.

use std::{
    fmt::Display,
    io::{self, Write},
    num::NonZeroUsize,
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::{ThreadPool, ThreadPoolBuilder};
use spaces_render::{Assets, Gpu, GpuError, Renderer, Texture, View};

/// The size of the pictures that the programs write.
pub const PICTURE_SIZE: [u32; 2] = [1600, 900];

const MAX_THREADS: usize = 1024;

/// A pool of this many threads, or of one for each core.
pub fn thread_pool(threads: Option<NonZeroUsize>) -> Result<ThreadPool> {
    let threads = threads.map_or(0, NonZeroUsize::get);
    ensure!(threads <= MAX_THREADS, "{threads} threads are too many: the limit is {MAX_THREADS}");
    ThreadPoolBuilder::new().num_threads(threads).build().context("cannot start the threads")
}

/// A bar on standard error, which shows only on a terminal and is wiped when dropped.
pub fn progress_bar(label: &'static str, len: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left")
        .expect("a valid template");
    ProgressBar::new(len)
        .with_style(style)
        .with_message(label)
        .with_finish(ProgressFinish::AndClear)
}

/// Checks that the file's folder exists, so that a long run does not fail only at its end.
pub fn check_folder(path: &Path) -> Result<()> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(
        folder.is_dir(),
        "cannot write {}: there is no folder {}",
        path.display(),
        folder.display()
    );
    ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
    Ok(())
}

/// Opens a device and draws one picture of [`PICTURE_SIZE`].
pub fn picture(assets: &Assets, views: &[View<'_>]) -> Result<Texture, GpuError> {
    let gpu = Gpu::headless()?;
    Renderer::new(&gpu.device, &gpu.queue).picture(assets, views, PICTURE_SIZE)
}

/// Prints a line. Unlike `println!`, it does not panic when a reader such as `head` closes the
/// pipe.
pub fn print(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Reports a program's error on one line, with its causes and no backtrace.
pub fn exit_code(result: Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

/// A typesetter with these font files, and after them egui's own fonts.
#[cfg(feature = "scripts")]
pub fn typesetter(files: &[std::path::PathBuf]) -> Result<spaces_render::Typesetter> {
    let read = |file: &std::path::PathBuf| {
        std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
    };
    let own = egui::FontDefinitions::default();
    let own = own.families[&egui::FontFamily::Monospace]
        .iter()
        .map(|name| Ok((*own.font_data[name].font).as_ref().to_vec()));
    let fonts = files.iter().map(read).chain(own).collect::<Result<Vec<_>>>()?;
    spaces_render::Typesetter::new(fonts).context("a font is not a TrueType or OpenType file")
}
