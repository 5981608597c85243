//! What a server and its clients agree to exchange.

use std::sync::Arc;

use super::error::{ReplicationError, Result};
use crate::{
    AnyComponent, Children, Component, ComponentType, Disabled, Name, Parent, Types, Value,
};

/// Whether a message is sent again if its packet is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reliability {
    /// It arrives once, and after the reliable messages that were sent before it.
    Reliable,
    /// It arrives once or never, in any order.
    Unreliable,
}

/// A setting for one type, to pass to [`Protocol::with_rule`]. Each variant does what the `Protocol` method of the same
/// name does.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the methods explain them")]
pub enum Rule<'a> {
    Quantise { path: &'a str, step: f64 },
    OwnerOnly,
    Interpolate,
    Event(Reliability),
    Request(Reliability),
    Input,
}

const NOT_LISTED: &str = "it is not among the protocol's types";

/// The types that are replicated, and the messages that go each way. Clones are cheap. The feeds of one protocol
/// share the work of encoding, so make it once for all clients.
///
/// ```
/// # use serde::{Deserialize, Serialize};
/// # use spaces_ecs::prelude::*;
/// use spaces_ecs::replicate::{Protocol, Reliability};
///
/// #[derive(Component, Clone, Serialize, Deserialize)]
/// #[component(tracked)]
/// struct Body {
///     position: [f32; 2],
///     radius: f32,
/// }
/// #[derive(Component, Clone, Serialize, Deserialize)]
/// #[component(tracked)]
/// struct Gold(u32);
/// #[derive(Component, Serialize, Deserialize)]
/// struct Attack(Entity);
///
/// let protocol = Protocol::new(&Types::new().with::<Body>().with::<Gold>())?
///     .quantise::<Body>("position", 0.01)
///     .owner_only::<Gold>()
///     .request::<Attack>(Reliability::Reliable);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Protocol(pub(super) Arc<Listing>);

#[derive(Clone, Debug)]
pub(super) struct Listing {
    /// A type's position here is its number on the wire.
    pub items: Vec<Item>,
    /// By component id, the position of each type that is replicated as state.
    state_positions: Vec<Option<u16>>,
    pub packet_size: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    pub ty: ComponentType,
    pub role: Role,
    /// Whether having this type makes an entity replicated. `Name`, `Parent` and `Disabled` do not, unless the user
    /// lists them: they are sent only with entities that are replicated anyway.
    pub is_listed: bool,
    pub is_owner_only: bool,
    pub keeps_history: bool,

    /// The paths of the fields that are quantised, each with its step.
    pub steps: Vec<(Box<str>, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// A component or a resource.
    State,
    Event(Reliability),
    Request(Reliability),
    Input,
}

/// The positions of the types that every protocol has.
pub(super) const PARENT: u16 = 0;
pub(super) const NAME: u16 = 1;

impl Protocol {
    /// A protocol that replicates these types, as components and as resources. They must be tracked, and have `Clone`
    /// and serde. An entity is replicated while it has one of them, and its parent, name and `Disabled` are sent with
    /// it.
    pub fn new(types: &Types) -> Result<Self> {
        let listing = Listing { items: Vec::new(), state_positions: Vec::new(), packet_size: 1200 };
        let mut protocol = Self(Arc::new(listing));
        for ty in [
            ComponentType::of::<Parent>(),
            ComponentType::of::<Name>(),
            ComponentType::of::<Disabled>(),
        ] {
            protocol.add(ty, Role::State)?;
        }
        for ty in types.iter() {
            let position =
                protocol.0.state_position(ty).map_or_else(|| protocol.add(ty, Role::State), Ok)?;
            Arc::make_mut(&mut protocol.0).items[usize::from(position)].is_listed = true;
        }
        Ok(protocol)
    }

    /// Sends the floats in a field of `T` as whole multiples of `step`, which takes fewer bytes and hides smaller
    /// changes. The path is `"translation"`, `"body.speed"`, `"0"` in a tuple struct, or `""` for the whole value.
    ///
    /// # Panics
    /// If `T` is not replicated, its fields are known and the path starts with none of them, or `step` is not positive
    /// and finite.
    #[must_use]
    #[track_caller]
    pub fn quantise<T: Component>(self, path: &str, step: f64) -> Self {
        self.with_sound_rule::<T>(Rule::Quantise { path, step })
    }

    /// Sends the component `T` only to the client that [owns](super::Feed::own) its entity. As a resource it is sent to
    /// nobody.
    ///
    /// # Panics
    /// If `T` is not replicated, or is `Parent`.
    #[must_use]
    #[track_caller]
    pub fn owner_only<T: Component>(self) -> Self {
        self.with_sound_rule::<T>(Rule::OwnerOnly)
    }

    /// Has the client keep the latest values of `T`, for [`Replica::between`](super::Replica::between).
    ///
    /// # Panics
    /// If `T` is not replicated.
    #[must_use]
    #[track_caller]
    pub fn interpolate<T: Component>(self) -> Self {
        self.with_sound_rule::<T>(Rule::Interpolate)
    }

    /// Lets the server [send](super::Feed::send) the event `E` to a client.
    ///
    /// # Panics
    /// If `E` lacks serde, or is an event already.
    #[must_use]
    #[track_caller]
    pub fn event<E: Component>(self, reliability: Reliability) -> Self {
        self.with_sound_rule::<E>(Rule::Event(reliability))
    }

    /// Lets a client [send](super::Replica::send) the request `R` to the server.
    ///
    /// # Panics
    /// If `R` lacks serde, or is a request already.
    #[must_use]
    #[track_caller]
    pub fn request<R: Component>(self, reliability: Reliability) -> Self {
        self.with_sound_rule::<R>(Rule::Request(reliability))
    }

    /// Makes the component `I` the type of [input](super::Replica::input): what a player does in one step.
    ///
    /// # Panics
    /// If `I` lacks `Clone` or serde, or the protocol has an input already.
    #[must_use]
    #[track_caller]
    pub fn input<I: Component + Clone>(self) -> Self {
        self.with_sound_rule::<I>(Rule::Input)
    }

    /// Sets the most bytes in a packet. The default is 1,200, which no path on the internet has to fragment.
    ///
    /// # Panics
    /// If that is not from 256 to 65,507.
    #[must_use]
    #[track_caller]
    pub fn packet_size(mut self, bytes: usize) -> Self {
        assert!((256..=65_507).contains(&bytes), "a packet has from 256 to 65,507 bytes");
        Arc::make_mut(&mut self.0).packet_size = bytes;
        self
    }

    /// Does what one of the methods above does, for a type that is known only while the program runs. Where that
    /// would panic, this fails.
    pub fn with_rule(mut self, ty: ComponentType, rule: Rule<'_>) -> Result<Self> {
        let refuse = |cause: &str| Err(ReplicationError::unsuitable(ty.name(), cause));
        match rule {
            Rule::Quantise { path, step } => self.add_step(ty, path, step)?,
            Rule::OwnerOnly if ty == ComponentType::of::<Parent>() => {
                return refuse("a child needs its parent to be in its place");
            }
            Rule::OwnerOnly => self.state_item(ty)?.is_owner_only = true,
            Rule::Interpolate => self.state_item(ty)?.keeps_history = true,

            Rule::Event(reliability) => _ = self.add(ty, Role::Event(reliability))?,
            Rule::Request(reliability) => _ = self.add(ty, Role::Request(reliability))?,
            Rule::Input if self.0.input().is_some() => {
                return refuse("a protocol has one type of input");
            }
            Rule::Input if !ty.is_clone() => {
                return refuse(
                    "an input must be copyable; a generic one needs #[component(clone)]",
                );
            }
            Rule::Input => _ = self.add(ty, Role::Input)?,
        }
        Ok(self)
    }

    #[track_caller]
    fn with_sound_rule<T: Component>(self, rule: Rule<'_>) -> Self {
        match self.with_rule(ComponentType::of::<T>(), rule) {
            Ok(protocol) => protocol,
            Err(error) => panic!("{error}"),
        }
    }

    fn add_step(&mut self, ty: ComponentType, path: &str, step: f64) -> Result {
        let refuse = |cause: String| Err(ReplicationError::unsuitable(ty.name(), cause));
        if !(step.is_finite() && step > 0.0) {
            return refuse(format!("a step of {step} is not possible"));
        }
        let field = path.split('.').next().unwrap_or_default();
        let is_name = !field.is_empty() && field.parse::<usize>().is_err();
        if is_name
            && let Some(known) = ty.field_names()
            && !known.contains(&field)
        {
            return refuse(format!(
                "it has no field {field:?}{}",
                crate::did_you_mean(field, known.iter().copied())
            ));
        }
        let items = Arc::make_mut(&mut self.0).items.iter_mut().filter(|item| item.ty == ty);
        if items.map(|item| item.steps.push((path.into(), step))).count() == 0 {
            return refuse(NOT_LISTED.into());
        }
        Ok(())
    }

    fn state_item(&mut self, ty: ComponentType) -> Result<&mut Item> {
        let Some(position) = self.0.state_position(ty) else {
            return Err(ReplicationError::unsuitable(ty.name(), NOT_LISTED));
        };
        Ok(&mut Arc::make_mut(&mut self.0).items[usize::from(position)])
    }

    fn add(&mut self, ty: ComponentType, role: Role) -> Result<u16> {
        let refuse = |cause| Err(ReplicationError::unsuitable(ty.descriptor().type_name, cause));
        if let Some(cause) = refusal(ty, role) {
            return refuse(cause);
        }
        let listing = Arc::make_mut(&mut self.0);
        if listing
            .items
            .iter()
            .any(|item| item.ty.name() == ty.name() && item.role.code() == role.code())
        {
            return refuse("the protocol has a type of that name in that role already");
        }
        let Ok(position) = u16::try_from(listing.items.len()) else {
            return refuse("a protocol has at most 65,536 types");
        };
        let (is_listed, is_owner_only, keeps_history, steps) = Default::default();
        listing.items.push(Item { ty, role, is_listed, is_owner_only, keeps_history, steps });
        if role == Role::State {
            listing.state_positions.resize(listing.state_positions.len().max(ty.id() + 1), None);
            listing.state_positions[ty.id()] = Some(position);
        }
        Ok(position)
    }
}

/// Why a type cannot have a role, if it cannot.
fn refusal(ty: ComponentType, role: Role) -> Option<&'static str> {
    let descriptor = ty.descriptor();
    if descriptor.encode.is_none() || descriptor.decode.is_none() {
        Some("derive Serialize and Deserialize for it")
    } else if role != Role::State {
        descriptor.managed.then_some("only the library writes it")
    } else if ty == ComponentType::of::<Children>() {
        Some("children come along with their parents, so leave it out")
    } else if descriptor.derived {
        Some("it is derived, so the client works it out")
    } else if !descriptor.tracked {
        Some("mark it #[component(tracked)]")
    } else if descriptor.clone.is_none() {
        Some("derive Clone for it")
    } else {
        None
    }
}

impl Role {
    pub(super) fn is_sent_by_server(code: u8) -> bool {
        code <= Self::Event(Reliability::Reliable).code()
    }

    /// The role's number on the wire. The sender alone decides how reliable a message is.
    pub(super) fn code(self) -> u8 {
        match self {
            Self::State => 0,
            Self::Event(_) => 1,
            Self::Request(_) => 2,
            Self::Input => 3,
        }
    }
}

impl Listing {
    #[inline]
    pub(super) fn item(&self, position: u16) -> &Item {
        &self.items[usize::from(position)]
    }

    #[inline]
    pub(super) fn state_position(&self, ty: ComponentType) -> Option<u16> {
        self.state_positions.get(ty.id()).copied().flatten()
    }

    /// The types that are replicated as state, each with its position.
    pub(super) fn state_items(&self) -> impl Iterator<Item = (u16, &Item)> + Clone {
        (0..=u16::MAX).zip(&self.items).filter(|(_, item)| item.role == Role::State)
    }

    pub(super) fn input(&self) -> Option<u16> {
        self.items.iter().position(|item| item.role == Role::Input).map(|position| position as u16)
    }

    /// The position of a message's type, and the message as a value. If the type is not listed in that role, the error
    /// names `method` as the `Protocol` method to call.
    pub(super) fn message(
        &self,
        message: &AnyComponent,
        code: u8,
        method: &str,
    ) -> Result<(u16, Value)> {
        let ty = message.ty();
        let Some(position) =
            self.items.iter().position(|item| item.ty == ty && item.role.code() == code)
        else {
            return Err(ReplicationError::unsuitable(
                ty.name(),
                format_args!("list it with `Protocol::{method}`"),
            ));
        };
        let value = message.value();
        Ok((
            position as u16,
            value.map_err(|error| ReplicationError::unsuitable(ty.name(), error))?,
        ))
    }
}
