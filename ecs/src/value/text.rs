//! Numbers, flags and lists as people type them. Ambiguous text is rejected.

use super::error::ValueError;
use crate::util::spelling::quote;

pub(super) fn flag(text: &str) -> Result<bool, ValueError> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(ValueError::new(format_args!("{} is neither true nor false", quote(text)))),
    }
}

pub(super) fn number(text: &str) -> Result<f64, ValueError> {
    let trimmed = text.trim();
    // Word processors write a minus sign that is not the hyphen.
    let parsed = match trimmed.strip_prefix('\u{2212}') {
        Some(rest) => literal(rest).map(|number| -number),
        None => literal(trimmed),
    };
    let cause = match parsed {
        Ok(number) if number.is_infinite() && trimmed.contains(|c: char| c.is_ascii_digit()) => {
            "is too large"
        }
        Ok(number) if !number.is_nan() => return Ok(number),
        _ if text.contains(',') => {
            "is not a number; a decimal point is expected, and no thousands separator"
        }
        _ => "is not a number",
    };
    Err(ValueError::new(format_args!("{} {cause}", quote(text))))
}

/// Parses a number as it is written in source code, such as `1.5f` or `0xFF`. An angle such as `90deg` or `90°` is
/// converted to radians.
fn literal(text: &str) -> Result<f64, std::num::ParseFloatError> {
    if let Some(degrees) = text.strip_suffix("deg").or(text.strip_suffix('°')) {
        return degrees.trim_end().parse().map(f64::to_radians);
    }
    let float = text.strip_suffix(['f', 'F']).filter(|rest| !rest.ends_with(char::is_alphabetic));
    based(text).map_or_else(|| float.unwrap_or(text).parse(), |number| Ok(number as f64))
}

/// A whole number in hexadecimal or binary, such as `0xFF` or `0b1010_0001`.
pub(super) fn based(text: &str) -> Option<u128> {
    let radix = match text.get(..2)? {
        "0x" | "0X" => 16,
        "0b" | "0B" => 2,
        _ => return None,
    };
    u128::from_str_radix(&text[2..].replace('_', ""), radix).ok()
}

/// The items of a list, which are separated by commas or, if there is none, by spaces. Never by
/// both: `1,5 2` is more likely two numbers with a decimal comma than three.
pub(super) fn items(text: &str) -> Vec<&str> {
    let text = text.trim();
    let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    let text = inside('(', ')').or(inside('[', ']')).unwrap_or(text);
    if text.contains(',') {
        text.split(',').map(str::trim).collect()
    } else {
        text.split_whitespace().collect()
    }
}
