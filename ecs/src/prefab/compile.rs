//! Compiles a *draft*, an entity as a file or code wrote it, into a *node*, the same entity with real components. That
//! looks names up, applies inheritance and overrides, and checks the limits. A node's *parts* are its components, and
//! an *extension* is a user's `Extension`, which may add components and children.
//!
//! After a mistake the compiler carries on with a plausible substitute, so that it finds the other mistakes too
//! and reports this one only once.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::draft::{Prefab, Setting, Word};
use super::limits;
use super::node::{Node, hash, mix};
use super::progress::Progress;
use super::report::{At, Report};
use super::template::Compiled;
use crate::util::spelling::{HINT_NAMES, nearest};
use crate::{Name, Types};

pub(super) type Prefabs = BTreeMap<Arc<str>, Compiled>;

pub(super) struct Compiler<'a> {
    pub types: &'a Types,
    pub prefabs: &'a Prefabs,
    pub progress: &'a mut Progress,
}

/// Gives each of a list of siblings its *definition*: a hash that identifies the entity in every version of the
/// content.
pub(super) struct Siblings<'a> {
    parent: u64,
    named: HashMap<&'a str, At>,
    unnamed: HashMap<u64, u64>,
}

impl<'a> Siblings<'a> {
    pub fn new(parent: u64) -> Self {
        Self { parent, named: HashMap::default(), unnamed: HashMap::default() }
    }

    /// Returns the definition of the next sibling, and reports its name if that is invalid or taken.
    pub fn admit(&mut self, draft: &'a Prefab, report: &mut Report) -> u64 {
        let Some(Word { text: name, at }) = &draft.name else {
            // An unnamed entity is numbered among the siblings with the same prefab or first component, so that
            // adding a rock does not renumber the ghouls.
            let kind = match (&draft.base, draft.settings.first()) {
                (Some(word), _) | (None, Some(Setting::Fields { component: word, .. })) => {
                    &*word.text
                }
                _ => "",
            };
            let kind = hash(self.parent, kind);
            return mix(
                kind,
                *self.unnamed.entry(kind).and_modify(|count| *count += 1).or_insert(0),
            );
        };
        if let Err(error) = Name::check(name) {
            report.add(*at, format_args!("{error}"));
        } else if let Some(&first) = self.named.get(&**name) {
            report.taken(*at, "name", name, first);
        } else {
            self.named.insert(name, *at);
        }
        hash(self.parent, name)
    }
}

impl Compiler<'_> {
    /// Compiles `draft` on top of `inherited`, the node that it overrides, if any. Without a `definition` the result
    /// keeps the `Origin` of the node that it started from, so that a reload treats the draft's values as changes that
    /// the game has made.
    pub fn node(
        &mut self,
        draft: &Prefab,
        inherited: Option<&Node>,
        definition: Option<u64>,
        depth: u32,
    ) -> Node {
        let name = draft.name.as_ref().map(|name| name.text.as_str().into());
        if self.progress.report.is_full() || self.progress.bytes > limits::BYTES {
            return Node { name, ..Node::default() };
        }
        let mut node = Node { name, ..self.start(draft.base.as_ref(), inherited) };
        self.settings(draft, &mut node, definition, depth);
        if depth < limits::DEPTH {
            self.children(&draft.children, &mut node, definition, depth);
        }
        node.finish(definition);
        if depth == limits::DEPTH && !draft.children.is_empty() {
            node.size.depth = limits::DEPTH + 1;
        }
        let links =
            size_of::<Node>() + size_of::<usize>() * (node.parts.len() + node.children.len());
        self.spend(links as u64, draft.at);
        self.count_combination(&node, draft.at);
        check_size(&mut node, draft.at, &mut self.progress.report);
        node
    }

    /// The node that a draft's settings are applied to: the inherited node, the prefab that it names, or both
    /// merged.
    fn start(&mut self, base: Option<&Word>, inherited: Option<&Node>) -> Node {
        let prefab = base.and_then(|Word { text, at }| {
            let prefab = self.prefabs.get(&**text).map(|prefab| &prefab.node);
            if prefab.is_none() && !self.progress.report.incomplete {
                self.progress.report.unknown(
                    *at,
                    "prefab",
                    text,
                    self.prefabs.keys().map(|k| &**k),
                );
            }
            prefab
        });
        match (prefab, inherited) {
            (None, None) => Node::default(),
            (None, Some(inherited)) => inherited.clone(),
            (Some(prefab), Some(inherited)) if prefab.prefab == inherited.prefab => {
                inherited.clone()
            }
            (Some(prefab), Some(inherited)) if inherited.prefab.is_none() => {
                let mut node = Node::clone(prefab);
                for part in &inherited.parts {
                    match node.parts.iter_mut().find(|own| own.name() == part.name()) {
                        None => node.parts.push(part.clone()),
                        // A component written in a file takes precedence over one that an extension has
                        // supplied.
                        Some(own) if own.supplier.is_some() && part.supplier.is_none() => {
                            *own = part.clone()
                        }
                        Some(_) => {}
                    }
                }
                let slots: HashSet<u64> = prefab.children.iter().map(|c| c.slot()).collect();
                let kept = inherited.children.iter().filter(|child| !slots.contains(&child.slot()));
                node.children.splice(..0, kept.cloned());
                node
            }
            // A child that names another prefab replaces the inherited instance.
            (Some(prefab), _) => Node::clone(prefab),
        }
    }

    pub fn children(
        &mut self,
        drafts: &[Prefab],
        node: &mut Node,
        definition: Option<u64>,
        depth: u32,
    ) {
        if drafts.is_empty() {
            return;
        }
        let inherited = node.children.iter().enumerate();
        let inherited: HashMap<_, _> =
            inherited.filter_map(|(i, c)| Some((c.name.clone()?, i))).collect();
        let mut siblings = Siblings::new(definition.unwrap_or(0));
        for child in drafts {
            let own = siblings.admit(child, &mut self.progress.report);
            let position = child.name.as_ref().and_then(|name| inherited.get(&*name.text)).copied();
            let old = position.map(|position| &*node.children[position]);
            let mut new = self.node(child, old, definition.and(Some(own)), depth + 1);
            let Some(position) = position else {
                self.suspect_slip(child, node);
                node.children.push(Arc::new(new));
                continue;
            };
            new.expanded_from.clone_from(&node.children[position].expanded_from);
            let mut expansions = node.expansions.iter_mut();
            if let Some(expansion) =
                expansions.find(|own| Some(&own.element) == new.expanded_from.as_ref())
            {
                expansion.overrides.push(Arc::new(child.clone()));
            }
            node.children[position] = Arc::new(new);
        }
    }

    /// Warns of a new child whose name is nearly that of a child which an extension made, such as a glTF node.
    /// The designer cannot see those names in the file, so a typo is likely.
    fn suspect_slip(&mut self, child: &Prefab, parent: &Node) {
        let Some(Word { text, at }) =
            child.name.as_ref().filter(|name| (4..64).contains(&name.text.len()))
        else {
            return;
        };
        let letters = |name: &str| name.replace(|letter: char| !letter.is_alphabetic(), "");
        let expanded =
            parent.children.iter().take(HINT_NAMES).filter(|child| child.expanded_from.is_some());
        let near = nearest(text, expanded.filter_map(|child| child.name.as_deref()));
        if let Some(near) = near.filter(|&near| {
            letters(near) != letters(text)
                && strsim::osa_distance(&near.to_lowercase(), &text.to_lowercase()) <= 1
        }) {
            self.progress.report.warn(
                *at,
                format_args!(
                    "{text:?} is a new child; to change the one that is there, write {near:?}"
                ),
            );
        }
    }

    fn count_combination(&mut self, node: &Node, at: At) {
        let shape = u64::from(node.name.is_some()) + 2 * u64::from(node.children.is_empty());
        let key = node.parts.iter().fold(shape, |key, part| key.wrapping_add(hash(0, part.name())));
        let Progress { combinations, combined, report, .. } = self.progress;
        if *combined <= limits::COMBINED && combinations.insert(key) {
            *combined += node.parts.len() + 4;
            if *combined > limits::COMBINED {
                report.add(at, "there are too many different combinations of components");
            }
        }
    }

    pub fn spend(&mut self, bytes: u64, at: At) {
        let before = self.progress.bytes;
        self.progress.bytes += bytes;
        if before <= limits::BYTES && self.progress.bytes > limits::BYTES {
            let cause =
                format_args!("the definitions need over {} GiB of memory", limits::BYTES >> 30);
            self.progress.report.add(at, cause);
        }
    }
}

/// Reports a node that is too large, and removes its children, so that its ancestors are not reported too.
pub(super) fn check_size(node: &mut Node, at: At, report: &mut Report) {
    let excess = if node.size.depth > limits::DEPTH {
        format!("{} levels of entities", limits::DEPTH)
    } else if node.size.entities > limits::ENTITIES {
        format!("{} entities", limits::ENTITIES)
    } else if node.size.bytes > limits::BYTES {
        format!("{} GiB", limits::BYTES >> 30)
    } else {
        return;
    };
    report.add(at, format_args!("this expands to more than {excess}"));
    (node.children, node.size) = Default::default();
}
