//! Imports a whole glTF file as one animated entity, a *character*. The file's nodes become the joints of a skeleton,
//! and its meshes become the parts of one model.
//!
//! A file that has no skin, morph target or animation has no character. An error here never prevents the file from
//! opening as a static level.

use std::collections::HashMap;
use std::ops::Range;

use glam::Affine3A;
use gltf::json::{self, Index};
use spaces_spatial::{Aabb, Bounds};

use super::error::{Fault, LevelError, refuse};
use super::extensions::items;
use super::joints::Joints;
use super::meshes::{Meshes, OBJECT_SIZE};
use super::nodes::Node;
use super::primitive::Primitive;
use super::source::Source;
use super::{Level, clips};
use crate::animation::{Animator, Clip, Skeleton, reach};
use crate::assets::Assets;
use crate::deformation::Part;
use crate::handle::Handle;
use crate::mesh::Mesh;
use crate::model::Model;

pub(super) struct Character {
    skeleton: Skeleton,
    /// The clips, in the order of the file.
    clips: Vec<(String, Result<Clip, Fault>)>,
    /// Each primitive that is drawn, once for each skin that it is drawn with.
    shapes: Vec<(Mesh, Option<Index<json::Material>>)>,
    /// Each use of a shape: its index in `shapes`, the index of its node's joint, and its transform relative to that
    /// joint.
    parts: Vec<(usize, usize, Affine3A)>,
}

impl Character {
    /// Reads the file's character, and adds a warning for each fault.
    pub fn read(source: &Source<'_>, nodes: &[Node], meshes: &Meshes) -> Result<Self, Fault> {
        let document = source.document;
        let mut primitives = document.meshes.iter().flat_map(|mesh| &mesh.primitives);
        if items(&document.extended.animations)
            .chain(items(&document.extended.skins))
            .next()
            .is_none()
            && primitives.all(|primitive| primitive.targets.is_none())
        {
            refuse!("it has no animation, skin or morph target");
        }
        let character = Self::read_moving(source, nodes, meshes);
        match &character {
            Err(fault) => source.warn(format_args!("all animation is left out: {fault}")),
            Ok(character) => {
                for (name, fault) in character.broken_clips() {
                    source.warn(format_args!("the animation {name:?} is left out: {fault}"));
                }
            }
        }
        character
    }

    fn read_moving(source: &Source<'_>, nodes: &[Node], meshes: &Meshes) -> Result<Self, Fault> {
        let joints = Joints::read(source)?;
        let skeleton = Skeleton::new(joints.all.clone()).map_err(Fault::new)?;
        let mut character =
            Self { skeleton, clips: Vec::new(), shapes: Vec::new(), parts: Vec::new() };
        let mut shapes_of = HashMap::<_, Range<usize>>::new();
        for (position, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_drawn()) {
            let Some(mesh) = node.mesh else { continue };
            let at_node = |fault: Fault| fault.at_node(&node.label);
            let key =
                (mesh.value(), source.document.nodes[node.index].skin.map(|skin| skin.value()));
            let shapes = match shapes_of.get(&key) {
                Some(shapes) => shapes.clone(),
                None => character.add_shapes(source, key, &joints).map_err(at_node)?,
            };
            shapes_of.insert(key, shapes.clone());
            let places = match meshes.instances.get(&position) {
                None => vec![Affine3A::IDENTITY],
                Some(instances) => {
                    // The transforms of the node's GPU instances include its shear. The skeleton applies it too, so
                    // remove it here.
                    let unshear =
                        Affine3A::from_mat3(node.shear.unwrap_or_default().inverse().into());
                    instances.copies.iter().map(|copy| unshear * instances.to_node(copy)).collect()
                }
            };
            for shape in shapes {
                for &place in &places {
                    character
                        .add_part(source, (shape, joints.positions[node.index], place))
                        .map_err(at_node)?;
                }
            }
        }
        character.clips = clips::read(source, &joints);
        Ok(character)
    }

    /// Adds a shape for each primitive of `mesh`, skinned with `skin` if there is one. The mesh must exist in the file.
    fn add_shapes(
        &mut self,
        source: &Source<'_>,
        (mesh, skin): (usize, Option<usize>),
        joints: &Joints,
    ) -> Result<Range<usize>, Fault> {
        let (document, first) = (source.document, self.shapes.len());
        let skin = skin.map(|skin| {
            document
                .extended
                .skins
                .get(skin)
                .ok_or_else(|| Fault::new(format_args!("there is no skin {skin}")))
        });
        let skin = skin.transpose()?;
        let extended = &document.extended.meshes[mesh].primitives;
        for (json, extended) in document.meshes[mesh].primitives.iter().zip(extended) {
            let shape = Primitive::open(source, json, &extended.extensions)
                .and_then(|primitive| primitive.deformable(skin, joints))
                .map_err(|fault| fault.within(format_args!("mesh {mesh}")))?;
            self.shapes.extend(shape.map(|shape| (shape, json.material)));
        }
        Ok(first..self.shapes.len())
    }

    fn add_part(
        &mut self,
        source: &Source<'_>,
        part: (usize, usize, Affine3A),
    ) -> Result<(), Fault> {
        let (shape, joint, place) = part;
        let mesh = &self.shapes[shape].0;
        let offsets: usize = mesh.morph_targets().iter().map(|target| 1 + target.len()).sum();
        source.budget.spend(1, OBJECT_SIZE / 4)?;
        source.budget.spend(mesh.influences().len() + offsets, size_of::<u32>())?;
        self.skeleton.cover(mesh, Some(joint), place).map_err(Fault::new)?;
        self.parts.push(part);
        Ok(())
    }

    fn broken_clips(&self) -> impl Iterator<Item = (&str, &Fault)> {
        self.clips.iter().filter_map(|(name, clip)| Some((name.as_str(), clip.as_ref().err()?)))
    }

    fn whole_clips(&self) -> impl Iterator<Item = (&str, &Clip)> {
        self.clips.iter().filter_map(|(name, clip)| Some((name.as_str(), clip.as_ref().ok()?)))
    }

    /// The box around its meshes in any blend of `clips`. Each clip comes with whether it is additive.
    fn reach(&self, clips: &[(&Clip, bool)]) -> Aabb {
        reach(&self.skeleton, clips, None).unwrap_or_default()
    }
}

impl Level {
    /// The components that make the whole file one animated entity, in its rest pose. The `Bounds` cover all its clips.
    /// The file's rooms, lights and cameras are left out.
    ///
    /// ```no_run
    /// # use spaces_render::{Assets, Level};
    /// # let (mut space, mut assets) = (spaces_ecs::Space::new("wood"), Assets::new());
    /// let fox = Level::open("Fox.glb")?;
    /// fox.add_assets(&mut assets);
    /// let (mut animator, model, bounds) = fox.character()?;
    /// animator.play("Walk");
    /// space.spawn((animator, model, bounds));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The file has no animation, skin or morph target, or one of them is broken. For an animation, the error names
    /// the clip and the channel.
    pub fn character(&self) -> Result<(Animator, Model, Bounds), LevelError> {
        let character =
            self.character.as_ref().map_err(|fault| fault.clone().in_file(&self.name))?;
        if let Some((name, fault)) = character.broken_clips().next() {
            return Err(fault.clone().within(format_args!("clip {name:?}")).in_file(&self.name));
        }
        let clips = Vec::from_iter(character.whole_clips().map(|(_, clip)| (clip, false)));
        let model = Model { mesh: self.handle("character", ""), ..Model::default() };
        Ok((Animator::new(self.handle("skeleton", "")), model, Bounds(character.reach(&clips))))
    }

    /// The name and the clip of each valid animation, in the file's order. One without a name is called `clip0` and so
    /// on, by its position. A duplicate name gets a suffix, as in `Walk.001`.
    pub fn clips(&self) -> impl Iterator<Item = (&str, &Clip)> {
        self.character.iter().flat_map(Character::whole_clips)
    }

    /// Adds only its skeleton and its clips, which is all that a server needs, as `FILE#skeleton` and
    /// `FILE#clip:NAME`. [`add_assets`](Self::add_assets) does this too.
    pub fn add_animations(&self, assets: &mut Assets) {
        let Ok(character) = &self.character else { return };
        let mut skeleton = character.skeleton.clone();
        for (name, clip) in character.whole_clips() {
            let whole_name = assets.insert(self.handle("clip:", name), clip.clone());
            skeleton.own_clips.insert(Handle::from_file(name), whole_name);
        }
        assets.insert(self.handle("skeleton", ""), skeleton);
    }

    /// Adds the mesh `FILE#character` and its parts.
    pub(super) fn add_character_meshes(&self, assets: &mut Assets) {
        let Ok(character) = &self.character else { return };
        let shapes = Vec::from_iter(character.shapes.iter().enumerate().map(
            |(number, (mesh, material))| {
                let material = material.map(|material| self.material(material.value()));
                let mesh = assets.insert(self.handle("part", number), mesh.clone());
                (mesh, material.unwrap_or_else(|| self.default_material()))
            },
        ));
        let parts = character.parts.iter().map(|&(shape, joint, place)| {
            let (mesh, material) = shapes[shape];
            Part { mesh, material, owner: Some(character.skeleton.joints()[joint].name), place }
        });
        assets.insert(
            self.handle("character", ""),
            Mesh::of_parts(parts.collect(), character.reach(&[])),
        );
    }
}
