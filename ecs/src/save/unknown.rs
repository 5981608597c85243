//! What a load keeps of types that it does not know, so that the next save loses nothing.
//!
//! Values stay as the bytes that they were, inside an ordinary component. They therefore go with their entity
//! wherever it goes, and a file cannot add types to the process-wide schema. Only the entity handles in them are
//! decoded and stored separately, so that a transfer can replace them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ahash::HashMap;
use serde::{Serialize, Serializer};
use spaces_derive::Component;

use super::catalogue::Form;
use crate::codec::{self, Decoder, Input, read_value};
use crate::component::remap::{MapEntities, Mapper};
use crate::entity::{Entity, HandleTable, SpaceId};
use crate::value::{Plain, Value};

/// The components of an entity whose types a loader did not know, and was asked to
/// [keep](super::Loader::keep_unknown). As a resource, it holds the unknown resources. A save writes them back
/// unchanged, and unknown events too. If the space has since gained a value or events of a known type with the same
/// name, those are saved instead. Remove this component to discard them.
///
/// They follow their entity through despawn, fork and transfer, and the handles in them are remapped.
/// Entities that differ only in unknown types share a table, so their order in queries may differ from
/// that in the saved space.
#[derive(Component, Clone, Default)]
#[component(name = "spaces::Unknown")]
pub struct Unknown {
    pub(super) values: Vec<Kept>,
}

impl Unknown {
    /// The stable name and the value of each unknown component.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Value)> {
        self.values.iter().map(|kept| (&*kept.block.name, kept.value()))
    }
}

impl fmt::Debug for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// A map from names to values, for checksums and inspectors.
impl Serialize for Unknown {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.values.iter().map(|kept| (&*kept.block.name, kept)))
    }
}

/// The event queues (*channels*) of unknown types, with their readers and waiting events.
#[derive(Component, Clone, Default, Serialize)]
#[component(name = "spaces::UnknownEvents")]
pub(super) struct UnknownEvents(pub Vec<KeptChannel>);

#[derive(Component, Clone, Serialize)]
pub(super) struct KeptChannel {
    pub name: Arc<str>,
    pub progress: Progress,
    pub events: Vec<Kept>,
}

/// The stored form of a channel, except for its type and its events, which are written separately.
#[derive(Clone, Serialize, serde::Deserialize)]
pub(super) struct Progress {
    /// The events are removals of the type, not values of it.
    pub removals: bool,
    pub first: u64,
    pub lost: u64,
    pub readers: Vec<(String, u64)>,
}

/// A run of encoded values of one type from a save. Each [`Kept`] refers to a range of its bytes.
pub(super) struct Block {
    pub name: Arc<str>,
    pub form: Arc<Form>,
    pub bytes: Box<[u8]>,
}

/// One value of an unknown type. Its bytes have been checked against the save's description of that type.
#[derive(Clone)]
pub(super) struct Kept {
    pub block: Arc<Block>,
    bytes: Range<usize>,
    /// The handles inside, each with its offset in the value.
    entities: Box<[(usize, Entity)]>,
    /// Only for an opaque value from version 1 of the format, which [hides its
    /// handles](codec::Shape::hides_handles) in its bytes, so that they cannot be replaced. This is a dummy handle
    /// into the space that those handles belong to. A transfer replaces the dummy like any handle, so a save can
    /// tell from it whether the hidden handles are still valid.
    anchor: Option<Box<Entity>>,
    /// When it was added and changed, if its type is tracked.
    pub ticks: Option<[u64; 2]>,
}

impl Kept {
    /// Appends the `count` values that make up a block. Their handles get the id of the space being loaded.
    pub(super) fn split(block: Block, count: usize, values: &mut Vec<Self>) -> codec::Result {
        let block = Arc::new(block);
        let no_entity = u64::from(u32::MAX) << 16 | 1;
        let anchor = block.form.shape.hides_handles().then(|| Entity::from_local(no_entity).into());
        let input = &mut Input::new(&block.bytes);
        for _ in 0..count {
            let start = block.bytes.len() - input.rest().len();
            let (length, entities) = Decoder::new(&block.form.shape, input).skip()?;
            let entities = entities.into_iter().map(|(at, local)| (at, Entity::from_local(local)));
            let bytes = start..start + length;
            values.push(Self {
                block: block.clone(),
                bytes,
                entities: entities.collect(),
                anchor: anchor.clone(),
                ticks: None,
            });
        }
        input.finish()
    }

    fn bytes(&self) -> &[u8] {
        &self.block.bytes[self.bytes.clone()]
    }

    /// Whether the value has hidden handles (see `anchor`) that belong to a space other than `space`.
    pub(super) fn has_left_its_handles(&self, space: SpaceId) -> bool {
        self.anchor.as_ref().is_some_and(|anchor| anchor.space != space)
    }

    /// Appends the value's bytes, with its handles encoded relative to the space being saved.
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(self.bytes());
        let dangling = self.handles().filter(|handle| handle.number() == 0);
        let _listing = self.could_merge_keys(dangling).then(HandleTable::list_outsiders);
        for &(offset, entity) in &self.entities {
            out[start + offset..][..8].copy_from_slice(&entity.number().to_le_bytes());
        }
    }

    fn handles(&self) -> impl Iterator<Item = Entity> {
        self.entities.iter().map(|&(_, entity)| entity)
    }

    /// Whether a map or a set in the value could lose entries, if all of these handles became dangling.
    fn could_merge_keys(&self, mut handles: impl Iterator<Item = Entity>) -> bool {
        let first = handles.next();
        handles.any(|other| Some(other) != first) && self.block.form.shape.may_have_handle_keys()
    }

    fn value(&self) -> Value {
        let mut entities = self.handles();
        let next = &mut |_| entities.next().unwrap_or_default();
        read_value(&self.block.form.shape, &mut Input::new(self.bytes()), next)
            .expect("it was checked")
    }
}

impl Serialize for Kept {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        // A transfer checks that serde and `map_entities` see the same handles, so the anchor must be serialised
        // too.
        match &self.anchor {
            Some(anchor) => (Plain(self.value()), anchor).serialize(out),
            None => Plain(self.value()).serialize(out),
        }
    }
}

impl MapEntities for Kept {
    fn map_entities(&mut self, map: &mut Mapper<'_>) {
        self.anchor.map_entities(map);
        let mapped = Vec::from_iter(self.handles().map(map));
        let pairs = self.handles().zip(&mapped);
        let left_behind = pairs.filter(|&(_, &new)| new == Entity::DANGLING).map(|(old, _)| old);
        let keeps_distinct = self.could_merge_keys(left_behind);
        // Handles whose entities are not transferred would all become the same dangling handle. Where they must
        // stay distinct, they get an unused space id instead, one for each old space.
        let mut stand_ins = HashMap::default();
        for ((_, handle), new) in self.entities.iter_mut().zip(mapped) {
            if keeps_distinct && new == Entity::DANGLING && *handle != Entity::DANGLING {
                handle.space = *stand_ins.entry(handle.space).or_insert_with(SpaceId::fresh);
            } else {
                *handle = new;
            }
        }
    }
}
