//! What a load keeps of types that it does not know, so that the next save loses nothing.
//!
//! Values stay as the bytes that they were, inside an ordinary component. They therefore go with
//! their entity wherever it goes, and a file cannot add types to the process-wide schema. Only the
//! handles in them are held apart, where a transfer can remap them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use spaces_derive::Component;

use super::catalogue::Form;
use crate::codec::{self, Decoder, Input, read_value};
use crate::component::remap::{MapEntities, Mapper};
use crate::entity::{Entity, SpaceId};
use crate::value::{Plain, Value};

/// The components of an entity whose types the [`Loader`](super::Loader) did not know. As a
/// resource, it holds the unknown resources.
///
/// A save writes them as they were, unless a real type of the same name has taken their place.
/// Remove it to be rid of them.
#[derive(Component, Clone, Default)]
#[component(name = "spaces::Unknown")]
pub struct Unknown {
    pub(super) values: Vec<Kept>,
}

impl Unknown {
    /// Each one's stable name and value.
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

/// The channels of unknown types, with their readers and waiting events.
#[derive(Component, Clone, Default, Serialize)]
#[component(name = "spaces::UnknownEvents")]
pub(super) struct UnknownEvents(pub Vec<KeptChannel>);

#[derive(Component, Clone, Serialize)]
pub(super) struct KeptChannel {
    pub name: Arc<str>,
    pub progress: Progress,
    pub events: Vec<Kept>,
}

/// All of a channel but its type and its events, as it is stored.
#[derive(Clone, Serialize, serde::Deserialize)]
pub(super) struct Progress {
    /// The events are removals of the type, not values of it.
    pub removals: bool,
    pub first: u64,
    pub lost: u64,
    pub readers: Vec<(String, u64)>,
}

/// A block of a save, which the values in it share.
pub(super) struct Block {
    pub name: Arc<str>,
    pub form: Arc<Form>,
    pub bytes: Box<[u8]>,
}

/// One value. Its bytes have been checked against its shape.
#[derive(Clone)]
pub(super) struct Kept {
    pub block: Arc<Block>,
    bytes: Range<usize>,
    /// The handles inside, each with its offset in the value.
    entities: Box<[(usize, Entity)]>,
    /// When it was added and changed, if its type is tracked.
    pub ticks: Option<[u64; 2]>,
}

impl Kept {
    /// Appends the `count` values that make up a block. Handles go to the space in scope.
    pub(super) fn split(block: Block, count: usize, values: &mut Vec<Self>) -> codec::Result {
        let block = Arc::new(block);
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
                ticks: None,
            });
        }
        input.finish()
    }

    fn bytes(&self) -> &[u8] {
        &self.block.bytes[self.bytes.clone()]
    }

    /// Appends the value as a member of this space.
    pub(super) fn encode(&self, space: SpaceId, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(self.bytes());
        for &(offset, entity) in &self.entities {
            let local = if entity.space == space { entity.local() } else { 0 };
            out[start + offset..][..8].copy_from_slice(&local.to_le_bytes());
        }
    }

    fn value(&self) -> Value {
        let mut entities = self.entities.iter().map(|&(_, entity)| entity);
        let next = &mut |_| entities.next().unwrap_or_default();
        read_value(&self.block.form.shape, &mut Input::new(self.bytes()), next)
            .expect("it was checked")
    }
}

impl Serialize for Kept {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Plain(self.value()).serialize(out)
    }
}

impl MapEntities for Kept {
    fn map_entities(&mut self, map: &mut Mapper<'_>) {
        self.entities.iter_mut().for_each(|(_, entity)| *entity = map(*entity));
    }
}
