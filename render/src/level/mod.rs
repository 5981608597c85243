//! Levels from glTF files.
//!
//! Opening a file validates all of it and turns it into plain data, so that putting it into a space cannot stop half
//! way. Of the `gltf` crate only the JSON types and the container are used: its readers and its validation panic on
//! some broken files.
//!
//! - `source` fetches bytes, through `files` if they are in another file. `accessor` reads numbers from them, which
//!   `draco` or `meshopt` may have decompressed.
//! - `surfaces` makes the materials. `meshes` makes the meshes: `primitive` reads each one, `pose` bakes in its skin
//!   and morph weights, `tangents` generates missing tangents, and `instances` reads GPU instancing.
//! - `nodes` builds the tree, and `names` reads each node's role from its name. `rooms` builds the rooms and portals,
//!   and `entities` spawns the result.
//! - `character` also imports an animated file as one entity, using `joints`, `clips` and `deformable`.

mod accessor;
mod asset_names;
mod budget;
mod character;
mod clips;
mod deformable;
mod document;
#[cfg(feature = "draco")]
mod draco;
mod entities;
mod error;
mod extensions;
mod files;
mod hull;
mod instances;
mod joints;
mod lights;
mod mappings;
mod meshes;
#[cfg(feature = "meshopt")]
mod meshopt;
mod names;
mod nodes;
mod pose;
mod primitive;
mod rooms;
mod source;
mod surfaces;
mod tangents;

use std::collections::BTreeSet;
use std::fmt;
use std::iter::once_with;
use std::path::Path;

use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Entity, Space};
use spaces_spatial::Transform;

pub use error::LevelError;

use self::asset_names::AssetNames;
use self::budget::Budget;
use self::character::Character;
use self::document::Document;
use self::error::Fault;
pub(crate) use self::files::Files;
use self::files::{Disk, NoFiles};
use self::meshes::Meshes;
use self::nodes::Node;
pub(crate) use self::nodes::rotation_of;
use self::source::Source;
use self::surfaces::{Surfaces, TextureKey};
use crate::{
    assets::Assets,
    handle::Handle,
    lighting::Light,
    material::{Map, Material},
    mesh::Mesh,
    texture::Texture,
};

/// Marks a named position in a level: a node whose name ends in `-spawn`.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locator;

/// A glTF file, read and checked, that can be spawned into any number of spaces.
///
/// Nodes whose names end in `-room`, `-bound`, `-portal` and `-spawn` make rooms, the shapes that bound them, portals
/// and [`Locator`]s. A file with no rooms is an ordinary model.
///
/// These parts of glTF are imported:
///
/// - Meshes: triangles, lines and points in lists, strips, loops and fans; normals, tangents, vertex colours and two
///   sets of texture coordinates; sparse and quantised data. A mesh with no normals is shaded flat, and one with a
///   normal map but no tangents gets MikkTSpace ones. Lines and points are one pixel wide and unlit.
/// - Materials: all of the core model with its samplers, and unlit, emissive strength, transmission and texture
///   transforms. Specular-glossiness is approximated. A primitive with no material gets glTF's default, which is
///   white, rough metal.
/// - Matrices that shear: the node gets a copy of its mesh with the shear built in. If the node has GPU instances,
///   they go below one unnamed child that does the shearing.
///
/// These are left out, each with a warning: directional lights, scenes other than the default, vertex colours beyond
/// the first set, custom attributes, the morphing of colours and texture coordinates, and all other extensions. That
/// holds even for a required extension, if it concerns only shading, animation or metadata. If an unsupported required
/// extension may hold geometry, opening fails with an error that names it.
///
/// | Limit | What happens beyond it |
/// |---|---|
/// | A room's hull has about 150 faces | The hull is slightly too large. |
/// | Copies of one mesh in rooms add up to 65,536 vertices | The hulls use its bounding box. |
/// | 512 triangles meet at a vertex whose tangents must be made | A warning; the shader derives the tangents. |
/// | A level takes 32 MiB plus 256 times the size of its files; compressed geometry earns 16 times more | The error `the level would take over 256 times the size of its files` |
/// | Its textures have 4,096² pixels plus 1,024 for each byte of its files, besides eight pictures of up to 4,096² | The error `the textures have over 1024 pixels for each byte of the files` |
///
/// ```no_run
/// use spaces_ecs::Space;
/// use spaces_render::{Assets, Level};
///
/// let (mut space, mut assets) = (Space::new("crypt"), Assets::new());
/// let level = Level::open("levels/crypt.glb")?;
/// level.add_assets(&mut assets);
/// level.spawn(&mut space, "level")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Level {
    name: String,
    nodes: Vec<Node>,
    plan: rooms::Plan,
    meshes: Meshes,
    surfaces: Surfaces,
    asset_names: AssetNames,
    /// The light of each node, if it has one.
    lights: Vec<Option<Light>>,
    character: Result<Character, Fault>,
    warnings: Vec<String>,
}

impl Level {
    /// Reads a `.glb` or `.gltf` file, and the files that it names in or below its own folder.
    ///
    /// # Errors
    /// The file is missing, broken or past a limit, or needs an extension that is not supported.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LevelError> {
        Self::open_in(path.as_ref().parent().unwrap_or(Path::new("")), &path)
    }

    /// Like [`open`](Self::open), but the files that it names may be anywhere in the `content` folder, such as in
    /// `../Textures`. `path` is still relative to the working directory, and not to `content`.
    ///
    /// # Errors
    /// As for [`open`](Self::open); or the file is not inside the folder.
    pub fn open_in(content: impl AsRef<Path>, path: impl AsRef<Path>) -> Result<Self, LevelError> {
        let path = path.as_ref();
        let name = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let open = |bytes| Ok((bytes, Disk::new(content.as_ref(), path.parent().unwrap_or(path))?));
        let (bytes, mut disk) =
            files::read_file(path).and_then(open).map_err(|fault| fault.in_file(&name))?;
        Self::with_files(&name, &bytes, &mut disk)
    }

    /// Reads a file that is in memory and refers to no other files. `name` is used in place of its path, in asset names
    /// and messages.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, LevelError> {
        Self::with_files(name, bytes, &mut NoFiles)
    }

    pub(crate) fn with_files(
        name: &str,
        bytes: &[u8],
        files: &mut dyn Files,
    ) -> Result<Self, LevelError> {
        Self::read(name, bytes, files).map_err(|fault| fault.in_file(name))
    }

    fn read(name: &str, bytes: &[u8], files: &mut dyn Files) -> Result<Self, Fault> {
        let (document, binary) = Document::parse(bytes)?;
        let budget = Budget::for_input(bytes.len());
        let source = Source::new(&document, binary, files, &budget);
        let nodes = nodes::read(&source)?;
        let meshes = Meshes::read(&source, &nodes)?;
        let asset_names = AssetNames::new(&document, &nodes, &meshes);
        let plan = rooms::find(&nodes, &meshes, &budget)?;
        let mut surfaces = Surfaces::default();
        for (node, pieces) in nodes.iter().zip(&meshes.of_node).filter(|(node, _)| node.is_drawn())
        {
            for material in meshes.pieces[pieces.clone()].iter().filter_map(|piece| piece.material)
            {
                surfaces.add(&source, material).map_err(|fault| fault.at_node(&node.label))?;
            }
        }
        surfaces.add_maps(&source);
        let lights = nodes.iter().map(|node| lights::read(&source, node)).collect();
        let character = Character::read(&source, &nodes, &meshes);
        document
            .extended
            .left_out()
            .chain(document.extended.attributes_left_out())
            .for_each(|warning| source.warn(warning));
        if let count @ 2.. = document.scenes.len() {
            source.warn(format_args!("all but the default one of its {count} scenes are left out"));
        } else {
            let used =
                BTreeSet::from_iter(nodes.iter().filter_map(|node| Some(node.mesh?.value())));
            let unused = (0..document.meshes.len()).filter(|mesh| !used.contains(mesh));
            unused.for_each(|mesh| {
                source.warn(format_args!("mesh {mesh} is left out: no node of the scene has it"))
            });
        }
        let warnings =
            source.warnings.take().iter().map(|warning| format!("{name}: {warning}")).collect();
        Ok(Self {
            name: name.to_owned(),
            nodes,
            plan,
            meshes,
            surfaces,
            asset_names,
            lights,
            character,
            warnings,
        })
    }

    /// A warning for each thing in the file that was left out, such as a clear coat. Each is one line that starts with
    /// the file's name.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Adds its meshes, materials, textures, skeleton and clips, under names that start with its path as it was
    /// given, such as `levels/crypt.glb#mesh:Door.0`. A server that draws nothing can leave this out, or
    /// call [`add_animations`](Self::add_animations).
    ///
    /// | Name | Meaning |
    /// |---|---|
    /// | `levels/crypt.glb#mesh:Door.0`, `#material:Oak` | The first primitive of the mesh `Door`, and a material. These names stay valid if a new export reorders the file. |
    /// | `#mesh:Door/Oak`, `#material:@Door.0` | One of several primitives, named by its material; and an unnamed material, named by a primitive that uses it. These stay valid too. |
    /// | `#mesh:Door.0@Cellar` | That primitive as the node `Cellar` uses it, if the node has its own sheared or posed copy, or two meshes have one name. |
    /// | `#mesh3.0`, `#mesh3.0@7`, `#material2` | The same assets, by their numbers in the file. These always work, and are used for what has no name of its own. |
    ///
    /// A name in the file that is longer than 255 bytes is not used. The asset is then named by its number, which
    /// another export may change. No test reaches that limit.
    pub fn add_assets(&self, assets: &mut Assets) {
        for (&key, texture) in &self.surfaces.textures {
            assets.insert(self.texture(key), texture.clone());
        }
        for (&number, surface) in &self.surfaces.materials {
            let texture = surface.texture.map(|key| self.texture(key));
            let mut material = Material { texture, ..surface.material.clone() };
            for (slot, map) in material.maps.all_mut().into_iter().zip(surface.maps) {
                *slot = map.map(|(key, second_uv, transform)| Map {
                    texture: self.texture(key),
                    second_uv,
                    transform,
                });
            }
            assets.insert_aliased(self.material_names(number), material);
        }
        let drawn = self.nodes.iter().zip(&self.meshes.of_node).filter(|(node, _)| node.is_drawn());
        let mut lacks_material = false;
        for number in drawn.flat_map(|(_, pieces)| pieces.clone()).collect::<BTreeSet<_>>() {
            let piece = &self.meshes.pieces[number];
            lacks_material |= piece.material.is_none();
            assets.insert_aliased(self.mesh_names(number), piece.mesh.clone());
        }
        if lacks_material {
            // glTF's default material is white, rough metal.
            let metal = Material { metallic: 1.0, ..Material::default() };
            assets.insert(self.default_material(), metal);
        }
        self.add_character_meshes(assets);
        self.add_animations(assets);
    }

    /// The mesh of each node that is drawn, with the node's name; a node with several materials has several. For a file
    /// that is a collection of separate models, insert the meshes into [`Assets`] under these names, and scene files
    /// can use them.
    pub fn meshes(&self) -> impl Iterator<Item = (&str, &Mesh)> {
        let drawn = self.nodes.iter().enumerate().filter(|(_, node)| node.is_drawn());
        drawn.flat_map(|(index, node)| self.meshes.of(index).map(|mesh| (&*node.name, mesh)))
    }

    /// Spawns its nodes below a new entity called `name`, and returns that entity. Give it another
    /// `Transform` to move the whole level.
    ///
    /// # Errors
    /// Another entity has the name, or it is not a valid entity name. Nothing is spawned.
    pub fn spawn(&self, space: &mut Space, name: &str) -> Result<Entity, spaces_ecs::Error> {
        let root = space.spawn((Transform::default(),));
        if let Err(error) = space.set_name(root, name).and_then(|()| self.spawn_below(space, root))
        {
            space.despawn(root)?;
            return Err(error);
        }
        Ok(root)
    }

    fn mesh(&self, piece: usize) -> Handle<Mesh> {
        self.mesh_names(piece).next().expect("it has a number")
    }

    fn material(&self, number: usize) -> Handle<Material> {
        self.material_names(number).next().expect("it has a number")
    }

    /// All the asset names of a piece, which is the mesh made from one glTF primitive. The first is the most stable
    /// across exports, and the last is its number.
    fn mesh_names(&self, piece: usize) -> impl Iterator<Item = Handle<Mesh>> {
        let names = self.asset_names.pieces.get(&piece).into_iter().flatten();
        let numbered = once_with(move || self.handle("mesh", self.meshes.pieces[piece].origin));
        names.map(|name| self.handle("mesh:", name)).chain(numbered)
    }

    /// All the names of a material, in the same order as for a mesh.
    fn material_names(&self, number: usize) -> impl Iterator<Item = Handle<Material>> {
        let names = self.asset_names.materials.get(&number).into_iter().flatten();
        let numbered = once_with(move || self.handle("material", number));
        names.map(|name| self.handle("material:", name)).chain(numbered)
    }

    fn default_material(&self) -> Handle<Material> {
        Handle::from_file(&format!("{}#default-material", self.name))
    }

    fn texture(&self, (image, sampler): TextureKey) -> Handle<Texture> {
        self.handle(
            "image",
            sampler.map_or(image.to_string(), |sampler| format!("{image}.{sampler}")),
        )
    }

    fn handle<T>(&self, kind: &str, which: impl fmt::Display) -> Handle<T> {
        Handle::from_file(&format!("{}#{kind}{which}", self.name))
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Level").field("name", &self.name).finish_non_exhaustive()
    }
}
