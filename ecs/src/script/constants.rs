//! Makes everything that a script's top level, the code that runs when it is loaded, has built constant.
//!
//! A VM is not part of a fork, a save or a checksum, so a rollback would not undo what a handler had stored in it. Once
//! the top level has run, every table that its globals lead to is therefore frozen. Luau cannot freeze an upvalue (a
//! captured local), so each upvalue that some code assigns to is compared with its original value after each handler,
//! and restored.

use std::ffi::c_void;

use ahash::{HashMap, HashSet};
use mlua::{Function, Lua, RegistryKey, Table, Value as Luau};

use super::bytecode::Assignments;
use super::error::Fault;
use super::raw::{Raw, function_number, upvalue};

/// Luau's error message for a write to a frozen table.
const FROZEN: &str = "attempt to modify a readonly table";

const ADVICE: &str = "keep state in a component, where a rollback or a save finds it";

/// For each file that a top level has run, the upvalues that its functions assign to, if the bytecode could be
/// read.
pub(super) type Files = HashMap<String, Option<Vec<Assignments>>>;

/// If `message` is Luau's error for a write to a frozen table, appends advice on what to do instead.
pub(super) fn advise(message: String) -> String {
    if !message.ends_with(FROZEN) {
        return message;
    }
    format!(
        "{message}: globals, tables made at the top level and tables read from a field are constant; \
         use a local of the handler or a table.clone, and {ADVICE}"
    )
}

/// An upvalue that a handler could change, and the value that the top level left in it.
struct Variable {
    function: RegistryKey,
    /// Its position among the function's upvalues, from 0.
    upvalue: u8,
    value: RegistryKey,
    kind: Kind,
}

enum Kind {
    /// A local, which this line of this file assigns to.
    Local { file: String, line: Option<u32> },
    /// The position of an iterator of `string.gmatch`.
    Iterator,
}

/// The variables of one script's top level, including its modules.
pub(super) struct Variables(Vec<Variable>);

impl Variables {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Undoes what a handler of `script` has done to the variables. Returns an error if it had changed any.
    #[cold]
    pub fn restore(&self, raw: &mut Raw, script: &str) -> Result<(), Fault> {
        let mut changed = None;
        for Variable { function, upvalue, value, kind } in &self.0 {
            if raw.restore_upvalue(function, *upvalue, value) {
                changed.get_or_insert(kind);
            }
        }
        match changed {
            None => Ok(()),
            Some(Kind::Iterator) => Err(Fault::new(format!(
                "a handler cannot advance an iterator that was made at the top level; \
                 make it in the handler, and {ADVICE}"
            ))),
            Some(Kind::Local { file, line }) => {
                let cause = format!(
                    "a handler cannot change a local that was made at the top level; \
                     use a local of the handler, and {ADVICE}"
                );
                let fault = Fault { line: *line, cause };
                Err(if file == script { fault } else { Fault::new(fault.in_file(file)) })
            }
        }
    }
}

/// Freezes every table that can be reached from a script's globals, and lists the reachable variables that a
/// handler could change.
pub(super) fn seal(lua: &Lua, globals: &Table, files: &Files) -> mlua::Result<Variables> {
    // The standard library is frozen already, and leads to nothing of a script's.
    let seen = HashSet::from_iter([lua.globals().to_pointer()]);
    let mut walk = Walk { lua, files, seen, unvisited: lua.create_table()?, variables: Vec::new() };
    walk.reach(Luau::Table(globals.clone()))?;
    loop {
        match walk.unvisited.raw_pop()? {
            Luau::Table(table) => walk.visit_table(&table)?,
            Luau::Function(function) => walk.visit_function(&function)?,
            _ => return Ok(Variables(walk.variables)),
        }
    }
}

struct Walk<'a> {
    lua: &'a Lua,
    files: &'a Files,
    seen: HashSet<*const c_void>,
    /// A stack. It is a Luau table because mlua limits how many values Rust may hold at once.
    unvisited: Table,
    variables: Vec<Variable>,
}

impl Walk<'_> {
    fn reach(&mut self, value: Luau) -> mlua::Result<()> {
        if (value.is_table() || value.is_function()) && self.seen.insert(value.to_pointer()) {
            self.unvisited.raw_push(value)?;
        }
        Ok(())
    }

    fn visit_table(&mut self, table: &Table) -> mlua::Result<()> {
        table.set_readonly(true);
        if let Some(metatable) = table.metatable() {
            // Make a weak table strong. It would lose entries at a garbage collection, whose timing depends on how long
            // the VM has run, and so differs in a replay.
            if !metatable.raw_get::<Luau>("__mode")?.is_nil() {
                metatable.set_readonly(false);
                metatable.raw_set("__mode", Luau::Nil)?;
                metatable.set_readonly(true);
            }
            self.reach(Luau::Table(metatable))?;
        }
        table.for_each(|key, value| {
            self.reach(key)?;
            self.reach(value)
        })
    }

    fn visit_function(&mut self, function: &Function) -> mlua::Result<()> {
        let info = function.info();
        let Some(globals) = function.environment() else {
            // A function with no environment is a C function. Of those that a script can get, only an iterator of
            // `string.gmatch` has a number for an upvalue: its position in the text, which each call changes.
            for position in 0..info.num_upvalues {
                let value = upvalue(self.lua, function, position)?;
                if value.is_integer() || value.is_number() {
                    self.watch(function, position, value, Kind::Iterator)?;
                }
            }
            return Ok(());
        };
        // Only scripts have source names that begin with `@`. Any other function belongs to `prelude.luau`, the
        // library's own Luau code, whose upvalues are caches that must stay writable.
        let Some(file) = info.source.as_deref().and_then(|source| source.strip_prefix('@')) else {
            return Ok(());
        };
        self.reach(Luau::Table(globals))?;
        let number = function_number(self.lua, function)?;
        let assignments =
            self.files.get(file).and_then(|functions| functions.as_ref()?.get(number));
        for position in 0..info.num_upvalues {
            let value = upvalue(self.lua, function, position)?;
            let line = assignments.and_then(|lines| lines.get(&position).copied());
            // Where the bytecode could not be read, any upvalue may be assigned to.
            if line.is_some() || assignments.is_none() {
                let kind = Kind::Local { file: file.into(), line };
                self.watch(function, position, value.clone(), kind)?;
            }
            self.reach(value)?;
        }
        Ok(())
    }

    fn watch(
        &mut self,
        function: &Function,
        upvalue: u8,
        value: Luau,
        kind: Kind,
    ) -> mlua::Result<()> {
        let function = self.lua.create_registry_value(function)?;
        let value = self.lua.create_registry_value(value)?;
        self.variables.push(Variable { function, upvalue, value, kind });
        Ok(())
    }
}
