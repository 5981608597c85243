//! Loading a save: [`Loader`] decodes it, and [`Loaded`] hands out its spaces or its parcel.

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
use crate::space::{Parcel, Role, Space, Spaces};
use crate::value::{Value, ValueError};

/// Loads saves. A loader holds the set of types that a save may contain, and the migrations that
/// convert values from older versions of those types.
///
/// A load creates new spaces and touches no existing space, so it can run on any thread.
///
/// A load fails if a field seems to have been renamed without an alias, since its data would be lost. To notice
/// that, it decodes values again with each dropped field under the name of each new field. It tries two values of
/// each field, in up to 64 variants of a tagged enum. After 4,096 attempts for one type it fails with
/// `too many fields have gone and come`; raise the type's version then. No test reaches that limit.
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
    /// A loader that knows these types and the library's built-in types. It rejects a save that
    /// contains any other type.
    pub fn new(types: &Types) -> Self {
        Self { types: types.clone(), migrations: Migrations::new(), keeps_unknown: false }
    }

    /// Makes the loader accept types that it does not know. Their values are kept in
    /// [`Unknown`](super::Unknown), so that the next save writes them out again.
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

    /// Adds a function that converts a value of `T` from version `from` to the next version. A value
    /// that is several versions behind goes through each of these functions in turn.
    #[must_use]
    pub fn migration<T: Component>(
        self,
        from: u32,
        step: impl Fn(Value) -> std::result::Result<Value, ValueError> + Send + Sync + 'static,
    ) -> Self {
        self.migration_of(ComponentType::of::<T>(), from, step)
    }

    /// Like [`migration`](Self::migration), for a type that is known only at run time.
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
        // Entity handles are decoded through this table, so it must be in scope while the spaces are read.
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
    let is_parcel: bool = reader.input.take()?;
    if is_parcel {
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

/// Reads a file, checking its header first so that a large file of another kind is rejected without being read.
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

/// The spaces or the parcel that a save held.
///
/// Each loaded space has a new identity, so entity handles from before the save do not work in it:
/// find entities by key or by query. To load into an existing space and keep its hooks, pass the
/// loaded space to [`Space::load_from`].
#[derive(Debug)]
#[must_use]
pub struct Loaded {
    spaces: Vec<(Space, Option<Role>)>,
    parcel: Option<Parcel>,
    unknown: Vec<String>,
}

impl Loaded {
    /// The sorted names of the unknown types whose values the loader has [kept](Loader::keep_unknown).
    /// If there are none, each loaded space behaves exactly as the saved space would have.
    pub fn unknown(&self) -> &[String] {
        &self.unknown
    }

    /// The saved space. It is an error if the save does not hold exactly one space.
    pub fn into_space(self) -> Result<Space> {
        let [(space, _)] = self
            .spaces
            .try_into()
            .map_err(|_| Fault::WrongContents { expected: "exactly one space" })?;
        Ok(space)
    }

    /// The spaces, in the order in which they were saved. A saved parcel is returned as a space.
    pub fn into_spaces(self) -> Vec<Space> {
        let spaces = self.spaces.into_iter().map(|(space, _)| space);
        spaces.chain(self.parcel.map(|parcel| *parcel.space)).collect()
    }

    /// The spaces as a [`Spaces`] collection. If they were saved from a collection, they keep their roles
    /// (updating, visible and drawing order). It is an error if two spaces have the same name, or if the save holds
    /// a parcel.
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
        if self.parcel.is_some() {
            return Err(refusal().into());
        }
        Ok(all)
    }

    /// The saved parcel. It is an error if the save holds spaces instead.
    pub fn into_parcel(self) -> Result<Parcel> {
        Ok(self.parcel.ok_or(Fault::WrongContents { expected: "a parcel" })?)
    }
}
