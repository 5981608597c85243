//! A *room* is what a client knows of one of the server's spaces. For each entity index it has the *shown* state, which
//! is in the client's space, and any newer state that has arrived. Reading a packet touches only the room, so the
//! client's space changes only in `apply`.
//!
//! A *record* is what a packet says about one entity. A *part* is one encoded component, identified by its type's
//! *position* in the server's list of types. Its *layout* describes its fields.

use std::collections::BTreeSet;

use ahash::HashMap;
use smol_str::SmolStr;

use super::error::{ReplicationError, Result, ensure};
use super::glossary::Glossary;
use super::history::History;
use super::index_map::IndexMap;
use super::messages::MOST_ITEM_BYTES;
use super::packer::Previous;
use super::parts::{Encoded, Part, Parts};
use super::protocol::{NAME, PARENT};
use super::stream::Receiver;

use super::wire::{Handle, Op, PartKind};
use crate::codec::Input;
use crate::entity::SpaceId;
use crate::{Entity, Value};

/// All of one entity, as the server had it at one step.
#[derive(Clone, Default)]
pub(super) struct State {
    pub generation: u16,
    pub birth: u64,
    pub is_owned: bool,
    /// Its encoded components, among them its parent and its name.
    pub parts: Parts,
    ties: Option<Box<Ties>>,
    /// The number of the last input that the server has applied to the entity.
    pub input: u64,
    pub step: u64,
    /// The last step at which the entity is known to have still had its previous state.
    pub still_until: u64,
}

/// An entity's parent, order among its siblings, name and awaited relation targets. It is boxed, since many entities
/// have none of these.
#[derive(Clone, Default)]
struct Ties {
    parent: Option<Handle>,
    rank: i64,
    name: Option<SmolStr>,
    awaited: Vec<(Handle, u64)>,
}

/// An entity's parent, if it has one, and its name.
pub(super) type Address = (Option<Handle>, SmolStr);

impl State {
    /// The parts other than the parent and the name.
    #[inline]
    pub(super) fn components(&self) -> impl Iterator<Item = Part<'_>> {
        self.parts.iter().filter(|part| !matches!(part.position, PARENT | NAME))
    }

    #[inline]
    pub(super) fn parent(&self) -> Option<Handle> {
        self.ties.as_ref()?.parent
    }

    /// The entity's place among its siblings.
    #[inline]
    pub(super) fn rank(&self) -> i64 {
        self.ties.as_ref().map_or(0, |ties| ties.rank)
    }

    #[inline]
    pub(super) fn name(&self) -> Option<&SmolStr> {
        self.ties.as_ref()?.name.as_ref()
    }

    /// The targets of its relations that the server was still sending, each with the number of the packet that said so.
    #[inline]
    pub(super) fn awaited(&self) -> &[(Handle, u64)] {
        self.ties.as_ref().map_or(&[], |ties| &ties.awaited)
    }

    pub(super) fn stop_awaiting(&mut self) {
        if let Some(ties) = &mut self.ties {
            ties.awaited = Vec::new();
        }
    }

    #[inline]
    pub(super) fn address(&self) -> Option<Address> {
        Some((self.parent(), self.name()?.clone()))
    }

    pub(super) fn is_same_entity(&self, other: &Self) -> bool {
        (self.generation, self.birth) == (other.generation, other.birth)
    }

    /// Sets a part, or removes it.
    #[inline]
    fn set(&mut self, position: u16, encoded: Option<&Encoded>, glossary: &Glossary) -> Result {
        match encoded {
            Some(encoded) => _ = self.parts.set(position, encoded, 0),
            None => self.parts.remove(position),
        }
        if matches!(position, PARENT | NAME) { self.read_tie(position, glossary) } else { Ok(()) }
    }

    fn read_tie(&mut self, position: u16, glossary: &Glossary) -> Result {
        let value = self
            .parts
            .get(position)
            .map(|part| glossary.decode(part, SpaceId::NONE))
            .transpose()?;
        let ties = self.ties.get_or_insert_default();
        match (position, value) {
            (PARENT, None) => ties.parent = None,
            (PARENT, Some(Value::List(items)))
                if let [Value::Entity(parent), Value::Int(rank)] = items[..] =>
            {
                (ties.parent, ties.rank) = (Some(Handle::of(parent)), rank);
            }
            (NAME, None) => ties.name = None,
            (NAME, Some(Value::Text(name))) => ties.name = Some(name.into()),
            _ => {
                return Err(ReplicationError::damaged(
                    "it has a parent or a name that is impossible",
                ));
            }
        }
        Ok(())
    }
}

/// An entity that the client's space has.
pub(super) struct Shown {
    pub state: State,
    /// The client's handle. It is dangling until the entity has been spawned, and for the resources.
    pub entity: Entity,
    /// The index of each entity that one of its parts refers to, with that part's position.
    pub targets: Vec<(u32, u16)>,
    pub history: History,
}

/// What is known of one entity index. It stays after the entity has gone, so that a late record can be recognised as
/// out of date.
#[derive(Default)]
pub(super) struct Slot {
    /// The number of the packet with the newest record.
    pub stamp: u64,
    pub shown: Option<Shown>,
    /// What has arrived and is not shown yet. The inner `None` says that the entity is gone.
    pub waiting: Option<Option<State>>,
}

impl Slot {
    pub(super) fn shown_state(&self) -> Option<&State> {
        self.shown.as_ref().map(|shown| &shown.state)
    }

    pub(super) fn newest(&self) -> Option<&State> {
        self.waiting.as_ref().map_or_else(|| self.shown_state(), Option::as_ref)
    }
}

/// When a record was written: its *stamp*, which is the number of its packet, and the server's step.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub stamp: u64,
    pub step: u64,
}

pub(super) struct Room {
    pub first_packet: u64,
    /// The [token](super::wire::token) of the server's space.
    pub token: u64,
    /// The space id that the server's handles carry until they are mapped to the client's. No real space has this id.
    pub stand_in: SpaceId,
    pub glossary: Glossary,
    pub stream: Receiver,

    pub slots: IndexMap<Slot>,
    /// The indices of the slots in which something is waiting.
    pub waiting: Vec<u32>,
    /// The index of each named entity that is shown.
    pub addresses: HashMap<Address, u32>,
    /// Each reference from a shown entity, as the target's index, the referring entity's index, and the position of the
    /// part that holds the reference.
    pub referrers: BTreeSet<(u32, u32, u16)>,
    /// The newest server step whose packets have all arrived.
    pub settled_step: u64,
    /// A reused buffer for the part that is being read.
    scratch: Encoded,
    /// The bytes that the parts of the last new entity took, as a capacity hint for the next.
    last_size: usize,
}

impl Room {
    pub(super) fn new(first_packet: u64, token: u64) -> Self {
        let (slots, waiting, addresses, referrers) = Default::default();
        let (glossary, stream) = (Glossary::new(MOST_ITEM_BYTES), Receiver::new(MOST_ITEM_BYTES));
        Self {
            first_packet,
            token,
            stand_in: SpaceId::fresh(),
            glossary,
            stream,
            slots,
            waiting,
            addresses,
            referrers,
            settled_step: 0,

            scratch: Encoded::default(),
            last_size: 0,
        }
    }

    /// The slot of an index that some record has been about.
    #[inline]
    pub(super) fn slot(&self, index: u32) -> &Slot {
        self.slots.get(index).expect("slots are never removed")
    }

    #[inline]
    pub(super) fn shown(&self, index: u32) -> Option<&Shown> {
        self.slots.get(index)?.shown.as_ref()
    }

    pub(super) fn shown_mut(&mut self, index: u32) -> Option<&mut Shown> {
        self.slots.get_mut(index)?.shown.as_mut()
    }

    /// The client's entity for one of the server's.
    pub(super) fn counterpart(&self, handle: Handle) -> Option<Entity> {
        let shown =
            self.shown(handle.index).filter(|shown| shown.state.generation == handle.generation)?;
        (!shown.entity.is_dangling()).then_some(shown.entity)
    }

    /// The shown entities that refer to the one with this index, each with the position of the part that does.
    pub(super) fn referrers_of(&self, target: u32) -> impl Iterator<Item = (u32, u16)> {
        self.referrers
            .range((target, 0, 0)..=(target, u32::MAX, u16::MAX))
            .map(|&(_, holder, position)| (holder, position))
    }

    /// Whether an entity that the server was still sending as of packet number `stamp` will never arrive, because a
    /// record since then says that it is gone or that another entity has its index.
    pub(super) fn is_called_off(&self, target: Handle, stamp: u64) -> bool {
        let is_another =
            |slot: &Slot| slot.newest().is_none_or(|state| state.generation != target.generation);
        self.slots.get(target.index).is_some_and(|slot| slot.stamp >= stamp && is_another(slot))
    }

    /// Reads the records that were split across packets, and whose pieces have now all arrived.
    pub(super) fn read_stream(&mut self) -> Result {
        while let Some(item) = self.stream.take_item()? {
            let input = &mut Input::new(&item);
            let (stamp, step) = input.take()?;
            while !input.rest().is_empty() {
                match Op::take(input)? {
                    (Op::Definition, payload) => self.glossary.define(payload >> 1, input)?,
                    head => self.read_record(
                        head,
                        input,
                        &mut Previous::default(),
                        Moment { stamp, step },
                    )?,
                }
            }
        }
        Ok(())
    }

    /// Reads a record, after its opcode. One that is older than what is known of its entity is skipped.
    pub(super) fn read_record(
        &mut self,
        (op, payload): (Op, u64),
        input: &mut Input<'_>,
        previous: &mut Previous,
        moment: Moment,
    ) -> Result {
        let index = Op::index_of(previous.index, payload);
        let shape = std::mem::replace(previous, Previous { index, shape: None }).shape;
        let (_, slot) = self.slots.entry(index);
        let is_new = moment.stamp > slot.stamp;
        let mut state = match op {
            Op::Gone => None,
            Op::Create => {
                let (generation, birth): (u16, u64) = input.take()?;
                Some(State {
                    generation,
                    birth: birth >> 1,
                    is_owned: birth & 1 != 0,
                    parts: Parts::with_room_like(self.last_size),
                    ..State::default()
                })
            }
            Op::Update | Op::Repeat if !is_new => None,
            Op::Update | Op::Repeat => Some(slot.newest().cloned().ok_or_else(|| {
                ReplicationError::damaged("it changes an entity that was never sent")
            })?),
            _ => return Err(ReplicationError::damaged("it has a chunk where a record belongs")),
        };

        let mut reader = Reader {
            glossary: &self.glossary,
            input,
            state: state.as_mut(),
            stamp: moment.stamp,
            scratch: &mut self.scratch,
        };
        previous.shape = match (op, shape) {
            (Op::Gone, _) => None,
            (Op::Repeat, None) => return Err(ReplicationError::damaged("it repeats nothing")),
            (Op::Repeat, Some((layout, mask))) => {
                reader.fields(layout.into(), Some(mask)).map(|()| shape)?
            }
            _ => reader.parts()?,
        };
        if is_new {
            if let Some(state) = &mut state {
                let earlier = slot
                    .waiting
                    .as_ref()
                    .and_then(Option::as_ref)
                    .map(|earlier| earlier.still_until);
                (state.step, state.still_until) =
                    (moment.step, earlier.unwrap_or(self.settled_step));
                if op == Op::Create {
                    self.last_size = state.parts.as_bytes().len();
                }
            }
            slot.stamp = moment.stamp;
            if slot.waiting.replace(state).is_none() {
                self.waiting.push(index);
            }
        }
        Ok(())
    }
}

/// Reads the parts of one record into a state or, given no state, skips them.
struct Reader<'a, 'de> {
    glossary: &'a Glossary,
    input: &'a mut Input<'de>,
    state: Option<&'a mut State>,
    stamp: u64,
    scratch: &'a mut Encoded,
}

impl Reader<'_, '_> {
    /// Returns the layout and the mask, if the record is an update of some fields of one component.
    fn parts(&mut self) -> Result<Option<(u32, u64)>> {
        let mut is_first = true;
        loop {
            let (payload, kind, is_last) = PartKind::take(self.input)?;
            let mut shape = None;
            match kind {
                PartKind::Whole => self.fields(payload, None)?,
                PartKind::Fields => {
                    let mask = self.input.take()?;
                    self.fields(payload, Some(mask))?;
                    shape = Some((payload as u32, mask));
                }
                PartKind::Removed => self.remove(payload)?,
                PartKind::Extras => self.extras(payload)?,
            }
            if is_last {
                return Ok(if is_first { shape } else { None });
            }
            is_first = false;
        }
    }

    /// Reads the fields that a mask has bits for, or all of them.
    fn fields(&mut self, number: u64, mask: Option<u64>) -> Result {
        let layout = self.glossary.layout(number)?;
        let mut base: Option<Part<'_>> = None;
        if let Some(state) = &self.state
            && mask.is_some()
        {
            base = state.parts.get(layout.position).filter(|base| u64::from(base.layout) == number);
            ensure(base.is_some(), "it changes a component that was never sent")?;
        }
        self.scratch.start(number as u32);
        self.glossary.read(layout, (mask.unwrap_or(u64::MAX), base), self.input, self.scratch)?;
        match &mut self.state {
            Some(state) => state.set(layout.position, Some(self.scratch), self.glossary),
            None => Ok(()),
        }
    }

    fn remove(&mut self, layout: u64) -> Result {
        let position = self.glossary.layout(layout)?.position;
        self.state.as_deref_mut().map_or(Ok(()), |state| state.set(position, None, self.glossary))
    }

    fn extras(&mut self, payload: u64) -> Result {
        let input = if payload & 1 != 0 { Some(self.input.take::<u64>()?) } else { None };
        let awaited = (0..payload >> 1)
            .map(|_| Ok((self.input.take()?, self.stamp)))
            .collect::<Result<Vec<_>>>()?;
        let Some(state) = &mut self.state else { return Ok(()) };
        state.input = input.unwrap_or(state.input);
        if !awaited.is_empty() {
            // An earlier record may have named targets that this one has no reason to name again.
            let all = &mut state.ties.get_or_insert_default().awaited;
            all.extend(awaited);
            all.sort_unstable_by_key(|&(target, stamp)| (target, std::cmp::Reverse(stamp)));
            all.dedup_by_key(|(target, _)| *target);
        }
        Ok(())
    }
}
