//! Reads the `<material>` element of scene files.

use spaces_ecs::Written;
use spaces_ecs::prefab::Reading;

use super::refuse_others;
use crate::{
    assets::Assets,
    color::Color,
    handle::Handle,
    material::{AlphaMode, Map, Material},
    texture::Texture,
};

const FIELDS: [&str; 12] = [
    "name",
    "color",
    "texture",
    "emissive",
    "unlit",
    "double_sided",
    "alpha_mode",
    "cutoff",
    "metallic",
    "roughness",
    "transmission",
    "emissive_strength",
];

/// The attributes that name texture maps, in the order of the fields of [`Maps`](crate::Maps).
const MAPS: [&str; 5] =
    ["metallic_roughness_map", "normal_map", "occlusion_map", "emissive_map", "transmission_map"];

/// Adds the material to `assets`. It may replace a material that the program defined, but not one that a file defined.
/// Each asset has a stamp, which increases with every insertion, and the program's have stamps up to `known_revision`.
pub(super) fn define(
    mut written: Written<'_>,
    reading: &mut Reading<'_>,
    assets: &mut Assets,
    known_revision: u64,
) -> Result<(), String> {
    let name: String = written.take("name")?.ok_or("it needs a \"name\"")?;
    let handle = Handle::<Material>::from_file(name.trim());
    if assets.find(handle).is_some_and(|(stamp, _)| stamp > known_revision) {
        return Err(format!("the name {handle:?} is taken"));
    }
    let mut material = Material::default();
    macro_rules! take {
        ($($field:ident)*) => { $(material.$field = written.take(stringify!($field))?.unwrap_or(material.$field);)* };
    }
    take!(color emissive unlit double_sided metallic roughness transmission emissive_strength);
    let cutoff = written.take("cutoff")?;
    material.alpha_mode = match written
        .take::<String>("alpha_mode")?
        .map(|mode| mode.trim().to_lowercase())
        .as_deref()
    {
        None if cutoff.is_none() => AlphaMode::Opaque,
        Some("opaque") => AlphaMode::Opaque,
        Some("blend") => AlphaMode::Blend,
        None | Some("mask") => AlphaMode::Mask(cutoff.unwrap_or(0.5)),
        Some(other) => {
            return Err(format!(
                "alpha_mode: expected \"Opaque\", \"Mask\" or \"Blend\", found {other:?}"
            ));
        }
    };
    let mut texture = |field| {
        written.take::<String>(field)?.map(|path| texture(&path, reading, assets)).transpose()
    };
    material.texture = texture("texture")?;
    for (slot, field) in material.maps.all_mut().into_iter().zip(MAPS) {
        *slot = texture(field)?.map(Map::new);
    }
    // As in glTF, if there is an emissive map, the emissive colour multiplies that map and is not added to it.
    if material.maps.emissive.is_some() && material.emissive != Color::BLACK {
        material.maps.emissive_tint = std::mem::replace(&mut material.emissive, Color::BLACK);
    }
    refuse_others(&written, &[&FIELDS[..], &MAPS].concat())?;

    if material.alpha_mode == AlphaMode::Opaque && material.color.0[3] < 255 {
        let color = material.color;
        reading.warn(format_args!("material: the alpha of {color} does nothing while it is opaque; add alpha_mode=\"Blend\""));
    }
    for (field, value) in [
        ("metallic", material.metallic),
        ("roughness", material.roughness),
        ("transmission", material.transmission),
        ("cutoff", cutoff.unwrap_or_default()),
    ] {
        if !(0.0..=1.0).contains(&value) {
            reading.warn(format_args!("material: {field} is {value}, and goes only from 0 to 1"));
        }
    }
    assets.insert(handle, material);
    Ok(())
}

/// Loads an image file as a texture, unless it is loaded already. The asset's name is the file's path from the content
/// folder.
fn texture(
    path: &str,
    reading: &mut Reading<'_>,
    assets: &mut Assets,
) -> Result<Handle<Texture>, String> {
    let file = reading.locate(path)?;
    let handle = Handle::from_file(&file);
    if assets.find(handle).is_none() {
        let texture =
            Texture::decode(&reading.read(&file)?).map_err(|error| format!("{file}: {error}"))?;
        assets.insert(handle, texture);
    }
    Ok(handle)
}
