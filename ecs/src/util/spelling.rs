//! Names in error messages: how they are shown, and which name to suggest for a mistyped one.

use std::fmt;

/// The most names that a failed lookup searches for a hint. The cost must stay small, because the caller
/// may have expected the miss and will drop the error.
pub(crate) const HINT_NAMES: usize = 256;

/// The one of `known` that `typed` most resembles, if any does.
pub(crate) fn nearest<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // Edit distance is quadratic, and a typo shows within the first letters.
    fn fold(text: &str) -> impl Iterator<Item = char> {
        text.chars().take(64).flat_map(char::to_lowercase)
    }
    // A set of a name's letters, one bit each. Each letter that only one of two names has needs an
    // edit, which gives a cheap lower bound on the distance.
    let letters = |text| fold(text).fold(0_u128, |all, letter| all | 1 << (letter as u32 % 128));
    let (own, mut allowed) = (letters(typed), fold(typed).count().div_ceil(2));
    let mut best = None;
    for name in known {
        let other = letters(name);
        if (own & !other).count_ones().max((other & !own).count_ones()) as usize > allowed {
            continue;
        }
        let distance =
            strsim::osa_distance(&String::from_iter(fold(typed)), &String::from_iter(fold(name)));
        if distance <= allowed && best.is_none_or(|best| (distance, name) < best) {
            (best, allowed) = (Some((distance, name)), distance);
        }
    }
    best.map(|(_, name)| name)
}

/// The end of an error message that suggests a name.
pub(crate) struct Hint<'a>(pub &'a Option<Box<str>>);

impl fmt::Display for Hint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|name| write!(f, "; did you mean {}?", quote(name)))
    }
}

/// The end of a message about a mistyped `name`: `; did you mean "hp"?` with the nearest of the
/// `known` names, the names themselves if they are few and none is near, or else nothing.
///
/// ```
/// assert_eq!(spaces_ecs::did_you_mean("helth", ["health", "armour"]), r#"; did you mean "health"?"#);
/// ```
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // The bound keeps a file with many mistakes and many names from costing quadratic time.
    let known: Vec<&str> = known.into_iter().take(10_000).collect();
    match nearest(name, known.iter().copied()) {
        near @ Some(_) => Hint(&near.map(Into::into)).to_string(),
        None if (1..=8).contains(&known.len()) => {
            let known: Vec<_> = known.into_iter().map(quote).collect();
            format!("; expected {}", known.join(" or "))
        }
        None => String::new(),
    }
}

/// Quotes a user's text for an error message. Only its first 64 bytes are shown.
pub(crate) fn quote(text: &str) -> String {
    let start = shorten(text);
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

pub(crate) fn shorten(text: &str) -> &str {
    &text[..text.floor_char_boundary(64)]
}
