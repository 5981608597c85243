//! Fast paths, written against Luau's C API, for the three things that every step does many times: counting a *tick*
//! (one unit of a script's budget), calling a handler, and reading or writing a component's field. Through mlua they
//! cost several times as much. Measuring a table's allocated size and accessing an upvalue are here too, since mlua
//! cannot do those.
//!
//! A *view* is the proxy table by which a script reaches a component, such as `self.Health`. `prelude.luau` defines its
//! layout.
//!
//! Each function handles only the common case, and hands any other, errors included, to the safe code that does
//! the whole job. Luau may unwind from any of its functions, so none is called while a value with a destructor
//! is alive, and no Rust panic is allowed to unwind into Luau.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicPtr};

use mlua::ffi::{self, lua_State, lua_upvalueindex};
use mlua::{Function, IntoLuaMulti, Lua, RegistryKey, Table};

use super::error::Outcome;
use super::meter::Meter;
use super::world::{Handle, World};
use crate::Value;
use parking_lot::Mutex;

/// How many KiB the heap may grow or shrink by before the meter checks the memory limit again.
const UNSEEN_KIB: u32 = 16;
const TICKS_PER_ACCESS: usize = 2;

/// The data that the C functions here need. They find it through `lua_getthreaddata`.
struct Shared {
    meter: Arc<Meter>,
    world: Arc<Mutex<World>>,
    /// The interrupt that mlua had set.
    tick: unsafe extern "C-unwind" fn(*mut lua_State, c_int),
    seen_kib: AtomicI32,
}

/// An argument of a handler.
pub(super) enum Argument {
    Nil,
    Number(f64),
    Entity(Handle),
    Other(RegistryKey),
}

pub(super) struct Raw {
    /// Keeps `state` alive. The state owns the [`Shared`].
    lua: Lua,
    /// The main thread, which is the only one: scripts have no coroutines.
    state: AtomicPtr<lua_State>,
    on_error: RegistryKey,
}

impl Raw {
    /// Installs the fast paths in a Luau state. The state must have an interrupt set already, and from now on must be
    /// used only by the owner of the returned value.
    pub fn new(lua: &Lua, world: &Arc<Mutex<World>>, on_error: Function) -> mlua::Result<Self> {
        let mut state = ptr::null_mut();
        // SAFETY: the closure leaves the stack alone.
        unsafe { lua.exec_raw::<()>((), |main| state = main) }?;
        // SAFETY: the state is alive, and no script is running in it.
        let callbacks = unsafe { &mut *ffi::lua_callbacks(state) };
        let tick = callbacks.interrupt.replace(interrupt).expect("the interrupt is set");
        let meter = world.lock().meter.clone();
        let shared = Arc::new(Shared { meter, world: world.clone(), tick, seen_kib: 0.into() });
        // SAFETY: as above. The next line keeps the pointer valid for as long as scripts can run.
        unsafe { ffi::lua_setthreaddata(state, Arc::as_ptr(&shared).cast_mut().cast()) };
        lua.set_app_data(shared);
        Ok(Self {
            lua: lua.clone(),
            state: state.into(),
            on_error: lua.create_registry_value(on_error)?,
        })
    }

    /// Adds the C functions below to the prelude's metatables for entities and views. `inner` has the safe functions
    /// that they fall back to.
    pub fn bind(&self, [entity, view, types, methods, inner]: [&Table; 5]) -> mlua::Result<()> {
        let safe = |name: &str| inner.raw_get::<Function>(name);
        entity
            .raw_set("__index", self.closure(component, (safe("has")?, methods, types, view))?)?;
        view.raw_set("__index", self.closure(read, (safe("read")?, types))?)?;
        view.raw_set("__newindex", self.closure(write, (safe("write")?, types))?)
    }

    fn closure(
        &self,
        body: ffi::lua_CFunction,
        upvalues: impl IntoLuaMulti,
    ) -> mlua::Result<Function> {
        // SAFETY: the stack holds just the upvalues, which the closure takes the place of.
        unsafe {
            self.lua.exec_raw(upvalues, |state| {
                ffi::lua_pushcclosure(state, body, ffi::lua_gettop(state))
            })
        }
    }

    /// Calls a function, and returns whether it succeeded. If it raised an error, `on_error` has been called with that.
    #[inline]
    pub fn call(&mut self, function: &RegistryKey, arguments: [Argument; 2]) -> bool {
        let state = *self.state.get_mut();
        // SAFETY: `&mut self` means that nothing else uses the state, so it is at its outermost
        // level, which has room for 20 values. Of these functions only `lua_pcall` can fail, and
        // it does not unwind. Any number is a valid index into the registry.
        unsafe {
            let top = ffi::lua_gettop(state);
            let push = |key: &RegistryKey| {
                _ = ffi::lua_rawgeti(state, ffi::LUA_REGISTRYINDEX, key.id().into())
            };
            push(&self.on_error);
            push(function);
            for argument in &arguments {
                match argument {
                    Argument::Nil => ffi::lua_pushnil(state),
                    Argument::Number(number) => ffi::lua_pushnumber(state, *number),
                    Argument::Entity(handle) => {
                        ffi::lua_pushlightuserdata(state, handle.to_pointer())
                    }
                    Argument::Other(key) => push(key),
                }
            }
            let status = ffi::lua_pcall(state, 2, 0, top + 1);
            ffi::lua_settop(state, top);
            status == ffi::LUA_OK
        }
    }

    /// Sets a function's upvalue, counted from 0, and says whether it held another value. It allocates
    /// nothing, so it works even after a handler has run out of memory.
    pub fn restore_upvalue(
        &mut self,
        function: &RegistryKey,
        position: u8,
        value: &RegistryKey,
    ) -> bool {
        let (state, number) = (*self.state.get_mut(), c_int::from(position) + 1);
        // SAFETY: as in `call`, and none of these functions can fail. `lua_getupvalue` checks that there is
        // such a function and upvalue, and pushes nothing if not.
        unsafe {
            let top = ffi::lua_gettop(state);
            ffi::lua_rawgeti(state, ffi::LUA_REGISTRYINDEX, function.id().into());
            ffi::lua_rawgeti(state, ffi::LUA_REGISTRYINDEX, value.id().into());
            let mut is_changed = false;
            if !ffi::lua_getupvalue(state, -2, number).is_null() {
                let equal = |a, b| ffi::lua_rawequal(state, a, b) != 0;
                let both_nan = !equal(-1, -1) && !equal(-2, -2);
                is_changed = !equal(-1, -2) && !both_nan;
                ffi::lua_pop(state, 1);
                // The upvalue is set even if it compares equal, since equal values can differ, as 0 and -0 do.
                ffi::lua_setupvalue(state, -2, number);
            }
            ffi::lua_settop(state, top);
            is_changed
        }
    }
}

/// # Safety
/// `state` is one that [`Raw::new`] took over, and is running a script.
unsafe fn shared<'a>(state: *mut lua_State) -> &'a Shared {
    // SAFETY: the caller's contract.
    unsafe { &*ffi::lua_getthreaddata(state).cast() }
}

impl Shared {
    /// Charges for an access and tries it. `None` means that the safe code must repeat it, to produce the
    /// error.
    #[inline]
    fn attempt<R>(&self, access: impl FnOnce(&mut World) -> Outcome<R>) -> Option<R> {
        let run =
            || self.meter.try_charge(TICKS_PER_ACCESS).then(|| access(&mut self.world.lock()).ok());
        catch_unwind(AssertUnwindSafe(run)).ok()??
    }
}

unsafe extern "C-unwind" fn interrupt(state: *mut lua_State, collecting: c_int) {
    if collecting >= 0 {
        return;
    }
    // SAFETY: Luau calls this from a script, and the arguments go on to `tick` as they came.
    unsafe {
        let (shared, kib) = (shared(state), ffi::lua_gc(state, ffi::LUA_GCCOUNT, 0));
        if kib.abs_diff(shared.seen_kib.load(Relaxed)) >= UNSEEN_KIB || !shared.meter.try_charge(1)
        {
            (shared.tick)(state, collecting);
            shared.seen_kib.store(ffi::lua_gc(state, ffi::LUA_GCCOUNT, 0), Relaxed);
        }
    }
}

/// `entity[name]`: a method, a view of a component, or nil.
unsafe extern "C-unwind" fn component(state: *mut lua_State) -> c_int {
    let [has, methods, types, view] = [1, 2, 3, 4].map(lua_upvalueindex);
    // SAFETY: Luau calls this with room for 20 values, and with the upvalues that `bind` gave. Every value that a
    // `lua_raw*` function accesses as a table is known or checked to be one.
    unsafe {
        ffi::lua_settop(state, 2);
        ffi::lua_pushvalue(state, 2);
        if ffi::lua_rawget(state, methods) != ffi::LUA_TNIL {
            return 1;
        }
        ffi::lua_pushvalue(state, 2);
        ffi::lua_gettable(state, types);
        ffi::luaL_checktype(state, 4, ffi::LUA_TTABLE);
        ffi::lua_rawgeti(state, 4, 1);
        let handle = Handle::from_pointer(ffi::lua_tolightuserdata(state, 1));
        let ty = ffi::lua_tonumber(state, 5) as usize;
        let found = shared(state).attempt(|world| world.has(handle, ty)).unwrap_or_else(|| {
            [has, 1, 5].into_iter().for_each(|index| ffi::lua_pushvalue(state, index));
            ffi::lua_call(state, 2, 1);
            ffi::lua_toboolean(state, -1) != 0
        });
        if !found {
            return 0;
        }
        ffi::lua_createtable(state, 2, 0);
        for (item, index) in [(1, 1), (2, 2)] {
            ffi::lua_pushvalue(state, index);
            ffi::lua_rawseti(state, -2, item);
        }
        ffi::lua_pushvalue(state, view);
        ffi::lua_setmetatable(state, -2);
        1
    }
}

/// With `view, name, value` on the stack, pushes the view's entity at index 4 and the field's number at index 6, and
/// returns both.
///
/// # Safety
/// `state` is in a call of a C function that has pushed nothing, and whose second upvalue is the table of types.
#[inline]
unsafe fn locate(state: *mut lua_State) -> (Handle, usize) {
    // SAFETY: the caller's contract. The view is checked to be a table, and its items may be anything.
    unsafe {
        ffi::lua_settop(state, 3);
        ffi::luaL_checktype(state, 1, ffi::LUA_TTABLE);
        ffi::lua_rawgeti(state, 1, 1);
        ffi::lua_rawgeti(state, 1, 2);
        ffi::lua_gettable(state, lua_upvalueindex(2));
        ffi::lua_pushvalue(state, 2);
        ffi::lua_gettable(state, 5);
        (
            Handle::from_pointer(ffi::lua_tolightuserdata(state, 4)),
            ffi::lua_tonumber(state, 6) as usize,
        )
    }
}

/// Calls the first upvalue with what [`locate`] pushed and the value, and returns its result.
///
/// # Safety
/// `state` is as `locate` left it.
#[cold]
unsafe fn fall_back(state: *mut lua_State) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        [lua_upvalueindex(1), 4, 6, 3]
            .into_iter()
            .for_each(|index| ffi::lua_pushvalue(state, index));
        ffi::lua_call(state, 3, 1);
    }
    1
}

/// The values that need no allocation in either Rust or Luau.
enum Plain {
    Flag(bool),
    Number(f64),
    Vector([f32; 3]),
}

/// `view[name]`
unsafe extern "C-unwind" fn read(state: *mut lua_State) -> c_int {
    // SAFETY: Luau calls this with room for 20 values, and with the upvalues that `bind` gave.
    unsafe {
        let (handle, field) = locate(state);
        let plain = shared(state).attempt(|world| {
            Ok(match world.read_field(handle, field)? {
                Value::Bool(flag) => Some(Plain::Flag(flag)),
                Value::Int(number) => {
                    i32::try_from(number).ok().map(|small| Plain::Number(small.into()))
                }
                Value::Float(number) => Some(Plain::Number(number)),
                Value::Vector(vector) => Some(Plain::Vector(vector)),
                _ => None,
            })
        });
        match plain.flatten() {
            Some(Plain::Flag(flag)) => ffi::lua_pushboolean(state, flag.into()),
            Some(Plain::Number(number)) => ffi::lua_pushnumber(state, number),
            Some(Plain::Vector([x, y, z])) => ffi::lua_pushvector(state, x, y, z),
            None => return fall_back(state),
        }
        1
    }
}

/// `view[name] = value`
unsafe extern "C-unwind" fn write(state: *mut lua_State) -> c_int {
    // SAFETY: as in `read`. A vector has at least three floats.
    unsafe {
        let (handle, field) = locate(state);
        let plain = match ffi::lua_type(state, 3) {
            ffi::LUA_TBOOLEAN => Plain::Flag(ffi::lua_toboolean(state, 3) != 0),
            ffi::LUA_TNUMBER => Plain::Number(ffi::lua_tonumber(state, 3)),
            ffi::LUA_TVECTOR => {
                Plain::Vector(ffi::lua_tovector(state, 3).cast::<[f32; 3]>().read())
            }
            _ => return fall_back(state),
        };
        let written = shared(state).attempt(|world| {
            let value = match plain {
                Plain::Flag(flag) => Value::Bool(flag),
                // A whole number becomes an integer, as in mlua, so that the fast and the safe path give the
                // same value.
                Plain::Number(number) if (number as i64 as f64).to_bits() == number.to_bits() => {
                    Value::Int(number as i64)
                }
                Plain::Number(number) => Value::Float(number),
                Plain::Vector(vector) => Value::Vector(vector),
            };
            world.write_field(handle, field, &value)
        });
        if written.is_some() { 0 } else { fall_back(state) }
    }
}

/// A function's upvalue, counted from 0; `nil` if it has no such upvalue.
pub(super) fn upvalue(lua: &Lua, function: &Function, position: u8) -> mlua::Result<mlua::Value> {
    // SAFETY: the stack holds just the function and has room for one more value. Only that one is left.
    unsafe {
        lua.exec_raw(function, |state| {
            ffi::lua_getupvalue(state, 1, c_int::from(position) + 1);
            ffi::lua_remove(state, 1);
        })
    }
}

/// The position of a Luau function in the bytecode of its file.
pub(super) fn function_number(lua: &Lua, function: &Function) -> mlua::Result<usize> {
    // SAFETY: a `lua_Debug` holds only integers and raw pointers.
    let mut info: ffi::lua_Debug = unsafe { std::mem::zeroed() };
    // SAFETY: a negative level is an index into the stack, which holds the function. Option `p` pushes nothing.
    unsafe {
        lua.exec_raw::<()>(function, |state| {
            ffi::lua_getinfo(state, -1, c"p".as_ptr(), &raw mut info);
        })
    }?;
    usize::try_from(info.bytecodeid).map_err(mlua::Error::external)
}

/// A function that gives a table's allocated size in bytes, used or not, and 0 for any other value. Luau has no
/// API for that, so the function measures how much a copy of the table adds to the heap.
pub(super) fn weigher(lua: &Lua) -> mlua::Result<Function> {
    unsafe extern "C-unwind" fn weigh(state: *mut lua_State) -> c_int {
        // SAFETY: Luau calls this with a live state and room on its stack, and the value is checked to be a table.
        unsafe {
            let before = ffi::lua_totalbytes(state, -1);
            if ffi::lua_type(state, 1) == ffi::LUA_TTABLE {
                ffi::lua_clonetable(state, 1);
            }
            let bytes = ffi::lua_totalbytes(state, -1).saturating_sub(before);
            ffi::lua_pushnumber(state, bytes as f64);
        }
        1
    }
    // SAFETY: `weigh` pushes the one result that it reports, and holds nothing with a destructor.
    unsafe { lua.create_c_function(weigh) }
}
