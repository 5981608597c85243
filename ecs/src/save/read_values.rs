//! Reads columns of values: into a known type, through migrations if need be, or to be kept.
//!
//! Every value takes at least a byte, and counts are checked against the bytes that are left before
//! anything is allocated for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::HashSet;

use super::catalogue::{Catalogue, Form, PostedAs, built_in};
use super::error::{Fault, Result, SaveError, corrupt, ensure};
use super::unknown::{Block, Kept, Unknown};
use crate::codec::{Input, read_value};
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::schema::Types;
use crate::storage::Filling;
use crate::value::{Value, ValueError};

type Migration = Arc<dyn Fn(Value) -> std::result::Result<Value, ValueError> + Send + Sync>;
/// By a type's stable name, and the version that each starts from.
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
    forms: Vec<Arc<Form>>,
    migrations: &'a Migrations,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        format: u32,
        contents: &'a [u8],
        Catalogue { names, forms }: Catalogue,
        types: &Types,
        migrations: &'a Migrations,
    ) -> Result<Self> {
        ensure(
            names.iter().collect::<HashSet<_>>().len() == names.len(),
            "a name is listed twice",
        )?;
        let mut own = built_in().to_vec();
        if format == 1 {
            own.push((PostedAs::NAME, ComponentType::of::<PostedAs>()));
        }
        let is_ours = |ty: ComponentType| {
            own.iter().any(|entry| entry.1 == ty) || ty == ComponentType::of::<Unknown>()
        };
        let entry = |(number, name): (usize, Arc<str>)| {
            let built_in = own.iter().find(|entry| entry.0 == &*name).map(|entry| entry.1);
            // Whatever the set holds, a program's own `Name` is not taken for the library's.
            let listed = types.get(&name).filter(|&ty| !is_ours(ty));
            Entry { ty: built_in.or(listed), name, number }
        };
        let entries = names.into_iter().enumerate().map(entry).collect();
        let input = Input::new(contents);
        Ok(Self { format, input, entries, space_name: "parcel", forms, migrations })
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

    /// Reads a column of a known type. `owners` are the entities of its rows, if it is a component.
    pub(super) fn values(
        &mut self,
        filling: &mut Filling,
        ty: ComponentType,
        owners: &dyn Fn(usize) -> Option<Entity>,
    ) -> Result {
        self.blocks(filling.rows(), |this, form, rows, bytes| {
            this.block(filling, ty, form, rows.len(), bytes).map_err(|cause| {
                let owner = owners(filling.filled(ty)).map(|entity| format!("entity {entity}: "));
                this.incompatible(ty, owner.unwrap_or_default() + &cause.to_string())
            })
        })
    }

    fn block(
        &self,
        filling: &mut Filling,
        ty: ComponentType,
        form: &Form,
        count: usize,
        bytes: &[u8],
    ) -> std::result::Result<(), Box<dyn std::error::Error>> {
        let (descriptor, input) = (ty.descriptor(), &mut Input::new(bytes));
        let Some(version) = form.version.filter(|_| !descriptor.derived) else {
            descriptor.default.ok_or("it was saved as a derived type, and has no Default")?;
            filling.push_defaults(ty, count);
            return Ok(());
        };
        descriptor.stored.as_ref().ok_or("it needs Serialize and Deserialize")?;
        let current = descriptor.version;
        if version == current {
            filling.unpack(ty, count, &form.shape, input)?;
            return Ok(input.finish()?);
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
        for _ in 0..count {
            let old = read_value(&form.shape, input, &mut Entity::from_local)?;
            filling.push_value(ty, &steps.iter().try_fold(old, |value, step| step(value))?)?;
        }
        Ok(input.finish()?)
    }

    /// The error for a type that must be known, and is not.
    #[cfg(feature = "replicate")]
    pub(crate) fn unknown(&self, entry: &Entry) -> SaveError {
        corrupt(format!(
            "it has the type {}, which is not among the replica's, or cannot be replicated",
            entry.name
        ))
    }

    pub(super) fn incompatible(&self, ty: ComponentType, cause: impl Into<Box<str>>) -> SaveError {
        Fault::Incompatible {
            space: self.space_name.into(),
            component: ty.name(),
            cause: cause.into(),
        }
        .into()
    }

    /// Reads a column's ticks, and says whether it has any. `set` gets each run of equal ones, with 0 if
    /// they are added ticks and 1 if they are changed ones.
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
