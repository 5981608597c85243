//! Retrying a conversion with a modified value, where a type has shown what it wanted only by
//! failing.
//!
//! A tagged enum or a flattened struct reads its fields before it knows their types, so the decoder cannot know
//! that text such as `"3"` should be parsed as a number. And serde does not say which field an alias stands for. In
//! both cases the kind of error shows which part was rejected, so that part is changed and the conversion is tried
//! again. serde gives the expected type only as prose, so rejected text is tried as each thing that it could mean.

use super::decode::Decoder;
use super::error::ValueError;
use super::text;
use super::tree::Value;
use crate::entity::SpaceId;
use crate::key::Key;

/// Bounds the search, which has to backtrack where the same text is a number in one field and a
/// name in another.
const MOST_ATTEMPTS: usize = 1000;

/// The change to the value that an error suggests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Repair {
    /// A type wanted something other than this text.
    Parse(String),
    /// The value gives a field by an alias, and the *base*, which supplies the fields that the value leaves out,
    /// gives it again by its name.
    Rename { alias: String, name: &'static str },
    /// A type rejected a value that is not text, because it was of the wrong kind. If that value
    /// came from a repair, the search must backtrack.
    Retreat,
}

impl Repair {
    /// The values that this repair can make of `value`, ordered by the part that is changed, and
    /// then by the interpretation of its text.
    fn candidates<'a>(&'a self, value: &'a Value) -> Box<dyn Iterator<Item = Value> + 'a> {
        match self {
            Self::Parse(typed) => {
                let readings = readings(typed);
                let is_typed = move |part: &Value| matches!(part, Value::Text(own) if own == typed);
                let at_place = move |place| {
                    let read_as = |reading: &Value| {
                        change(value, place, is_typed, |part| *part = reading.clone())
                    };
                    readings.iter().map(read_as).collect::<Option<Vec<_>>>()
                };
                Box::new((0..).map_while(at_place).flatten())
            }
            Self::Rename { alias, name } => {
                let has_alias = move |part: &Value| part.field(alias).is_some();
                let rename = move |part: &mut Value| {
                    if let Value::Struct(fields) = part
                        && let Some(field) = fields.iter_mut().find(|(field, _)| field == alias)
                    {
                        field.0 = (*name).into();
                    }
                };
                Box::new((0..).map_while(move |place| change(value, place, has_alias, rename)))
            }
            Self::Retreat => Box::new(std::iter::empty()),
        }
    }
}

/// A copy of `value` in which `edit` has changed part number `place`, counting from 0 among the
/// parts that `fits` accepts. Returns `None` if there are too few such parts.
fn change(
    value: &Value,
    place: usize,
    fits: impl Fn(&Value) -> bool,
    edit: impl Fn(&mut Value),
) -> Option<Value> {
    let (mut value, mut seen) = (value.clone(), 0);
    value.visit_mut(|part| {
        if fits(part) {
            if seen == place {
                edit(part);
            }
            seen += 1;
        }
    });
    (seen > place).then_some(value)
}

/// Every value that some text can mean, other than itself. There is always at least one, since any
/// text can be read as a list.
fn readings(typed: &str) -> Vec<Value> {
    let mut readings = Vec::new();
    if SpaceId::PATHS.is_in_scope() {
        readings.push(Value::Entity(Key::new(typed.trim()).stand_in()));
    }
    // serde's floats take whole numbers too, so text that parses as an integer need not also be tried as a float.
    let whole = Value::from(typed).to::<i128>().map(Value::integer);
    readings.extend(whole.or_else(|_| text::number(typed).map(Value::Float)));
    readings.extend(text::flag(typed).map(Value::Bool));
    readings.push(Value::List(text::items(typed).into_iter().map(Value::from).collect()));
    readings
}

impl Value {
    /// Calls `decode` with this value, taking the fields that it leaves out from `base`. If that
    /// fails and no repair helps, this returns the error of the attempt that got furthest.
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
                    decode(Decoder::new(value, base)).map(|decoded| result = Some(decoded))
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
    for repaired in error.repair().into_iter().flat_map(|repair| repair.candidates(value)) {
        let Some(left) = attempts.checked_sub(1) else { break };
        *attempts = left;
        let next = match attempt(&repaired) {
            Ok(()) => return Ok(()),
            // The text was read as the wrong kind of value, or in a field that wanted text.
            Err(next) if next.repair() == Some(&Repair::Retreat) => continue,
            Err(next) => next,
        };
        match search(&repaired, next, attempts, attempt) {
            Ok(()) => return Ok(()),
            Err(next) => _ = further.get_or_insert(next),
        }
    }
    Err(further.unwrap_or(error))
}
