//! The [`Value`] type, and the ways to build and inspect one by hand.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::entity::Entity;
use crate::key::Key;
use crate::util::spelling::quote;

/// How deep lists, structs, variants and options may nest in a conversion.
pub(super) const MAX_DEPTH: u32 = 128;

/// The data of a component or of one of its fields, for code that does not know the type: scripts,
/// scene files, inspectors.
///
/// A newtype is represented by the value that it wraps, and so is `Some`. The exception is a value such as
/// `Some(None)` or `Some(())`, which would look like `None`: it becomes a `Variant` called `spaces::Some`. To print
/// a value as JSON, wrap it in [`Plain`](crate::Plain).
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use spaces_ecs::Value;
///
/// #[derive(Serialize, Deserialize)]
/// struct Health {
///     hp: u32,
/// }
///
/// let value = Value::of(&Health { hp: 10 })?;
/// assert_eq!(value.field("hp"), Some(&Value::Int(10)));
///
/// let typo = Value::from_fields([("hpp", 3.into())]).to::<Health>().err().unwrap();
/// assert_eq!(typo.to_string(), r#"hpp: no field "hpp"; did you mean "hp"?"#);
/// # Ok::<(), spaces_ecs::ValueError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Value {
    /// `None`, `()` or a struct without fields.
    #[default]
    None,
    /// A `bool`.
    Bool(bool),
    /// An integer that fits an `i64`.
    Int(i64),
    /// An `f32` or `f64`.
    Float(f64),
    /// A string or `char`. Where a type wants a number, a flag, a list, a key or a variant, text
    /// is parsed as one.
    Text(String),
    /// A handle.
    Entity(Entity),
    /// A key.
    Key(Key),
    /// An array or tuple of exactly three `f32`, such as a `Vec3`. It fits wherever a list does.
    Vector([f32; 3]),
    /// Any other sequence, tuple or array.
    List(Vec<Value>),
    /// The keys and values of a map.
    Map(Vec<(Value, Value)>),
    /// Named fields, in order.
    Struct(Vec<(Cow<'static, str>, Value)>),
    /// An enum's variant and what it holds.
    Variant(Cow<'static, str>, Box<Value>),
    /// The decimal digits of an integer that does not fit an `i64`, such as a large `u64` or `i128`.
    BigInt(String),
}

impl Value {
    /// A struct with these fields.
    pub fn from_fields<N: Into<Cow<'static, str>>>(
        fields: impl IntoIterator<Item = (N, Value)>,
    ) -> Self {
        Self::Struct(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// A struct's field of this name.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.fields().iter().find(|(field, _)| field == name).map(|(_, value)| value)
    }

    /// A struct's fields. Other values have none.
    pub fn fields(&self) -> &[(Cow<'static, str>, Value)] {
        match self {
            Self::Struct(fields) => fields,
            _ => &[],
        }
    }

    /// Calls `visit` on this value and then on everything inside it. If `visit` replaces a value, the contents of
    /// the replacement are visited.
    pub fn visit_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        let mut pending = vec![self];
        while let Some(value) = pending.pop() {
            visit(value);
            match value {
                Self::List(items) => pending.extend(items.iter_mut().rev()),
                Self::Map(entries) => {
                    pending.extend(entries.iter_mut().rev().flat_map(|(key, value)| [value, key]));
                }
                Self::Struct(fields) => pending.extend(fields.iter_mut().rev().map(|f| &mut f.1)),
                Self::Variant(_, inner) => pending.push(inner),
                _ => {}
            }
        }
    }

    /// Whether there is a handle inside for which `test` holds.
    pub(crate) fn has_handle(&self, test: &dyn Fn(Entity) -> bool) -> bool {
        let has = |part: &Self| part.has_handle(test);
        match self {
            Self::Entity(handle) => test(*handle),
            Self::List(items) => items.iter().any(has),
            Self::Map(entries) => entries.iter().any(|(key, value)| has(key) || has(value)),
            Self::Struct(fields) => fields.iter().any(|(_, value)| has(value)),
            Self::Variant(_, inner) => has(inner),
            _ => false,
        }
    }

    /// The entries of a struct, or those of a map whose keys are text.
    pub(crate) fn named_parts(&self) -> impl Iterator<Item = (&str, &Value)> {
        let entries = if let Self::Map(entries) = self { &entries[..] } else { &[] };
        let entries = entries.iter().filter_map(|(key, value)| match key {
            Self::Text(name) => Some((&**name, value)),
            _ => None,
        });
        self.fields().iter().map(|(name, value)| (&**name, value)).chain(entries)
    }

    /// Whether the value, as a set of fields to change, changes nothing.
    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Self::Struct(fields) if fields.is_empty())
    }

    /// The variant that tells `Some(None)` and `Some(())` from `None`.
    pub(super) const SOME: &str = "spaces::Some";

    /// The value of an option that holds this.
    pub(crate) fn some(self) -> Self {
        if self == Self::None || self.inside_some().is_some() {
            Self::Variant(Self::SOME.into(), self.into())
        } else {
            self
        }
    }

    /// What [`Self::some`] had to wrap, if this is such a value.
    pub(crate) fn inside_some(&self) -> Option<&Self> {
        match self {
            Self::Variant(name, inner) if name == Self::SOME => Some(inner),
            _ => None,
        }
    }

    pub(crate) fn integer<T: TryInto<i64> + ToString + Copy>(number: T) -> Self {
        number.try_into().map_or_else(|_| Self::BigInt(number.to_string()), Self::Int)
    }

    /// A struct if all the keys are text, and otherwise a map.
    pub(super) fn struct_or_map(entries: Vec<(Value, Value)>) -> Self {
        if entries.iter().any(|(key, _)| !matches!(key, Self::Text(_))) {
            return Self::Map(entries);
        }
        Self::from_fields(entries.into_iter().filter_map(|entry| match entry {
            (Self::Text(name), value) => Some((name, value)),
            _ => None,
        }))
    }

    /// A short description of this value, for error messages.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::None => "nothing".into(),
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
            Self::BigInt(digits) => digits.clone(),
            Self::Float(number) => format!("{number:?}"),
            Self::Text(text) => quote(text),
            Self::Entity(_) => "an entity".into(),
            Self::Key(_) => "a key".into(),
            Self::Vector(_) => "a vector".into(),
            Self::List(_) => "a list".into(),
            Self::Map(_) => "a map".into(),
            Self::Struct(fields) => match fields.first() {
                Some((name, _)) => format!("a struct with the field {}", quote(name)),
                None => "an empty struct".into(),
            },
            Self::Variant(name, _) => format!("the variant {}", quote(name)),
        }
    }
}

macro_rules! from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )+)+};
}

from! {
    Bool: bool;
    Int: i32, u32, i64;
    Float: f32, f64;
    Text: &str, String;
    Entity: Entity;
    Key: Key;
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
