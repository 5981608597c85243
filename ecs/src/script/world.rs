//! All that a script can reach, and how it names spaces and entities.
//!
//! While scripts run, their space is moved into the `World`. That is how `'static` functions, which live as long as the
//! VM, reach a borrowed space without unsafe code. A *director* is a script that `run_director` runs with access to
//! other spaces, and those are moved in too.
//!
//! To a script an entity is a light userdata, a pointer-sized value. The low 48 bits are the entity's bits, and the
//! high 16 are the *tag*, a number for its space. So equal entities are equal values, cost no allocation, and as a
//! table's keys have the same order in every run.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ahash::{HashMap, HashSet};
use mlua::{FromLua, IntoLua, LightUserData, Lua};
use smol_str::SmolStr;

use super::backlog::MAX_WAITING;
use super::config::Config;
use super::constants::Files;
use super::error::Outcome;
use super::inbox::{Due, Inbox};
use super::meter::Meter;
use super::modules::Finder;
use super::remains::Remains;
use crate::prefab::Factory;
use crate::{ComponentType, Entity, Field, Space, Spaces, Value};

const _: () = assert!(usize::BITS == 64, "scripts need a 64-bit target");

/// Which space a script means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag(pub u16);

impl Tag {
    /// The script's own space.
    pub const HOME: Self = Self(0);
}

/// An entity as a script holds it.
#[derive(Clone, Copy)]
pub(super) struct Handle {
    pub tag: Tag,
    bits: u64,
}

impl Handle {
    #[inline]
    pub fn new(tag: Tag, space: &Space, entity: Entity) -> Self {
        Self { tag, bits: space.entity_to_bits(entity) }
    }

    #[inline]
    pub fn to_pointer(self) -> *mut c_void {
        ptr::without_provenance_mut(usize::from(self.tag.0) << 48 | self.bits as usize)
    }

    #[inline]
    pub fn from_pointer(pointer: *mut c_void) -> Self {
        let address = pointer.addr() as u64;
        Self { tag: Tag((address >> 48) as u16), bits: address & ((1 << 48) - 1) }
    }
}

impl IntoLua for Handle {
    #[inline]
    fn into_lua(self, _: &Lua) -> mlua::Result<mlua::Value> {
        Ok(mlua::Value::LightUserData(LightUserData(self.to_pointer())))
    }
}

impl FromLua for Handle {
    #[inline]
    fn from_lua(value: mlua::Value, _: &Lua) -> mlua::Result<Self> {
        let mlua::Value::LightUserData(LightUserData(pointer)) = value else {
            let found = value.type_name();
            let message =
                format!("expected an entity, found {found}; methods are called with a colon");
            return Err(mlua::Error::runtime(message));
        };
        Ok(Self::from_pointer(pointer))
    }
}

/// The configuration and content that a running handler may use. A script's top level does not get them.
pub(super) struct Access {
    pub config: Arc<Config>,
    pub factory: Factory,
}

/// The state for `require`, which only a script's top level may use.
pub(super) struct Loading {
    pub finder: Finder,
    /// The files that it has run so far.
    pub files: Files,
}

pub(super) struct World {
    pub meter: Arc<Meter>,
    pub access: Option<Access>,
    pub home: Space,
    pub abroad: Abroad,
    /// The despawned entity, only while its `on_despawn` runs.
    pub remains: Option<Box<Remains>>,
    /// The component types that scripts have named. Luau code refers to each by its index here.
    pub types: Vec<ComponentType>,
    /// The fields that scripts have named, each with its name. Luau code refers to each by its index here.
    pub fields: Vec<(Field, SmolStr)>,
    /// Only while a script's top level runs.
    pub loading: Option<Loading>,
    /// The timers that have run out and whose handlers have not been called yet. It is empty outside `run_scripts`.
    pub due_timers: HashSet<(Entity, SmolStr)>,
    /// The functions from `Scripts::function` that have been called in this run, each as the space's tag and the
    /// function's index.
    pub called: HashSet<(u16, usize)>,
}

/// The spaces that a director reaches besides its own. Each run of the director starts with a new value, so that the
/// tags do not depend on earlier runs, which a new VM would not have seen.
#[derive(Default)]
pub(super) struct Abroad {
    /// Only while the director runs.
    pub spaces: Option<Spaces>,
    /// Handlers to run in those spaces once the director is done.
    pub mail: Vec<(SmolStr, Due)>,
    /// The name of the space for each tag, from tag 1 on.
    visited: Vec<SmolStr>,
    tags: HashMap<SmolStr, Tag>,
}

const TOP_LEVEL: &str = "the space and math.random can be used only inside a handler";
const NO_DIRECTOR: &str = "other spaces can be reached only while a director runs";

impl Abroad {
    fn space(&mut self, tag: Tag) -> Outcome<&mut Space> {
        let spaces = self.spaces.as_mut().ok_or(NO_DIRECTOR)?;
        let name = self.visited.get(usize::from(tag.0) - 1).ok_or("that is not a space")?;
        Ok(spaces.get_mut(name)?)
    }

    fn tag(&mut self, name: &str) -> Outcome<Tag> {
        if let Some(&tag) = self.tags.get(name) {
            return Ok(tag);
        }
        let tag = u16::try_from(self.visited.len() + 1);
        let tag = Tag(tag.map_err(|_| "a director looked up too many spaces in one run")?);
        self.visited.push(name.into());
        self.tags.insert(name.into(), tag);
        Ok(tag)
    }
}

impl World {
    pub fn new(meter: Arc<Meter>) -> Self {
        Self {
            meter,
            access: None,
            home: Space::new(""),
            abroad: Abroad::default(),
            remains: None,
            types: Vec::new(),
            fields: Vec::new(),
            loading: None,
            due_timers: HashSet::default(),
            called: HashSet::default(),
        }
    }

    #[inline]
    pub fn access(&self) -> Outcome<&Access> {
        Ok(self.access.as_ref().ok_or(TOP_LEVEL)?)
    }

    #[inline]
    pub fn space(&mut self, tag: Tag) -> Outcome<&mut Space> {
        self.access()?;
        if tag == Tag::HOME { Ok(&mut self.home) } else { self.abroad.space(tag) }
    }

    /// Resolves a handle and a field's number to the space, the entity, and the field with its name.
    #[inline]
    fn field(
        &mut self,
        handle: Handle,
        number: usize,
    ) -> Outcome<(&mut Space, Entity, &(Field, SmolStr))> {
        let space =
            if handle.tag == Tag::HOME { &mut self.home } else { self.abroad.space(handle.tag)? };
        let entity = space.entity_from_bits(handle.bits);
        Ok((space, entity, self.fields.get(number).ok_or("that is not a field")?))
    }

    #[inline]
    pub fn entity(&mut self, handle: Handle) -> Outcome<(&mut Space, Entity)> {
        let space = self.space(handle.tag)?;
        let entity = space.entity_from_bits(handle.bits);
        Ok((space, entity))
    }

    /// All the spaces that a director can reach. Its own space has been moved to `home`, so an empty space with the
    /// same name takes its place here.
    pub fn spaces(&self) -> Outcome<&Spaces> {
        self.access()?;
        Ok(self.abroad.spaces.as_ref().ok_or(NO_DIRECTOR)?)
    }

    /// The tag of the space with this name, if there is one.
    pub fn visit(&mut self, name: &str) -> Outcome<Option<Tag>> {
        match self.spaces()?.get(name) {
            Ok(_) if name == self.home.name() => Ok(Some(Tag::HOME)),
            Ok(_) => self.abroad.tag(name).map(Some),
            Err(_) => Ok(None),
        }
    }

    /// Queues a handler to run in a space.
    pub fn post(&mut self, tag: Tag, due: Due) -> Outcome<()> {
        let waiting = self.abroad.mail.len();
        let space = self.space(tag)?;
        let name = SmolStr::new(space.name());
        let inbox = if tag == Tag::HOME { space.resource_mut::<Inbox>() } else { None };
        if inbox.as_ref().map_or(waiting, |inbox| inbox.queue.len()) >= MAX_WAITING {
            return Err(format!("more than {MAX_WAITING} events are waiting").into());
        }
        match inbox {
            Some(inbox) => inbox.queue.push_back(due),
            None => self.abroad.mail.push((name, due)),
        }
        Ok(())
    }

    /// A component of the entity whose `on_despawn` is running.
    fn remains_of(&self, entity: Entity, ty: ComponentType) -> Option<&Value> {
        self.remains.as_ref().filter(|remains| remains.entity == entity)?.component(ty)
    }

    /// A component's value. It also works for the despawned entity whose `on_despawn` is running.
    pub fn read(&mut self, handle: Handle, ty: ComponentType) -> Outcome<Value> {
        let (space, entity) = self.entity(handle)?;
        let read = space.read(entity, ty);
        Ok(read.or_else(|error| self.remains_of(entity, ty).cloned().ok_or(error))?)
    }

    #[inline]
    pub fn has(&mut self, handle: Handle, ty: usize) -> Outcome<bool> {
        let ty = self.type_at(ty)?;
        let (space, entity) = self.entity(handle)?;
        Ok(space.has_type(entity, ty) || self.remains_of(entity, ty).is_some())
    }

    #[inline]
    pub fn read_field(&mut self, handle: Handle, field: usize) -> Outcome<Value> {
        let (space, entity, (field, name)) = self.field(handle, field)?;
        let error = match space.read_field(entity, field) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let (ty, name) = (field.ty(), name.clone());
        let whole = self.remains_of(entity, ty).ok_or(error)?;
        let is_whole = name == "value" && whole.fields().is_empty();
        Ok(whole.field(&name).or(is_whole.then_some(whole)).cloned().unwrap_or_default())
    }

    #[inline]
    pub fn write_field(&mut self, handle: Handle, field: usize, value: &Value) -> Outcome<()> {
        let (space, entity, (field, _)) = self.field(handle, field)?;
        // Scripts see a very wide integer as text. If the field holds an integer now, such text is written back
        // as an integer, even though the field might also accept text.
        if let Some(number) = super::convert::wide_integer(value)
            && let Ok(Value::Int(_) | Value::BigInt(_)) = space.read_field(entity, field)
        {
            return Ok(space.write_field(entity, field, &number)?);
        }
        Ok(space.write_field(entity, field, value)?)
    }

    #[inline]
    pub fn type_at(&self, number: usize) -> Outcome<ComponentType> {
        Ok(*self.types.get(number).ok_or("that is not a component")?)
    }
}
