//! The Rust functions that scripts call to reach the space. `prelude.luau`, which runs first in each VM, exposes them
//! as globals and as methods of entities and spaces.
//!
//! The number beside each name in `build` is what a call costs in *ticks*, the unit of a script's budget. It is roughly
//! in proportion to the call's time. A `Tag` is the number by which a script refers to a space.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mlua::{
    FromLua, FromLuaMulti, Function, IntoLuaMulti, Lua, LuaString, Table, Value as Luau, Variadic,
};
use rand::RngExt;
use smol_str::SmolStr;

use super::behaviour::Behaviour;
use super::bytecode::assignments;
use super::convert::{Export, Tables, Word, import};
use super::error::{Outcome, excerpt, position};
use super::host::{Call, HostFunction};
use super::inbox::{Due, handler_of};
use super::sandbox::chunk;
use super::timers::{self, Timer};
use super::world::{Handle, Tag, World};
use crate::prefab::Prefab;
use crate::search::TextQuery;
use crate::{AnyComponent, ComponentType, Entity, Error, Key, Name, Random, Space, Types, Value};
use parking_lot::Mutex;

const TICKS_PER_ENTITY: usize = 16;

/// The names in the table `space` below, which the program's own functions may not take. `matches` is left out on
/// purpose: a program may have its own function of that name, which then replaces the built-in one.
pub(super) const SPACE_METHODS: [&str; 8] =
    ["name", "time", "step", "spawn", "find", "query", "broadcast", "resource"];

/// The payload of a Rust panic inside a function that a script called. It is stored here while the VM unwinds, and
/// resumed afterwards, since a script could otherwise catch it with `pcall`.
pub(super) type HeldPanic = Mutex<Option<Box<dyn Any + Send>>>;

pub(super) struct Api<'a> {
    pub lua: &'a Lua,
    pub world: &'a Arc<Mutex<World>>,
    pub panic: &'a Arc<HeldPanic>,
}

/// A space as a script holds it: a table whose first item is the tag.
impl FromLua for Tag {
    fn from_lua(value: Luau, _: &Lua) -> mlua::Result<Self> {
        let tag = value.as_table().and_then(|table| table.raw_get(1).ok());
        let fault = || mlua::Error::runtime("expected a space; methods are called with a colon");
        tag.map(Self).ok_or_else(fault)
    }
}

impl Api<'_> {
    fn function<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        ticks: usize,
        body: impl Fn(&mut World, &Lua, A) -> Outcome<R> + Send + 'static,
    ) -> mlua::Result<Function> {
        let (world, held) = (self.world.clone(), self.panic.clone());
        self.lua.create_function(move |lua, arguments| {
            let world = &mut *world.lock();
            let run = || world.meter.charge(ticks).and_then(|()| body(world, lua, arguments));
            let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
                *held.lock() = Some(panic);
                world.meter.cut_off();
                Err("panicked".into())
            });
            outcome.map_err(mlua::Error::runtime)
        })
    }

    /// All the functions, in three tables: the prelude's internal helpers, the methods of entities, and the methods of
    /// spaces.
    pub fn build(&self, functions: &[(SmolStr, HostFunction)]) -> mlua::Result<[Table; 3]> {
        macro_rules! table {
            ($($name:literal $ticks:literal $body:expr,)*) => {
                self.lua.create_table_from([$(($name, self.function($ticks, $body)?)),*])?
            };
        }
        let inner = table! {
            // These two are called only when the prelude's cache of names misses. They must cost no ticks, or a script
            // would use more budget in a new VM, as after a load, than in an old one.
            "number_type" 0 number_type,
            "number_field" 0 number_field,
            "has" 2 |world, _, (handle, ty)| world.has(handle, ty),
            "read" 2 read,
            "write" 2 write,
            "assign" 16 assign,
            "describe" 16 describe,
            "charge" 0 |world, _, ticks: f64| world.meter.charge(ticks as usize),
            "random" 2 random,
            "print" 1000 print,
            "visit" 8 |world, _, name: Word| Ok(world.visit(&name.0)?.map(|tag| tag.0)),
            "space_names" 8 space_names,
            "module" 64 module,
        };
        let entity = table! {
            "alive" 1 |world, _, handle| world.entity(handle).map(|(space, entity)| space.contains(entity)),
            "get" 8 get,
            "despawn" 8 despawn,
            "emit" 32 emit,
            "call" 32 call,
            "find" 16 find_from,
            "parent" 2 parent,
            "children" 8 children,
            "sources" 8 sources,
            "set_parent" 32 set_parent,
            "name" 4 name,
            "set_name" 32 set_name,
            "path" 16 path,
            "prefab" 4 prefab,
            "post" 64 post,
            "after" 32 |world, lua, given| set_timer(world, lua, given, false),
            "every" 32 |world, lua, given| set_timer(world, lua, given, true),
            "cancel" 16 cancel_timer,
        };
        let space = table! {
            "name" 4 |world, _, tag| Ok(world.space(tag)?.name().to_owned()),
            "time" 2 |world, _, tag| Ok(world.space(tag)?.time().elapsed()),
            "step" 2 |world, _, tag| Ok(world.space(tag)?.time().step() as f64),
            "spawn" 64 spawn,
            "find" 16 find,
            "query" 16 query,
            "matches" 64 matches,
            "broadcast" 32 broadcast,
            "resource" 8 resource,
        };
        for (number, (name, function)) in functions.iter().enumerate() {
            let function = function.clone();
            let body = move |world: &mut World, lua: &Lua, given| {
                host(world, lua, given, number, &function)
            };
            space.raw_set(name.as_str(), self.function(0, body)?)?;
        }
        Ok([inner, entity, space])
    }
}

pub(super) fn find_type(world: &World, name: &str) -> Outcome<ComponentType> {
    Ok(named(world.access()?.factory.types(), name)?)
}

fn named(types: &Types, name: &str) -> Result<ComponentType, Error> {
    types.written_as(name).map_or_else(|| types.find(name), Ok)
}

fn resource(world: &mut World, lua: &Lua, (tag, name): (Tag, Word)) -> Outcome<Luau> {
    let ty = find_type(world, &name.0)?;
    let value = match world.space(tag)?.read_resource(ty).transpose()? {
        // A resource with no data becomes an empty table, because nil means that there is no such resource.
        Some(Value::None) => Value::Struct(Vec::new()),
        value => value.unwrap_or_default(),
    };
    Export { lua, world, tag, tables: Tables::Frozen }.value(&value)
}

fn host(
    world: &mut World,
    lua: &Lua,
    (tag, given): (Tag, Variadic<Luau>),
    number: usize,
    function: &HostFunction,
) -> Outcome<Luau> {
    let arguments = given.into_iter().map(|argument| import(world, lua, argument));
    let arguments = &arguments.collect::<Outcome<Vec<_>>>()?;
    let is_first = world.called.insert((tag.0, number));
    let mut call = Call { space: world.space(tag)?, arguments, is_first, ticks: 32 };
    let (result, ticks) = (function(&mut call), call.ticks);
    world.meter.charge(ticks)?;
    Export { lua, world, tag, tables: Tables::Open }.value(&result?)
}

/// Finds a module for the prelude's `require`, and returns its file name and the function that runs it.
fn module(world: &mut World, lua: &Lua, path: Word) -> Outcome<(String, Function)> {
    let loading =
        world.loading.as_mut().ok_or("require can be used only at the top level of a script")?;
    let (name, bytecode) = (loading.finder)(&position(lua).unwrap_or_default().0, &path.0)?;
    loading.files.entry(name.clone()).or_insert_with(|| assignments(&bytecode));
    let (chunk, _) = chunk(lua, &name, &bytecode)?;
    Ok((name, chunk))
}

fn set_timer(
    world: &mut World,
    lua: &Lua,
    (handle, seconds, event, data): (Handle, f64, Word, Luau),
    repeats: bool,
) -> Outcome<()> {
    let (handler, data) = (handler_of(&event.0)?, import(world, lua, data)?);
    let (space, entity) = world.entity(handle)?;
    let period = repeats.then_some(seconds);
    timers::set(space, entity, Timer { handler: handler.clone(), left: seconds, period, data })?;
    // The timer that this replaces may have expired in this step without firing yet. Cancel that firing, or the new
    // timer would fire at once.
    world.due_timers.remove(&(entity, handler));
    Ok(())
}

fn cancel_timer(world: &mut World, _: &Lua, (handle, event): (Handle, Word)) -> Outcome<bool> {
    let (space, entity) = world.entity(handle)?;
    Ok(timers::cancel(space, entity, &handler_of(&event.0)?))
}

/// The `__index` metamethod of the prelude's cache of component types, which is called on a miss. It gives the type a
/// number and adds an entry for it: a table with that number as its first item, which in turn caches the numbers of the
/// type's fields.
fn number_type(world: &mut World, lua: &Lua, (types, name): (Table, Word)) -> Outcome<Table> {
    let ty = find_type(world, &name.0)?;
    let fields = lua.create_sequence_from([world.types.len()])?;
    world.types.push(ty);
    fields.set_metatable(types.metatable().map(|meta| meta.raw_get("of_fields")).transpose()?)?;
    types.raw_set(&*name.0, &fields)?;
    Ok(fields)
}

/// The `__index` metamethod of a type's entry in that cache. It gives a field a number, and caches it.
fn number_field(world: &mut World, _: &Lua, (fields, name): (Table, Word)) -> Outcome<usize> {
    let field = world.type_at(fields.raw_get(1)?)?.field(&name.0)?;
    fields.raw_set(&*name.0, world.fields.len())?;
    world.fields.push((field, name.0));
    Ok(world.fields.len() - 1)
}

fn read(world: &mut World, lua: &Lua, (handle, field): (Handle, usize)) -> Outcome<Luau> {
    let value = world.read_field(handle, field)?;
    if matches!(value, Value::Entity(Entity::DANGLING)) {
        return Ok(Luau::Nil);
    }
    Export { lua, world, tag: handle.tag, tables: Tables::Frozen }.value(&value)
}

fn write(
    world: &mut World,
    lua: &Lua,
    (handle, field, value): (Handle, usize, Luau),
) -> Outcome<()> {
    let value = import(world, lua, value)?;
    world.write_field(handle, field, &value).or_else(|error| match value {
        Value::None => world.write_field(handle, field, &Entity::DANGLING.into()).or(Err(error)),
        _ => Err(error),
    })
}

fn assign(world: &mut World, lua: &Lua, (handle, ty, value): (Handle, usize, Luau)) -> Outcome<()> {
    let (ty, removes, value) = (world.type_at(ty)?, value.is_nil(), import(world, lua, value)?);
    let (space, entity) = world.entity(handle)?;
    if !removes {
        space.insert_value(entity, ty, &value)?;
    } else if space.has_type(entity, ty) {
        space.remove_type(entity, ty)?;
    }
    Ok(())
}

fn get(world: &mut World, lua: &Lua, (handle, name): (Handle, Word)) -> Outcome<Luau> {
    let ty = find_type(world, &name.0)?;
    let value = match world.read(handle, ty)? {
        // A component with no data becomes an empty table and not nil, since assigning nil back to the entity would
        // remove the component.
        Value::None => Value::Struct(Vec::new()),
        value => value,
    };
    Export { lua, world, tag: handle.tag, tables: Tables::Open }.value(&value)
}

fn describe(world: &mut World, _: &Lua, handle: Handle) -> Outcome<String> {
    let (space, entity) = world.entity(handle)?;
    let text = space.subject(entity).to_string();
    world.meter.charge(text.len()).map(|()| text)
}

fn random(world: &mut World, _: &Lua, range: (Option<i64>, Option<i64>)) -> Outcome<f64> {
    let space = world.space(Tag::HOME)?;
    if space.resource::<Random>().is_none() {
        space.insert_resource(Random::default());
    }
    let random = space.resource_mut::<Random>().expect("it was just inserted");
    let range = match range {
        (None, _) => return Ok(random.random()),
        (Some(high), None) => 1..=high,
        (Some(low), Some(high)) => low..=high,
    };
    if range.is_empty() {
        return Err("math.random was given an empty interval".into());
    }
    Ok(random.random_range(range) as f64)
}

fn print(world: &mut World, lua: &Lua, text: LuaString) -> Outcome<()> {
    // Only handlers print. A script's top level runs again in every new VM, as after each load or restore, so its
    // output would be repeated confusingly.
    if let (Some(access), Some((file, line))) = (&world.access, position(lua)) {
        (access.config.print)(&format!("{file}:{line}: {}", excerpt(&text.as_bytes())));
    }
    Ok(())
}

fn space_names(world: &mut World, _: &Lua, (): ()) -> Outcome<Vec<String>> {
    world.meter.charge(4 * world.spaces()?.len())?;
    Ok(world.spaces()?.iter().map(|space| space.name().into()).collect())
}

/// Runs `change`, and charges for each entity that the space has gained or lost by it.
fn reshape<R>(
    world: &mut World,
    tag: Tag,
    change: impl FnOnce(&mut Space) -> Outcome<R>,
) -> Outcome<R> {
    let space = world.space(tag)?;
    let before = space.len();
    let result = change(space)?;
    let count = space.len().abs_diff(before);
    world.meter.charge(TICKS_PER_ENTITY * count).map(|()| result)
}

fn spawn(
    world: &mut World,
    lua: &Lua,
    (tag, prefab, given): (Tag, Option<Word>, Luau),
) -> Outcome<Handle> {
    let access = world.access()?;
    let (factory, limit) = (access.factory.clone(), access.config.limits.entities);
    let components = match import(world, lua, given)? {
        Value::Struct(components) => components,
        Value::None => Vec::new(),
        _ => {
            return Err(
                "expected a table of components by name, such as {Health = {hp = 3}}".into()
            );
        }
    };
    reshape(world, tag, |space| {
        if space.len() >= limit {
            return Err(format!("scripts cannot spawn into a space of {limit} entities").into());
        }
        let entity = match prefab {
            Some(prefab) if components.is_empty() => factory.spawn(space, &prefab.0)?,
            Some(prefab) => {
                let set = |all: Prefab, (name, fields): (std::borrow::Cow<str>, _)| {
                    all.set(&name, fields)
                };
                factory.spawn_with(
                    space,
                    &prefab.0,
                    &components.into_iter().fold(Prefab::new(), set),
                )?
            }
            None => {
                let made = components.iter().map(|(name, fields)| {
                    let made = AnyComponent::from_value(named(factory.types(), name)?, fields);
                    Ok(made.map_err(|error| format!("{name}: {error}"))?)
                });
                let made = made.collect::<Outcome<Vec<_>>>()?;
                let entity = space.spawn(());
                made.into_iter().try_for_each(|component| space.insert_any(entity, component))?;
                entity
            }
        };
        Ok(Handle::new(tag, space, entity))
    })
}

fn despawn(world: &mut World, _: &Lua, handle: Handle) -> Outcome<bool> {
    let (_, entity) = world.entity(handle)?;
    reshape(world, handle.tag, |space| Ok(space.despawn(entity).is_ok()))
}

fn post(world: &mut World, _: &Lua, (handle, to): (Handle, Word)) -> Outcome<()> {
    let (_, entity) = world.entity(handle)?;
    reshape(world, handle.tag, |space| Ok(space.post(entity, &to.0)?))
}

fn emit(
    world: &mut World,
    lua: &Lua,
    (handle, event, data): (Handle, Word, Luau),
) -> Outcome<bool> {
    let (handler, data) = (handler_of(&event.0)?, import(world, lua, data)?);
    let route = world.access()?.config.aimed.iter().find(|route| route.handler == handler);
    let emit = route.map(|route| route.emit);
    let (space, target) = world.entity(handle)?;
    if !space.contains(target) {
        return Ok(false);
    }
    match emit {
        Some(emit) => emit(space, target, &data)?,
        None => world.post(handle.tag, Due::Event { target, handler, data })?,
    }
    Ok(true)
}

fn broadcast(world: &mut World, lua: &Lua, (tag, event, data): (Tag, Word, Luau)) -> Outcome<()> {
    let (handler, data) = (handler_of(&event.0)?, import(world, lua, data)?);
    let route = world.access()?.config.broadcast.iter().find(|route| route.handler == handler);
    if let Some(send) = route.map(|route| route.send) {
        return send(world.space(tag)?, &data);
    }
    let behaviours = world.space(tag)?.view::<&Behaviour>().count();
    world.meter.charge(behaviours)?;
    world.post(tag, Due::Broadcast { handler, data })
}

fn call(
    world: &mut World,
    lua: &Lua,
    (handle, action, given): (Handle, Word, Variadic<Luau>),
) -> Outcome<Luau> {
    let arguments = given.into_iter().map(|argument| import(world, lua, argument));
    let arguments = arguments.collect::<Outcome<Vec<_>>>()?;
    let (space, entity) = world.entity(handle)?;
    let result = space.call(entity, &action.0, &arguments)?;
    Export { lua, world, tag: handle.tag, tables: Tables::Open }.value(&result)
}

fn find(world: &mut World, _: &Lua, (tag, path): (Tag, Word)) -> Outcome<Option<Handle>> {
    let space = world.space(tag)?;
    Ok(space.resolve(&Key::new(&path.0)).map(|found| Handle::new(tag, space, found)))
}

fn find_from(
    world: &mut World,
    _: &Lua,
    (handle, path): (Handle, Word),
) -> Outcome<Option<Handle>> {
    let ((space, entity), key) = (world.entity(handle)?, Key::new(&path.0));
    let found =
        if key.is_absolute() { space.resolve(&key) } else { space.resolve_from(entity, &key) };
    Ok(found.map(|found| Handle::new(handle.tag, space, found)))
}

fn list(world: &mut World, lua: &Lua, tag: Tag, entities: &[Entity]) -> Outcome<Table> {
    world.meter.charge(entities.len())?;
    let space = world.space(tag)?;
    Ok(lua.create_sequence_from(entities.iter().map(|&entity| Handle::new(tag, space, entity)))?)
}

fn query(world: &mut World, lua: &Lua, (tag, names): (Tag, Variadic<Word>)) -> Outcome<Table> {
    let types = names.iter().map(|name| find_type(world, &name.0)).collect::<Outcome<Vec<_>>>()?;
    world.meter.charge(4 * types.len())?;
    let found = world.space(tag)?.entities_with(&types);
    list(world, lua, tag, &found)
}

/// The matches of a text query, each as a table of entities by the names of the variables.
fn matches(
    world: &mut World,
    lua: &Lua,
    (tag, text, given): (Tag, LuaString, Luau),
) -> Outcome<Table> {
    const EXPECTED: &str = "expected a table of entities by variable, such as {me = self}";
    let given = import(world, lua, given)?;
    if !matches!(given, Value::None | Value::Struct(_)) {
        return Err(EXPECTED.into());
    }
    let given = given.fields().iter().map(|(name, value)| match *value {
        Value::Entity(entity) => Ok((&**name, entity)),
        _ => Err(EXPECTED),
    });
    let given = given.collect::<Result<Vec<_>, _>>()?;
    world.meter.charge(text.as_bytes().len())?;
    let query = TextQuery::parse(&text.to_str()?)?;

    let (factory, budget) = (world.access()?.factory.clone(), world.meter.left());
    let (found, steps) = query.run_within(world.space(tag)?, factory.types(), &given, budget);
    world.meter.charge(steps)?;
    let found = found?;
    world.meter.charge(4 * found.len())?;
    let space = world.space(tag)?;
    let list = lua.create_table_with_capacity(found.len(), 0)?;
    for entities in found.iter() {
        let handles = entities.iter().map(|&entity| Handle::new(tag, space, entity));
        list.raw_push(lua.create_table_from(query.variables().zip(handles))?)?;
    }
    Ok(list)
}

fn children(world: &mut World, lua: &Lua, handle: Handle) -> Outcome<Table> {
    let (space, entity) = world.entity(handle)?;
    let children = space.children(entity)?.to_vec();
    list(world, lua, handle.tag, &children)
}

fn sources(world: &mut World, lua: &Lua, (handle, name): (Handle, Word)) -> Outcome<Table> {
    let ty = find_type(world, &name.0)?;
    if !ty.is_relation() {
        return Err(format!("{} is not a relation", ty.name()).into());
    }
    let (space, entity) = world.entity(handle)?;
    let sources = Vec::from_iter(space.sources_of_type(entity, ty));
    list(world, lua, handle.tag, &sources)
}

fn parent(world: &mut World, _: &Lua, handle: Handle) -> Outcome<Option<Handle>> {
    let (space, entity) = world.entity(handle)?;
    Ok(space.parent(entity)?.map(|parent| Handle::new(handle.tag, space, parent)))
}

fn set_parent(
    world: &mut World,
    _: &Lua,
    (handle, parent): (Handle, Option<Handle>),
) -> Outcome<()> {
    let parent = parent.map(|parent| world.entity(parent).map(|(_, parent)| parent)).transpose()?;
    let (space, entity) = world.entity(handle)?;
    match parent {
        Some(parent) => space.set_parent(entity, parent)?,
        None => space.remove_parent(entity)?,
    }
    Ok(())
}

fn name(world: &mut World, _: &Lua, handle: Handle) -> Outcome<Option<String>> {
    Ok(world.read(handle, ComponentType::of::<Name>()).ok().map(|name| name.to()).transpose()?)
}

fn set_name(world: &mut World, _: &Lua, (handle, name): (Handle, Option<Word>)) -> Outcome<()> {
    let (space, entity) = world.entity(handle)?;
    match name {
        Some(name) => space.set_name(entity, &name.0)?,
        None => space.remove_name(entity)?,
    }
    Ok(())
}

fn path(world: &mut World, _: &Lua, handle: Handle) -> Outcome<Option<String>> {
    let (space, entity) = world.entity(handle)?;
    let path = space.path(entity);
    world.meter.charge(path.as_ref().map_or(0, String::len)).map(|()| path)
}

fn prefab(world: &mut World, _: &Lua, handle: Handle) -> Outcome<Option<String>> {
    let factory = world.access()?.factory.clone();
    let (space, entity) = world.entity(handle)?;
    Ok(factory.prefab_of(space, entity).map(Into::into))
}
