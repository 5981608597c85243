//! Levels from glTF files.
//!
//! Opening a file checks all of it and turns it into plain data, so that putting it into a space
//! cannot stop half way. Of the `gltf` crate only the JSON types and the container are used: its
//! readers and its validation panic on some broken files.
//!
//! `source` fetches bytes, `accessor` reads numbers from them, `surfaces` and `meshes` make
//! assets, `nodes` makes the tree, and `rooms` finds what the `names` of its nodes mean.

mod accessor;
mod budget;
mod document;
mod error;
mod hull;
mod meshes;
mod names;
mod nodes;
mod rooms;
mod source;
mod surfaces;

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Entity, Space};
use spaces_spatial::{Bounds, Room, Transform};

pub use error::LevelError;

use self::budget::Budget;
use self::document::Document;
use self::error::Fault;
use self::meshes::Meshes;
use self::names::Role;
use self::nodes::Node;
use self::source::Source;
use self::surfaces::{Surfaces, TextureKey};
use crate::{
    assets::Assets, handle::Handle, material::Material, mesh::Mesh, model::Model, texture::Texture,
};

/// Marks a named position in a level: a node whose name ends in `-spawn`.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locator;

/// A glTF file, read and checked, that can be spawned into any number of spaces.
///
/// Nodes whose names end in `-room`, `-bound`, `-portal` and `-spawn` make rooms, portals and
/// locators. A file with no rooms is an ordinary model.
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
}

impl Level {
    /// Reads a `.glb` or `.gltf` file, and the files that it names in or below its own folder.
    ///
    /// # Errors
    /// The file is missing, broken or past a limit, or needs an extension that is not supported.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LevelError> {
        let path = path.as_ref();
        let name = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        source::read_file(path)
            .and_then(|bytes| Self::read(&name, &bytes, path.parent()))
            .map_err(|fault| fault.in_file(&name))
    }

    /// Reads a file that is in memory and names no others. `name` stands in for its path.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, LevelError> {
        Self::read(name, bytes, None).map_err(|fault| fault.in_file(name))
    }

    fn read(name: &str, bytes: &[u8], folder: Option<&Path>) -> Result<Self, Fault> {
        let (document, binary) = Document::parse(bytes)?;
        let budget = Budget::for_input(bytes.len());
        let source = Source::new(&document, binary, folder, &budget);
        let nodes = nodes::read(&document)?;
        let meshes = Meshes::read(&source, &nodes)?;
        let plan = rooms::find(&nodes, &meshes, &budget)?;
        let mut surfaces = Surfaces::default();
        for (node, pieces) in nodes.iter().zip(&meshes.of_node).filter(|(node, _)| node.is_drawn())
        {
            for material in meshes.pieces[pieces.clone()].iter().filter_map(|piece| piece.material)
            {
                surfaces.add(&source, material).map_err(|fault| fault.at_node(&node.label))?;
            }
        }
        Ok(Self { name: name.to_owned(), nodes, plan, meshes, surfaces })
    }

    /// Adds its meshes, materials and textures, under names that start with its path as it was
    /// given, such as `levels/crypt.glb#mesh3.0`. A server that draws nothing can leave this out.
    pub fn add_assets(&self, assets: &mut Assets) {
        for (&key, texture) in &self.surfaces.textures {
            assets.insert(self.texture(key), texture.clone());
        }
        for (&number, (material, texture)) in &self.surfaces.materials {
            let texture = texture.map(|key| self.texture(key));
            assets
                .insert(self.handle("material", number), Material { texture, ..material.clone() });
        }
        let drawn = self.nodes.iter().zip(&self.meshes.of_node).filter(|(node, _)| node.is_drawn());
        for number in drawn.flat_map(|(_, pieces)| pieces.clone()).collect::<BTreeSet<_>>() {
            let piece = &self.meshes.pieces[number];
            assets.insert(self.handle("mesh", piece.origin), piece.mesh.clone());
        }
    }

    /// The mesh of each node that is drawn, with the node's name; a node with several materials has
    /// several. For a file that is a kit of models, insert them into [`Assets`] under these names, and
    /// scene files can use them.
    pub fn meshes(&self) -> impl Iterator<Item = (&str, &Mesh)> {
        let drawn = self.nodes.iter().enumerate().filter(|(_, node)| node.is_drawn());
        drawn.flat_map(|(index, node)| self.meshes.of(index).map(|mesh| (&*node.name, mesh)))
    }

    /// Spawns its nodes below a new entity called `name`, and returns that entity. Give it another
    /// `Transform` to move the whole level.
    ///
    /// # Errors
    /// The name is taken, or is not a name. Nothing is spawned.
    pub fn spawn(&self, space: &mut Space, name: &str) -> Result<Entity, spaces_ecs::Error> {
        let root = space.spawn((Transform::default(),));
        if let Err(error) = space.set_name(root, name).and_then(|()| self.spawn_nodes(space, root))
        {
            space.despawn(root)?;
            return Err(error);
        }
        Ok(root)
    }

    fn spawn_nodes(&self, space: &mut Space, root: Entity) -> Result<(), spaces_ecs::Error> {
        let mut entities = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            let entity = space.spawn((node.transform,));
            entities.push(entity);
            space.set_parent(entity, node.parent.map_or(root, |parent| entities[parent]))?;
            space.set_name(entity, &node.name)?;
            match self.meshes.of_node[index].clone() {
                _ if !node.is_drawn() => {}
                pieces if pieces.len() == 1 => space.insert(entity, self.model(pieces.start))?,
                pieces => {
                    for piece in pieces {
                        let (model, bounds) = self.model(piece);
                        let child = space.spawn((Transform::default(), model, bounds));
                        space.set_parent(child, entity)?;
                    }
                }
            }
            if let Some(lens) = node.lens {
                space.insert(entity, (lens,))?;
            }
            match node.role {
                Role::Room => space.insert(entity, (Room(self.plan.rooms[&index].clone()),))?,
                Role::Portal => space.insert(entity, (self.plan.portals[&index].clone(),))?,
                Role::Spawn => space.insert(entity, (Locator,))?,
                Role::Plain | Role::Bound => {}
            }
        }
        Ok(())
    }

    fn model(&self, number: usize) -> (Model, Bounds) {
        let piece = &self.meshes.pieces[number];
        let material = piece.material.map(|material| self.handle("material", material.value()));
        let model = Model::new(
            self.handle("mesh", piece.origin),
            material.unwrap_or(Model::default().material),
        );
        (model, Bounds(piece.mesh.bounds()))
    }

    fn texture(&self, (image, sampler): TextureKey) -> Handle<Texture> {
        self.handle(
            "image",
            sampler.map_or(image.to_string(), |sampler| format!("{image}.{sampler}")),
        )
    }

    fn handle<T>(&self, kind: &str, number: impl fmt::Display) -> Handle<T> {
        Handle::new(&format!("{}#{kind}{number}", self.name))
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Level").field("name", &self.name).finish_non_exhaustive()
    }
}
