//! Keeping clients' spaces in step with a server's, over a transport that may lose, repeat and reorder packets.
//!
//! Both sides build the same [`Protocol`]. The server has a [`Feed`] for each client, and the client has a [`Replica`].
//! Each produces packets for you to send, and reads those of the other. The library opens no socket.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use spaces_ecs::prelude::*;
//! use spaces_ecs::replicate::{Feed, Protocol, Replica};
//!
//! #[derive(Component, Clone, Serialize, Deserialize)]
//! #[component(tracked)]
//! struct Health(u32);
//!
//! let protocol = Protocol::new(&Types::new().with::<Health>())?;
//! let (mut server, mut feed) = (Space::new("arena"), Feed::new(&protocol));
//! let (mut client, mut replica) = (Space::new("arena"), Replica::new(&protocol));
//! let troll = server.spawn(Health(30));
//!
//! // Each side does its half of this once a step.
//! for packet in replica.packets() {
//!     feed.receive(packet)?;
//! }
//! feed.update(&mut server);
//! for packet in feed.packets() {
//!     replica.receive(packet)?;
//! }
//! replica.apply(&mut client);
//!
//! assert_eq!(client.get::<Health>(replica.counterpart(troll).unwrap())?.0, 30);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The words in backticks below are modules. A *record* is what a packet says about one entity.
//
// Both sides: `wire` has the format of a packet. `link` numbers packets and acknowledges them, `stream` delivers long
// items reliably, and `packer` fills packets. `layout` says how a type's values are cut into fields, `dictionary`
// encodes values and `glossary` decodes them, and values made only of numbers take a `shortcut`. `parts` holds an
// entity's encoded components. `messages` has events and requests. `watcher` finds what has changed.
//
// The server: a space's `ledger` has an `entry` for each watched entity, encoded once for all clients, and a `journal`
// of their changes. A `view` is what one client may see, and its `roster` tracks what that client has acknowledged.
// `queue` decides what is sent next, and `records` writes it, unless `patching` can copy it from the journal.
//
// The client: an `uplink` reads packets into a `room`, which holds the newest state of each entity, and `agreement`
// matches the two sides' types. `readiness` decides which states can be put into the client's space, `placing` plans
// the changes, and `writing` makes them, with an `unpacker` as its fast decoder. `prediction` replays inputs, and
// `history` keeps values to interpolate.

mod agreement;
mod dictionary;
mod entry;
mod error;
mod feed;
mod glossary;
mod history;
mod index_map;
mod inputs;
mod journal;
mod layout;
mod ledger;
mod link;
mod messages;
mod packer;
mod parts;
mod patching;
mod placing;
mod prediction;
mod protocol;
mod queue;
mod ranks;
mod readiness;
mod records;
mod replica;
mod room;
mod roster;
mod serving;
mod shortcut;
mod stream;
mod unpacker;
mod uplink;
mod view;
mod watcher;
mod wire;
mod writing;

pub use crate::storage::{Owned, Replicated};
pub use error::ReplicationError;
pub use feed::Feed;
pub use protocol::{Protocol, Reliability, Rule};
pub use replica::Replica;
pub use serving::serve;
