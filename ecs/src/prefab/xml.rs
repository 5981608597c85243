//! From bytes to an XML document, with the guards that keep the parser's work linear.

use encoding_rs::{Encoding, UTF_8};
use roxmltree::{Document, Error, ParsingOptions};

use super::limits;

/// A mistake and its byte offset.
pub(super) type Fault = (usize, String);

/// Decodes a file, in the encoding of its byte-order mark, else of its XML declaration, else UTF-8.
pub(super) fn decode(bytes: &[u8]) -> (String, Option<Fault>) {
    let (text, encoding, malformed) = declared_encoding(bytes).unwrap_or(UTF_8).decode(bytes);
    let offset = text.find(|letter| letter == '\0' || malformed && letter == '\u{FFFD}');
    let cause = || format!("this is not {} text; save the file as UTF-8", encoding.name());
    (text.into_owned(), offset.map(|offset| (offset, cause())))
}

fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let (_, rest) = str::from_utf8(declaration).ok()?.split_once("encoding")?;
    let label = rest.split(['"', '\'']).nth(1)?;
    // The declaration was readable as ASCII, so the file is not UTF-16 even if it says so, as files written by .NET
    // often do. `output_encoding` turns UTF-16 into UTF-8.
    Some(Encoding::for_label(label.as_bytes())?.output_encoding())
}

pub(super) fn parse(text: &str) -> Result<Document<'_>, Fault> {
    guard(text)?;
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(|error| {
        let position = error.pos();
        match error {
            Error::NoRootNode => (text.len(), "the file is empty; expected <scene>".into()),
            Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
                (text.trim_end().len(), "the file ends before its elements are closed".into())
            }
            _ => {
                let lines = text.split_inclusive('\n').take(position.row as usize - 1);
                let line: usize = lines.map(str::len).sum();
                let letters = text[line..].chars().take(position.col as usize - 1);
                let offset = line + letters.map(char::len_utf8).sum::<usize>();
                (offset, explain(&error).replace(&format!(" at {position}"), ""))
            }
        }
    })
}

fn explain(error: &Error) -> String {
    match error {
        Error::MalformedEntityReference(_) | Error::UnknownEntityReference(..) => {
            format!("bad XML: {error}; write & as &amp;")
        }
        Error::InvalidName(_) => format!("bad XML: {error}; in text or a script, write < as &lt;"),
        _ => format!("bad XML: {error}"),
    }
}

/// Refuses text that would cost the parser more than linear time or memory. Counting in the raw text can only
/// overestimate, and the limits are far above any real file.
fn guard(text: &str) -> Result<(), Fault> {
    if let Some(offset) = text.find("<!ENTITY") {
        return Err((offset, "XML entity declarations are not supported; use a prefab".into()));
    }
    if let Some((offset, _)) = text.match_indices("xmlns:").nth(limits::PREFIXES) {
        return Err((offset, format!("more than {} namespace prefixes", limits::PREFIXES)));
    }
    let mut offset = 0;
    for tag in text.split('<') {
        let starts_value = |rest: &&str| rest.trim_start().starts_with(['"', '\'']);
        if tag.len() > limits::ATTRIBUTES
            && tag.split('=').skip(1).filter(starts_value).count() > limits::ATTRIBUTES
        {
            return Err((offset, format!("more than {} attributes", limits::ATTRIBUTES)));
        }
        offset += tag.len() + 1;
    }
    Ok(())
}
