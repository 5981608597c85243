//! The JSON of a glTF file: the parts of it that a level uses, with no index checked yet.

use gltf::json::{self, Index, validation::Checked};
use serde::Deserialize;

use super::error::{Fault, refuse};
use super::extensions::{self, Extended};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Document {
    pub(super) accessors: Vec<json::Accessor>,
    pub(super) buffers: Vec<json::Buffer>,
    pub(super) buffer_views: Vec<json::buffer::View>,
    pub(super) cameras: Vec<json::Camera>,
    pub(super) images: Vec<json::Image>,
    pub(super) materials: Vec<json::Material>,
    pub(super) meshes: Vec<json::Mesh>,
    pub(super) nodes: Vec<json::Node>,
    pub(super) samplers: Vec<json::texture::Sampler>,
    pub(super) scene: Option<Index<Scene>>,
    pub(super) scenes: Vec<Scene>,
    pub(super) textures: Vec<json::Texture>,
    #[serde(skip)]
    pub(super) extended: Extended,
}

/// Unlike `json::Scene`, this may be empty, as the format allows.
#[derive(Deserialize)]
pub(super) struct Scene {
    #[serde(default)]
    pub(super) nodes: Vec<Index<json::Node>>,
}

/// The fields that decide whether the rest of the file can be understood.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    asset: json::Asset,
    #[serde(default)]
    extensions_required: Vec<String>,
}

impl Document {
    /// Parses a `.gltf` or `.glb` file. Also returns the binary chunk of a `.glb`.
    pub(super) fn parse(bytes: &[u8]) -> Result<(Self, Option<&[u8]>), Fault> {
        let (text, binary) =
            if bytes.starts_with(b"glTF") { unpack(bytes)? } else { (bytes, None) };
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        // Some exporters pad the JSON with zeros, not spaces.
        let text = &text[..text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        if text.starts_with(b"version https://git-lfs") {
            refuse!("this is a Git LFS pointer, not the file itself: run `git lfs pull`");
        }
        let broken = |error| Fault::new(error).within("not valid glTF");
        let header: Header = serde_json::from_slice(text).map_err(broken)?;
        if header.asset.version.split('.').next() != Some("2") {
            refuse!("this is glTF {}, and only version 2 is supported", header.asset.version);
        }
        header.extensions_required.iter().try_for_each(|name| extensions::check_required(name))?;
        let text = with_plain_integers(text);
        let document: Self = serde_json::from_slice(&text).map_err(broken)?;
        Ok((Self { extended: serde_json::from_slice(&text).map_err(broken)?, ..document }, binary))
    }
}

/// Rewrites whole numbers such as `3.0` and `1e2` as plain integers, because glTF allows those
/// forms for integers and serde does not. A number that gets shorter is padded with spaces, so that
/// errors report the right column.
fn with_plain_integers(json: &[u8]) -> Vec<u8> {
    let (mut plain, mut rest, mut in_string) = (Vec::with_capacity(json.len()), json, false);
    while let Some(&first) = rest.first() {
        in_string ^= first == b'"';
        let length = match first {
            b'\\' => rest.len().min(2),
            b'0'..=b'9' if !in_string => {
                rest.iter().take_while(|byte| b"0123456789.eE+-".contains(byte)).count()
            }
            _ => 1,
        };
        let (token, after) = rest.split_at(length);
        let number = (length > 2 && !token.iter().all(u8::is_ascii_digit))
            .then(|| serde_json::from_slice(token).ok());
        match number
            .flatten()
            .filter(|&value: &f64| value.fract() == 0.0 && value <= f64::from(u32::MAX))
        {
            Some(whole) => plain.extend(format!("{:<length$}", whole as u32).bytes()),
            None => plain.extend(token),
        }
        rest = after;
    }
    plain
}

/// The JSON and binary chunks of a `.glb`. Chunks of other types are skipped, as glTF requires.
fn unpack(bytes: &[u8]) -> Result<(&[u8], Option<&[u8]>), Fault> {
    let number = |bytes: &[u8], at: usize| {
        Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
    };
    let Some(mut rest) = number(bytes, 8).and_then(|size| bytes.get(12..size)) else {
        refuse!("the file is cut short, or its header is broken");
    };
    if let Some(version) = number(bytes, 4).filter(|&version| version != 2) {
        refuse!("this is glTF {version}, and only version 2 is supported");
    }
    let (mut text, mut binary) = (None, None);
    while !rest.is_empty() && binary.is_none() {
        let Some((data, after)) =
            number(rest, 0).and_then(|size| rest.get(8..)?.split_at_checked(size))
        else {
            refuse!("not valid glTF: a chunk is cut short");
        };
        match (&rest[4..8], text) {
            (b"JSON", None) => text = Some(data),
            (b"BIN\0", Some(_)) => binary = Some(data),
            (_, Some(_)) => {}
            (_, None) => break,
        }
        rest = after;
    }
    let Some(text) = text else { refuse!("not valid glTF: the first chunk is not JSON") };
    Ok((text, binary))
}

/// Looks up `index` in `list`. `what` names the kind of item, for the error message.
pub(super) fn item<'a, T>(list: &'a [T], index: Index<T>, what: &str) -> Result<&'a T, Fault> {
    list.get(index.value()).ok_or_else(|| Fault::new(format_args!("there is no {what} {index}")))
}

/// The value of an enumerated field, or an error if glTF does not define that value.
pub(super) fn known<T: Copy>(value: &Checked<T>, field: &str) -> Result<T, Fault> {
    match value {
        Checked::Valid(value) => Ok(*value),
        Checked::Invalid => refuse!("its {field} is not one that glTF defines"),
    }
}
