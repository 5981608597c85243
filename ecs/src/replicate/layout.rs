//! How the values of one type are cut into *fields*, and the bytes of each.
//!
//! A *layout* holds the names and the kinds of a type's fields, and is inferred from a value. It is sent once, so later
//! packets hold only the contents of the fields that have changed. A value that has no fixed form, such as a list or an
//! enum, is one field that describes itself.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::error::{Result, ensure};
use crate::Value;
use crate::codec::{Input, put};
use crate::value::AXES;

/// The fields of a value must fit a 64-bit mask.
pub(super) const MOST_FIELDS: usize = 64;
const MOST_DEPTH: usize = 6;
/// The most items that a tuple struct may have for each to get its own field. It is also the most floats that a list
/// may have to be a `Kind::Floats` field.
const MOST_ITEMS: usize = 16;

/// A part of a layout.
pub(super) enum Node {
    Struct(Vec<(Cow<'static, str>, Node)>),
    Tuple(Vec<Node>),
    Field(Kind),
}

/// What one field holds.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Unit,
    Bool,
    Int,
    Entity,
    Floats(Form, Precision),
    /// Any value, with a [`Tag`] before each of its parts.
    Any,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Form {
    Scalar,
    Vector,
    List(u8),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Precision {
    Single,
    Double,
    /// Quantised to whole multiples of this step.
    Step(f64),
}

/// What comes next in a field of the kind [`Kind::Any`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Tag {
    None,
    False,
    True,
    Int,
    Single,
    Double,
    Text,
    Entity,
    Key,
    Vector,
    List,
    Map,
    Struct,
    Variant,
    BigInt,
}

/// The floats of a value that is one float, a vector, or a short list of floats.
pub(super) fn floats(value: &Value) -> Option<(Form, smallvec::SmallVec<[f64; 4]>)> {
    let float = |item: &Value| if let Value::Float(number) = item { Some(*number) } else { None };
    match value {
        Value::Float(number) => Some((Form::Scalar, smallvec::smallvec![*number])),
        Value::Vector(numbers) => {
            Some((Form::Vector, numbers.iter().map(|&number| number.into()).collect()))
        }
        Value::List(items) if (1..=MOST_ITEMS).contains(&items.len()) => {
            Some((Form::List(items.len() as u8), items.iter().map(float).collect::<Option<_>>()?))
        }
        _ => None,
    }
}

pub(super) fn is_single(number: f64) -> bool {
    f64::from(number as f32).to_bits() == number.to_bits()
}

/// The nearest whole number of steps, unless that is too large to be exact.
pub(super) fn steps_in(number: f64, step: f64) -> Option<i64> {
    let steps = (number / step).round();
    (steps.abs() < 1e15).then_some(steps as i64)
}

/// Tracks which fields are quantised, and to what step, during a recursive walk over a value.
#[derive(Clone)]
pub(super) struct Steps<'a> {
    /// The remainder of each path to a quantised field deeper in the value, with that field's step.
    ahead: smallvec::SmallVec<[(&'a str, f64); 4]>,
    /// The step of the innermost quantised field that the walk is in.
    pub current: Option<f64>,
}

impl<'a> Steps<'a> {
    pub(super) fn new(paths: &'a [(Box<str>, f64)]) -> Self {
        Self::of(paths.iter().map(|(path, step)| (&**path, *step)), None)
    }

    fn of(paths: impl Iterator<Item = (&'a str, f64)>, current: Option<f64>) -> Self {
        let mut steps = Self { ahead: Default::default(), current };
        for (path, step) in paths {
            match path {
                "" => steps.current = Some(step),
                _ => steps.ahead.push((path, step)),
            }
        }
        steps
    }

    /// Descends into the field whose name passes `is_its_name`.
    fn enter(&self, is_its_name: impl Fn(&str) -> bool) -> Self {
        let inside = self.ahead.iter().filter_map(|&(path, step)| {
            let (first, rest) = path.split_once('.').unwrap_or((path, ""));
            is_its_name(first).then_some((rest, step))
        });
        Self::of(inside, self.current)
    }

    fn field(&self, name: &str) -> Self {
        self.enter(|first| first == name)
    }

    fn item(&self, position: usize) -> Self {
        self.enter(|first| first.parse() == Ok(position) || AXES.get(position) == Some(&first))
    }

    /// Rounds the quantised floats of a value, so that the client gets the same numbers whatever the layout.
    pub(super) fn round(&self, value: &mut Value) {
        if self.ahead.is_empty() && self.current.is_none() {
            return;
        }
        let round = |steps: &Self, number: f64| {
            let rounded =
                steps.current.and_then(|step| Some(steps_in(number, step)? as f64 * step));
            rounded.unwrap_or(number)
        };
        match value {
            Value::Float(number) => *number = round(self, *number),
            Value::Vector(numbers) => {
                (0..3).for_each(|axis| {
                    numbers[axis] = round(&self.item(axis), numbers[axis].into()) as f32
                });
            }
            Value::List(items) => {
                items.iter_mut().enumerate().for_each(|(at, item)| self.item(at).round(item))
            }
            Value::Map(entries) => entries.iter_mut().for_each(|(_, item)| self.round(item)),
            Value::Struct(fields) => {
                fields.iter_mut().for_each(|(name, field)| self.field(name).round(field))
            }
            Value::Variant(_, inner) => self.round(inner),
            _ => {}
        }
    }
}

impl Node {
    /// The layout of a value. Where the type's `previous` layout had another kind of field, it takes a kind that fits
    /// both, so that a type soon has a layout that fits all its values.
    pub(super) fn learn(value: &Value, previous: Option<&Self>, steps: &Steps<'_>) -> Self {
        let layout = Self::learn_at(value, previous, steps, 0);
        if (1..=MOST_FIELDS).contains(&layout.fields().len()) {
            layout
        } else {
            Self::Field(Kind::Any)
        }
    }

    fn learn_at(value: &Value, previous: Option<&Self>, steps: &Steps<'_>, depth: usize) -> Self {
        // A map under `#[serde(flatten)]` looks like a struct, but its names are run-time data. Layouts are shared by
        // all clients, so such names must not go into one.
        let has_fixed_names = |fields: &[(Cow<'_, str>, Value)]| {
            (1..=MOST_FIELDS).contains(&fields.len())
                && fields.iter().all(|(name, _)| matches!(name, Cow::Borrowed(_)))
        };
        match (value, previous) {
            (Value::Struct(fields), None | Some(Self::Struct(_)))
                if depth < MOST_DEPTH && has_fixed_names(fields) =>
            {
                let known = if let Some(Self::Struct(known)) = previous { &known[..] } else { &[] };
                let part = |(name, field): &(Cow<'static, str>, Value)| {
                    let previous =
                        known.iter().find(|(other, _)| other == name).map(|(_, node)| node);
                    (name.clone(), Self::learn_at(field, previous, &steps.field(name), depth + 1))
                };
                Self::Struct(fields.iter().map(part).collect())
            }
            (Value::List(items), None) if depth == 0 && (2..=MOST_ITEMS).contains(&items.len()) => {
                Self::Tuple(
                    (0..items.len())
                        .map(|at| Self::learn_at(&items[at], None, &steps.item(at), 1))
                        .collect(),
                )
            }
            (Value::List(items), Some(Self::Tuple(known))) if items.len() == known.len() => {
                let part =
                    |at: usize| Self::learn_at(&items[at], Some(&known[at]), &steps.item(at), 1);
                Self::Tuple((0..items.len()).map(part).collect())
            }
            (_, None) => Self::Field(Kind::of(value, steps)),
            (_, Some(Self::Field(previous))) => {
                Self::Field(Kind::of(value, steps).joined(*previous))
            }
            (_, Some(_)) => Self::Field(Kind::Any),
        }
    }

    /// Whether encoding the fields with this layout already rounds every float that is to be quantised.
    pub(super) fn rounds_by_itself(&self, steps: &Steps<'_>) -> bool {
        match self {
            Self::Struct(fields) => {
                fields.iter().all(|(name, node)| node.rounds_by_itself(&steps.field(name)))
            }
            Self::Tuple(items) => {
                items.iter().enumerate().all(|(at, node)| node.rounds_by_itself(&steps.item(at)))
            }
            Self::Field(Kind::Floats(_, precision)) => {
                steps.ahead.is_empty()
                    && steps.current.is_none_or(|step| *precision == Precision::Step(step))
            }
            Self::Field(_) => true,
        }
    }

    /// The kinds of the fields, in their order.
    pub(super) fn fields(&self) -> Vec<Kind> {
        match self {
            Self::Struct(fields) => fields.iter().flat_map(|(_, node)| node.fields()).collect(),
            Self::Tuple(items) => items.iter().flat_map(Self::fields).collect(),
            Self::Field(kind) => vec![*kind],
        }
    }

    /// Whether a value has exactly these fields, under these names and in this order, and only numbers in them.
    pub(super) fn has_numbers_of(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Struct(nodes), Value::Struct(fields)) => {
                let mut pairs = nodes.iter().zip(fields);
                nodes.len() == fields.len()
                    && pairs.all(|((name, node), (own, field))| {
                        name == own && node.has_numbers_of(field)
                    })
            }
            (Self::Tuple(nodes), Value::List(items)) => {
                nodes.len() == items.len()
                    && nodes.iter().zip(items).all(|(node, item)| node.has_numbers_of(item))
            }
            (Self::Field(Kind::Floats(form, _)), _) => {
                floats(value).is_some_and(|(own, _)| own == *form)
            }
            (Self::Field(Kind::Unit), Value::None)
            | (Self::Field(Kind::Bool), Value::Bool(_))
            | (Self::Field(Kind::Int), Value::Int(_)) => true,
            _ => false,
        }
    }

    pub(super) fn write(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Field(kind) => put(bytes, &(0_u8, kind)),
            Self::Tuple(items) => {
                put(bytes, &(1_u8, items.len()));
                items.iter().for_each(|node| node.write(bytes));
            }
            Self::Struct(fields) => {
                put(bytes, &(2_u8, fields.len()));
                for (name, node) in fields {
                    put(bytes, name);
                    node.write(bytes);
                }
            }
        }
    }

    /// Reads what [`Self::write`] wrote. The input is untrusted.
    pub(super) fn read(input: &mut Input<'_>) -> Result<Self> {
        let layout = Self::read_at(input, 0)?;
        ensure(layout.fields().len() <= MOST_FIELDS, "a layout has too many fields")?;
        Ok(layout)
    }

    fn read_at(input: &mut Input<'_>, depth: usize) -> Result<Self> {
        let sort: u8 = input.take()?;
        if sort == 0 {
            return Ok(Self::Field(input.take()?));
        }
        let count = input.count()?;
        ensure(
            sort <= 2 && depth < MOST_DEPTH && (1..=MOST_FIELDS).contains(&count),
            "a layout is impossible",
        )?;
        if sort == 1 {
            return Ok(Self::Tuple(
                (0..count).map(|_| Self::read_at(input, depth + 1)).collect::<Result<_>>()?,
            ));
        }
        let field = |_| Ok((input.take::<String>()?.into(), Self::read_at(input, depth + 1)?));
        Ok(Self::Struct((0..count).map(field).collect::<Result<_>>()?))
    }
}

impl Kind {
    /// How many floats a field of floats has, and 1 for any other.
    #[inline]
    pub(super) fn count_numbers(self) -> usize {
        match self {
            Self::Floats(Form::Vector, _) => 3,
            Self::Floats(Form::List(count), _) => count.into(),
            _ => 1,
        }
    }

    fn of(value: &Value, steps: &Steps<'_>) -> Self {
        match (value, floats(value)) {
            (_, Some((form, numbers))) => {
                let step = if steps.ahead.is_empty() { steps.current } else { None };
                let precision = match step {
                    Some(step)
                        if numbers.iter().all(|&number| steps_in(number, step).is_some()) =>
                    {
                        Precision::Step(step)
                    }
                    _ if numbers.into_iter().all(is_single) => Precision::Single,
                    _ => Precision::Double,
                };
                Self::Floats(form, precision)
            }
            (Value::None, _) => Self::Unit,
            (Value::Bool(_), _) => Self::Bool,
            (Value::Int(_), _) => Self::Int,
            (Value::Entity(_), _) => Self::Entity,
            _ => Self::Any,
        }
    }

    /// A kind that fits the values of both.
    fn joined(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Floats(mine, _), Self::Floats(theirs, _)) if mine == theirs => {
                Self::Floats(mine, Precision::Double)
            }
            _ => Self::Any,
        }
    }
}
