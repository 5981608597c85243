//! The definitions that the other side has sent, and reading values by them. No byte is trusted.
//!
//! A *definition* gives a number to a *layout*, which describes a type's fields, or to the name of a field or variant.

use std::borrow::Cow;

use ahash::HashMap;

use super::dictionary::MOST_NAME_BYTES;
use super::error::{ReplicationError, Result, ensure};
use super::index_map::IndexMap;
use super::layout::{Form, Kind, Node, Precision, Tag};
use super::parts::{Encoded, Part};
use super::shortcut::take_float;
use super::wire::Handle;
use crate::codec::Input;
use crate::entity::SpaceId;
use crate::{Entity, Key, Value};

/// The limit on nesting, which is a little above that of a `Value`.
const MOST_DEPTH: usize = 130;

pub(super) struct Layout {
    /// The position of the layout's type in the server's list of types.
    pub position: u16,
    pub root: Node,
    kinds: Vec<Kind>,
}

enum Definition {
    Layout(Layout),
    Name(Box<str>),
}

pub(super) struct Glossary {
    definitions: IndexMap<Option<Definition>>,
    /// How many more bytes of definitions the glossary will accept.
    room: usize,
}

impl Glossary {
    pub(super) fn new(most_bytes: usize) -> Self {
        Self { definitions: IndexMap::default(), room: most_bytes }
    }

    /// Reads a definition from a packet, after its opcode.
    pub(super) fn define(&mut self, number: u64, input: &mut Input<'_>) -> Result {
        let (number, bytes): (_, &[u8]) = (number as u32, input.take()?);
        if self.definitions.get(number).is_some() {
            return Ok(());
        }
        ensure(bytes.len() <= self.room, "there are too many definitions")?;
        let input = &mut Input::new(bytes);
        let definition = match input.take()? {
            Some(position) => {
                let root = Node::read(input)?;
                Definition::Layout(Layout { position, kinds: root.fields(), root })
            }
            None => {
                let name: &str = input.take()?;
                ensure(name.len() <= MOST_NAME_BYTES, "a name is too long")?;
                Definition::Name(name.into())
            }
        };
        self.room -= bytes.len();
        self.definitions.insert(number, Some(definition));
        Ok(())
    }

    #[inline]
    pub(super) fn layout(&self, number: u64) -> Result<&Layout> {
        match u32::try_from(number).ok().and_then(|number| self.definitions.get(number)?.as_ref()) {
            Some(Definition::Layout(layout)) => Ok(layout),
            _ => Err(ReplicationError::damaged("it uses a layout that is not defined")),
        }
    }

    /// Reads the fields that a mask has bits for into `encoded`, and takes the others from `base`, which has the same
    /// layout.
    #[inline]
    pub(super) fn read(
        &self,
        layout: &Layout,
        (mask, base): (u64, Option<Part<'_>>),
        input: &mut Input<'_>,
        encoded: &mut Encoded,
    ) -> Result {
        for (field, &kind) in layout.kinds.iter().enumerate() {
            if mask >> field & 1 != 0 {
                let rest = input.rest();
                Decoder { glossary: self, input, space: SpaceId::NONE }.check_field(kind)?;
                encoded.bytes.extend_from_slice(&rest[..rest.len() - input.rest().len()]);
            } else if let Some(base) = base {
                encoded.bytes.extend_from_slice(base.field(field));
            }
            encoded.end_field();
        }
        Ok(())
    }

    /// The value of a component that has been read. Its handles get the space id `space`.
    pub(super) fn decode(&self, part: Part<'_>, space: SpaceId) -> Result<Value> {
        self.value(part.layout.into(), &mut Input::new(part.bytes), space)
    }

    /// The value of all the fields of a layout. Its handles get the space id `space`.
    pub(super) fn value(
        &self,
        number: u64,
        input: &mut Input<'_>,
        space: SpaceId,
    ) -> Result<Value> {
        Decoder { glossary: self, input, space }.node(&self.layout(number)?.root)
    }
}

struct Decoder<'a, 'de> {
    glossary: &'a Glossary,
    input: &'a mut Input<'de>,
    space: SpaceId,
}

impl Decoder<'_, '_> {
    fn node(&mut self, layout: &Node) -> Result<Value> {
        match layout {
            Node::Field(kind) => self.field(*kind),
            Node::Tuple(nodes) => {
                Ok(Value::List(nodes.iter().map(|node| self.node(node)).collect::<Result<_>>()?))
            }
            Node::Struct(nodes) => {
                let fields = nodes.iter().map(|(name, node)| Ok((name.clone(), self.node(node)?)));
                Ok(Value::Struct(fields.collect::<Result<_>>()?))
            }
        }
    }

    /// Steps over a field, and fails if [`Self::field`] would.
    #[inline]
    fn check_field(&mut self, kind: Kind) -> Result {
        match kind {
            Kind::Floats(_, Precision::Single) => {
                _ = self.input.slice(size_of::<f32>() * kind.count_numbers())?
            }
            Kind::Floats(_, precision) => {
                (0..kind.count_numbers()).try_for_each(|_| self.float(precision).map(drop))?
            }
            Kind::Int => _ = self.input.take::<i64>()?,
            _ => _ = self.field(kind)?,
        }
        Ok(())
    }

    fn field(&mut self, kind: Kind) -> Result<Value> {
        Ok(match kind {
            Kind::Unit => Value::None,
            Kind::Bool => Value::Bool(self.input.take()?),
            Kind::Int => Value::Int(self.input.take()?),
            Kind::Entity => self.handle()?,
            Kind::Floats(Form::Scalar, precision) => Value::Float(self.float(precision)?),
            Kind::Floats(Form::Vector, precision) => {
                let mut next = || self.float(precision).map(|number| number as f32);
                Value::Vector([next()?, next()?, next()?])
            }
            Kind::Floats(Form::List(count), precision) => Value::List(
                (0..count)
                    .map(|_| self.float(precision).map(Value::Float))
                    .collect::<Result<_>>()?,
            ),
            Kind::Any => self.any(0)?,
        })
    }

    fn float(&mut self, precision: Precision) -> Result<f64> {
        Ok(take_float(self.input, precision)?)
    }

    fn handle(&mut self) -> Result<Value> {
        Ok(Value::Entity(match self.input.take()? {
            Handle { index, generation: 0 } => numbered_dangling(index),
            handle => handle.within(self.space),
        }))
    }

    fn name(&mut self) -> Result<Cow<'static, str>> {
        let Some(number) = self.input.take::<u32>()?.checked_sub(1) else {
            return Ok(self.input.take::<String>()?.into());
        };
        match self.glossary.definitions.get(number) {
            Some(Some(Definition::Name(name))) => Ok(name.to_string().into()),
            _ => Err(ReplicationError::damaged("it uses a name that is not defined")),
        }
    }

    fn any(&mut self, depth: usize) -> Result<Value> {
        ensure(depth < MOST_DEPTH, "a value is nested too deeply")?;
        let depth = depth + 1;
        Ok(match self.input.take()? {
            Tag::None => Value::None,
            Tag::False => Value::Bool(false),
            Tag::True => Value::Bool(true),
            Tag::Int => Value::Int(self.input.take()?),
            Tag::Single => Value::Float(self.float(Precision::Single)?),
            Tag::Double => Value::Float(self.input.take()?),
            Tag::Text => Value::Text(self.input.take()?),
            Tag::BigInt => Value::BigInt(self.input.take()?),
            Tag::Key => Value::Key(Key::new(self.input.take()?)),
            Tag::Vector => Value::Vector(self.input.take()?),
            Tag::Entity => self.handle()?,
            Tag::List => Value::List(
                (0..self.input.count()?).map(|_| self.any(depth)).collect::<Result<_>>()?,
            ),
            Tag::Map => {
                let entries =
                    (0..self.input.count()?).map(|_| Ok((self.any(depth)?, self.any(depth)?)));
                Value::Map(entries.collect::<Result<_>>()?)
            }
            Tag::Struct => {
                let fields = (0..self.input.count()?).map(|_| Ok((self.name()?, self.any(depth)?)));
                Value::Struct(fields.collect::<Result<_>>()?)
            }
            Tag::Variant => Value::Variant(self.name()?, self.any(depth)?.into()),
        })
    }
}

/// A handle that is valid nowhere. Number 0 is [`Entity::DANGLING`], and the others differ from it and from each other.
fn numbered_dangling(number: u32) -> Entity {
    Entity { index: Entity::DANGLING.index - number, ..Entity::DANGLING }
}

/// Replaces each handle in a value. Handles for which `map` returns `None` become dangling, but stay distinct from each
/// other.
pub(super) fn map_handles(value: &mut Value, mut map: impl FnMut(Entity) -> Option<Entity>) {
    let mut missing = HashMap::default();
    value.visit_mut(|part| {
        if let Value::Entity(entity) = part {
            *entity = map(*entity).unwrap_or_else(|| {
                let next = missing.len() as u32;
                numbered_dangling(*missing.entry(*entity).or_insert(next))
            });
        }
    });
}
