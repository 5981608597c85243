//! One update of the feeds of some spaces.
//!
//! Within a space it has three phases. First the *ledger*, the cache of encoded entities that the feeds share, is
//! brought up to date. Then each feed in turn decides its *view*, which is the set of entities that its client sees,
//! and has the ledger encode any that it lacks. Then all feeds write their packets in parallel.
//!
//! A *visit* is the server's state for the time that a client spends in one space. A *record* is what a packet says
//! about one entity.

use std::sync::Arc;

use rayon::prelude::*;

use super::dictionary::Job;
use super::error::ReplicationError;
use super::feed::{Connection, Feed};
use super::glossary::map_handles;
use super::ledger::{Ledger, SharedLedger};
use super::messages::{Context, MOST_ITEM_BYTES};
use super::packer::{Header, Packer};
use super::protocol::Role;
use super::records::{Round, Visit};
use super::view::View;
use super::wire::{
    self, DOWN, HAS_ACK, HAS_ROOM, HAS_SESSION, Handle, IS_LAST, Lane, MOST_OVERHEAD, UNKNOWN,
};
use crate::codec::put;
use crate::{Error, Space};

/// Restarting a connection sends every entity that the client sees. So that a client cannot make the server do that at
/// every step, a restart waits until the connection's age in updates is at least the number of those entities divided
/// by this.
const ENTITIES_A_RESTART: u64 = 1024;

/// [Updates](Feed::update) the feeds of many spaces, on all threads. Each space comes with the feeds of its clients.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// # use spaces_ecs::replicate::{Feed, Protocol, serve};
/// struct Match {
///     space: Space,
///     players: Vec<Feed>,
/// }
///
/// let protocol = Protocol::new(&Types::new().with::<Name>())?;
/// let mut matches = vec![Match { space: Space::new("duel"), players: vec![Feed::new(&protocol)] }];
/// serve(matches.iter_mut().map(|game| (&mut game.space, &mut game.players)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn serve<'a>(
    rooms: impl IntoIterator<Item = (&'a mut Space, impl IntoIterator<Item = &'a mut Feed>)>,
) {
    let mut all = Vec::new();
    for (space, feeds) in rooms {
        let mut feeds = Vec::from_iter(feeds);
        // This may lock the ledger of another space. So it is done before the parallel loop, in which it could
        // deadlock: a thread may hold that lock while it waits for work.
        feeds.iter_mut().for_each(|feed| feed.enter(space));
        all.push((space, feeds));
    }
    all.par_iter_mut().for_each(|(space, feeds)| {
        // All of the space's feeds are here, so any input that is left belongs to a step that is over.
        space.remove_one_step_components();
        serve_space(space, feeds);
    });
}

fn serve_space(space: &mut Space, feeds: &mut [&mut Feed]) {
    for feed in feeds.iter_mut() {
        feed.choose(space);
    }
    // Feeds of different protocols have different ledgers.
    feeds.sort_by_key(|feed| feed.ledger().map(Arc::as_ptr));
    for group in
        feeds.chunk_by_mut(|a, b| a.ledger().map(Arc::as_ptr) == b.ledger().map(Arc::as_ptr))
    {
        let Some(shared) = group[0].ledger().cloned() else { continue };
        let mut ledger = shared.0.write();
        ledger.scan(space);
        for feed in group.iter_mut() {
            feed.rearrange(space, &mut ledger);
        }
        ledger.rank_children(space);
        let (step, problems) = (space.time().step(), std::mem::take(&mut ledger.scribe.problems));
        let ledger = &*ledger;
        group.par_iter_mut().for_each(|feed| feed.send_packets(ledger, step));

        problems.into_iter().for_each(|problem| space.report(problem));
        for visit in group.iter_mut().filter_map(|feed| feed.connection.as_mut()?.visit.as_mut()) {
            for index in visit.oversized.drain(..) {
                let subject = space
                    .entity_at(index)
                    .map_or("a resource".into(), |entity| space.subject(entity).to_string());
                space.report(too_large(&subject));
            }
        }
    }
}

fn too_large(subject: &str) -> Error {
    ReplicationError::unsuitable(
        subject,
        format_args!("it takes more than {MOST_ITEM_BYTES} bytes"),
    )
    .into()
}

impl Feed {
    /// Makes the [packets](Self::packets) that tell the client what has changed in the space that it is in. If that is
    /// a different space from last time, the client moves there. To update many feeds, [`serve`] is faster.
    ///
    /// A value that cannot be serialised is [reported](Space::report) to the space, and left out.
    pub fn update(&mut self, space: &mut Space) {
        self.withdraw_input(space);
        self.enter(space);
        serve_space(space, &mut [self]);
    }

    fn ledger(&self) -> Option<&Arc<SharedLedger>> {
        Some(&self.connection.as_ref()?.visit.as_ref()?.view.ledger)
    }

    /// Starts the connection that the client has asked for, and its visit to this space, unless they are under way.
    fn enter(&mut self, space: &mut Space) {
        self.packets.clear();
        if let Some(tag) = self.stranger.take() {
            self.packets.push(UNKNOWN, &tag);
        }
        let may_restart = self.connection.as_ref().is_none_or(|connection| {
            let seen = connection.visit.as_ref().map_or(0, |visit| visit.view.seen.len());
            connection.age >= seen as u64 / ENTITIES_A_RESTART
        });
        if may_restart && let Some(session) = self.hello.take() {
            self.connection = Some(Connection::new(session, &self.protocol));
        }
        let Some(connection) = &mut self.connection else { return };
        let ledger = SharedLedger::of(space, &self.protocol);
        if connection.visit.as_ref().is_none_or(|visit| !Arc::ptr_eq(&visit.view.ledger, &ledger)) {
            connection.visit = Some(Visit::new(View::new(ledger), connection.flight.next));
            connection.space = space.id();
            self.interest.delays.retain(|&entity, _| space.contains(entity));
        }
        if let Err(error) = self.read_stream(&mut None) {
            self.connection
                .iter_mut()
                .for_each(|connection| connection.refusal = Some(error.clone()));
        }
    }

    /// Asks the user's function which entities are watched.
    fn choose(&mut self, space: &mut Space) {
        if self.connection.is_some()
            && let Some(choose) = &mut self.chooser
        {
            let mut watched = Vec::new();
            choose(space, &mut watched);
            self.set_watched(Some(watched));
        }
    }

    /// The size of the largest record or message that goes in one packet. A larger one is split into pieces. One that
    /// is not split always fits in half of the budget.
    fn capacity(&self) -> usize {
        self.protocol.0.packet_size.min(self.budget / 2) - MOST_OVERHEAD
    }

    fn rearrange(&mut self, space: &Space, ledger: &mut Ledger) {
        let capacity = self.capacity();
        let Some(Connection { visit: Some(visit), flight, outbox, .. }) = &mut self.connection
        else {
            return;
        };
        // An event may refer to an entity that leaves the view in this update, and whose index another may take. So
        // note which of the events' entities the client has before the view changes.
        let mut shown = Vec::new();
        for (_, value) in &mut self.events {
            value.visit_mut(|part| match *part {
                crate::Value::Entity(entity) if visit.view.shows(entity) => shown.push(entity),
                _ => {}
            });
        }
        shown.sort_unstable();
        visit.view.rearrange(space, ledger, &mut self.interest, flight.next);

        for (position, mut value) in self.events.drain(..) {
            let mut context =
                Context { room: visit.first_packet, stamp: flight.next, awaited: Vec::new() };
            map_handles(&mut value, |entity| {
                context
                    .awaited
                    .extend(visit.view.is_on_its_way(entity).then(|| Handle::of(entity)));
                (visit.view.shows(entity) || shown.binary_search(&entity).is_ok()).then_some(entity)
            });
            let item = self.protocol.0.item(position);
            let Role::Event(reliability) = item.role else {
                unreachable!("only events are queued")
            };
            let letter = outbox.encode(
                value,
                Job { position, steps: &item.steps, space: ledger.scribe.space },
                &context,
            );
            if !outbox.push(letter, reliability, capacity, MOST_ITEM_BYTES) {
                ledger.scribe.problems.push(too_large(item.ty.name()));
            }
        }
    }

    fn send_packets(&mut self, ledger: &Ledger, step: u64) {
        let capacity = self.capacity();
        let Some(connection) = &mut self.connection else { return };
        connection.age += 1;
        connection.silence += 1;
        let (is_dormant, mut rest) = (connection.is_dormant(), Vec::new());
        let flags = connection.write_header(step, &mut rest);
        let Connection { visit: Some(visit), flight, outbox, .. } = connection else { return };
        flight.begin_update(|packet, cargo| {
            outbox.note(&cargo.definitions, &cargo.pieces, false);
            visit.note(packet, cargo, false, &self.interest);
        });

        if std::mem::replace(&mut connection.announced_input, connection.applied_input)
            != connection.applied_input
        {
            visit.view.queue_owned(&self.interest);
        }

        let header = Header { flags, tag: connection.tag, rest: &rest };
        let spent = self.packets.len_in_bytes();
        let mut open = Packer::new(
            &mut self.packets,
            flight,
            header,
            self.protocol.0.packet_size,
            self.budget,
        );
        let packer = &mut open;
        let round = Round { ledger, step, input: connection.applied_input, capacity };
        if is_dormant {
            visit.view.take_changes(ledger, &self.interest, None);
        } else {
            // Messages get half of the budget at first. In alternate updates, the stream of large records goes before
            // the small records, so that neither starves the other.
            outbox.send(packer, (self.budget / 2).saturating_sub(spent + MOST_OVERHEAD));
            let has_kept_up = connection.has_kept_up;
            visit.view.take_changes(ledger, &self.interest, has_kept_up.then_some(&mut *packer));
            if connection.age.is_multiple_of(2) {
                visit.stream.send(Lane::State, packer, usize::MAX);
            }
            visit.send(&round, packer);
            visit.stream.send(Lane::State, packer, usize::MAX);
            outbox.send(packer, usize::MAX);
        }
        outbox.end_update();
        let is_complete = visit.view.queue.peek().is_none() && visit.stream.backlog() == 0;
        connection.has_kept_up = is_complete;
        open.finish(if is_complete { IS_LAST } else { 0 });
    }
}

impl Connection {
    /// Writes what follows the number in each packet of an update, and returns the flags that say which optional fields
    /// it wrote.
    fn write_header(&mut self, step: u64, bytes: &mut Vec<u8>) -> u8 {
        let mut flags = DOWN;
        put(bytes, &step);
        if self.flight.acknowledged == 0 {
            flags |= HAS_SESSION;
            bytes.extend_from_slice(&self.session);
        }
        if let Some(visit) =
            self.visit.as_ref().filter(|visit| self.flight.acknowledged < visit.first_packet)
        {
            flags |= HAS_ROOM;
            put(bytes, &(visit.first_packet, wire::token(self.space).to_le_bytes()));
        }
        if std::mem::take(&mut self.owes_acknowledgement) {
            flags |= HAS_ACK;
            self.received.acknowledge(bytes, 32);
        }
        flags
    }
}
