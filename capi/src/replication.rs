//! Keeping clients' spaces in step with a server's, over the engine's own transport.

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

/// A packet was damaged on its way, or is no packet of this library. Drop it, and go on.
pub const SP_BAD_PACKET: sp_status = 32;
/// The two sides have different versions of a type, so their connection cannot start.
pub const SP_WRONG_VERSION: sp_status = 33;

/// What a server and its clients exchange. Both make the same. It is in the layer `replication`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_protocol {
    /// Opaque.
    pub id: u64,
}

/// The server's end of one client's connection. Each step: sp_feed_receive, sp_serve, sp_feed_packets.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_feed {
    /// Opaque.
    pub id: u64,
}

/// The client's end of its connection. Each step: sp_replica_receive, sp_replica_apply, sp_replica_packets.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_replica {
    /// Opaque.
    pub id: u64,
}

/// How a type is used in a protocol.
pub type sp_role = u32;

/// A tracked component or resource. An entity is replicated while it has one, with its parent and its name.
pub const SP_ROLE_STATE: sp_role = 1;
/// As SP_ROLE_STATE, but only the client that owns the entity gets it.
pub const SP_ROLE_OWNER_STATE: sp_role = 2;
/// What sp_feed_send takes. It arrives once and in order, as an event of the client's space.
pub const SP_ROLE_EVENT: sp_role = 3;
/// As SP_ROLE_EVENT, but it may be lost.
pub const SP_ROLE_UNRELIABLE_EVENT: sp_role = 4;
/// What sp_replica_send takes. It arrives once and in order, at sp_feed_take.
pub const SP_ROLE_REQUEST: sp_role = 5;
/// As SP_ROLE_REQUEST, but it may be lost.
pub const SP_ROLE_UNRELIABLE_REQUEST: sp_role = 6;
/// What a player does in one step. A protocol has at most one.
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

// The handles' own states keep out other threads. The mutexes only make the types `Sync`, and are never locked.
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

/// A copy of a message, which stays the caller's whether or not it can be sent.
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

/// Destroys a protocol. Its feeds and replicas go on. A handle of zero is passed over.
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

/// Destroys a feed. A handle of zero is passed over.
#[unsafe(no_mangle)]
pub extern "C" fn sp_feed_destroy(feed: sp_feed) -> sp_status {
    call(|| FEEDS.remove(feed.id).map(drop))
}

/// Sets which entities the client sees. Each brings along its descendants and its ancestors.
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

/// Sets which entities are the client's own. It always sees those, they have SP_TYPE_OWNED there, and its inputs go
/// to them.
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

/// Sets the most bytes that one update sends, from 256 up. It is 16,384 at first. What does not fit waits.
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

/// Sets how often an entity is sent while the budget is short. It is 1 at first, and 64 for the client's own.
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

/// Takes in a packet from the client. One that is late or repeated is passed over.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_feed_receive(
    feed: sp_feed,
    bytes: *const c_void,
    size: usize,
) -> sp_status {
    // SAFETY: the contract.
    feed.with(|feed| Ok(feed.receive(unsafe { list(bytes.cast(), size, "bytes") }?).map(drop)?))
}

/// Makes the next packets of many feeds, in parallel. The client of each is in the space at the same position, and
/// moves there if it was in another. A space may be listed many times.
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

/// Queues a copy of an event for the client. Here and below, a message stays yours, and handles inside it lead to
/// the other side's entities. While too many messages are waiting, it is SP_BUSY.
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

/// Calls `write` with each request of one type that has arrived, oldest first. It lasts until `write` returns, and
/// the rest are dropped if that fails. Take every type at each step, or the client's packets are soon refused.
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
        // The feed is given back first, so that the callback can answer.
        let requests = FEEDS.borrow(feed.id, true)?.get_mut().get_mut().take_any(ty);
        requests.into_iter().try_for_each(|mut request| {
            // SAFETY: the contract.
            returned(unsafe { write(dynamic::address(&mut request).cast(), size, user) })
        })
    })
}

/// Gives the client's next input to each entity that it owns, as a component, or takes that from them if none has
/// arrived. Call it before each step.
#[unsafe(no_mangle)]
pub extern "C" fn sp_feed_apply_input(feed: sp_feed, space: sp_space) -> sp_status {
    feed.with(|feed| {
        feed.apply_input(&mut *space.restructure()?);
        Ok(())
    })
}

/// Whether the client has been heard within the last 256 updates.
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

/// Destroys a replica. A handle of zero is passed over.
#[unsafe(no_mangle)]
pub extern "C" fn sp_replica_destroy(replica: sp_replica) -> sp_status {
    call(|| REPLICAS.remove(replica.id).map(drop))
}

/// Takes in a packet from the server. One that is late or repeated is passed over.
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

/// Makes a space show what has arrived, and sends the server's events there. The server's entities have
/// SP_TYPE_REPLICATED, and the space may have others of its own.
#[unsafe(no_mangle)]
pub extern "C" fn sp_replica_apply(replica: sp_replica, space: sp_space) -> sp_status {
    replica.with(|replica| {
        let space = &mut *space.restructure()?;
        in_parallel(|| replica.apply(space))
    })
}

/// Calls `write` with each packet that is to be sent now. Call it once a step, even with nothing to say.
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

/// Has the client predict its own entities. The schedule has the systems by which the server acts on an input, and
/// now belongs to the replica, so its handle is dead. `seconds` is the length of the server's step. An input may be
/// replayed many times, so those systems should write only replicated components of entities that have the input.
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

/// Whether the two sides have agreed on their types, and the server has been heard within the last 256 steps.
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
