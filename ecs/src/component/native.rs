//! Fields that hold Rust values, such as a `String`, in a component type that is defined at run time, for example
//! by a scene file.
//!
//! The module's safety contract: every pointer in this module points to a field of the type that the [`Native`]
//! describes. It must be aligned and follow the contract of the `descriptor` module.
#![allow(unsafe_code)]

use std::alloc::Layout;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::reflection::{Member, Role};
use super::walk::Walk;
use crate::entity::Entity;
use crate::key::Key;
use crate::value::Value;

/// A field's default value, which also gives the field its type. Code outside this crate cannot
/// construct one, so it cannot claim that arbitrary bytes are a `String`.
#[derive(Clone, Debug, PartialEq)]
pub struct Native(Scalar);

#[derive(Clone, Debug, PartialEq)]
enum Scalar {
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    Vec3([f32; 3]),
    Key(Key),
    Entity(Entity),
}

/// Runs `$body` with `$default` bound to a field's default, whatever its type.
macro_rules! typed {
    ($native:expr, $default:ident => $body:expr) => {
        match &$native.0 {
            Scalar::Bool($default) => $body,
            Scalar::Int($default) => $body,
            Scalar::Float($default) => $body,
            Scalar::String($default) => $body,
            Scalar::Vec3($default) => $body,
            Scalar::Key($default) => $body,
            Scalar::Entity($default) => $body,
        }
    };
}

/// A pointer to a field, with the type of its default.
fn like<T>(_default: &T, field: *const u8) -> *mut T {
    field.cast_mut().cast()
}

impl Native {
    pub(crate) fn of(default: &Value) -> Option<Self> {
        Some(Self(match default {
            Value::Bool(flag) => Scalar::Bool(*flag),
            Value::Int(number) => Scalar::Int(*number),
            Value::Float(number) => Scalar::Float(*number),
            Value::Text(text) => Scalar::String(text.clone()),
            Value::Vector(_) | Value::List(_) => Scalar::Vec3(default.to().ok()?),
            Value::Key(key) => Scalar::Key(key.clone()),
            // A type outlives every space, so it cannot default to an entity of one.
            Value::Entity(_) => Scalar::Entity(Entity::DANGLING),
            _ => return None,
        }))
    }

    pub(super) fn layout(&self) -> Layout {
        typed!(self, default => Layout::for_value(default))
    }

    pub(super) fn owns_memory(&self) -> bool {
        matches!(self.0, Scalar::String(_) | Scalar::Key(_))
    }

    pub(super) fn is_handle(&self) -> bool {
        matches!(self.0, Scalar::Entity(_))
    }

    pub(super) fn member(&self, offset: usize, name: &'static str) -> Member {
        typed!(self, default => Member::at(offset, Role::Plain(name), default))
    }

    /// # Safety
    /// The module's contract. What the field held is overwritten, not dropped.
    pub(super) unsafe fn write_default(&self, field: *mut u8) {
        // SAFETY: the caller's contract.
        typed!(self, default => unsafe { like(default, field).write(default.to_owned()) });
    }

    /// # Safety
    /// The module's contract. What `to` held is overwritten, not dropped.
    pub(super) unsafe fn write_clone(&self, from: *const u8, to: *mut u8) {
        // SAFETY: the caller's contract.
        typed!(self, default => unsafe { like(default, to).write((*like(default, from)).to_owned()) });
    }

    /// # Safety
    /// The module's contract, and the field is not used again.
    pub(super) unsafe fn drop_field(&self, field: *mut u8) {
        // SAFETY: the caller's contract.
        typed!(self, default => unsafe { like(default, field).drop_in_place() });
    }

    /// # Safety
    /// The module's contract.
    pub(super) unsafe fn walk(&self, field: *mut u8, walk: &mut Walk<'_>) {
        if let Scalar::Entity(default) = &self.0 {
            // SAFETY: the caller's contract.
            walk.handle(unsafe { &mut *like(default, field) });
        }
    }

    /// # Safety
    /// The module's contract.
    pub(super) unsafe fn serialize<S: Serializer>(
        &self,
        field: *const u8,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        // SAFETY: the caller's contract.
        typed!(self, default => unsafe { &*like(default, field) }.serialize(out))
    }

    /// # Safety
    /// The module's contract, and the field is initialised.
    pub(super) unsafe fn assign<'de, D: Deserializer<'de>>(
        &self,
        field: *mut u8,
        input: D,
    ) -> Result<(), D::Error> {
        typed!(self, default => {
            // SAFETY: the caller's contract.
            Deserialize::deserialize(input).map(|value| unsafe { *like(default, field) = value })
        })
    }
}
