//! A [`Value`] as plain data in other serde formats.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::ser::{Serialize, Serializer};

use super::tree::Value;
use crate::entity::{Entity, SpaceId};
use crate::key::Key;

/// Makes a [`Value`] serialise as the type that it came from would, for dumps: `{"hp": 10}`.
///
/// It also reads any self-describing format. A `Value` by itself serialises with tags, which keep
/// an entity apart from a number when a component that holds one is saved.
#[derive(Clone, Debug, PartialEq)]
pub struct Plain(pub Value);

impl Serialize for Plain {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Part(&self.0).serialize(out)
    }
}

struct Part<'a>(&'a Value);

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::None => out.serialize_none(),
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Int(number) => out.serialize_i64(*number),
            Value::BigInt(digits) => match (digits.parse(), digits.parse(), digits.parse()) {
                (Ok(number), _, _) => out.serialize_u64(number),
                (_, Ok(number), _) => out.serialize_i128(number),
                (_, _, Ok(number)) => out.serialize_u128(number),
                _ => out.serialize_str(digits),
            },
            // What was `0.1f32` prints as 0.1, not as 0.10000000149011612.
            &Value::Float(wide) if f64::from(wide as f32) == wide && wide.fract() != 0.0 => {
                out.serialize_f32(wide as f32)
            }
            Value::Float(number) => out.serialize_f64(*number),
            Value::Text(text) => out.serialize_str(text),
            Value::Entity(entity) => entity.serialize(out),
            Value::Key(key) => key.serialize(out),
            Value::Vector(numbers) => numbers.serialize(out),
            Value::List(items) => out.collect_seq(items.iter().map(Part)),
            // JSON does not allow a key that is a list or a struct, so such a map is written as a
            // list of pairs.
            Value::Map(entries) if entries.iter().any(|(key, _)| !is_simple(key)) => {
                out.collect_seq(entries.iter().map(|(key, value)| (Part(key), Part(value))))
            }
            Value::Map(entries) => out.collect_map(entries.iter().map(|(k, v)| (Part(k), Part(v)))),
            Value::Struct(fields) => out.collect_map(fields.iter().map(|(n, v)| (n, Part(v)))),
            some if some.inside_some().is_some() => out.serialize_none(),
            Value::Variant(name, inner) if **inner == Value::None => out.serialize_str(name),
            Value::Variant(name, inner) => out.collect_map([(name, Part(inner))]),
        }
    }
}

fn is_simple(key: &Value) -> bool {
    match key {
        Value::Variant(_, inner) => **inner == Value::None,
        Value::Int(_) | Value::BigInt(_) | Value::Text(_) | Value::Key(_) | Value::Entity(_) => {
            true
        }
        _ => false,
    }
}

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Anything).map(Self)
    }
}

struct Anything;

impl<'de> Visitor<'de> for Anything {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::integer(number))
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok(Value::integer(number))
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok(Value::integer(number))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Value, E> {
        if SpaceId::handles_are_whole()
            && let Some(handle) = Entity::from_bytes(bytes)
        {
            return Ok(handle.into());
        }
        Value::of(bytes).map_err(E::custom)
    }

    /// In this crate's own formats, only an `Entity` or a `Key` reaches a visitor as a newtype.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        Ok(match input.deserialize_any(self)? {
            Value::Text(path) => Key::new(&path).into(),
            Value::Int(local) => Entity::from_local(local as u64).into(),
            other => other,
        })
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Plain(item)) = input.next_element()? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((Plain(key), Plain(value))) = input.next_entry()? {
            entries.push((key, value));
        }
        Ok(Value::struct_or_map(entries))
    }
}
