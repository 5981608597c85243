//! The names under which a level's meshes and materials go into the assets, and so into saves.
//!
//! An exporter may number meshes and materials differently in each export, so each is known by its
//! name in the file wherever that name is unique. Its number is an alias, which older saves use.
//!
//! A *piece* is the mesh made from one glTF primitive. A node that is sheared or posed has its own *copy* of its mesh's
//! pieces, with that change baked in.

use std::collections::{BTreeMap, HashMap};

use super::document::Document;
use super::meshes::{Meshes, Piece};
use super::nodes::Node;

/// The longest name that is used, in bytes. The limit matters because each primitive repeats its
/// mesh's name, and a handle's text is never freed.
const LONGEST: usize = 255;

/// The names of each asset. A list starts with the name that new models use, followed by aliases
/// that models from an earlier export may use.
pub(super) struct AssetNames {
    /// Keyed by piece number. Names look like `Door.0` or `Door/Oak`, with a suffix such as
    /// `@Cellar` for a copy that belongs to one node.
    pub(super) pieces: HashMap<usize, Vec<String>>,
    /// Keyed by the material's number in the file. A material without a unique name is named after
    /// the pieces that use it, as in `@Door.0`.
    pub(super) materials: HashMap<usize, Vec<String>>,
}

impl AssetNames {
    pub(super) fn new(document: &Document, nodes: &[Node], meshes: &Meshes) -> Self {
        let own = document.materials.iter().enumerate();
        let own = own.filter_map(|(number, json)| Some((number, usable(&json.name)?.to_owned())));
        let own = Vec::from_iter(own);
        let named = unique(own.clone());
        let pieces = unique(piece_names(document, nodes, meshes, &named));
        let mut borrowed = Vec::new();
        for (&piece, names) in &pieces {
            let material = meshes.pieces[piece].material.map(|material| material.value());
            if let Some(material) = material.filter(|material| !named.contains_key(material)) {
                borrowed.push((material, format!("@{}", names[0])));
            }
        }
        borrowed.sort_unstable();
        Self { pieces, materials: unique([own, borrowed].concat()) }
    }
}

/// One copy of a mesh, which some nodes share.
struct MeshCopy<'a> {
    name: &'a str,
    /// The alphabetically first name among the nodes that use this copy.
    node: Option<&'a str>,
    /// Whether a node's shear or pose is baked into the vertices.
    is_altered: bool,
}

fn piece_names(
    document: &Document,
    nodes: &[Node],
    meshes: &Meshes,
    materials: &HashMap<usize, Vec<String>>,
) -> Vec<(usize, String)> {
    // The copies are keyed by their range of piece numbers.
    let mut copies = BTreeMap::<(usize, usize), MeshCopy>::new();
    for (node, pieces) in nodes.iter().zip(&meshes.of_node) {
        let Some(name) = node.mesh.and_then(|mesh| usable(&document.meshes[mesh.value()].name))
        else {
            continue;
        };
        let json = &document.nodes[node.index];
        let is_altered = node.shear.is_some() || json.skin.is_some() || json.weights.is_some();
        let copy = copies.entry((pieces.start, pieces.end)).or_insert(MeshCopy {
            name,
            node: None,
            is_altered,
        });
        copy.node = copy.node.into_iter().chain(usable(&json.name)).min();
    }

    // For each name: how many copies have it, and how many of those are not altered.
    let mut counts = HashMap::<&str, (usize, usize)>::new();
    for copy in copies.values() {
        let (all, unaltered) = counts.entry(copy.name).or_default();
        *all += 1;
        *unaltered += usize::from(!copy.is_altered);
    }

    let mut names = Vec::new();
    for (&(start, end), copy) in &copies {
        let (all, unaltered) = counts[copy.name];
        let suffix = match copy.node {
            _ if all == 1 || (unaltered == 1 && !copy.is_altered) => String::new(),
            Some(node) => format!("@{node}"),
            None => continue,
        };
        for piece in start..end {
            let Piece { origin, material, .. } = &meshes.pieces[piece];
            // Prefer the material's name, since primitives have no names and an exporter may
            // reorder them.
            if end - start > 1
                && let Some(material) =
                    material.and_then(|material| materials.get(&material.value()))
            {
                names.push((piece, format!("{}/{}{suffix}", copy.name, material[0])));
            }
            names.push((piece, format!("{}.{}{suffix}", copy.name, origin.primitive)));
        }
    }
    names
}

fn usable(name: &Option<String>) -> Option<&str> {
    name.as_deref().filter(|name| !name.trim().is_empty() && name.len() <= LONGEST)
}

/// Groups the names by asset number, in the order given, and drops every name that occurs more than
/// once.
fn unique(names: Vec<(usize, String)>) -> HashMap<usize, Vec<String>> {
    let mut counts = HashMap::<&str, usize>::new();
    for (_, name) in &names {
        *counts.entry(name).or_default() += 1;
    }
    let mut lists = HashMap::<usize, Vec<String>>::new();
    for (number, name) in names.iter().filter(|(_, name)| counts[&**name] == 1) {
        lists.entry(*number).or_default().push(name.clone());
    }
    lists
}
