//! Replication from a server's spaces to its clients' spaces. The engine sends the packets over its own transport.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use ahash::HashMap;
use parking_lot::Mutex;
use spaces_ecs::replicate::{Feed, Protocol, Reliability, Replica, ReplicationError, Rule, serve};
use spaces_ecs::{AnyComponent, Types, dynamic};

use crate::entities::sp_entity;
use crate::handles::Handles;
use crate::lease::sp_space;
use crate::many::with_spaces;
use crate::pointers::{Text, User, given, list};
use crate::queries::{SCHEDULES, sp_schedule};
use crate::saves::sp_write_fn;
use crate::status::{Failure, Result, SP_BUSY, SP_INVALID, call, fail, returned, sp_status};
use crate::threads::in_parallel;
use crate::types::{known, sized, sp_type, sp_value};

/// A packet was damaged in transit, or was not made by this library. Drop it, and carry on.
pub const SP_BAD_PACKET: sp_status = 32;
/// The two sides have different versions of a type, so their connection cannot start.
pub const SP_WRONG_VERSION: sp_status = 33;

/// The types that a server and its clients exchange. Both sides must create the same protocol. It needs the layer
/// `replication`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_protocol {
    /// Opaque.
    pub id: u64,
}

/// The server's end of one client's connection. In each step, call sp_feed_receive, sp_serve and sp_feed_packets.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_feed {
    /// Opaque.
    pub id: u64,
}

/// The client's end of its connection. In each step, call sp_replica_receive, sp_replica_apply and sp_replica_packets.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_replica {
    /// Opaque.
    pub id: u64,
}

/// How a type is used in a protocol.
pub type sp_role = u32;

/// A tracked component or resource that is replicated. An entity is replicated, with its parent and its name, while it
/// has such a component.
pub const SP_ROLE_STATE: sp_role = 1;
/// As SP_ROLE_STATE, but only the client that owns the entity gets it.
pub const SP_ROLE_OWNER_STATE: sp_role = 2;
/// A message from the server, sent with sp_feed_send. It arrives once and in order, as an event in the client's space.
pub const SP_ROLE_EVENT: sp_role = 3;
/// As SP_ROLE_EVENT, but it may be lost.
pub const SP_ROLE_UNRELIABLE_EVENT: sp_role = 4;
/// A message from the client, sent with sp_replica_send. It arrives once and in order, at sp_feed_take.
pub const SP_ROLE_REQUEST: sp_role = 5;
/// As SP_ROLE_REQUEST, but it may be lost.
pub const SP_ROLE_UNRELIABLE_REQUEST: sp_role = 6;
/// The player's input for one step. A protocol has at most one such type.
pub const SP_ROLE_INPUT: sp_role = 7;

/// One type of a protocol.
#[repr(C)]
pub struct sp_protocol_item {
    /// The type.
    pub r#type: sp_type,
    /// How it is used.
    pub role: sp_role,
}

/// A field whose floats are sent as whole multiples of a step, which takes fewer bytes.
#[repr(C)]
pub struct sp_quantised {
    /// One of the protocol's types.
    pub r#type: sp_type,
    /// Such as "translation" or "body.speed", or "" for the whole value.
    pub field: Text,
    /// The step.
    pub step: f64,
}

// Borrowing a handle already keeps out other threads. The mutexes only make the types `Sync`, and are never locked.
static PROTOCOLS: Handles<Protocol> = Handles::new("protocol", 18);
static FEEDS: Handles<Mutex<Feed>> = Handles::new("feed", 19);
static REPLICAS: Handles<Mutex<Replica>> = Handles::new("replica", 20);

impl From<ReplicationError> for Failure {
    fn from(error: ReplicationError) -> Self {
        let status = match error {
            ReplicationError::Damaged { .. } => SP_BAD_PACKET,
            ReplicationError::Version { .. } => SP_WRONG_VERSION,
            ReplicationError::Backlog => SP_BUSY,
            _ => SP_INVALID,
        };
        Self::new(status, error)
    }
}

impl sp_feed {
    fn with(self, work: impl FnOnce(&mut Feed) -> Result) -> sp_status {
        call(|| work(FEEDS.borrow(self.id, true)?.get_mut().get_mut()))
    }
}

impl sp_replica {
    fn with(self, work: impl FnOnce(&mut Replica) -> Result) -> sp_status {
        call(|| work(REPLICAS.borrow(self.id, true)?.get_mut().get_mut()))
    }
}

/// Makes a deep copy of a message. The caller keeps the original, whether or not the copy can be sent.
///
/// # Safety
/// The contract.
unsafe fn copy_of(r#type: sp_type, data: *const c_void, size: usize) -> Result<AnyComponent> {
    // SAFETY: the caller's contract. What the value owns is not dropped here.
    let lent = unsafe { sp_value { r#type, size, data }.take() }?;
    let copy = lent.value().and_then(|value| AnyComponent::from_value(lent.ty(), &value));
    if !data.is_null() {
        dynamic::give_back(lent);
    }
    Ok(copy?)
}

/// # Safety
/// The contract.
unsafe fn write_each<'a>(
    packets: impl IntoIterator<Item = &'a [u8]>,
    write: sp_write_fn,
    user: User,
) -> Result {
    let write = given(write, "write")?;
    packets.into_iter().try_for_each(|packet| {
        // SAFETY: the caller's contract.
        returned(unsafe { write(packet.as_ptr().cast(), packet.len(), user) })
    })
}

/// Makes a protocol. `packet_size` is the most bytes in a packet, or 0 for 1,200. The feeds of one protocol share the
/// work of encoding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_protocol_create(
    items: *const sp_protocol_item,
    item_count: usize,
    quantised: *const sp_quantised,
    quantised_count: usize,
    packet_size: usize,
    out: Option<&mut MaybeUninit<sp_protocol>>,
) -> sp_status {
    call(|| {
        let (mut states, mut rules) = (Types::new(), Vec::new());
        // SAFETY: the contract.
        for item in unsafe { list(items, item_count, "items") }? {
            let ty = known(item.r#type)?.ty;
            if let SP_ROLE_STATE | SP_ROLE_OWNER_STATE = item.role {
                states.insert(ty)?;
            }
            let rule = match item.role {
                SP_ROLE_STATE => continue,
                SP_ROLE_OWNER_STATE => Rule::OwnerOnly,
                SP_ROLE_EVENT => Rule::Event(Reliability::Reliable),
                SP_ROLE_UNRELIABLE_EVENT => Rule::Event(Reliability::Unreliable),
                SP_ROLE_REQUEST => Rule::Request(Reliability::Reliable),
                SP_ROLE_UNRELIABLE_REQUEST => Rule::Request(Reliability::Unreliable),
                SP_ROLE_INPUT => Rule::Input,
                other => return fail(SP_INVALID, format_args!("there is no role {other}")),
            };
            rules.push((ty, rule));
        }
        // SAFETY: the contract.
        for field in unsafe { list(quantised, quantised_count, "quantised") }? {
            rules.push((
                known(field.r#type)?.ty,
                Rule::Quantise { path: field.field.get("field")?, step: field.step },
            ));
        }
        let mut protocol = Protocol::new(&states)?;
        for (ty, rule) in rules {
            protocol = protocol.with_rule(ty, rule)?;
        }
        match packet_size {
            0 => {}
            256..=65_507 => protocol = protocol.packet_size(packet_size),
            _ => return fail(SP_INVALID, "a packet has from 256 to 65,507 bytes"),
        }
        given(out, "out")?.write(sp_protocol { id: PROTOCOLS.insert(protocol) });
        Ok(())
    })
}

/// Destroys a protocol. Its feeds and replicas keep working. A handle of zero is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn sp_protocol_destroy(protocol: sp_protocol) -> sp_status {
    call(|| PROTOCOLS.remove(protocol.id).map(drop))
}

/// Makes a feed, which waits for its client's first packet and watches the whole space.
#[unsafe(no_mangle)]
pub extern "C" fn sp_feed_create(
    protocol: sp_protocol,
    out: Option<&mut MaybeUninit<sp_feed>>,
) -> sp_status {
    call(|| {
        let feed = Feed::new(PROTOCOLS.borrow(protocol.id, false)?.get());
        given(out, "out")?.write(sp_feed { id: FEEDS.insert(Mutex::new(feed)) });
        Ok(())
    })
}

/// Destroys a feed. A handle of zero is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn sp_feed_destroy(feed: sp_feed) -> sp_status {
    call(|| FEEDS.remove(feed.id).map(drop))
}

/// Sets which entities the client sees. It also sees their descendants and ancestors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_feed_watch(
    feed: sp_feed,
    entities: *const sp_entity,
    count: usize,
) -> sp_status {
    feed.with(|feed| {
        // SAFETY: the contract.
        feed.watch(unsafe { list(entities, count, "entities") }?.iter().map(|entity| entity.get()));
        Ok(())
    })
}

/// Lets the client see the whole space again.
#[unsafe(no_mangle)]
pub extern "C" fn sp_feed_watch_all(feed: sp_feed) -> sp_status {
    feed.with(|feed| {
        feed.watch_all();
        Ok(())
    })
}

/// Sets which entities the client owns. The client always sees them, they have SP_TYPE_OWNED in its space, and its
/// inputs go to them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_feed_own(
    feed: sp_feed,
    entities: *const sp_entity,
    count: usize,
) -> sp_status {
    feed.with(|feed| {
        // SAFETY: the contract.
        feed.own(unsafe { list(entities, count, "entities") }?.iter().map(|entity| entity.get()));
        Ok(())
    })
}

/// Sets the most bytes that one update sends: at least 256, and 16,384 by default. What does not fit waits for a later
/// update.
#[unsafe(no_mangle)]
pub extern "C" fn sp_feed_set_budget(feed: sp_feed, bytes: usize) -> sp_status {
    feed.with(|feed| {
        if bytes < 256 {
            return fail(SP_INVALID, "a budget is at least 256 bytes");
        }
        feed.set_budget(bytes);
        Ok(())
    })
}

/// Sets an entity's priority, which decides how often it is sent when the budget is too small for everything. The
/// default is 1, or 64 for the client's own entities.
#[unsafe(no_mangle)]
pub extern "C" fn sp_feed_set_priority(
    feed: sp_feed,
    entity: sp_entity,
    priority: f32,
) -> sp_status {
    feed.with(|feed| {
        if priority.is_nan() {
            return fail(SP_INVALID, "the priority is not a number");
        }
        feed.set_priority(entity.get(), priority);
        Ok(())
    })
}

/// Receives a packet from the client. A late or duplicate packet is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_feed_receive(
    feed: sp_feed,
    bytes: *const c_void,
    size: usize,
) -> sp_status {
    // SAFETY: the contract.
    feed.with(|feed| Ok(feed.receive(unsafe { list(bytes.cast(), size, "bytes") }?).map(drop)?))
}

/// Makes the next packets of many feeds, in parallel. `feeds[i]` replicates `spaces[i]`, and its client changes spaces
/// if it was in another. A space may be listed many times.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_serve(
    feeds: *const sp_feed,
    spaces: *const sp_space,
    count: usize,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (feeds, spaces) =
            unsafe { (list(feeds, count, "feeds")?, list(spaces, count, "spaces")?) };
        let mut borrows =
            feeds.iter().map(|feed| FEEDS.borrow(feed.id, true)).collect::<Result<Vec<_>>>()?;
        let (mut positions, mut distinct, mut clients) =
            (HashMap::default(), Vec::new(), Vec::new());
        for (borrow, &space) in borrows.iter_mut().zip(spaces) {
            let position = *positions.entry(space.id).or_insert_with(|| {
                distinct.push(space);
                clients.push(Vec::new());
                distinct.len() - 1
            });
            clients[position].push(borrow.get_mut().get_mut());
        }
        with_spaces(&distinct, |spaces| {
            serve(spaces.iter_mut().map(|space| &mut **space).zip(clients));
            Ok(())
        })
    })
}

/// Calls `write` with each packet that the last sp_serve has made. Send each once, and whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_feed_packets(
    feed: sp_feed,
    write: sp_write_fn,
    user: User,
) -> sp_status {
    // SAFETY: the contract.
    feed.with(|feed| unsafe { write_each(feed.packets(), write, user) })
}

/// Queues a copy of an event for the client. As with sp_replica_send and sp_replica_input, you keep ownership of the
/// message, and entity handles in it are translated for the other side. It returns SP_BUSY while too many messages are
/// waiting.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_feed_send(
    feed: sp_feed,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
) -> sp_status {
    // SAFETY: the contract.
    feed.with(|feed| Ok(feed.send_any(unsafe { copy_of(r#type, data, size) }?)?))
}

/// Calls `write` with each request of one type that has arrived, oldest first. A request is valid until `write`
/// returns, and the remaining ones are dropped if `write` fails. Take every request type in each step, or the queue
/// fills up and the client's packets are refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_feed_take(
    feed: sp_feed,
    r#type: sp_type,
    size: usize,
    write: sp_write_fn,
    user: User,
) -> sp_status {
    call(|| {
        let (ty, write) = (sized(r#type, size)?.ty, given(write, "write")?);
        // End the borrow of the feed before the callbacks, so that they can send a reply.
        let requests = FEEDS.borrow(feed.id, true)?.get_mut().get_mut().take_any(ty);
        requests.into_iter().try_for_each(|mut request| {
            // SAFETY: the contract.
            returned(unsafe { write(dynamic::address(&mut request).cast(), size, user) })
        })
    })
}

/// Inserts the client's next input as a component of each entity that the client owns, until the end of the space's
/// next step. Call it before each step.
#[unsafe(no_mangle)]
pub extern "C" fn sp_feed_apply_input(feed: sp_feed, space: sp_space) -> sp_status {
    feed.with(|feed| {
        feed.apply_input(&mut *space.restructure()?);
        Ok(())
    })
}

/// Whether a packet has come from the client within the last 256 updates.
#[unsafe(no_mangle)]
pub extern "C" fn sp_feed_is_connected(
    feed: sp_feed,
    out: Option<&mut MaybeUninit<bool>>,
) -> sp_status {
    feed.with(|feed| {
        given(out, "out")?.write(feed.is_connected());
        Ok(())
    })
}

/// Makes a replica that has yet to connect.
#[unsafe(no_mangle)]
pub extern "C" fn sp_replica_create(
    protocol: sp_protocol,
    out: Option<&mut MaybeUninit<sp_replica>>,
) -> sp_status {
    call(|| {
        let replica = Replica::new(PROTOCOLS.borrow(protocol.id, false)?.get());
        given(out, "out")?.write(sp_replica { id: REPLICAS.insert(Mutex::new(replica)) });
        Ok(())
    })
}

/// Destroys a replica. A handle of zero is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn sp_replica_destroy(replica: sp_replica) -> sp_status {
    call(|| REPLICAS.remove(replica.id).map(drop))
}

/// Receives a packet from the server. A late or duplicate packet is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_replica_receive(
    replica: sp_replica,
    bytes: *const c_void,
    size: usize,
) -> sp_status {
    replica.with(|replica| {
        // SAFETY: the contract.
        Ok(replica.receive(unsafe { list(bytes.cast(), size, "bytes") }?).map(drop)?)
    })
}

/// Applies the received state to a space, and sends the server's events in it. The server's entities have
/// SP_TYPE_REPLICATED, and the space may also have entities of its own.
#[unsafe(no_mangle)]
pub extern "C" fn sp_replica_apply(replica: sp_replica, space: sp_space) -> sp_status {
    replica.with(|replica| {
        let space = &mut *space.restructure()?;
        in_parallel(|| replica.apply(space))
    })
}

/// Calls `write` with each packet that is to be sent now. Call it once in each step, even if you have queued nothing,
/// because the packets carry acknowledgements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_replica_packets(
    replica: sp_replica,
    write: sp_write_fn,
    user: User,
) -> sp_status {
    // SAFETY: the contract.
    replica.with(|replica| unsafe { write_each(replica.packets(), write, user) })
}

/// Queues a copy of a request for the server.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_replica_send(
    replica: sp_replica,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
) -> sp_status {
    // SAFETY: the contract.
    replica.with(|replica| Ok(replica.send_any(unsafe { copy_of(r#type, data, size) }?)?))
}

/// Turns on client-side prediction for the client's own entities. The schedule has the systems with which the server
/// handles an input. The replica takes ownership of it, so its handle becomes invalid. `seconds` is the length of the
/// server's step. An input may be replayed many times, so those systems should write only replicated components of the
/// entities that have the input.
#[unsafe(no_mangle)]
pub extern "C" fn sp_replica_predict(
    replica: sp_replica,
    schedule: sp_schedule,
    seconds: f32,
) -> sp_status {
    replica.with(|replica| {
        if !(seconds.is_finite() && seconds >= 0.0) {
            return fail(SP_INVALID, format_args!("a step of {seconds} seconds is not possible"));
        }
        replica.predict_with(given(SCHEDULES.remove(schedule.id)?, "schedule")?, seconds);
        Ok(())
    })
}

/// Queues a copy of what the player does in this step. With prediction, the client's own entities act on it at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_replica_input(
    replica: sp_replica,
    space: sp_space,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
) -> sp_status {
    replica.with(|replica| {
        // SAFETY: the contract.
        let (input, space) = (unsafe { copy_of(r#type, data, size) }?, &mut *space.restructure()?);
        Ok(in_parallel(|| replica.input_any(space, input))??)
    })
}

/// Whether the two sides have agreed on their types, and a packet has come from the server within the last 256 steps.
#[unsafe(no_mangle)]
pub extern "C" fn sp_replica_is_connected(
    replica: sp_replica,
    out: Option<&mut MaybeUninit<bool>>,
) -> sp_status {
    replica.with(|replica| {
        given(out, "out")?.write(replica.is_connected());
        Ok(())
    })
}
