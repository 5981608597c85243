//! A level as entities: spawned into a space, or as a prefab for a scene file.

use spaces_ecs::{Entity, Error, Space};
use spaces_spatial::{Bounds, Portal, Room, Transform};

use super::names::Role;
use super::{Level, Locator};
use crate::{camera::Lens, lighting::Light, model::Model};

/// The description of one entity to be made. In a list of entries, each comes after its parent.
#[derive(Default)]
struct Entry<'a> {
    parent: Option<usize>,
    name: Option<&'a str>,
    transform: Transform,
    model: Option<Model>,
    bounds: Option<Bounds>,
    lens: Option<Lens>,
    light: Option<Light>,
    room: Option<Room>,
    portal: Option<Portal>,
    locator: Option<Locator>,
}

/// Runs `$add` for each component that an entry has, besides its transform.
macro_rules! for_each_component {
    ($entry:ident, |$component:ident| $add:expr) => {
        for_each_component!(@ $component, $add, $entry.model, $entry.bounds, $entry.lens, $entry.light, $entry.room, $entry.portal, $entry.locator);
    };
    (@ $component:ident, $add:expr, $($option:expr),*) => {
        $(if let Some($component) = $option { $add; })*
    };
}

impl Level {
    pub(super) fn spawn_below(&self, space: &mut Space, root: Entity) -> Result<(), Error> {
        let mut entities = Vec::new();
        for entry in self.entries() {
            let entity = space.spawn((entry.transform,));
            space.set_parent(entity, entry.parent.map_or(root, |parent| entities[parent]))?;
            entry.name.map(|name| space.set_name(entity, name)).transpose()?;
            for_each_component!(entry, |component| space.insert(entity, component)?);
            entities.push(entity);
        }
        Ok(())
    }

    /// A prefab whose children are the level's top nodes. `restyle` may change each model. The prefab has no `Bounds`:
    /// the scene loader computes them from the meshes, so that they stay right when a mesh is overridden.
    #[cfg(feature = "prefab")]
    pub(crate) fn prefab(
        &self,
        mut restyle: impl FnMut(Model) -> Model,
    ) -> Result<spaces_ecs::prefab::Prefab, String> {
        use spaces_ecs::prefab::Prefab;
        /// The same limit on nesting that a scene file has.
        const MOST_LEVELS: usize = 128;

        let entries = self.entries();
        let mut depths = Vec::new();
        entries
            .iter()
            .for_each(|entry| depths.push(entry.parent.map_or(1, |parent| depths[parent] + 1)));
        if depths.iter().any(|&depth: &usize| depth >= MOST_LEVELS) {
            return Err(format!("its nodes are nested {MOST_LEVELS} deep or more"));
        }
        let adopt = |parent: Prefab, children: Vec<(Option<&str>, Prefab)>| {
            children.into_iter().rfold(parent, |parent, (name, child)| match name {
                Some(name) => parent.child(name, child),
                None => parent.unnamed_child(child),
            })
        };
        // Go backwards, so that each entity's children are complete before the entity itself is
        // built. The last list holds the top-level entities.
        let mut children = vec![Vec::new(); entries.len() + 1];
        for mut entry in entries.into_iter().rev() {
            let mut prefab = adopt(
                Prefab::new().with(entry.transform),
                children.swap_remove(children.len() - 2),
            );
            (entry.model, entry.bounds) = (entry.model.map(&mut restyle), None);
            for_each_component!(entry, |component| prefab = prefab.with(component));
            let parent = entry.parent.unwrap_or(children.len() - 1);
            children[parent].push((entry.name, prefab));
        }
        Ok(adopt(Prefab::new(), children.remove(0)))
    }

    fn entries(&self) -> Vec<Entry<'_>> {
        let (mut entries, mut positions) = (Vec::new(), Vec::new());
        for (index, node) in self.nodes.iter().enumerate() {
            let (parent, own) = (node.parent.map(|parent| positions[parent]), entries.len());
            positions.push(own);
            entries.push(Entry {
                parent,
                name: Some(&node.name),
                transform: node.transform,
                model: None,
                bounds: None,
                lens: node.lens,
                light: self.lights[index],
                room: (node.role == Role::Room).then(|| Room(self.plan.rooms[&index].clone())),
                portal: (node.role == Role::Portal).then(|| self.plan.portals[&index].clone()),
                locator: (node.role == Role::Spawn).then_some(Locator),
            });
            let (pieces, instances) =
                (self.meshes.of_node[index].clone(), self.meshes.instances.get(&index));
            let solid = Vec::from_iter(self.meshes.solid(index).map(|(piece, _)| piece));
            if !node.is_drawn() {
                continue;
            }
            let mut holder = own;
            if let Some(transform) = instances.and_then(|instances| instances.between) {
                holder = entries.len();
                entries.push(Entry { parent: Some(own), transform, ..Entry::default() });
            }
            for piece in pieces.clone() {
                let (model, bounds) = Some(self.model(piece)).unzip();
                if instances.is_none() && (pieces.len() == 1 || solid == [piece]) {
                    (entries[own].model, entries[own].bounds) = (model, bounds);
                    continue;
                }
                let copies =
                    instances.map_or(&[Transform::IDENTITY][..], |instances| &instances.copies);
                entries.extend(copies.iter().map(|&transform| Entry {
                    parent: Some(holder),
                    transform,
                    model,
                    bounds,
                    ..Entry::default()
                }));
            }
        }
        entries
    }

    fn model(&self, number: usize) -> (Model, Bounds) {
        let piece = &self.meshes.pieces[number];
        let material = piece.material.map(|material| self.material(material.value()));
        let model =
            Model::new(self.mesh(number), material.unwrap_or_else(|| self.default_material()));
        (model, Bounds(piece.mesh.bounds()))
    }
}
