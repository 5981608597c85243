//! Trying a value again in another form, where a type has said what it wanted only by failing.
//!
//! A tagged enum or a flattened struct reads its fields before it knows their types, so text that a
//! person typed is not parsed for it. And serde does not say which field an alias stands for. In both
//! cases its error does, so the value is changed to suit and offered again.

use super::decode::Decoder;
use super::error::ValueError;
use super::text;
use super::tree::Value;

/// Bounds the search, which backs up where the same text is a number in one field and a name in another.
const MOST_ATTEMPTS: usize = 1000;

/// What an error suggests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Repair {
    /// A type wanted this text to be something else, which serde describes so.
    Parse { text: String, wanted: String },
    /// A field was given by an alias, and again from the base by its name.
    Rename { alias: String, name: &'static str },
}

impl Repair {
    /// The value with the repair made in one of the places where it could be, counted from 0.
    fn made(&self, value: &Value, place: usize) -> Option<Value> {
        let (mut value, mut places) = (value.clone(), 0..);
        value.visit_mut(|part| match (self, &mut *part) {
            (Self::Parse { text, wanted }, Value::Text(given)) if given == text => {
                if let Some(parsed) = parse(text, wanted).filter(|_| places.next() == Some(place)) {
                    *part = parsed;
                }
            }
            (Self::Rename { alias, name }, Value::Struct(fields)) => {
                let field = fields.iter_mut().find(|(field, _)| field == alias);
                if let Some(field) = field.filter(|_| places.next() == Some(place)) {
                    field.0 = (*name).into();
                }
            }
            _ => {}
        });
        (places.start > place).then_some(value)
    }
}

fn parse(typed: &str, wanted: &str) -> Option<Value> {
    if wanted == "a boolean" {
        text::flag(typed).ok().map(Value::Bool)
    } else if ["sequence", "array", "tuple", "Vec", "Quat"].iter().any(|word| wanted.contains(word))
    {
        Some(Value::List(text::items(typed).into_iter().map(Value::from).collect()))
    } else if wanted.starts_with('f') {
        text::number(typed).ok().map(Value::Float)
    } else {
        Value::from(typed).to().ok().map(Value::Int)
    }
}

impl Value {
    /// Calls `decode` with this value, and the fields that it leaves out taken from `base`. If that
    /// fails and no repair helps, the error is the one that it got furthest to.
    #[inline]
    pub(crate) fn decode<T>(
        &self,
        base: &Value,
        mut decode: impl FnMut(Decoder<'_>) -> Result<T, ValueError>,
    ) -> Result<T, ValueError> {
        match decode(Decoder::new(self, base)) {
            Err(error) if error.repair().is_some() => {
                let (mut result, mut attempts) = (None, MOST_ATTEMPTS);
                let attempt = &mut |value: &Value| {
                    decode(Decoder::new(value, base)).map(|it| result = Some(it))
                };
                search(self, error, &mut attempts, attempt)
                    .map(|()| result.expect("an attempt succeeded"))
            }
            result => result,
        }
    }
}

#[cold]
fn search(
    value: &Value,
    error: ValueError,
    attempts: &mut usize,
    attempt: &mut dyn FnMut(&Value) -> Result<(), ValueError>,
) -> Result<(), ValueError> {
    let mut further = None;
    for repaired in (0..).map_while(|place| error.repair()?.made(value, place)) {
        let Some(left) = attempts.checked_sub(1) else { break };
        *attempts = left;
        match attempt(&repaired).or_else(|next| search(&repaired, next, attempts, attempt)) {
            Ok(()) => return Ok(()),
            Err(next) => _ = further.get_or_insert(next),
        }
    }
    Err(further.unwrap_or(error))
}
