//! Reads columns of values: into a known type, through migrations if need be, or as raw bytes if the type is
//! unknown.
//!
//! Every value takes at least a byte, and counts are checked against the bytes that are left before
//! anything is allocated for them.
//!
//! A column is stored as one or more *blocks* of values. Each block names its *form*: the type's version, and the
//! *shape* that describes how the values are encoded. Names and forms are listed in the *catalogue*, at the end of
//! the save.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::catalogue::{Catalogue, Form, PostedAs, built_in};
use super::error::{Fault, Result, SaveError, corrupt, ensure};
use super::links::{Link, SpaceIds};
use super::renames::{RenameCheck, Suspicion};
use super::unknown::{Block, Kept, Unknown};
use crate::codec::{self, Decoder, Input, Shape, opaque, read_value};
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::schema::Types;
use crate::storage::Filling;
use crate::value::{Value, ValueError};

type Migration = Arc<dyn Fn(Value) -> std::result::Result<Value, ValueError> + Send + Sync>;
/// The migrations, keyed by a type's stable name and the version that they start from.
pub(super) type Migrations = BTreeMap<(&'static str, u32), Migration>;

/// A name in the catalogue, with its type if the program knows it.
#[derive(Clone)]
pub(crate) struct Entry {
    pub name: Arc<str>,
    pub ty: Option<ComponentType>,
    pub number: usize,
}

pub(crate) struct Reader<'a> {
    /// The version of the format that the save has.
    pub format: u32,
    pub input: Input<'a>,
    pub entries: Vec<Entry>,
    /// The name of the space being read, for messages.
    pub space_name: &'a str,
    pub(super) links: Vec<Link>,
    pub(super) space_ids: SpaceIds,
    forms: Vec<Arc<Form>>,
    migrations: &'a Migrations,
    /// The state of the search for renamed fields, by component id.
    rename_checks: HashMap<usize, RenameCheck>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        format: u32,
        contents: &'a [u8],
        Catalogue { names, forms, links }: Catalogue,
        types: &Types,
        migrations: &'a Migrations,
    ) -> Result<Self> {
        ensure(
            names.iter().collect::<HashSet<_>>().len() == names.len(),
            "a name is listed twice",
        )?;
        let mut own = Vec::from_iter(built_in());
        if format == 1 {
            own.push((PostedAs::NAME, ComponentType::of::<PostedAs>()));
        }
        let is_ours = |ty: ComponentType| {
            own.iter().any(|entry| entry.1 == ty) || ty == ComponentType::of::<Unknown>()
        };
        let entry = |(number, name): (usize, Arc<str>)| {
            let built_in = own.iter().find(|entry| entry.0 == &*name).map(|entry| entry.1);
            // The library's types are found only by their reserved names, even if `types` lists them. So a
            // stored `Name` of the program's own is not mistaken for the library's.
            let listed = types.get(&name).filter(|&ty| !is_ours(ty));
            Entry { ty: built_in.or(listed), name, number }
        };
        let entries = names.into_iter().enumerate().map(entry).collect();
        let input = Input::new(contents);
        Ok(Self {
            format,
            input,
            entries,
            space_name: "parcel",
            links,
            space_ids: SpaceIds::default(),
            forms,
            migrations,
            rename_checks: HashMap::default(),
        })
    }

    /// The names in the catalogue that lead to no type, sorted.
    pub(super) fn unknown_names(&self) -> Vec<String> {
        // An empty table that has held unknown values lists the type `Unknown` itself, which must not be reported
        // as unknown.
        let is_unknown = |entry: &&Entry| entry.ty.is_none() && &*entry.name != Unknown::NAME;
        let unknown = self.entries.iter().filter(is_unknown);
        let mut names = Vec::from_iter(unknown.map(|entry| entry.name.to_string()));
        names.sort_unstable();
        names
    }

    pub(crate) fn entry(&mut self) -> Result<Entry> {
        let entry = self.entries.get(self.input.take::<usize>()?);
        entry.cloned().ok_or_else(|| corrupt("a type is not in the catalogue"))
    }

    /// Calls `read` with the form, the rows and the bytes of each block of a column.
    fn blocks(
        &mut self,
        rows: usize,
        mut read: impl FnMut(&Self, &Arc<Form>, std::ops::Range<usize>, &'a [u8]) -> Result,
    ) -> Result {
        let mut done = 0;
        while done < rows {
            let (form, count, bytes): (usize, usize, &[u8]) = self.input.take()?;
            let form =
                self.forms.get(form).ok_or_else(|| corrupt("a form is not in the catalogue"))?;
            ensure(count <= bytes.len().min(rows - done), "a block has too many values")?;
            read(self, form, done..done + count, bytes)?;
            done += count;
        }
        Ok(())
    }

    /// Reads a column of an unknown type.
    pub(super) fn kept_values(&mut self, name: &Arc<str>, rows: usize) -> Result<Vec<Kept>> {
        let mut values = Vec::new();
        self.blocks(rows, |_, form, rows, bytes| {
            let block = Block { name: name.clone(), form: form.clone(), bytes: bytes.into() };
            Ok(Kept::split(block, rows.len(), &mut values)?)
        })?;
        Ok(values)
    }

    /// Reads a column of a known type. `owners` gives the entity of a row, if the row has one, for error messages.
    pub(super) fn values(
        &mut self,
        filling: &mut Filling,
        ty: ComponentType,
        owners: &dyn Fn(usize) -> Option<Entity>,
    ) -> Result {
        // The blocks in which decoding may have dropped a stored field.
        let mut changed = Vec::new();
        self.blocks(filling.rows(), |this, form, rows, bytes| {
            let may_have_dropped =
                this.block(filling, ty, form, rows.len(), bytes).map_err(|cause| {
                    let owner =
                        owners(filling.filled(ty)).map(|entity| format!("entity {entity}: "));
                    this.incompatible(ty, owner.unwrap_or_default() + &cause.to_string())
                })?;
            if may_have_dropped {
                changed.push((form.clone(), rows.len(), bytes));
            }
            Ok(())
        })?;
        for (form, count, bytes) in changed {
            let check = self.rename_checks.entry(ty.id()).or_default();
            if let Some(suspicion) = check.block(ty, &form.shape, count, bytes)? {
                return Err(self.incompatible(ty, explain(ty, &suspicion)));
            }
        }
        Ok(())
    }

    /// Reads one block. Returns whether decoding may have dropped a stored field, so that the caller must check for
    /// a rename. That is never so after a migration, which is given every field.
    fn block(
        &self,
        filling: &mut Filling,
        ty: ComponentType,
        form: &Form,
        count: usize,
        bytes: &[u8],
    ) -> std::result::Result<bool, Box<dyn std::error::Error>> {
        let (descriptor, input) = (ty.descriptor(), &mut Input::new(bytes));
        let (Some(version), false) = (form.version, descriptor.derived) else {
            descriptor.default.ok_or("it was saved as a derived type, and has no Default")?;
            filling.push_defaults(ty, count);
            return Ok(false);
        };
        descriptor.stored.as_ref().ok_or("it needs Serialize and Deserialize")?;
        let current = descriptor.version;
        if version == current {
            return Ok(unpack(filling, ty, count, &form.shape, bytes)?);
        }
        if version > current {
            return Err(format!(
                "it was saved at version {version}, and this program has {current}"
            )
            .into());
        }
        let step = |from| self.migrations.get(&(ty.name(), from)).ok_or(from);
        let steps: std::result::Result<Vec<_>, _> = (version..current).map(step).collect();
        let steps = steps.map_err(|from| format!("there is no migration from version {from}"))?;
        let migrate = |old: Value| steps.iter().try_fold(old, |value, step| step(value));
        for _ in 0..count {
            let new = if form.shape.is_opaque() {
                let (bytes, mut handles) = opaque::take(&form.shape, input)?;
                handles.scope(|| migrate(Value::of(bytes)?))?
            } else {
                migrate(read_value(&form.shape, input, &mut Entity::from_local)?)?
            };
            filling.push_value(ty, &new)?;
        }
        input.finish()?;
        Ok(false)
    }

    pub(super) fn incompatible(&self, ty: ComponentType, cause: impl Into<Box<str>>) -> SaveError {
        Fault::Incompatible {
            space: self.space_name.into(),
            component: ty.name(),
            cause: cause.into(),
        }
        .into()
    }

    /// Reads the ticks at which a column's values were added and changed, and returns whether it has any. `set`
    /// gets each run of equal ticks, with 0 for "added" ticks and 1 for "changed" ticks.
    pub(super) fn ticks(
        &mut self,
        rows: usize,
        now: u64,
        mut set: impl FnMut(usize, std::ops::Range<usize>, u64),
    ) -> Result<bool> {
        let stored: bool = self.input.take()?;
        if !stored {
            return Ok(false);
        }
        for lane in 0..2 {
            let mut done = 0;
            while done < rows {
                let (count, tick): (usize, u64) = self.input.take()?;
                ensure(count <= rows - done, "there are too many ticks")?;
                ensure(tick <= now, "a change is later than its space")?;
                set(lane, done..done + count, tick);
                done += count;
            }
        }
        Ok(true)
    }
}

/// Decodes a block of the type's current version. Returns whether the type may have dropped a stored field.
///
/// A value that does not fit is decoded again, as if its tuple structs had gained or lost fields. Whichever of the
/// two ways worked last is tried first for the next value, which most likely needs the same way.
fn unpack(
    filling: &mut Filling,
    ty: ComponentType,
    count: usize,
    shape: &Shape,
    bytes: &[u8],
) -> codec::Result<bool> {
    let end = filling.filled(ty) + count;
    let (mut rest, mut resizes_tuples, mut may_have_dropped) = (Input::new(bytes), false, false);
    // The error from decoding the next value in the other way.
    let mut other_error = None;
    loop {
        let (start, mut input) = (filling.filled(ty), Input::new(rest.rest()));
        input.resizes_tuples = resizes_tuples;
        let result = filling.unpack(ty, end - start, shape, &mut input);
        may_have_dropped |= input.may_have_dropped_fields();
        let Err(error) = result else { return input.finish().map(|()| may_have_dropped) };

        let made = filling.filled(ty) - start;
        if let (0, Some(other)) = (made, other_error) {
            return Err(if resizes_tuples { other } else { error });
        }
        for _ in 0..made {
            Decoder::new(shape, &mut rest).skip()?;
        }
        (other_error, resizes_tuples) = (Some(error), !resizes_tuples);
    }
}

fn explain(ty: ComponentType, suspicion: &Suspicion) -> String {
    const MIGRATE: &str = "raise the type's version, and add a migration";
    let (stored, new) = match suspicion {
        Suspicion::Renamed { stored, new } => (stored, new),
        Suspicion::Moved(name) => (name, name),
        Suspicion::Unchecked => {
            return format!(
                "too many fields have gone and come to tell if one was renamed; {MIGRATE}"
            );
        }
    };
    let advice = if ty.descriptor().run_time.is_some() {
        format!("the type is defined at run time and has no aliases, so keep the field `{stored}`")
    } else if stored == new {
        format!("it seems to have moved to another struct, so {MIGRATE}")
    } else {
        format!(
            "if it was renamed, put #[serde(alias = {stored:?})] on `{new}`; otherwise {MIGRATE}"
        )
    };
    format!(
        "the stored field `{stored}` would be dropped while the new field `{new}`, which has the \
         same shape, takes its default; {advice}"
    )
}
