//! A delta, and its bytes. They are those of a save, with other contents: `docs/replication.md` has the format.

use crate::entity::SpaceId;
use crate::save::{Loader, Reader, Result, Writer, ensure};
use crate::schema::ComponentType;
use crate::storage::Table;

/// The first byte of a delta's contents. A save has a `bool` there, so neither can be taken for the other.
const KIND: u8 = 2;

/// The bound on a delta's number. No feed gets near it by counting, so a delta that reaches it is refused.
pub(super) const FAR: u64 = 1 << 62;

/// What has changed on the server. Entities are named by the local parts of their handles there.
#[derive(Default)]
pub(super) struct Delta {
    /// It has all changes after the delta with this number. With 0 it has everything.
    pub since: u64,
    pub number: u64,
    /// The entities that are sent whole: they have no replicated components but those in this delta. One
    /// with none is gone.
    pub whole: Vec<u64>,
    /// For each type, some entities and a list of their values.
    pub columns: Vec<(Vec<u64>, Table)>,
    /// A list for each resource that the server has, which is empty if it has not changed.
    pub resources: Vec<Table>,
}

impl Delta {
    /// `space` is the one that the handles inside the values are of.
    pub(super) fn encode(&self, space: SpaceId) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut out = Writer::new(&mut bytes);
        let values = |out: &mut Writer<'_>, list: &Table| {
            out.type_name(list.list_type());
            out.put(list.len());
            space.scope(|| out.values(list, list.list_type(), 0..list.len()))
        };
        out.put((KIND, self.since, self.number));
        put_entities(&mut out, &self.whole);
        out.put(self.columns.len());
        for (entities, list) in &self.columns {
            put_entities(&mut out, entities);
            values(&mut out, list)?;
        }
        out.put(self.resources.len());
        self.resources.iter().try_for_each(|list| values(&mut out, list))?;
        out.finish(Vec::new()).map(|()| bytes)
    }

    /// Nothing read is trusted. The handles inside the values become those of `space`.
    pub(super) fn decode(
        bytes: &[u8],
        (loader, types): (&Loader, &[ComponentType]),
        space: SpaceId,
    ) -> Result<Self> {
        let mut reader = loader.reader(bytes)?;
        reader.space_name = "delta";
        ensure(reader.input.take::<u8>()? == KIND, "it is not a delta")?;
        let (since, number) = reader.input.take()?;
        ensure(since < number && number < FAR, "a delta's numbers are impossible")?;
        let mut delta =
            Self { since, number, whole: take_entities(&mut reader)?, ..Self::default() };
        for _ in 0..reader.input.count()? {
            let (entities, list) =
                (take_entities(&mut reader)?, space.scope(|| take_list(&mut reader, types))?);
            ensure(list.len() == entities.len(), "a column has other values than entities")?;
            delta.columns.push((entities, list));
        }
        for _ in 0..reader.input.count()? {
            let list = space.scope(|| take_list(&mut reader, types))?;
            ensure(
                list.len() <= 1 && !list.list_type().descriptor().managed,
                "a resource is impossible",
            )?;
            delta.resources.push(list);
        }
        reader.input.finish()?;
        Ok(delta)
    }
}

/// Writes each entity as the difference from the previous index, and its generation.
fn put_entities(out: &mut Writer<'_>, entities: &[u64]) {
    out.put(entities.len());
    let mut previous = 0;
    for &local in entities {
        let index = (local >> 16) as u32;
        out.put((index.wrapping_sub(previous).cast_signed(), local as u16));
        previous = index;
    }
}

fn take_entities(reader: &mut Reader<'_>) -> Result<Vec<u64>> {
    let mut index = 0_u32;
    let each = (0..reader.input.count()?).map(|_| {
        let (step, generation): (i32, u16) = reader.input.take()?;
        index = index.wrapping_add_signed(step);
        ensure(generation > 0, "an entity is dangling")
            .map(|()| u64::from(index) << 16 | u64::from(generation))
    });
    each.collect()
}

fn take_list(reader: &mut Reader<'_>, types: &[ComponentType]) -> Result<Table> {
    let (entry, count) = (reader.entry()?, reader.input.count()?);
    let ty = entry.ty.filter(|ty| types.contains(ty) && super::feed::refusal(*ty).is_none());
    let mut list = Table::list(ty.ok_or_else(|| reader.unknown(&entry))?);
    reader.list(&mut list, count).map(|()| list)
}
