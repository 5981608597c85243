//! Compares a component, or a field of it, with a value that is written in a query.

use std::cmp::Ordering;

use super::error::{Fault, Result};
use super::syntax::Word;
use crate::util::spelling::quote;
use crate::value::AXES;
use crate::{Value, did_you_mean};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Less,
    Greater,
}

impl Operator {
    /// Each operator with its symbol. A symbol comes before any that is a prefix of it, as `<=` does before `<`.
    pub(super) const ALL: [(&str, Self); 6] = [
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        ("<=", Self::AtMost),
        (">=", Self::AtLeast),
        ("<", Self::Less),
        (">", Self::Greater),
    ];

    /// `order` is `None` for values that differ and have no order, such as a number and `none`.
    fn accepts(self, order: Option<Ordering>) -> bool {
        let Some(order) = order else { return self == Self::Unequal };
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::AtMost => order.is_le(),
            Self::AtLeast => order.is_ge(),
            Self::Less => order.is_lt(),
            Self::Greater => order.is_gt(),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Literal {
    None,
    Bool(bool),
    Integer(i128),
    Float(f64),
    /// Text is also compared with a `Value::Key`, and with the name of an enum's variant.
    Text(Box<str>),
    List(Vec<Literal>),
}

impl Literal {
    pub(super) fn to_value(&self) -> Value {
        match self {
            Self::None => Value::None,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Integer(number) => Value::integer(*number),
            Self::Float(number) => Value::Float(*number),
            Self::Text(text) => Value::Text(text.to_string()),
            Self::List(items) => Value::List(items.iter().map(Self::to_value).collect()),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Comparison {
    /// The path of fields from the component to the value that is compared.
    pub fields: Vec<Word>,
    pub operator: Operator,
    pub literal: Literal,
    pub literal_at: usize,
}

impl Comparison {
    /// Whether the comparison holds. The caller has already followed the first `passed` names in `self.fields` to get
    /// `value`, so with 0, `value` is the whole component.
    pub(super) fn holds_for(&self, mut value: Value, passed: usize) -> Result<bool> {
        for name in &self.fields[passed..] {
            value = field_of(value, name)?;
        }
        let Ok(order) = order(&value, &self.literal) else {
            let (value, literal) = (value.describe(), self.literal.to_value().describe());
            let message = format!("{value} cannot be compared with {literal}");
            return Err(Fault::new(self.literal_at, message));
        };
        Ok(self.operator.accepts(order))
    }
}

fn field_of(value: Value, name: &Word) -> Result<Value> {
    let axis = AXES.iter().position(|axis| **axis == *name.text);
    let found = match &value {
        Value::None => Some(Value::None),
        // A missing field gives `none` and not an error, because another variant of the enum may have it.
        Value::Variant(_, inner) => Some(inner.field(&name.text).cloned().unwrap_or_default()),
        Value::Vector(numbers) => axis.and_then(|axis| Some((*numbers.get(axis)?).into())),
        Value::List(items) => axis.and_then(|axis| items.get(axis).cloned()),
        _ => value.field(&name.text).cloned(),
    };
    found.ok_or_else(|| {
        let hint = did_you_mean(&name.text, value.fields().iter().map(|(known, _)| &**known));
        Fault::new(name.at, format_args!("there is no field {}{hint}", quote(&name.text)))
    })
}

/// The error for two values whose kinds cannot be compared, such as a number and text.
struct Mismatch;

fn order(value: &Value, literal: &Literal) -> std::result::Result<Option<Ordering>, Mismatch> {
    Ok(match (value, literal) {
        (Value::None, Literal::None) => Some(Ordering::Equal),
        (Value::None, _) | (_, Literal::None) => None,
        (Value::Bool(flag), Literal::Bool(other)) => Some(flag.cmp(other)),
        (&Value::Int(number), Literal::Integer(other)) => Some(i128::from(number).cmp(other)),
        (&Value::Int(number), Literal::Float(other)) => (number as f64).partial_cmp(other),
        (Value::BigInt(digits), Literal::Integer(other)) => {
            // Only a `u128` can be too large for an `i128`.
            Some(digits.parse::<i128>().map_or(Ordering::Greater, |number| number.cmp(other)))
        }
        (Value::BigInt(digits), Literal::Float(other)) => {
            digits.parse::<f64>().ok().and_then(|number| number.partial_cmp(other))
        }
        (&Value::Float(number), &Literal::Integer(other)) => order_of_floats(number, other as f64),
        (&Value::Float(number), &Literal::Float(other)) => order_of_floats(number, other),
        (Value::Text(text), Literal::Text(other)) => Some(text.as_str().cmp(other)),
        (Value::Key(key), Literal::Text(other)) => Some(key.as_str().cmp(other)),
        (Value::Variant(name, _), Literal::Text(other)) => Some(name.as_ref().cmp(other)),
        (Value::Vector(numbers), Literal::List(others)) => {
            order_of_lists(numbers.map(Value::from).iter(), others)?
        }
        (Value::List(items), Literal::List(others)) => order_of_lists(items.iter(), others)?,
        (Value::Struct(fields), Literal::List(others)) => {
            order_of_lists(fields.iter().map(|(_, field)| field), others)?
        }
        _ => return Err(Mismatch),
    })
}

/// A `Value` holds every float as an `f64`. If `number` is exactly an `f32`, it may have come from an `f32` field. The
/// query's number is then rounded to `f32` too, so that a field which was set to 0.1 equals 0.1.
fn order_of_floats(number: f64, written: f64) -> Option<Ordering> {
    let rounded = |number: f64| f64::from(number as f32);
    number.partial_cmp(&if rounded(number) == number { rounded(written) } else { written })
}

fn order_of_lists<'v>(
    items: impl ExactSizeIterator<Item = &'v Value>,
    others: &[Literal],
) -> std::result::Result<Option<Ordering>, Mismatch> {
    let by_length = items.len().cmp(&others.len());
    for (item, other) in items.zip(others) {
        match order(item, other)? {
            Some(Ordering::Equal) => {}
            decided => return Ok(decided),
        }
    }
    Ok(Some(by_length))
}
