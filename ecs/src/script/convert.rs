//! Converts between Luau's values and [`Value`]s.
//!
//! Every item and field that is converted is charged to the script's budget, in *ticks*. So a table that refers to
//! another many times over cannot expand without limit. No metamethod is called, so no script code runs while the
//! `World` is locked.

use mlua::{FromLua, IntoLua, Lua, Table, Value as Luau, Vector};
use smol_str::SmolStr;

use super::error::Outcome;
use super::world::{Handle, Tag, World};
use crate::{Entity, Value};

const MAX_DEPTH: u32 = 128;
const MAX_WORD: usize = 1024;
/// The largest integer up to which a Luau number, an `f64`, holds every integer exactly.
const MAX_EXACT: u64 = 1 << 53;
const TICKS_PER_PART: usize = 4;
const BYTES_PER_TICK: usize = 16;

// The values of `kind` in the metatable of a converted table. See `table_of`.
const MAP: &str = "map";
const PARTIAL_MAP: &str = "partial map";
const EMPTY_LIST: &str = "empty list";

/// A name or a path that a script gives.
pub(super) struct Word(pub SmolStr);

impl FromLua for Word {
    fn from_lua(value: Luau, _: &Lua) -> mlua::Result<Self> {
        let fault = match value {
            Luau::String(text) if text.as_bytes().len() <= MAX_WORD => {
                return Ok(Self((*text.to_str()?).into()));
            }
            Luau::String(_) => format!("a name has at most {MAX_WORD} bytes"),
            other => format!("expected a name, found {}", other.type_name()),
        };
        Err(mlua::Error::runtime(fault))
    }
}

/// Whether a script may change the tables that it gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tables {
    Open,
    /// A table that is read from a component's field is only a copy. Freezing it makes a write to it an error, rather
    /// than a write that is silently lost.
    Frozen,
}

fn descend(depth: u32) -> Outcome<u32> {
    if depth == MAX_DEPTH {
        return Err(format!("a table is nested more than {MAX_DEPTH} deep, or holds itself").into());
    }
    Ok(depth + 1)
}

/// Converts `Value`s to Luau values. Any entities in them belong to the space that `tag` identifies.
pub(super) struct Export<'a> {
    pub lua: &'a Lua,
    pub world: &'a mut World,
    pub tag: Tag,
    pub tables: Tables,
}

impl Export<'_> {
    #[inline]
    pub fn value(&mut self, value: &Value) -> Outcome<Luau> {
        self.nested(value, 0)
    }

    fn nested(&mut self, value: &Value, depth: u32) -> Outcome<Luau> {
        Ok(match value {
            Value::None => Luau::Nil,
            Value::Bool(flag) => Luau::Boolean(*flag),
            Value::Int(number) if number.unsigned_abs() > MAX_EXACT => {
                self.text(&number.to_string())?
            }
            Value::Int(number) => Luau::Number(*number as f64),
            Value::Float(number) => Luau::Number(*number),
            Value::Vector([x, y, z]) => Luau::Vector(Vector::new(*x, *y, *z)),
            Value::Text(text) | Value::BigInt(text) => self.text(text)?,
            Value::Key(key) => self.text(key.as_str())?,
            Value::Entity(entity) => {
                Handle::new(self.tag, self.world.space(self.tag)?, *entity).into_lua(self.lua)?
            }
            some if some.inside_some().is_some() => Luau::Nil,
            Value::Variant(name, inner) if **inner == Value::None => self.text(name)?,
            Value::Variant(name, inner) => self.table([(&**name, &**inner)], depth)?,
            Value::Struct(fields) => {
                self.table(fields.iter().map(|(name, value)| (&**name, value)), depth)?
            }
            Value::List(items) if items.is_empty() => {
                self.table_of((1..).zip(items), Some(EMPTY_LIST), depth)?
            }
            Value::List(items) => self.table((1..).zip(items), depth)?,
            Value::Map(entries) => {
                let keys = entries.iter().map(|(key, _)| self.nested(key, descend(depth)?));
                let keys = keys.collect::<Outcome<Vec<_>>>()?;
                // A script sees every handle that is not valid in this space as the same dangling handle. If two keys
                // are such handles, they collide and the table loses an entry, so it is marked as partial.
                let nowhere = Handle::new(self.tag, self.world.space(self.tag)?, Entity::DANGLING);
                let nowhere = nowhere.into_lua(self.lua)?;
                let is_whole = keys.iter().filter(|&key| *key == nowhere).count() < 2;
                let entries = keys.into_iter().zip(entries.iter().map(|(_, value)| value));
                self.table_of(entries, Some(if is_whole { MAP } else { PARTIAL_MAP }), depth)?
            }
        })
    }

    fn text(&self, text: &str) -> Outcome<Luau> {
        self.world.meter.charge(text.len() / BYTES_PER_TICK)?;
        Ok(Luau::String(self.lua.create_string(text)?))
    }

    fn table<'v>(
        &mut self,
        entries: impl IntoIterator<Item = (impl IntoLua, &'v Value)>,
        depth: u32,
    ) -> Outcome<Luau> {
        self.table_of(entries, None, depth)
    }

    /// What a Luau table cannot represent goes into its metatable, so that it converts back to the same `Value`:
    /// - `kind`: that it is a map, an empty list, or a map in which different keys became the same Luau key.
    /// - `nils`: its keys whose values are `nil`, each with the number of `Some`s around the `None`, as in
    ///   `Some(None)`.
    /// - `exact`: its entries whose Luau type is misleading. Those are integers too large for a Luau number, which
    ///   become strings, and, in a map, floats with no fraction, which would come back as integers.
    fn table_of<'v>(
        &mut self,
        entries: impl IntoIterator<Item = (impl IntoLua, &'v Value)>,
        kind: Option<&str>,
        depth: u32,
    ) -> Outcome<Luau> {
        let (table, mut nils, mut exact) = (self.lua.create_table()?, Vec::new(), Vec::new());
        for (key, value) in entries {
            self.world.meter.charge(TICKS_PER_PART)?;
            let is_ambiguous = match value {
                Value::Int(number) => number.unsigned_abs() > MAX_EXACT,
                Value::BigInt(_) => true,
                Value::Float(number) => kind.is_some() && number.fract() == 0.0,
                _ => false,
            };
            match self.nested(value, descend(depth)?)? {
                Luau::Nil => {
                    let inner =
                        std::iter::successors(value.inside_some(), |some| some.inside_some());
                    nils.push((key, inner.count()));
                }
                shown if is_ambiguous => {
                    let key = key.into_lua(self.lua)?;
                    table.raw_set(&key, &shown)?;
                    exact.push((key, shown));
                }
                shown => table.raw_set(key, shown)?,
            }
        }
        if kind.is_some() || !nils.is_empty() || !exact.is_empty() {
            let meta = self.lua.create_table_from([("kind", kind)])?;
            if !nils.is_empty() {
                meta.raw_set("nils", self.lua.create_table_from(nils)?)?;
            }
            if !exact.is_empty() {
                meta.raw_set("exact", self.lua.create_table_from(exact)?)?;
            }
            table.set_metatable(Some(meta))?;
        }
        table.set_readonly(self.tables == Tables::Frozen);
        Ok(Luau::Table(table))
    }
}

#[inline]
pub(super) fn import(world: &mut World, lua: &Lua, value: Luau) -> Outcome<Value> {
    import_nested(world, lua, value, 0)
}

fn import_nested(world: &mut World, lua: &Lua, value: Luau, depth: u32) -> Outcome<Value> {
    Ok(match value {
        Luau::Nil => Value::None,
        Luau::Boolean(flag) => Value::Bool(flag),
        Luau::Integer(number) => Value::Int(number),
        Luau::Number(number) => Value::Float(number),
        Luau::Vector(vector) => Value::Vector([vector.x(), vector.y(), vector.z()]),
        Luau::String(text) => {
            world.meter.charge(text.as_bytes().len() / BYTES_PER_TICK)?;
            Value::from(&*text.to_str().map_err(|_| "only UTF-8 text can leave a script")?)
        }
        Luau::LightUserData(_) => Value::Entity(world.entity(Handle::from_lua(value, lua)?)?.1),
        Luau::Table(table) => import_table(world, lua, &table, descend(depth)?)?,
        other => return Err(format!("a {} cannot leave a script", other.type_name()).into()),
    })
}

/// Parses text as an integer, if that integer is too wide for a script to hold as a number.
pub(super) fn wide_integer(text: &Value) -> Option<Value> {
    let Value::Text(digits) = text else { return None };
    match digits.parse::<i128>() {
        Ok(number) => (number.unsigned_abs() > MAX_EXACT.into()).then(|| Value::integer(number)),
        Err(_) => digits.parse::<u128>().ok().map(Value::integer),
    }
}

fn import_table(world: &mut World, lua: &Lua, table: &Table, depth: u32) -> Outcome<Value> {
    // A *view*, such as `self.Health`, is a proxy table for a component, and converts to the component's value.
    // `prelude.luau` defines its layout: the entity, and then the type's name.
    if table.metatable().is_some_and(|meta| meta.raw_get("is_view").unwrap_or(false)) {
        let ty = super::api::find_type(world, &table.raw_get::<Word>(2)?.0)?;
        let mut value = world.read(table.raw_get(1)?, ty)?;
        let mut ticks = 0;
        value.visit_mut(|part| {
            let bytes = if let Value::Text(text) = part { text.len() } else { 0 };
            ticks += TICKS_PER_PART + bytes / BYTES_PER_TICK;
        });
        return world.meter.charge(ticks).map(|()| value);
    }
    let (mut entries, meta) = (Vec::new(), table.metatable());
    let nils = meta.as_ref().and_then(|meta| meta.raw_get::<Table>("nils").ok());
    let exact = meta.as_ref().and_then(|meta| meta.raw_get::<Table>("exact").ok());
    let kind = meta.and_then(|meta| meta.raw_get::<mlua::LuaString>("kind").ok());
    let is = |name: &str| kind.as_ref().is_some_and(|kind| *kind == name);
    if is(PARTIAL_MAP) {
        return Err("a map with several keys of other spaces cannot leave a script".into());
    }
    let given = table.pairs::<Luau, Luau>().map(|entry| (entry, false));
    for (entry, is_nil) in
        given.chain(nils.iter().flat_map(Table::pairs).map(|entry| (entry, true)))
    {
        world.meter.charge(TICKS_PER_PART)?;
        let (key, value) = entry?;
        if key.is_table() {
            return Err("a table with tables for keys cannot leave a script".into());
        }
        let value = match is_nil {
            false
                if let Some(exact) = &exact
                    && exact.raw_get::<Luau>(&key)? == value =>
            {
                match import_nested(world, lua, value, depth)? {
                    Value::Int(number) => Value::Float(number as f64),
                    other => wide_integer(&other).unwrap_or(other),
                }
            }
            false => import_nested(world, lua, value, depth)?,
            true if !table.raw_get::<Luau>(&key)?.is_nil() => continue,
            true => (0..value.as_u32().unwrap_or(0).min(MAX_DEPTH))
                .fold(Value::None, |inner, _| inner.some()),
        };
        entries.push((import_nested(world, lua, key, depth)?, value));
    }
    if entries.is_empty() && is(EMPTY_LIST) {
        return Ok(Value::List(Vec::new()));
    }
    let len = entries.len() as i64;
    let position = |key: &Value| if let Value::Int(number) = key { *number } else { 0 };
    Ok(if entries.iter().all(|(key, _)| matches!(key, Value::Text(_))) {
        Value::from_fields(entries.into_iter().filter_map(|entry| match entry {
            (Value::Text(name), value) => Some((name, value)),
            _ => None,
        }))
    } else if !is(MAP) && entries.iter().all(|(key, _)| (1..=len).contains(&position(key))) {
        entries.sort_by_key(|(key, _)| position(key));
        Value::List(entries.into_iter().map(|(_, value)| value).collect())
    } else {
        Value::Map(entries)
    })
}
