//! The names under which a level's meshes and materials go into the assets, and so into saves.
//!
//! An exporter may number them differently each time, so each is known by its name in the file wherever that
//! tells it apart. Its number is a second name, which older saves use.

use std::collections::{BTreeMap, HashMap};

use super::document::Document;
use super::meshes::Meshes;
use super::nodes::Node;

/// A longer name is not used. Each primitive repeats its mesh's name, and a handle's text is never freed.
const LONGEST: usize = 255;

pub(super) struct AssetNames {
    /// By the numbers of the pieces. Each is such as `Door.0`, or `Door.0@Cellar` for the copy of one node.
    pub(super) pieces: HashMap<usize, String>,
    /// By the numbers of the materials in the file.
    pub(super) materials: HashMap<usize, String>,
}

impl AssetNames {
    pub(super) fn new(document: &Document, nodes: &[Node], meshes: &Meshes) -> Self {
        let materials = document.materials.iter().enumerate();
        let materials =
            materials.filter_map(|(number, json)| Some((number, usable(&json.name)?.to_owned())));
        Self { pieces: unique(piece_names(document, nodes, meshes)), materials: unique(materials) }
    }
}

/// One copy of a mesh, which some nodes share.
struct MeshCopy<'a> {
    name: &'a str,
    /// The first by the alphabet of its nodes' names.
    node: Option<&'a str>,
    /// Whether a node's shear or pose is built in.
    is_altered: bool,
}

fn piece_names(document: &Document, nodes: &[Node], meshes: &Meshes) -> Vec<(usize, String)> {
    // By the range of their pieces.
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
            let primitive = meshes.pieces[piece].origin.primitive;
            names.push((piece, format!("{}.{primitive}{suffix}", copy.name)));
        }
    }
    names
}

fn usable(name: &Option<String>) -> Option<&str> {
    name.as_deref().filter(|name| !name.trim().is_empty() && name.len() <= LONGEST)
}

/// Keeps the names that only one thing has.
fn unique(names: impl IntoIterator<Item = (usize, String)>) -> HashMap<usize, String> {
    let mut holders = HashMap::<String, Option<usize>>::new();
    for (number, name) in names {
        holders.entry(name).and_modify(|holder| *holder = None).or_insert(Some(number));
    }
    holders.into_iter().filter_map(|(name, holder)| Some((holder?, name))).collect()
}
