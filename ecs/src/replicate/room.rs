//! A *room* is what a client knows of one of the server's spaces. For each entity index it has the *shown* state, which
//! is in the client's space, and any newer state that has arrived. Reading a packet touches only the room, so the
//! client's space changes only in `apply`.

use std::collections::BTreeSet;

use ahash::HashMap;
use smol_str::SmolStr;

use super::dictionary::Encoded;
use super::error::{ReplicationError, Result, ensure};
use super::glossary::Glossary;
use super::history::History;
use super::messages::MOST_ITEM_BYTES;
use super::packer::Previous;
use super::protocol::{NAME, PARENT};
use super::stream::Receiver;
use super::wire::{Handle, Op, PartKind};
use crate::codec::Input;
use crate::entity::SpaceId;
use crate::{Entity, Value};

/// One component, as the server has sent it.
#[derive(Clone)]
pub(super) struct Part {
    /// The position of the component's type in the server's list of types.
    pub position: u16,
    pub encoded: Encoded,
}

/// All of one entity, as the server had it at one step.
#[derive(Clone, Default)]
pub(super) struct State {
    pub generation: u16,
    pub birth: u64,
    pub is_owned: bool,
    /// All its components but the parent and the name.
    pub parts: Vec<Part>,
    pub parent: Option<Handle>,
    /// Its place among its siblings.
    pub rank: i64,
    pub name: Option<SmolStr>,
    /// The two encoded parts that `parent`, `rank` and `name` were read from.
    family: [Option<Box<Encoded>>; 2],
    /// The targets of its relations that the server was still sending, each with the number of the packet that said so.
    pub awaited: Vec<(Handle, u64)>,
    /// The number of the last input that the server has applied to the entity.
    pub input: u64,
    pub step: u64,
    /// The last step at which the entity is known to have still had its previous state.
    pub still_until: u64,
}

/// An entity's parent, if it has one, and its name.
pub(super) type Address = (Option<Handle>, SmolStr);

impl State {
    pub(super) fn address(&self) -> Option<Address> {
        Some((self.parent, self.name.clone()?))
    }

    pub(super) fn is_same_entity(&self, other: &Self) -> bool {
        (self.generation, self.birth) == (other.generation, other.birth)
    }

    pub(super) fn part(&self, position: u16) -> Option<&Encoded> {
        match self.family.get(usize::from(position)) {
            Some(part) => part.as_deref(),
            None => {
                self.parts.iter().find(|part| part.position == position).map(|part| &part.encoded)
            }
        }
    }

    fn set(&mut self, position: u16, encoded: Option<Encoded>, glossary: &Glossary) -> Result {
        if position > NAME {
            self.parts.retain(|part| part.position != position);
            self.parts.extend(encoded.map(|encoded| Part { position, encoded }));
            return Ok(());
        }
        let value =
            encoded.as_ref().map(|encoded| glossary.decode(encoded, SpaceId::NONE)).transpose()?;
        match (position, value) {
            (PARENT, None) => self.parent = None,
            (PARENT, Some(Value::List(items)))
                if let [Value::Entity(parent), Value::Int(rank)] = items[..] =>
            {
                (self.parent, self.rank) = (Some(Handle::of(parent)), rank);
            }
            (NAME, None) => self.name = None,
            (NAME, Some(Value::Text(name))) => self.name = Some(name.into()),
            _ => {
                return Err(ReplicationError::damaged(
                    "it has a parent or a name that is impossible",
                ));
            }
        }
        self.family[usize::from(position)] = encoded.map(Box::new);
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
    pub shown: Option<Box<Shown>>,
    /// What has arrived and is not shown yet. The inner `None` says that the entity is gone.
    pub waiting: Option<Option<Box<State>>>,
}

impl Slot {
    pub(super) fn shown_state(&self) -> Option<&State> {
        self.shown.as_ref().map(|shown| &shown.state)
    }

    pub(super) fn newest(&self) -> Option<&State> {
        self.waiting.as_ref().map_or_else(|| self.shown_state(), Option::as_deref)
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
    pub slots: HashMap<u32, Slot>,
    /// The indices of the slots in which something is waiting.
    pub waiting: Vec<u32>,
    /// The index of each named entity that is shown.
    pub addresses: HashMap<Address, u32>,
    /// Each reference from a shown entity, as the target's index, the referring entity's index, and the position of the
    /// part that holds the reference.
    pub referrers: BTreeSet<(u32, u32, u16)>,
    /// The newest server step whose packets have all arrived.
    pub settled_step: u64,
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
        }
    }

    pub(super) fn shown(&self, index: u32) -> Option<&Shown> {
        self.slots.get(&index)?.shown.as_deref()
    }

    pub(super) fn shown_mut(&mut self, index: u32) -> Option<&mut Shown> {
        self.slots.get_mut(&index)?.shown.as_deref_mut()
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
        self.slots.get(&target.index).is_some_and(|slot| slot.stamp >= stamp && is_another(slot))
    }

    /// Reads the records that have arrived in pieces, and are now whole.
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

    /// Reads the rest of a record. One that is older than what is known of its entity is skipped.
    pub(super) fn read_record(
        &mut self,
        (op, payload): (Op, u64),
        input: &mut Input<'_>,
        previous: &mut Previous,
        moment: Moment,
    ) -> Result {
        let index = Op::index_of(previous.index, payload);
        let shape = std::mem::replace(previous, Previous { index, shape: None }).shape;
        let slot = self.slots.entry(index).or_default();
        let is_new = moment.stamp > slot.stamp;
        let mut state = match op {
            Op::Gone => None,
            Op::Create => {
                let (generation, birth): (u16, u64) = input.take()?;
                Some(State {
                    generation,
                    birth: birth >> 1,
                    is_owned: birth & 1 != 0,
                    ..State::default()
                })
            }
            Op::Update | Op::Repeat if !is_new => None,
            Op::Update | Op::Repeat => Some(slot.newest().cloned().ok_or_else(|| {
                ReplicationError::damaged("it changes an entity that was never sent")
            })?),
            _ => return Err(ReplicationError::damaged("it has a chunk where a record belongs")),
        };

        let mut reader =
            Reader { glossary: &self.glossary, input, state: state.as_mut(), stamp: moment.stamp };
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
            }
            slot.stamp = moment.stamp;
            if slot.waiting.replace(state.map(Box::new)).is_none() {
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
                PartKind::Removed => self.set(payload, None)?,
                PartKind::Extras => self.extras(payload)?,
            }
            if is_last {
                return Ok(if is_first { shape } else { None });
            }
            is_first = false;
        }
    }

    /// Reads the fields that a mask has bits for, or all of them.
    fn fields(&mut self, layout: u64, mask: Option<u64>) -> Result {
        let position = self.glossary.layout(layout)?.position;
        let base = self.state.as_deref().and_then(|state| state.part(position));
        let base = base.filter(|base| u64::from(base.layout) == layout);
        ensure(
            base.is_some() || mask.is_none() || self.state.is_none(),
            "it changes a component that was never sent",
        )?;
        let encoded = self.glossary.read(layout, (mask.unwrap_or(u64::MAX), base), self.input)?;
        self.set(layout, Some(encoded))
    }

    fn set(&mut self, layout: u64, encoded: Option<Encoded>) -> Result {
        let position = self.glossary.layout(layout)?.position;
        self.state
            .as_deref_mut()
            .map_or(Ok(()), |state| state.set(position, encoded, self.glossary))
    }

    fn extras(&mut self, payload: u64) -> Result {
        let input = if payload & 1 != 0 { Some(self.input.take::<u64>()?) } else { None };
        let awaited = (0..payload >> 1)
            .map(|_| Ok((self.input.take()?, self.stamp)))
            .collect::<Result<Vec<_>>>()?;
        if let Some(state) = &mut self.state {
            state.input = input.unwrap_or(state.input);
            // An earlier record may have named targets that this one has no reason to name again.
            state.awaited.extend(awaited);
            state
                .awaited
                .sort_unstable_by_key(|&(target, stamp)| (target, std::cmp::Reverse(stamp)));
            state.awaited.dedup_by_key(|(target, _)| *target);
        }
        Ok(())
    }
}
