//! Names in messages: how they are shown, and which to offer for one that was mistyped.

use std::fmt;

/// The one of `known` that `typed` most resembles, if any does.
pub(crate) fn nearest<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // Edit distance is quadratic, and a typo shows within the first letters.
    let fold = |text: &str| text.chars().take(64).flat_map(char::to_lowercase).collect::<String>();
    let typed = fold(typed);
    let allowed = typed.chars().count().div_ceil(2);
    let ranked = known.into_iter().map(|name| (strsim::osa_distance(&typed, &fold(name)), name));
    ranked.filter(|&(distance, _)| distance <= allowed).min().map(|(_, name)| name)
}

/// The end of a message that offers a name.
pub(crate) struct Hint<'a>(pub &'a Option<Box<str>>);

impl fmt::Display for Hint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|name| write!(f, "; did you mean {}?", quote(name)))
    }
}

/// The end of a message about a mistyped `name`: `; did you mean "hp"?` with the nearest of the
/// `known` names, the names themselves if they are few and none is near, or else nothing.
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

/// Users' text as a message shows it.
pub(crate) fn quote(text: &str) -> String {
    let start = shorten(text);
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}

pub(crate) fn shorten(text: &str) -> &str {
    &text[..text.floor_char_boundary(64)]
}
