//! What all the spaces that use one [`Scripts`](super::Scripts) share.

use std::sync::Arc;

use ahash::HashMap;
use smol_str::SmolStr;

use super::error::{Fault, Outcome};
use super::host::HostFunction;
use super::limits::Limits;
use super::sandbox::compile;
use crate::prefab::Latest;
use crate::{Entity, Space, Value};
use parking_lot::Mutex;

/// Connects scripts to a Rust event type that is emitted at one entity.
#[derive(Clone)]
pub(super) struct AimedRoute {
    pub handler: SmolStr,
    pub observe: fn(&mut Space, handler: SmolStr),
    pub emit: fn(&mut Space, Entity, &Value) -> Outcome<()>,
}

/// Connects scripts to a Rust event type that is broadcast to all behaviours.
#[derive(Clone)]
pub(super) struct BroadcastRoute {
    pub handler: SmolStr,
    pub ty: crate::ComponentType,
    pub read: fn(&mut Space) -> Outcome<Vec<Value>>,
    pub send: fn(&mut Space, &Value) -> Outcome<()>,
}

pub(super) type Printer = dyn Fn(&str) + Send + Sync;

/// A script's text, and the bytecode that it compiles to.
pub(super) type Compiled = (Arc<str>, Arc<[u8]>);

#[derive(Clone)]
pub(super) struct Config {
    pub content: Latest,
    pub limits: Limits,
    pub aimed: Vec<AimedRoute>,
    pub broadcast: Vec<BroadcastRoute>,
    /// The handler names of all the events in `aimed` and `broadcast`. Each load uses them to warn of a script's
    /// handlers that nothing calls.
    pub handlers: Arc<Mutex<Vec<SmolStr>>>,
    pub functions: Vec<(SmolStr, HostFunction)>,
    pub print: Arc<Printer>,
    /// The bytecode of the latest version of each file, so that it is compiled once and not once for each VM.
    pub compiled: Arc<Mutex<HashMap<SmolStr, Compiled>>>,
}

impl Config {
    pub fn bytecode(&self, file: &str, source: &Arc<str>) -> Result<Arc<[u8]>, Fault> {
        let cached = self.compiled.lock().get(file).cloned();
        if let Some((_, bytecode)) = cached.filter(|(text, _)| Arc::ptr_eq(text, source)) {
            return Ok(bytecode);
        }
        let bytecode = Arc::<[u8]>::from(compile(source)?);
        self.compiled.lock().insert(file.into(), (source.clone(), bytecode.clone()));
        Ok(bytecode)
    }
}
