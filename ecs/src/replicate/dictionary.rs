//! Encoding values, and the *definitions* that the other side needs to read them. A definition gives a number to a
//! *layout*, which describes a type's fields, or to the name of a field or variant. A type's *position* is its index in
//! the server's list of types.
//!
//! A definition is sent to a client only with a value that uses it, and only until the client has acknowledged it.

use std::borrow::Cow;

use ahash::HashMap;

use super::layout::{Kind, Node, Steps, Tag, floats, is_single};
use super::parts::Encoded;
use super::shortcut::{Shortcut, put_float};
use super::wire::{Handle, Lane, Op};
use crate::codec::{FlatValue, Signature, put};
use crate::entity::SpaceId;
use crate::storage::AnyRef;
use crate::{Entity, Value, ValueError};

/// The most layouts that one type may have. If its values keep coming with other fields, its last layout is one that
/// fits any value.
const MOST_LAYOUTS: usize = 32;
/// The longest name that is given a number.
pub(super) const MOST_NAME_BYTES: usize = 255;

/// What an encoded value refers to.
#[derive(Clone, Default)]
pub(super) struct References {
    /// The numbers of the definitions of the names that the value uses.
    pub names: Vec<u32>,
    pub handles: Vec<Handle>,
}

impl References {
    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.handles.is_empty()
    }
}

/// The definitions that one side has made.
#[derive(Default)]
pub(super) struct Dictionary {
    definitions: Vec<Box<[u8]>>,
    /// By a type's position: its layouts with their numbers, oldest first.
    layouts: Vec<Vec<(u32, Node)>>,
    names: HashMap<&'static str, u32>,
    /// By a type's position: the fast encoder to the type's newest layout. It applies to *flat* values, which are made
    /// only of numbers, if their signature, a hash of their structure, is the one stored here.
    shortcuts: Vec<Option<(Signature, Shortcut)>>,
    flat: Option<Box<FlatValue>>,
    /// The value that was encoded last.
    pub encoded: Encoded,
}

/// A value that is to be encoded.
pub(super) struct Job<'a> {
    /// The position of the value's type in the server's list of types.
    pub position: u16,
    pub steps: &'a [(Box<str>, f64)],
    /// Handles of any other space are sent as dangling.
    pub space: SpaceId,
}

impl Dictionary {
    /// Encodes a component into [`Self::encoded`]. `old_layout` gives the layout that it had last time. Keeping that
    /// layout lets the old and new values be compared field by field.
    #[inline]
    pub(super) fn encode_component(
        &mut self,
        component: AnyRef<'_>,
        job: Job<'_>,
        old_layout: impl FnOnce() -> Option<u32>,
    ) -> Result<References, ValueError> {
        let flat = self.flat.get_or_insert_with(FlatValue::new);
        let is_flat = component.flatten(flat);
        if is_flat
            && let Some(Some((signature, shortcut))) = self.shortcuts.get(usize::from(job.position))
            && *signature == flat.signature
            && shortcut.encode(flat.bytes(), &mut self.encoded).is_some()
        {
            return Ok(References::default());
        }
        let (position, steps) = (usize::from(job.position), job.steps);
        let references = self.encode_preferring(component.value()?, job, old_layout());
        if is_flat {
            self.learn_shortcut(position, &Steps::new(steps));
        }
        Ok(references)
    }

    /// Keeps the shortcut to a type's newest layout, if it encodes the last value to the bytes that the general encoder
    /// gave.
    #[cold]
    fn learn_shortcut(&mut self, position: usize, steps: &Steps<'_>) {
        let (Some(flat), Some((layout, node))) = (&self.flat, self.layouts[position].last()) else {
            return;
        };
        let mut trial = Encoded::default();
        if node.rounds_by_itself(steps)
            && let Some(shortcut) = Shortcut::new(flat, *layout, node)
            && shortcut.encode(flat.bytes(), &mut trial).is_some()
            && trial == self.encoded
        {
            self.shortcuts.resize_with(self.shortcuts.len().max(position + 1), || None);
            self.shortcuts[position] = Some((flat.signature, shortcut));
        }
    }

    /// Encodes a value into [`Self::encoded`].
    pub(super) fn encode(&mut self, value: Value, job: Job<'_>) -> References {
        self.encode_preferring(value, job, None)
    }

    fn encode_preferring(
        &mut self,
        mut value: Value,
        job: Job<'_>,
        old_layout: Option<u32>,
    ) -> References {
        let (steps, position) = (Steps::new(job.steps), usize::from(job.position));
        steps.round(&mut value);
        if self.layouts.len() <= position {
            self.layouts.resize_with(position + 1, Vec::new);
        }
        let Self { definitions, layouts, names, encoded: Encoded { bytes, ends, .. }, .. } = self;
        let layouts = &mut layouts[position];
        let (references, foreign) = Default::default();
        let mut out =
            Encoder { bytes, ends, references, foreign, space: job.space, definitions, names };

        let preferred = layouts.iter().filter(|(number, _)| Some(*number) == old_layout);
        let fitting =
            preferred.chain(layouts.iter().rev()).find(|(_, node)| out.start_again(node, &value));
        let layout = fitting.map(|&(number, _)| number).unwrap_or_else(|| {
            let mut node = Node::learn(&value, layouts.last().map(|(_, node)| node), &steps);
            if layouts.len() >= MOST_LAYOUTS || !out.start_again(&node, &value) {
                node = Node::Field(Kind::Any);
                out.start_again(&node, &value);
            }
            let mut definition = Vec::new();
            put(&mut definition, &Some(job.position));
            node.write(&mut definition);
            out.definitions.push(definition.into());
            layouts.push_mut((out.definitions.len() as u32 - 1, node)).0
        });
        let references = out.references;
        self.encoded.layout = layout;
        references
    }

    /// Writes one definition as a chunk of a packet. `lane` says which dictionary this is: that of messages, or that of
    /// entity state.
    pub(super) fn put_definition(&self, bytes: &mut Vec<u8>, lane: Lane, number: u32) {
        Op::Definition.put(bytes, u64::from(number) << 1 | lane as u64);
        put(bytes, &self.definitions[number as usize]);
    }
}

struct Encoder<'a> {
    bytes: &'a mut Vec<u8>,
    ends: &'a mut Vec<u32>,
    references: References,
    /// The handles that are dangling or of another space. Each gets its own number, so that they stay distinct as the
    /// keys of a map.
    foreign: Option<HashMap<Entity, u32>>,
    space: SpaceId,
    definitions: &'a mut Vec<Box<[u8]>>,
    names: &'a mut HashMap<&'static str, u32>,
}

impl Encoder<'_> {
    /// Encodes a value in place of whatever was tried before. Returns false if it does not fit the layout.
    fn start_again(&mut self, layout: &Node, value: &Value) -> bool {
        self.bytes.clear();
        self.ends.clear();
        (self.references, self.foreign) = Default::default();
        self.node(layout, value)
    }

    fn node(&mut self, layout: &Node, value: &Value) -> bool {
        match (layout, value) {
            (Node::Struct(nodes), Value::Struct(fields)) => {
                let mut pairs = nodes.iter().zip(fields);
                nodes.len() == fields.len()
                    && pairs
                        .all(|((name, node), field)| *name == field.0 && self.node(node, &field.1))
            }
            (Node::Tuple(nodes), Value::List(items)) => {
                nodes.len() == items.len()
                    && nodes.iter().zip(items).all(|(node, item)| self.node(node, item))
            }
            (Node::Field(kind), _) => {
                let fits = self.field(*kind, value);
                self.ends.push(self.bytes.len() as u32);
                fits
            }
            _ => false,
        }
    }

    fn field(&mut self, kind: Kind, value: &Value) -> bool {
        match (kind, value) {
            (Kind::Unit, Value::None) => {}
            (Kind::Bool, Value::Bool(flag)) => put(self.bytes, flag),
            (Kind::Int, Value::Int(number)) => put(self.bytes, number),
            (Kind::Entity, Value::Entity(entity)) => self.handle(*entity),
            (Kind::Floats(form, precision), _) => {
                let Some((_, numbers)) = floats(value).filter(|(found, _)| *found == form) else {
                    return false;
                };
                return numbers
                    .into_iter()
                    .all(|number| put_float(self.bytes, number, precision).is_some());
            }
            (Kind::Any, _) => self.any(value),
            _ => return false,
        }
        true
    }

    fn handle(&mut self, entity: Entity) {
        if entity.space == self.space && !entity.is_dangling() {
            self.references.handles.push(Handle::of(entity));
            return put(self.bytes, &Handle::of(entity));
        }
        let foreign = self.foreign.get_or_insert_default();
        let next = foreign.len() as u32;
        put(self.bytes, &Handle { index: *foreign.entry(entity).or_insert(next), generation: 0 });
    }

    /// Writes the name of a field or a variant. A name that is run-time data is written as 0 and then its text. A name
    /// that is compiled into the program is written as its definition's number plus one.
    #[expect(clippy::ptr_arg, reason = "a borrowed name is one in the program")]
    fn name(&mut self, name: &Cow<'static, str>) {
        let (&Cow::Borrowed(name), ..=MOST_NAME_BYTES) = (name, name.len()) else {
            return put(self.bytes, &(0_u32, name));
        };
        let number = *self.names.entry(name).or_insert_with(|| {
            let mut definition = Vec::new();
            put(&mut definition, &(None::<u16>, name));
            self.definitions.push(definition.into());
            self.definitions.len() as u32 - 1
        });
        if !self.references.names.contains(&number) {
            self.references.names.push(number);
        }
        put(self.bytes, &(number + 1));
    }

    fn any(&mut self, value: &Value) {
        match value {
            Value::None => put(self.bytes, &Tag::None),
            Value::Bool(flag) => put(self.bytes, &if *flag { Tag::True } else { Tag::False }),
            Value::Int(number) => put(self.bytes, &(Tag::Int, number)),
            Value::Float(number) if is_single(*number) => {
                put(self.bytes, &(Tag::Single, *number as f32))
            }
            Value::Float(number) => put(self.bytes, &(Tag::Double, number)),
            Value::Text(text) => put(self.bytes, &(Tag::Text, text)),
            Value::BigInt(digits) => put(self.bytes, &(Tag::BigInt, digits)),
            Value::Key(key) => put(self.bytes, &(Tag::Key, key.as_str())),
            Value::Vector(numbers) => put(self.bytes, &(Tag::Vector, numbers)),
            Value::Entity(entity) => {
                put(self.bytes, &Tag::Entity);
                self.handle(*entity);
            }
            Value::List(items) => {
                put(self.bytes, &(Tag::List, items.len()));
                items.iter().for_each(|item| self.any(item));
            }
            Value::Map(entries) => {
                put(self.bytes, &(Tag::Map, entries.len()));
                entries.iter().flat_map(|(key, item)| [key, item]).for_each(|part| self.any(part));
            }
            Value::Struct(fields) => {
                put(self.bytes, &(Tag::Struct, fields.len()));
                for (name, field) in fields {
                    self.name(name);
                    self.any(field);
                }
            }
            Value::Variant(name, inner) => {
                put(self.bytes, &Tag::Variant);
                self.name(name);
                self.any(inner);
            }
        }
    }
}

/// The definitions of one dictionary that the other side is known to have.
#[derive(Default)]
pub(super) struct Known(Vec<bool>);

impl Known {
    #[inline]
    pub(super) fn has(&self, number: u32) -> bool {
        self.0.get(number as usize) == Some(&true)
    }

    pub(super) fn insert(&mut self, number: u32) {
        self.0.resize(self.0.len().max(number as usize + 1), false);
        self.0[number as usize] = true;
    }
}
