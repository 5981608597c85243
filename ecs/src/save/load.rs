//! Opening a save, and taking out what it holds.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::catalogue::Catalogue;
use super::envelope;
use super::error::{Fault, Result};
use super::read_values::{Migrations, Reader};
use crate::component::Component;
use crate::schema::{ComponentType, Types};
use crate::space::{Parcel, Space};
use crate::space::{Role, Spaces};
use crate::value::{Value, ValueError};

/// Loads saves: a set of types, and the migrations of those whose meaning has changed.
///
/// A load makes new spaces and touches no other, so it can run on any thread.
///
/// To notice a field that was renamed without an alias, a load tries each dropped field under each new name, with
/// two of its values, in up to 64 variants of a tagged enum. After 4,096 attempts for one type it fails with `too
/// many fields have gone and come`; raise the type's version then. No test reaches that limit.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use spaces_ecs::save::{self, Loader};
/// use spaces_ecs::{Value, prelude::*};
///
/// #[derive(Component, Serialize, Deserialize)]
/// struct Minutes(u32);
///
/// let (mut kitchen, mut bytes) = (Space::new("kitchen"), Vec::new());
/// kitchen.insert_resource(Minutes(3));
/// save::write(&mut bytes, &kitchen)?;
///
/// // In the next release:
/// #[derive(Component, Serialize, Deserialize)]
/// #[component(alias = "Minutes", version = 1)]
/// struct Seconds(u32);
///
/// let loader = Loader::new(&Types::new().with::<Seconds>())
///     .migration::<Seconds>(0, |old| Value::of(&(old.to::<u32>()? * 60)));
/// let kitchen = loader.load(&bytes)?.into_space()?;
/// assert_eq!(kitchen.resource::<Seconds>().unwrap().0, 180);
/// # Ok::<(), save::SaveError>(())
/// ```
#[derive(Clone)]
pub struct Loader {
    types: Types,
    migrations: Migrations,
    keeps_unknown: bool,
}

impl Loader {
    /// A loader that knows these types, and the library's own. It refuses a save that has any other.
    pub fn new(types: &Types) -> Self {
        Self { types: types.clone(), migrations: Migrations::new(), keeps_unknown: false }
    }

    /// Makes it accept types that it does not know, and keep their values in [`Unknown`](super::Unknown) for the next save.
    /// This is for tools, and for a game that runs without one of its mods.
    ///
    /// ```
    /// # use spaces_ecs::{prelude::*, save::{self, Loader}};
    /// #[derive(Component, serde::Serialize, serde::Deserialize)]
    /// struct Gold(u32);
    ///
    /// let (mut vault, mut bytes) = (Space::new("vault"), Vec::new());
    /// vault.spawn(Gold(100));
    /// save::write(&mut bytes, &vault)?;
    ///
    /// let loader = Loader::new(&Types::new());
    /// assert!(loader.load(&bytes).is_err());
    /// assert_eq!(loader.keep_unknown().load(&bytes)?.unknown(), ["Gold"]);
    /// # Ok::<(), save::SaveError>(())
    /// ```
    #[must_use]
    pub fn keep_unknown(self) -> Self {
        Self { keeps_unknown: true, ..self }
    }

    /// Says how a value of `T` at version `from` becomes one of the next version. A value several
    /// versions behind goes through each step.
    #[must_use]
    pub fn migration<T: Component>(
        self,
        from: u32,
        step: impl Fn(Value) -> std::result::Result<Value, ValueError> + Send + Sync + 'static,
    ) -> Self {
        self.migration_of(ComponentType::of::<T>(), from, step)
    }

    /// Like [`migration`](Self::migration), for a type that is known only while the program runs.
    #[must_use]
    pub fn migration_of(
        mut self,
        ty: ComponentType,
        from: u32,
        step: impl Fn(Value) -> std::result::Result<Value, ValueError> + Send + Sync + 'static,
    ) -> Self {
        self.migrations.insert((ty.name(), from), Arc::new(step));
        self
    }

    /// Loads a save from memory.
    pub fn load(&self, save: &[u8]) -> Result<Loaded> {
        crate::LoadAttempt::run(|| self.read(save))
    }

    fn read(&self, save: &[u8]) -> Result<Loaded> {
        let mut reader = self.reader(save)?;
        let unknown = reader.unknown_names();
        if !unknown.is_empty() && !self.keeps_unknown {
            return Err(Fault::UnknownTypes { names: unknown }.into());
        }
        let mut loaded = Loaded { spaces: Vec::new(), parcel: None, unknown };
        let mut table = reader.space_ids.resolve(&reader.links);
        table.scope(|| read_contents(&mut reader, &mut loaded))?;
        Ok(loaded)
    }

    pub(crate) fn reader<'a>(&'a self, save: &'a [u8]) -> Result<Reader<'a>> {
        let (format, contents, catalogue) = envelope::open(save)?;
        Reader::new(
            format,
            contents,
            Catalogue::decode(catalogue, format)?,
            &self.types,
            &self.migrations,
        )
    }

    /// Loads a save from a file.
    pub fn load_file(&self, path: impl AsRef<Path>) -> Result<Loaded> {
        let path = path.as_ref();
        read_save(path).and_then(|save| self.load(&save)).map_err(|error| error.in_file(path))
    }
}

fn read_contents(reader: &mut Reader<'_>, loaded: &mut Loaded) -> Result {
    if reader.input.take()? {
        loaded.parcel = Some(reader.parcel()?);
    } else {
        for _ in 0..reader.input.count()? {
            let role: Option<(bool, bool, i32)> = reader.input.take()?;
            let role = role.map(|(updating, visible, layer)| Role { updating, visible, layer });
            loaded.spaces.push((reader.space()?, role));
        }
    }
    Ok(reader.input.finish()?)
}

fn read_save(path: &Path) -> Result<Vec<u8>> {
    let (mut file, mut save) = (File::open(path)?, Vec::new());
    file.by_ref().take(envelope::HEADER as u64).read_to_end(&mut save)?;
    envelope::check_start(&save)?;
    file.read_to_end(&mut save)?;
    Ok(save)
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("types", &self.types)
            .field("migrations", &self.migrations.keys())
            .field("keeps_unknown", &self.keeps_unknown)
            .finish()
    }
}

/// What a save held. Each space has a new identity, so handles from before the save do not work in
/// it: find entities by key or by query. [`Space::load_from`] puts one in place of a space with hooks.
#[derive(Debug)]
#[must_use]
pub struct Loaded {
    spaces: Vec<(Space, Option<Role>)>,
    parcel: Option<Parcel>,
    unknown: Vec<String>,
}

impl Loaded {
    /// The names of the types that a loader has [kept](Loader::keep_unknown) without knowing them, sorted.
    /// If there are none, each space goes on exactly as the saved one would.
    pub fn unknown(&self) -> &[String] {
        &self.unknown
    }

    /// The space of a save that holds just one.
    pub fn into_space(self) -> Result<Space> {
        let [(space, _)] = self
            .spaces
            .try_into()
            .map_err(|_| Fault::WrongContents { expected: "exactly one space" })?;
        Ok(space)
    }

    /// The spaces, in the order in which they were saved. A parcel comes as a space.
    pub fn into_spaces(self) -> Vec<Space> {
        let spaces = self.spaces.into_iter().map(|(space, _)| space);
        spaces.chain(self.parcel.map(|parcel| *parcel.space)).collect()
    }

    /// The spaces as a collection, with their roles if they were saved from one.
    pub fn into_collection(self) -> Result<Spaces> {
        let refusal = || Fault::WrongContents { expected: "spaces with different names" };
        let mut all = Spaces::new();
        for (space, role) in self.spaces {
            let name = space.name.clone();
            if all.insert(space).is_some() {
                return Err(refusal().into());
            }
            if let (Some(saved), Ok(role)) = (role, all.role_mut(&name)) {
                *role = saved;
            }
        }
        self.parcel.map_or(Ok(all), |_| Err(refusal().into()))
    }

    /// The parcel of a save that holds one.
    pub fn into_parcel(self) -> Result<Parcel> {
        Ok(self.parcel.ok_or(Fault::WrongContents { expected: "a parcel" })?)
    }
}
