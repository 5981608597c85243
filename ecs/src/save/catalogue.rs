//! The *catalogue* is the section at the end of a save. It lists the names of the save's types, their forms, and
//! the entity handles that lead from one space into another. A *form* is a type's version and a description of how
//! its values are encoded.
//!
//! A column is stored as one or more *blocks* of values. The column refers to a name, and each block to a form,
//! both by their position in the catalogue. Most types have one form however many spaces use them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

use super::error::Result;
use super::links::Link;
use crate::codec::{Input, Shape, put};
use crate::schema::ComponentType;
use crate::space::{ForOneStep, Random};
use crate::storage::{Children, Disabled, Name, Owned, Parent, Replicated};

/// A resource that only saves in version 1 of the format have: for each parcel in the outbox, the handles that its
/// entities had before they were posted.
#[derive(Component, Serialize, Deserialize)]
#[component(name = "spaces::PostedAs")]
pub(super) struct PostedAs(pub Vec<Vec<u64>>);

/// How some values of a type are stored.
#[derive(Debug)]
pub(super) struct Form {
    /// The type's version, or `None` if the type is marked `derived`, in which case each value is stored as `()`.
    pub version: Option<u32>,
    pub shape: Shape,
}

pub(super) struct Catalogue {
    pub names: Vec<Arc<str>>,
    pub forms: Vec<Arc<Form>>,
    pub links: Vec<Link>,
}

impl Catalogue {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        put(&mut bytes, &(&self.names, self.forms.len()));
        for form in &self.forms {
            put(&mut bytes, &form.version);
            form.shape.write(&mut bytes);
        }
        put(&mut bytes, &self.links);
        bytes
    }

    pub(super) fn decode(bytes: &[u8], format: u32) -> Result<Self> {
        let input = &mut Input::new(bytes);
        let names = input.take()?;
        let mut forms = Vec::new();
        for _ in 0..input.count()? {
            forms.push(Arc::new(Form {
                version: input.take()?,
                shape: Shape::read(input, format)?,
            }));
        }
        let links = if format > 1 { input.take()? } else { Vec::new() };
        input.finish()?;
        Ok(Self { names, forms, links })
    }
}

/// The types that every loader knows. Their stored names have a prefix, so that a program's own types can be
/// called `Name` or `Parent`.
pub(super) fn built_in() -> impl Iterator<Item = (&'static str, ComponentType)> {
    [
        ("spaces::Parent", ComponentType::of::<Parent>()),
        ("spaces::Children", ComponentType::of::<Children>()),
        ("spaces::Name", ComponentType::of::<Name>()),
        ("spaces.Disabled", ComponentType::of::<Disabled>()),
        ("spaces::Random", ComponentType::of::<Random>()),
        ("spaces.Replicated", ComponentType::of::<Replicated>()),
        ("spaces.Owned", ComponentType::of::<Owned>()),
        ("spaces.ForOneStep", ComponentType::of::<ForOneStep>()),
    ]
    .into_iter()
}

/// The name under which a type is stored.
pub(super) fn stored_name(ty: ComponentType) -> &'static str {
    built_in().find(|entry| entry.1 == ty).map_or(ty.name(), |entry| entry.0)
}

/// Whether this stored name means this type, as its name or as an alias.
pub(super) fn answers_to(ty: ComponentType, name: &str) -> bool {
    stored_name(ty) == name || ty.descriptor().aliases.contains(&name)
}
