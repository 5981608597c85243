//! Matching the server's types with the client's, by name and by *role*: state, event, request or input.
//!
//! A type's *position* is its index in one side's list of types. Packets always use the server's positions.

use super::error::{ReplicationError, Result};
use super::protocol::{Item, Listing, Role};
use crate::ComponentType;
use crate::codec::{Input, put};

/// The first message of a connection: the name, the version and the role of each of the server's types.
pub(super) fn manifest(listing: &Listing) -> Vec<u8> {
    let describe = |item: &Item| (item.ty.name(), item.ty.descriptor().version, item.role.code());
    let mut bytes = Vec::new();
    put(&mut bytes, &Vec::from_iter(listing.items.iter().map(describe)));
    bytes
}

pub(super) struct Agreement {
    /// The client's position of each type, indexed by the server's position.
    own: Vec<Option<u16>>,
    /// The server's position of each type, indexed by the client's position.
    theirs: Vec<Option<u16>>,
    /// The names of the types that the server may send and the client lacks.
    pub unknown: Vec<Box<str>>,
    /// The first type of which the two sides have different versions: the server's position, the client's version, the
    /// error.
    pub refusal: Option<(usize, u32, ReplicationError)>,
}

impl Agreement {
    pub(super) fn new(manifest: &[u8], listing: &Listing) -> Result<Self> {
        let input = &mut Input::new(manifest);
        let mut agreement = Self {
            own: Vec::new(),
            theirs: vec![None; listing.items.len()],
            unknown: Vec::new(),
            refusal: None,
        };
        for position in 0..input.count()?.min(1 << 16) {
            let (name, server, role): (&str, u32, u8) = input.take()?;
            let own = listing
                .items
                .iter()
                .position(|item| item.ty.name() == name && item.role.code() == role);
            agreement.own.push(own.map(|own| own as u16));
            let Some(own) = own else {
                agreement.unknown.extend(Role::is_sent_by_server(role).then(|| name.into()));
                continue;
            };
            agreement.theirs[own] = Some(position as u16);
            let client = listing.items[own].ty.descriptor().version;
            if client != server {
                agreement.refusal.get_or_insert((
                    position,
                    client,
                    ReplicationError::Version { name: name.into(), server, client },
                ));
            }
        }
        Ok(agreement)
    }

    /// The client's settings for the type that has this position on the server.
    pub(super) fn item<'a>(&self, listing: &'a Listing, position: u16) -> Option<&'a Item> {
        Some(listing.item((*self.own.get(usize::from(position))?)?))
    }

    /// The server's position of the type that has the position `own` on the client.
    pub(super) fn server_position(&self, own: u16) -> Option<u16> {
        self.theirs[usize::from(own)]
    }

    /// The server's position of a type that both sides replicate as state.
    pub(super) fn state_position(&self, listing: &Listing, ty: ComponentType) -> Option<u16> {
        self.server_position(listing.state_position(ty)?)
    }
}
