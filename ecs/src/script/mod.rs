//! Behaviours written in Luau, with a sandboxed VM for each space that has any.
//!
//! Make one [`Scripts`] for the content, and give its [plug-in](Scripts::plugin) to the schedule. A [`Behaviour`]
//! attaches a script to an entity. A script's *top level* is the code that runs when it is loaded, and its *handlers*
//! are the functions that the library calls, such as `on_step`. The manual's page on scripts has all that a script can
//! call.
//!
//! | Layer | Modules |
//! |---|---|
//! | state | `behaviour`, `timers` and `backlog` with its `remains` are forked and saved; all the rest is rebuilt |
//! | limits | `limits` defines them, and `meter` enforces them |
//! | what a script reaches | `world`, through `convert`, `api`, `host` and `prelude.luau` |
//! | running one function | `sandbox`, with the unsafe shortcuts of `raw` |
//! | keeping state out of the VM | `constants`, which reads `bytecode` |
//! | running handlers in order | `inbox`, `vm`, `run` |
//! | setting up | `config`, `scripts`, `checker`, `modules` |
//!
//! A VM is not saved or forked, and every restore or load replaces it with a new one. For replays to agree, no state
//! inside a VM may affect what a script does. That is why a cache costs the same budget on a hit and a miss, a script's
//! top level cannot reach the space, and what the top level builds is constant.

mod api;
mod backlog;
mod behaviour;
mod bytecode;
mod checker;
mod config;
mod constants;
mod convert;
mod error;
mod host;
mod inbox;
mod limits;
mod meter;
mod modules;
mod raw;
mod remains;
mod run;
mod sandbox;
mod scripts;
mod timers;
mod vm;
mod world;

pub use behaviour::Behaviour;
pub use error::ScriptError;
pub use host::Call;
pub use limits::Limits;
pub use run::{run_director, run_scripts, script_memory};
pub use scripts::Scripts;
