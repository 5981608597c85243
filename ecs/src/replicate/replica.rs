//! The client's end of its connection to a server.

use std::fmt;

use super::dictionary::Job;
use super::error::{ReplicationError, Result, ensure};
use super::glossary::map_handles;
use super::link::take_number;
use super::messages::{Context, Letter, MOST_MESSAGES, MOST_REQUEST_BYTES, Message};
use super::packer::Packets;
use super::placing::{Placement, Placing};
use super::prediction::Predictor;
use super::protocol::{Protocol, Reliability, Role};
use super::room::{Moment, Room};
use super::uplink::Uplink;
use super::wire::{
    self, DOWN, HAS_SESSION, HELLO, Handle, KIND, MOST_OVERHEAD, MOST_SILENCE, UNKNOWN,
};
use super::writing::localise;
use crate::entity::SpaceId;
use crate::space::Topic;
use crate::{AnyComponent, Component, Entity, Schedule, Space, Value};

/// The client's end of its connection to a server.
///
/// Once a step, hand it the packets that have come, [`apply`](Self::apply) it to the client's space, and send its
/// [`packets`](Self::packets). It handles the rest: joining, a move to another of the server's spaces, and a server
/// that restarts. The space may have entities and components of its own too. See [the module](super) for both ends
/// together.
///
/// ```
/// # use spaces_ecs::{prelude::*, replicate::*};
/// # let protocol = Protocol::new(&Types::new())?;
/// # let (mut arena, received, send) = (Space::new("arena"), Vec::<Vec<u8>>::new(), |_: &[u8]| ());
/// let mut replica = Replica::new(&protocol);
///
/// // Once a step:
/// for packet in &received {
///     replica.receive(packet)?;
/// }
/// replica.apply(&mut arena);
/// replica.packets().for_each(send);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Replica {
    protocol: Protocol,
    /// The random id under which this client has asked for its connection.
    session: [u8; 8],
    uplink: Option<Uplink>,
    placement: Placement,
    predictor: Option<Predictor>,
    /// The requests that wait for the next packets, with the server's handles in them.
    requests: Vec<(u16, Value)>,
    /// The names of the types that only one side knows, and that have already been reported.
    strange: Vec<Box<str>>,
    /// What is yet to be reported to the space.
    problems: Vec<ReplicationError>,
    packets: Packets,
}

impl Replica {
    /// A replica that has yet to connect.
    pub fn new(protocol: &Protocol) -> Self {
        let (placement, requests, strange, problems, packets) = Default::default();
        let (protocol, session) = (protocol.clone(), wire::random().to_le_bytes());
        Self {
            protocol,
            session,
            uplink: None,
            placement,
            predictor: None,
            requests,
            strange,
            problems,
            packets,
        }
    }

    /// Whether the two sides have agreed on their types, and the server has been heard within the last 256 steps.
    pub fn is_connected(&self) -> bool {
        let is_live = |uplink: &Uplink| {
            uplink.agreement.is_some()
                && uplink.refusal().is_none()
                && uplink.silence <= MOST_SILENCE
        };
        self.uplink.as_ref().is_some_and(is_live)
    }

    /// The [step](crate::Time::step) of the server's space in the newest packet, or 0 if none has come.
    pub fn step(&self) -> u64 {
        self.uplink.as_ref().map_or(0, |uplink| uplink.newest.1)
    }

    fn room(&self) -> Option<&Room> {
        self.uplink.as_ref()?.room.as_ref()
    }

    /// The client's entity for one of the server's. A handle that was deserialised names no space, and is taken to
    /// belong to the server's space that the client is in. Handles inside components and messages are mapped
    /// automatically.
    pub fn counterpart(&self, on_server: Entity) -> Option<Entity> {
        let room = self.room().filter(|room| {
            on_server.space == SpaceId::NONE || wire::token(on_server.space) == room.token
        })?;
        room.counterpart(Handle::of(on_server))
    }

    /// The server's index of one of the client's entities.
    fn index_of(&self, entity: Entity) -> Option<u32> {
        let index = *self.placement.indices.get(entity.index)?;
        (self.room()?.shown(index)?.entity == entity).then_some(index)
    }

    /// The two values of an [interpolated](Protocol::interpolate) component that the server had around one of its
    /// steps, and how far that step is from the first to the second, from 0 to 1. Only the last 32 values are kept. For
    /// a step outside their range, both results are the nearest value. Draw a few steps behind [`step`](Self::step), so
    /// that the second has usually arrived.
    pub fn between<T: Component>(&self, entity: Entity, step: f64) -> Option<(&T, &T, f32)> {
        self.room()?.shown(self.index_of(entity)?)?.history.between(step)
    }

    /// Takes in a packet from the server, and returns false if it was late, a repeat, or of another connection.
    ///
    /// The replica stays usable after any error except [`Version`](ReplicationError::Version), after which nothing more
    /// comes from that server.
    pub fn receive(&mut self, packet: &[u8]) -> Result<bool> {
        let (flags, mut input) = wire::open(packet)?;
        ensure(matches!(flags & KIND, DOWN | UNKNOWN), "it is not a server's packet")?;
        let tag = input.take()?;
        if flags & KIND == UNKNOWN {
            let is_ours = self.uplink.take_if(|uplink| uplink.tag == tag).is_some();
            if is_ours {
                self.session = wire::random().to_le_bytes();
            }
            return Ok(is_ours);
        }
        let moment = Moment { stamp: take_number(&mut input)?, step: input.take()? };
        if flags & HAS_SESSION != 0 && input.take::<[u8; 8]>()? == self.session {
            self.uplink.get_or_insert_with(|| Uplink::new(tag));
        }
        match self.uplink.as_mut().filter(|uplink| uplink.tag == tag) {
            Some(uplink) => uplink.read(flags, moment, &mut input, &self.protocol.0),
            None => Ok(false),
        }
    }

    /// Writes the state that has arrived into the space, undoes the client's own changes to replicated data, and sends
    /// the server's events in the space. With [prediction](Self::predict_with), it then replays the inputs that the
    /// server has yet to apply.
    ///
    /// Apply only one replica to a space: [`Replicated`](super::Replicated) entities that this replica does not know
    /// are despawned. Types that are skipped, and entity names that clash with those of the client's own entities, are
    /// [reported](Space::report).
    pub fn apply(&mut self, space: &mut Space) {
        let unknown = self
            .uplink
            .as_mut()
            .and_then(|uplink| uplink.agreement.as_mut())
            .map(|agreement| std::mem::take(&mut agreement.unknown));
        unknown.into_iter().flatten().for_each(|name| self.tell_once("server", name));
        self.problems.drain(..).for_each(|problem| space.report(problem.into()));

        let Some(Uplink { agreement: Some(agreement), room: Some(room), events, .. }) =
            &mut self.uplink
        else {
            return;
        };
        if agreement.refusal.is_some() {
            return;
        }
        Placing::new(space, room, &mut self.placement, &self.protocol.0, agreement).run(
            |placing| {
                while let Some(event) = events.pop_front_if(|event| is_ready(event, placing.room)) {
                    deliver(event, placing);
                }
            },
        );
        let owned = self.owned();
        if let Some((predictor, uplink)) = self.predictor.as_ref().zip(self.uplink.as_mut()) {
            uplink.inputs.replay(predictor, space, &owned);
        }
    }

    /// The entities that the client owns, each with the number of the last input that the server had applied to it.
    fn owned(&self) -> Vec<(Entity, u64)> {
        let shown = self.placement.owned.iter().filter_map(|&index| self.room()?.shown(index));
        shown.map(|shown| (shown.entity, shown.state.input)).collect()
    }

    fn tell_once(&mut self, side: &'static str, name: Box<str>) {
        if !self.strange.contains(&name) {
            self.strange.push(name.clone());
            self.problems.push(ReplicationError::Unknown { side, name });
        }
    }

    /// Queues a [request](Protocol::request) for the server. Entity handles inside it are mapped to the server's
    /// entities.
    ///
    /// A request that has been sent to a server which then restarts is not sent again. One of more than 16 KiB is
    /// dropped, and reported at the next [`apply`](Self::apply).
    pub fn send<R: Component>(&mut self, request: R) -> Result {
        self.send_any(AnyComponent::managed(request))
    }

    /// Like [`send`](Self::send), for a request whose type is known only while the program runs.
    pub fn send_any(&mut self, request: AnyComponent) -> Result {
        if self.requests.len() >= MOST_MESSAGES {
            return Err(ReplicationError::Backlog);
        }
        self.uplink.iter().try_for_each(|uplink| uplink.outbox.check_backlog())?;
        let (position, mut value) = self.protocol.0.message(
            &request,
            Role::Request(Reliability::Reliable).code(),
            "request",
        )?;
        self.map_to_server(&mut value);
        self.requests.push((position, value));
        Ok(())
    }

    /// Has the client predict its [`Owned`](super::Owned) entities. `schedule` has the systems by which the server acts on
    /// an input, and `seconds` is the length of the server's step.
    ///
    /// An input may be replayed many times, and only replicated components are rolled back. So those systems should
    /// write nothing else, and should act only on entities that have the input.
    pub fn predict_with(&mut self, schedule: Schedule, seconds: f32) {
        self.predictor = Some(Predictor { schedule, seconds });
    }

    /// Queues what the player does in this step, for [`Feed::apply_input`](super::Feed::apply_input). With
    /// [prediction](Self::predict_with), the owned entities act on it at once. Until the client is connected, the input
    /// is dropped.
    pub fn input<I: Component + Clone>(&mut self, space: &mut Space, input: I) -> Result {
        self.input_any(space, AnyComponent::managed(input))
    }

    /// Like [`input`](Self::input), for an input whose type is known only while the program runs.
    pub fn input_any(&mut self, space: &mut Space, input: AnyComponent) -> Result {
        let (position, mut value) = self.protocol.0.message(&input, Role::Input.code(), "input")?;
        self.map_to_server(&mut value);
        let (Some(letter), owned) = (self.encode(position, value), self.owned()) else {
            return Ok(());
        };
        let uplink = self.uplink.as_mut().expect("it has encoded the input");
        if uplink.outbox.len_alone(&letter) > self.protocol.0.packet_size - MOST_OVERHEAD {
            return Err(ReplicationError::unsuitable(
                input.ty().name(),
                "an input must fit in a packet",
            ));
        }
        uplink.inputs.push(input, letter);
        if let Some(predictor) = &self.predictor {
            uplink.inputs.predict_last(predictor, space, &owned);
        }
        Ok(())
    }

    fn map_to_server(&self, value: &mut Value) {
        map_handles(value, |entity| {
            let (room, index) = (self.room()?, self.index_of(entity)?);
            Some(
                Handle { index, generation: room.shown(index)?.state.generation }
                    .within(room.stand_in),
            )
        });
    }

    /// Encodes a message, unless there is no connection for it or the server lacks its type.
    fn encode(&mut self, own: u16, value: Value) -> Option<Letter> {
        let Uplink { agreement: Some(agreement), room: Some(room), outbox, .. } =
            self.uplink.as_mut()?
        else {
            return None;
        };
        let item = self.protocol.0.item(own);
        let Some(position) = agreement.server_position(own) else {
            self.tell_once("client", item.ty.name().into());
            return None;
        };
        // If the client has moved to another of the server's spaces since the message was queued, its handles carry the
        // old space's id, and are sent as dangling.
        let job = Job { position, steps: &item.steps, space: room.stand_in };
        Some(outbox.encode(value, job, &Context { room: room.first_packet, ..Context::default() }))
    }

    /// Makes the packets that are to be sent now. Call it once a step, even if the client has nothing to say: the
    /// server needs to hear what has arrived.
    pub fn packets(&mut self) -> impl ExactSizeIterator<Item = &[u8]> {
        if self.is_connected() {
            std::mem::take(&mut self.requests)
                .into_iter()
                .for_each(|(position, value)| self.post(position, value));
        }
        self.packets.clear();
        match &mut self.uplink {
            Some(uplink) => uplink.write(&mut self.packets, self.protocol.0.packet_size),
            None => self.packets.push(HELLO, &self.session),
        }
        self.packets.iter()
    }

    fn post(&mut self, position: u16, value: Value) {
        let (Some(letter), Some(uplink)) = (self.encode(position, value), &mut self.uplink) else {
            return;
        };
        let (item, capacity) = (
            self.protocol.0.item(position),
            self.protocol.0.packet_size.min(MOST_REQUEST_BYTES) - MOST_OVERHEAD,
        );
        let Role::Request(reliability) = item.role else {
            unreachable!("only requests are queued")
        };
        if !uplink.outbox.push(letter, reliability, capacity, MOST_REQUEST_BYTES) {
            let cause = format_args!("a request takes at most {MOST_REQUEST_BYTES} bytes");
            self.problems.push(ReplicationError::unsuitable(item.ty.name(), cause));
        }
    }
}

/// Whether each entity that an event has been waiting for is there, or will not come.
fn is_ready(event: &Message, room: &Room) -> bool {
    let is_settled = |&target: &Handle| {
        room.counterpart(target).is_some() || room.is_called_off(target, event.context.stamp)
    };
    event.context.room != room.first_packet || event.context.awaited.iter().all(is_settled)
}

fn deliver(event: Message, placing: &mut Placing<'_>) {
    let item = placing.agreement.item(placing.listing, event.position);
    let Some(ty) = item.filter(|item| matches!(item.role, Role::Event(_))).map(|item| item.ty)
    else {
        return;
    };
    let is_of_this_room = event.context.room == placing.room.first_packet;
    let find = |handle| {
        if !is_of_this_room {
            return None;
        }
        placing.room.counterpart(handle).or(placing.departed.get(&handle).copied())
    };
    match localise(ty, event.value, find) {
        Ok(event) => placing.space.open_channel(Topic::Events(ty)).send_any(event),
        Err(error) => placing.report_once(ty, error),
    }
}

impl fmt::Debug for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Replica");
        out.field("is_connected", &self.is_connected())
            .field("entities", &self.placement.indices.len())
            .finish_non_exhaustive()
    }
}
