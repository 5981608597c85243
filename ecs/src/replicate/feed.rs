//! The server's end of one client's connection: what its user asks of it, and what the client sends.
//!
//! A *session* is a random id by which a client asks for a connection, and a *tag* is the server's id for the
//! connection. A *visit* is the server's state for the time that the client spends in one space.

use std::collections::VecDeque;
use std::fmt;

use smallvec::SmallVec;

use super::agreement::manifest;
use super::error::{ReplicationError, Result, ensure};
use super::glossary::map_handles;
use super::inputs::InputQueue;
use super::link::{Flight, Received, take_number};
use super::messages::{Inbox, MOST_MESSAGES, MOST_REQUEST_BYTES, Message, Outbox};
use super::packer::Packets;
use super::protocol::{Protocol, Reliability, Role};
use super::queue::DEFAULT_DELAY;
use super::records::Visit;
use super::view::Interest;
use super::wire::{self, HAS_REFUSAL, HELLO, Handle, KIND, Lane, Op, UP, WANTS_ACK};
use crate::codec::Input;
use crate::entity::SpaceId;
use crate::{AnyComponent, Component, Entity, Space, Value};

/// The most bytes of a client's requests that may wait for `Feed::take`. Each counts as at least 64 bytes.
const MOST_WAITING_BYTES: usize = 1 << 17;

type Chooser = Box<dyn FnMut(&mut Space, &mut Vec<Entity>) + Send + Sync>;

/// The server's end of one client's connection.
///
/// Hand it each packet from that client, [`update`](Self::update) it once a step with the space that the client is in,
/// and send its [`packets`](Self::packets). It handles the rest: a client that joins, restarts or reconnects, and a
/// space that differs from the last update's, or has been restored or loaded. Dropping it frees all the memory that was
/// kept for the client. See [the module](super) for both ends together.
///
/// ```
/// # use spaces_ecs::{prelude::*, replicate::*};
/// # let protocol = Protocol::new(&Types::new())?;
/// # let (mut arena, received, send) = (Space::new("arena"), Vec::<Vec<u8>>::new(), |_: &[u8]| ());
/// let mut feed = Feed::new(&protocol);
///
/// // Once a step:
/// for packet in &received {
///     feed.receive(packet)?;
/// }
/// feed.update(&mut arena);
/// feed.packets().for_each(send);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Feed {
    pub(super) protocol: Protocol,
    pub(super) interest: Interest,
    pub(super) chooser: Option<Chooser>,
    pub(super) budget: usize,
    pub(super) connection: Option<Connection>,
    /// A session that a client has asked for, and that is yet to be started.
    pub(super) hello: Option<[u8; 8]>,
    /// The tag of a packet that belonged to no connection of this feed. The next update tells its sender so.
    pub(super) stranger: Option<[u8; 4]>,
    pub(super) events: Vec<(u16, Value)>,
    requests: VecDeque<(AnyComponent, usize)>,
    waiting_bytes: usize,
    pub(super) packets: Packets,
}

pub(super) struct Connection {
    pub session: [u8; 8],
    pub tag: [u8; 4],
    pub flight: Flight,
    pub received: Received,
    pub owes_acknowledgement: bool,
    /// How many updates the connection has had.
    pub age: u64,
    /// How many updates there have been since the client's last packet.
    pub silence: u64,
    /// Whether the last update had the budget to send all that there was.
    pub has_kept_up: bool,
    pub outbox: Outbox,
    inbox: Inbox,
    pub visit: Option<Visit>,
    /// The id of the space that the visit is to.
    pub space: SpaceId,
    pub refusal: Option<ReplicationError>,
    inputs: InputQueue,
    /// The number of the last input that has arrived.
    last_input: u64,
    /// The number of the last input that has been applied.
    pub applied_input: u64,
    /// What `applied_input` was when the client's own entities were last queued to tell the client of it.
    pub announced_input: u64,
}

impl Connection {
    /// A connection whose first message lists the server's types.
    pub(super) fn new(session: [u8; 8], protocol: &Protocol) -> Self {
        let mut outbox = Outbox::default();
        outbox.stream.push(&manifest(&protocol.0));
        Self {
            session,
            tag: (wire::random() as u32).to_le_bytes(),
            flight: Flight::default(),
            received: Received::default(),
            owes_acknowledgement: false,
            age: 0,
            silence: 0,
            has_kept_up: false,
            outbox,
            inbox: Inbox::new(MOST_REQUEST_BYTES),
            visit: None,
            space: SpaceId::NONE,
            refusal: None,
            inputs: InputQueue::default(),
            last_input: 0,
            applied_input: 0,
            announced_input: 0,
        }
    }

    /// Converts a client's message to a value of its Rust type. A handle to what the client does not see becomes
    /// dangling.
    fn open(&self, mut message: Message, protocol: &Protocol, role: Role) -> Result<AnyComponent> {
        let item = protocol
            .0
            .items
            .get(usize::from(message.position))
            .filter(|item| item.role.code() == role.code());
        let Some(item) = item else {
            return Err(ReplicationError::damaged("it has a type that clients may not send"));
        };
        let visit = self.visit.as_ref().filter(|visit| visit.first_packet == message.context.room);
        let map = |entity| {
            Some(Handle::of(entity).within(self.space))
                .filter(|&entity| visit.is_some_and(|visit| visit.view.shows(entity)))
        };
        map_handles(&mut message.value, map);
        AnyComponent::from_own_value(item.ty, &message.value)
            .map_err(|error| ReplicationError::unsuitable(item.ty.name(), error))
    }
}

impl Feed {
    /// A feed that waits for its client's first packet. Until told otherwise, it watches the whole space.
    pub fn new(protocol: &Protocol) -> Self {
        Self {
            protocol: protocol.clone(),
            interest: Interest::default(),
            chooser: None,
            budget: 1 << 14,
            connection: None,
            hello: None,
            stranger: None,
            events: Vec::new(),
            requests: VecDeque::new(),
            waiting_bytes: 0,
            packets: Packets::default(),
        }
    }

    /// Sets which entities the client sees. The client also sees their descendants, the entities that a relation would
    /// despawn with them, and the ancestors of all those. An entity that it no longer sees is despawned on the client.
    pub fn watch(&mut self, entities: impl IntoIterator<Item = Entity>) {
        self.chooser = None;
        self.set_watched(Some(entities.into_iter().collect()));
    }

    /// Like [`watch`](Self::watch), with a function that lists the entities at each update. `spaces_spatial::within`
    /// makes one for a radius.
    pub fn watch_by(
        &mut self,
        choose: impl FnMut(&mut Space, &mut Vec<Entity>) + Send + Sync + 'static,
    ) {
        self.chooser = Some(Box::new(choose));
    }

    /// Lets the client see the whole space again.
    pub fn watch_all(&mut self) {
        self.chooser = None;
        self.set_watched(None);
    }

    pub(super) fn set_watched(&mut self, watched: Option<Vec<Entity>>) {
        self.interest.is_new |= self.interest.watched != watched;
        self.interest.watched = watched;
    }

    /// Sets which entities are the client's own. It always sees those, with their
    /// [owner-only](Protocol::owner_only) components, and its [inputs](Self::apply_input) go to them.
    pub fn own(&mut self, entities: impl IntoIterator<Item = Entity>) {
        let owned = entities.into_iter().collect();
        self.interest.is_new |= self.interest.owned != owned;
        self.interest.owned = owned;
    }

    /// Sets the most bytes that one update sends, headers included. The default is 16,384. What does not fit waits.
    ///
    /// # Panics
    /// If that is less than 256.
    #[track_caller]
    pub fn set_budget(&mut self, bytes: usize) {
        assert!(bytes >= 256, "a budget is at least 256 bytes");
        self.budget = bytes;
    }

    /// While the [budget](Self::set_budget) cannot cover all changes, an entity is sent at a rate that is roughly
    /// proportional to its priority. The default is 1, and 64 for one that the client owns. Priorities are clamped to
    /// the range from 1/1,024 to 1,024, so none waits for ever.
    ///
    /// # Panics
    /// If `priority` is not a number.
    #[track_caller]
    pub fn set_priority(&mut self, entity: Entity, priority: f32) {
        assert!(!priority.is_nan(), "a priority must be a number");
        let delay = DEFAULT_DELAY as f32 / priority.clamp(1.0 / 1024.0, 1024.0);
        self.interest.delays.insert(entity, delay as u64);
    }

    /// Queues an [event](Protocol::event), which arrives as an event of the client's space. Entity handles inside it
    /// are mapped to the client's entities. If some of those are still being sent, the client holds the event back
    /// until they arrive.
    ///
    /// An event that has been sent to a client which then restarts is not sent again.
    pub fn send<E: Component>(&mut self, event: E) -> Result {
        self.send_any(AnyComponent::managed(event))
    }

    /// Like [`send`](Self::send), for an event whose type is known only while the program runs.
    pub fn send_any(&mut self, event: AnyComponent) -> Result {
        if self.events.len() >= MOST_MESSAGES {
            return Err(ReplicationError::Backlog);
        }
        self.connection.iter().try_for_each(|connection| connection.outbox.check_backlog())?;
        self.events.push(self.protocol.0.message(
            &event,
            Role::Event(Reliability::Reliable).code(),
            "event",
        )?);
        Ok(())
    }

    /// Takes the [requests](Protocol::request) of one type that have arrived, oldest first. Handles inside them lead to
    /// entities of the server's space that the client was shown, or are dangling.
    ///
    /// Take every type at each step: once 128 KiB are waiting, the client's packets are refused.
    pub fn take<R: Component>(&mut self) -> Vec<R> {
        let taken = self.take_any(crate::ComponentType::of::<R>()).into_iter();
        taken.filter_map(|request| request.downcast().ok()).collect()
    }

    /// Like [`take`](Self::take), for a type that is known only while the program runs.
    pub fn take_any(&mut self, ty: crate::ComponentType) -> Vec<AnyComponent> {
        let mut taken = Vec::new();
        for (request, weight) in std::mem::take(&mut self.requests) {
            if request.ty() == ty {
                taken.push(request);
                self.waiting_bytes -= weight;
            } else {
                self.requests.push_back((request, weight));
            }
        }
        taken
    }

    /// Gives the client's next [input](Protocol::input) to each entity that it [owns](Self::own), as a component. Call it
    /// before each step. It returns whether there was an input.
    ///
    /// The space removes the component at the end of its next step. So an entity has no input in a step for which none
    /// has arrived, which matches the client's prediction, nor once its client has left. A fork, a save, a clone or a
    /// transfer that is made before then keeps the input for that one step. Where no [`Schedule`](crate::Schedule) runs,
    /// the input lasts until the next call or [update](Self::update).
    pub fn apply_input(&mut self, space: &mut Space) -> bool {
        let input = self.connection.as_mut().and_then(|connection| {
            let (number, input) = connection.inputs.pop()?;
            connection.applied_input = number;
            Some(input)
        });
        let Some(input) = input else {
            self.withdraw_input(space);
            return false;
        };
        for entity in self.owned_in_order() {
            space.insert_for_one_step(entity, input.try_clone().expect("an input is Clone"));
        }
        true
    }

    /// Takes the input from the client's entities, if no step has done so.
    pub(super) fn withdraw_input(&self, space: &mut Space) {
        if space.has_one_step_components() {
            self.owned_in_order().for_each(|entity| space.remove_one_step_component(entity));
        }
    }

    /// The client's entities. An input moves its entity to another table, so the order of the hash set would make the
    /// order of rows differ from run to run.
    fn owned_in_order(&self) -> impl Iterator<Item = Entity> {
        let mut owned = SmallVec::<[Entity; 4]>::from_iter(self.interest.owned.iter().copied());
        owned.sort_unstable();
        owned.into_iter()
    }

    /// Whether the client has answered, and has been heard within the last 256 updates. While it is silent for longer,
    /// it is sent only a few bytes an update.
    pub fn is_connected(&self) -> bool {
        let is_live = |connection: &Connection| {
            connection.flight.acknowledged > 0 && !connection.is_dormant()
        };
        self.connection.as_ref().is_some_and(is_live)
    }

    /// Whether the client has acknowledged all that there was to send at the last update.
    pub fn is_settled(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| {
            let is_all_sent =
                |visit: &Visit| visit.view.queue.peek().is_none() && visit.stream.backlog() == 0;
            let has_messages = connection.outbox.stream.backlog() > 0;
            connection.visit.as_ref().is_some_and(is_all_sent)
                && !has_messages
                && !connection.flight.is_waiting()
        })
    }

    /// The packets of the last update. Send each once, by any transport that preserves packet boundaries.
    pub fn packets(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.packets.iter()
    }

    /// Takes in a packet from the client, and returns false if it was late, a repeat, or of another connection.
    ///
    /// No bytes can make it panic or send more than its budget. The feed stays usable after any error except
    /// [`Version`](ReplicationError::Version), which means that the client has refused the server's types, and should
    /// be dropped.
    pub fn receive(&mut self, packet: &[u8]) -> Result<bool> {
        let (flags, mut input) = wire::open(packet)?;
        if flags & KIND == HELLO {
            let session = input.take()?;
            let is_new =
                self.connection.as_ref().is_none_or(|connection| connection.session != session);
            if is_new {
                self.hello = Some(session);
            }
            return Ok(is_new);
        }
        ensure(flags & KIND == UP, "it is not a client's packet")?;
        let (tag, number) = (input.take()?, take_number(&mut input)?);
        let Some(connection) = self.connection.as_mut().filter(|connection| connection.tag == tag)
        else {
            self.stranger = Some(tag);
            return Ok(false);
        };
        if !connection.received.is_new(number) {
            return Ok(false);
        }

        let Connection { flight, outbox, visit, .. } = connection;
        flight.read_acknowledgement(&mut input, |packet, cargo| {
            outbox.note(&cargo.definitions, &cargo.pieces, true);
            if let Some(visit) = visit {
                visit.note(packet, cargo, true, &self.interest);
            }
        })?;
        connection.silence = 0;
        connection.owes_acknowledgement |= flags & WANTS_ACK != 0;
        if flags & HAS_REFUSAL != 0 {
            let (position, client): (usize, u32) = input.take()?;
            let Some(item) = self.protocol.0.items.get(position) else {
                return Err(ReplicationError::damaged("it refuses no type"));
            };
            let refusal = ReplicationError::Version {
                name: item.ty.name().into(),
                server: item.ty.descriptor().version,
                client,
            };
            return Err(connection.refusal.insert(refusal).clone());
        }
        if !input.rest().is_empty() && self.waiting_bytes > MOST_WAITING_BYTES {
            return Err(ReplicationError::Backlog);
        }
        // A message that does not fit its type is skipped, and the other messages in its packet are still read.
        let mut unfit = None;
        self.read_chunks(&mut input, &mut unfit)?;
        self.connection.iter_mut().for_each(|connection| connection.received.insert(number));
        unfit.map_or(Ok(true), Err)
    }

    fn read_chunks(
        &mut self,
        input: &mut Input<'_>,
        unfit: &mut Option<ReplicationError>,
    ) -> Result {
        let connection = self.connection.as_mut().expect("the packet is of the connection");
        let mut accept = |connection: &Connection, message: Message| {
            let weight = message.len.max(64);
            ensure(self.waiting_bytes <= 4 * MOST_WAITING_BYTES, "it has too many requests")?;
            let request =
                connection.open(message, &self.protocol, Role::Request(Reliability::Reliable));
            Ok::<_, ReplicationError>(request.map(|request| {
                self.requests.push_back((request, weight));
                self.waiting_bytes += weight;
            }))
        };
        while !input.rest().is_empty() {
            let outcome = match Op::take(input)? {
                (Op::Definition, payload) => {
                    Ok(connection.inbox.glossary.define(payload >> 1, input)?)
                }
                (Op::Piece, lane) if Lane::of(lane) == Lane::Messages => {
                    Ok(connection.inbox.stream.read_piece(input)?)
                }
                (Op::Message, layout) => {
                    accept(connection, connection.inbox.read(layout, input, connection.space)?)?
                }
                (Op::Input, number) => {
                    let message = connection.inbox.read(input.take()?, input, connection.space)?;
                    connection.accept_input(number, message, &self.protocol)
                }
                _ => return Err(ReplicationError::damaged("it has what only a server may send")),
            };
            *unfit = unfit.take().or(outcome.err());
        }
        self.read_stream(unfit)
    }

    /// Takes reliable requests out of their stream, until the waiting requests exceed `MOST_WAITING_BYTES`.
    pub(super) fn read_stream(&mut self, unfit: &mut Option<ReplicationError>) -> Result {
        let Some(connection) = &mut self.connection else { return Ok(()) };
        while self.waiting_bytes <= MOST_WAITING_BYTES
            && let Some(item) = connection.inbox.stream.take_item()?
        {
            let message = connection.inbox.read_item(&item, connection.space)?;
            match connection.open(message, &self.protocol, Role::Request(Reliability::Reliable)) {
                Ok(request) => {
                    self.waiting_bytes +=
                        self.requests.push_back_mut((request, item.len().max(64))).1
                }
                Err(error) => _ = unfit.get_or_insert(error),
            }
        }
        Ok(())
    }
}

impl Connection {
    /// Whether nothing is to be sent but an empty keep-alive packet.
    pub(super) fn is_dormant(&self) -> bool {
        self.silence > wire::MOST_SILENCE || self.refusal.is_some()
    }

    fn accept_input(&mut self, number: u64, message: Message, protocol: &Protocol) -> Result {
        if number > self.last_input {
            self.last_input = number;
            let input = self.open(message, protocol, Role::Input)?;
            self.inputs.push(number, input);
        }
        Ok(())
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed")
            .field("is_connected", &self.is_connected())
            .field("budget", &self.budget)
            .finish_non_exhaustive()
    }
}
