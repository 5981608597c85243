//! What the programs share: a window with an egui overlay, off-screen pictures, and command-line helpers. It is not
//! part of the public API.
#![doc(hidden)]

#[cfg(all(doctest, feature = "scripts"))]
mod manual;
mod overlay;
mod program;
mod timings;
mod window;

#[cfg(feature = "scripts")]
pub use program::typesetter;
pub use program::{
    PICTURE_SIZE, check_folder, exit_code, picture, print, progress_bar, thread_pool,
};
pub use timings::Timings;
pub use window::{App, Screen, WindowError, run_window};
