//! Decodes KTX2 files that are compressed with Basis Universal into plain RGBA pixels.

use crate::texture::{Texture, TextureError};

pub(crate) const MAGIC: &[u8] = b"\xabKTX 20\xbb";

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub(crate) fn size(bytes: &[u8]) -> Option<[u32; 2]> {
    Some([word(bytes, 20)?, word(bytes, 24)?])
}

#[cfg(feature = "ktx2")]
pub(crate) fn decode(bytes: &[u8]) -> Result<Texture, TextureError> {
    use basisu::{DecodeFlags, TargetFormat, Transcoder};

    let refusal = |cause: &str| TextureError::Decode(format!("KTX2: {cause}"));
    let fields = [32, 36, 40, 96, 100].map(|at| word(bytes, at).unwrap_or(u32::MAX));
    let [layers, faces, levels, inflated, inflated_high] = fields;
    let [width, height] = size(bytes).ok_or_else(|| refusal("it is cut short"))?;
    Texture::target(width, height)?;
    if layers > 1 || faces > 1 || levels > 16 {
        return Err(refusal("it is not one flat picture"));
    }
    // Check the claimed size, because the transcoder allocates whatever the file claims. No Basis
    // Universal format takes more than a byte for each pixel.
    if inflated_high > 0 || inflated > (width + 12) * (height + 12) {
        return Err(refusal("it claims more data than its pixels need"));
    }
    let pixels = Transcoder::new(bytes)
        .and_then(|transcoder| transcoder.transcode(0, TargetFormat::Rgba32, DecodeFlags::NONE));
    let pixels = pixels.map_err(|error| refusal(&format!("{error:?}")))?;
    Texture::new(width, height, bytemuck::cast_slice(&pixels).to_vec())
}

#[cfg(not(feature = "ktx2"))]
pub(crate) fn decode(_: &[u8]) -> Result<Texture, TextureError> {
    Err(TextureError::Decode("KTX2 needs the feature `ktx2` of spaces-render".into()))
}
