//! One Luau state, set up so that a function can be run in it without trusting it.
//!
//! The *prelude* is `prelude.luau`, the library's own Luau code, which runs first in each state. A script's *top level*
//! is the code that runs when the script is loaded, and a *tick* is the unit of its budget.

use std::panic::resume_unwind;
use std::sync::{Arc, LazyLock};

use ahash::HashMap;
use mlua::chunk::{ChunkMode, Compiler};
use mlua::{
    Function, LightUserData, Lua, LuaOptions, RegistryKey, StdLib, Table, Value as Luau, VmState,
};
use smol_str::SmolStr;

use super::api::{Api, HeldPanic};
use super::bytecode::assignments;
use super::constants::{Files, Variables, advise, seal};
use super::convert::{Export, Tables};
use super::error::{Fault, excerpt, position};
use super::host::HostFunction;
use super::limits::Limits;
use super::meter::Meter;
use super::modules::Finder;
use super::raw::{Argument, Raw, weigher};
use super::world::{Handle, Loading, Tag, World};
use crate::{Entity, Value};
use parking_lot::Mutex;

const PRELUDE_NAME: &str = "spaces";

static PRELUDE: LazyLock<Vec<u8>> =
    LazyLock::new(|| compile(include_str!("prelude.luau")).expect("the prelude compiles"));

/// A script's global functions whose names begin with `on_`.
pub(super) type Handlers = HashMap<SmolStr, RegistryKey>;

type Noted = (Option<String>, Fault);

/// What a script's top level has defined.
pub(super) struct Loaded {
    pub handlers: Handlers,
    /// The names of its other global functions.
    pub others: Vec<SmolStr>,
    variables: Variables,
}

pub(super) struct Sandbox {
    pub lua: Lua,
    pub meter: Arc<Meter>,
    /// The space and all else that scripts reach. While a script runs, only a Rust function that it calls may lock
    /// this.
    pub world: Arc<Mutex<World>>,
    /// The prelude's cache of the names of component types and their fields.
    types: Table,
    /// The prelude's record of what the script that is loading has required.
    modules: Table,
    raw: Raw,
    /// The latest error and its file, recorded while Luau's stack still shows where it was raised.
    fault: Arc<Mutex<Option<Noted>>>,
    panic: Arc<HeldPanic>,
}

pub(super) fn compile(source: &str) -> Result<Vec<u8>, Fault> {
    // Luau would otherwise compile these calls to built-ins, which bypass the prelude's wrappers that charge the budget
    // for them.
    let compiler = Compiler::new().set_disabled_builtins(["tonumber", "unpack", "table.unpack"]);
    compiler.compile(source).map_err(|error| match error {
        mlua::Error::SyntaxError { message, .. } => {
            let message = excerpt(message.as_bytes());
            numbered(&message).unwrap_or_else(|| Fault::new(message))
        }
        other => Fault::new(other),
    })
}

/// Loads a file's bytecode. Returns the function that runs its top level, and the new table of globals that it runs in.
pub(super) fn chunk(lua: &Lua, file: &str, bytecode: &[u8]) -> mlua::Result<(Function, Table)> {
    let globals = lua.create_table()?;
    let fallback = lua.create_table_from([("__index", lua.globals())])?;
    fallback.raw_set("__metatable", "globals")?;
    globals.set_metatable(Some(fallback))?;
    // The standard library is frozen and `setfenv` is removed, so Luau may safely use its fast paths for built-in
    // functions.
    globals.set_safeenv(true);
    let chunk = lua.load(bytecode).set_name(format!("@{file}")).set_mode(ChunkMode::Binary);
    Ok((chunk.set_environment(globals.clone()).into_function()?, globals))
}

/// Reads a message of the form `LINE: cause`.
fn numbered(message: &str) -> Option<Fault> {
    let (line, cause) = message.split_once(": ")?;
    Some(Fault { line: Some(line.parse().ok()?), cause: cause.into() })
}

/// The message of a Rust error, without the traceback that mlua wraps it in.
fn explain(error: &mlua::Error) -> String {
    match error {
        mlua::Error::CallbackError { cause, .. } | mlua::Error::BadArgument { cause, .. } => {
            explain(cause)
        }
        mlua::Error::RuntimeError(message) => excerpt(message.as_bytes()),
        other => other.to_string(),
    }
}

/// Describes a value that has just been thrown. It calls no metamethod, which could fail in turn.
fn fault(lua: &Lua, thrown: &Luau) -> Noted {
    let message = match thrown {
        Luau::String(text) => excerpt(&text.as_bytes()),
        Luau::Error(error) => explain(error),
        Luau::Integer(number) => number.to_string(),
        Luau::Number(number) => number.to_string(),
        other => format!("error() was given a {} value", other.type_name()),
    };
    let (file, line) = position(lua).unzip();
    let placed = |name: &str| numbered(message.strip_prefix(name)?.strip_prefix(':')?);
    // Luau puts the file and line in front of its own messages, and that file may be the prelude.
    let in_prelude = || Some(Fault { line, ..placed(PRELUDE_NAME)? });
    let placed = file.as_deref().and_then(placed).or_else(in_prelude);
    let Fault { line, cause } = placed.unwrap_or(Fault { line, cause: message });
    (file, Fault { line, cause: advise(cause) })
}

impl Sandbox {
    pub fn new(limits: &Limits, functions: &[(SmolStr, HostFunction)]) -> Self {
        Self::build(limits, functions).expect("a new VM has no memory limit to fail on")
    }

    fn build(limits: &Limits, functions: &[(SmolStr, HostFunction)]) -> mlua::Result<Self> {
        let libraries = StdLib::TABLE
            | StdLib::STRING
            | StdLib::UTF8
            | StdLib::BIT
            | StdLib::MATH
            | StdLib::VECTOR;
        let lua = Lua::new_with(libraries, LuaOptions::new())?;
        lua.gc_stop();
        let meter = Arc::new(Meter::new(limits));
        let (world, panic) = (Arc::new(Mutex::new(World::new(meter.clone()))), Arc::default());

        let [inner, methods, space] =
            Api { lua: &lua, world: &world, panic: &panic }.build(functions)?;
        let explain = lua.create_function(|_, error: mlua::Error| Ok(explain(&error)))?;
        let prelude = lua.load(&PRELUDE[..]).set_name(format!("={PRELUDE_NAME}"));
        let (entity, view, types, modules): (Table, Table, Table, Table) =
            prelude.set_mode(ChunkMode::Binary).call((&inner, space, explain, weigher(&lua)?))?;
        lua.sandbox(true)?;

        let noted = Arc::<Mutex<Option<Noted>>>::default();
        let (note, counter) = (noted.clone(), meter.clone());
        let on_error = lua.create_function(move |lua, thrown: Luau| {
            *note.lock() = Some(fault(lua, &thrown));
            Ok(())
        })?;
        lua.set_interrupt(move |lua| {
            counter.tick(lua).map(|()| VmState::Continue).map_err(mlua::Error::runtime)
        });
        let raw = Raw::new(&lua, &world, on_error)?;
        raw.bind([&entity, &view, &types, &methods, &inner])?;
        lua.set_type_metatable::<LightUserData>(Some(entity));
        meter.pace(&lua);
        lua.set_memory_limit(meter.memory.saturating_mul(2))?;
        Ok(Self { lua, meter, world, types, modules, raw, fault: noted, panic })
    }

    /// Runs a script's top level, in globals of its own and with no way to reach the space. What it
    /// builds is constant from then on.
    pub fn load(&mut self, file: &str, bytecode: &[u8], finder: Finder) -> Result<Loaded, Fault> {
        let (chunk, globals) = chunk(&self.lua, file, bytecode).map_err(Fault::new)?;
        let chunk = self.lua.create_registry_value(chunk).map_err(Fault::new)?;
        let access = self.world.lock().access.take();
        let files = Files::from_iter([(file.into(), assignments(bytecode))]);
        self.world.lock().loading = Some(Loading { finder, files });
        self.meter.start(&self.lua, 0);
        let outcome = self.call(file, &chunk, [Argument::Nil, Argument::Nil]);
        self.modules.clear().expect("the record is not frozen");
        let Loading { files, .. } = self.world.lock().loading.take().expect("it was just set");
        self.world.lock().access = access;
        outcome?;
        let variables = seal(&self.lua, &globals, &files).map_err(Fault::new)?;

        let (mut handlers, mut others) = (Handlers::default(), Vec::new());
        // The values are read as `Luau` and not as `Function`, because mlua ends the iteration at the first pair that
        // it cannot convert.
        for pair in globals.pairs::<String, Luau>() {
            let (name, Luau::Function(function)) = pair.map_err(Fault::new)? else { continue };
            if name.starts_with("on_") {
                let key = self.lua.create_registry_value(function).map_err(Fault::new)?;
                handlers.insert(name.into(), key);
            } else {
                others.push(name.into());
            }
        }
        if handlers.is_empty() {
            return Err(Fault::new("the script has no handler: a global function such as on_step"));
        }
        Ok(Loaded { handlers, others, variables })
    }

    /// Calls a handler for an entity, and adds the ticks that it uses to `spent`, the total of the entity's behaviour.
    #[inline]
    pub fn call_handler(
        &mut self,
        (file, script, handler): (&str, &Loaded, &RegistryKey),
        entity: Entity,
        argument: &Value,
        spent: &mut u32,
    ) -> Result<(), Fault> {
        self.meter.start(&self.lua, *spent);
        let mut world = self.world.lock();
        let this = Argument::Entity(Handle::new(Tag::HOME, &world.home, entity));
        let argument = match argument {
            Value::None => Ok(Argument::Nil),
            Value::Float(number) => Ok(Argument::Number(*number)),
            other => {
                Export { lua: &self.lua, world: &mut world, tag: Tag::HOME, tables: Tables::Open }
                    .value(other)
                    .and_then(|value| Ok(Argument::Other(self.lua.create_registry_value(value)?)))
                    .map_err(Fault::new)
            }
        };
        drop(world);
        let mut outcome = argument.and_then(|argument| self.call(file, handler, [this, argument]));
        if let count @ 1.. = script.variables.len() {
            let restored = script.variables.restore(&mut self.raw, file);
            outcome = outcome.and(restored).and(self.meter.charge(count).map_err(Fault::new));
        }
        *spent = self.meter.spent();
        outcome
    }

    #[inline]
    fn call(
        &mut self,
        file: &str,
        function: &RegistryKey,
        arguments: [Argument; 2],
    ) -> Result<(), Fault> {
        if self.raw.call(function, arguments) { Ok(()) } else { Err(self.failure(file)) }
    }

    #[cold]
    fn failure(&self, file: &str) -> Fault {
        // An error in a module gets the module's name, or its line would be taken for a line of the script.
        let fault = self.fault.lock().take().map(|(at, fault)| match at {
            Some(module) if module != file => Fault::new(fault.in_file(&module)),
            _ => fault,
        });
        if let Some(panic) = self.panic.lock().take() {
            resume_unwind(panic);
        }
        // Recording a fault fails only when memory has run out.
        let mut fault = fault.unwrap_or_else(|| Fault::new("not enough memory"));
        if fault.cause.ends_with("not enough memory") {
            fault.cause = self.out_of_memory();
            self.meter.collect(&self.lua);
        }
        fault
    }

    pub fn out_of_memory(&self) -> String {
        format!("not enough memory: a space's scripts may keep {} KiB", self.meter.memory >> 10)
    }

    /// Makes scripts look up the names of types again.
    pub fn forget_types(&self) {
        self.types.clear().expect("the cache is not frozen");
    }
}
