//! From a draft to a node: looks names up, applies inheritance and overrides, and checks the limits.
//!
//! After a mistake it carries on with the nearest thing that makes sense, so that the other mistakes
//! are found too and this one is reported once.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::draft::{Places, Prefab, Setting, Word};
use super::limits;
use super::node::{Node, Part, hash, mix};
use super::report::{At, Report};
use super::template::Compiled;
use crate::entity::SpaceId;
use crate::{AnyComponent, ComponentType, Name, Types, Value, ValueError};

pub(super) type Prefabs = BTreeMap<Arc<str>, Compiled>;

/// What outlasts the compiling of one prefab.
#[derive(Default)]
pub(super) struct Progress {
    pub report: Report,
    /// An estimate of the memory of all that was compiled.
    pub bytes: u64,
    /// A hash of each combination of components so far, and their cost against the limit.
    combinations: HashSet<u64>,
    combined: usize,
    /// The fields that name files, as a component and a field name.
    pub links: Vec<(ComponentType, &'static str)>,
    /// The files that they named, each with its link's position.
    pub linked: Vec<(usize, Word)>,
}

pub(super) struct Compiler<'a> {
    pub types: &'a Types,
    pub prefabs: &'a Prefabs,
    pub progress: &'a mut Progress,
}

/// Gives each of a list of siblings the number of its definition.
pub(super) struct Siblings<'a> {
    parent: u64,
    named: HashMap<&'a str, At>,
    unnamed: HashMap<u64, u64>,
}

impl<'a> Siblings<'a> {
    pub fn new(parent: u64) -> Self {
        Self { parent, named: HashMap::default(), unnamed: HashMap::default() }
    }

    /// Reports a name that is bad or taken.
    pub fn admit(&mut self, draft: &'a Prefab, report: &mut Report) -> u64 {
        let Some(Word { text: name, at }) = &draft.name else {
            // Counted among its own kind, so that adding a rock does not renumber the ghouls.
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
    /// Compiles `draft` over the node that it overrides, if any. Without a `definition` the result
    /// keeps that node's origin, so that a reload sees the draft's values as changes made in play.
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
        self.settings(draft, &mut node);
        if depth < limits::DEPTH {
            self.children(draft, &mut node, definition, depth);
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

    /// What a draft starts from: what it inherits, or the prefab that it names, or both.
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
                let kept = inherited.parts.iter().filter(|part| prefab.part(part.name()).is_none());
                node.parts.extend(kept.cloned());
                let slots: HashSet<u64> = prefab.children.iter().map(|c| c.slot()).collect();
                let kept = inherited.children.iter().filter(|child| !slots.contains(&child.slot()));
                node.children.splice(..0, kept.cloned());
                node
            }
            // An instance of one prefab gives way to an instance of another.
            (Some(prefab), _) => Node::clone(prefab),
        }
    }

    fn children(&mut self, draft: &Prefab, node: &mut Node, definition: Option<u64>, depth: u32) {
        if draft.children.is_empty() {
            return;
        }
        let inherited = node.children.iter().enumerate();
        let inherited: HashMap<_, _> =
            inherited.filter_map(|(i, c)| Some((c.name.clone()?, i))).collect();
        let mut siblings = Siblings::new(definition.unwrap_or(0));
        for child in &draft.children {
            let own = siblings.admit(child, &mut self.progress.report);
            let position = child.name.as_ref().and_then(|name| inherited.get(&*name.text)).copied();
            let old = position.map(|position| &*node.children[position]);
            let new = Arc::new(self.node(child, old, definition.and(Some(own)), depth + 1));
            match position {
                Some(position) => node.children[position] = new,
                None => node.children.push(new),
            }
        }
    }

    fn settings(&mut self, draft: &Prefab, node: &mut Node) {
        let mut written: Vec<(ComponentType, At)> = Vec::new();
        for setting in &draft.settings {
            let (ty, at) = match setting {
                Setting::Whole(component) => (component.ty(), At::CODE),
                Setting::Fields { component, .. } => match self.ty(component) {
                    Some(ty) => (ty, component.at),
                    None => continue,
                },
            };
            match written.iter().find(|&&(earlier, _)| earlier == ty) {
                Some(&(_, first)) => self.progress.report.taken(at, "component", ty.name(), first),
                None if at != At::CODE => written.push((ty, at)),
                None => {}
            }
            let position = node.parts.iter().position(|part| part.component.ty() == ty);
            if written.len().max(node.parts.len() + usize::from(position.is_none()))
                > limits::COMPONENTS
            {
                let cause = format_args!("an entity has at most {} components", limits::COMPONENTS);
                return self.progress.report.add(at, cause);
            }
            let component = match setting {
                Setting::Whole(component) => Some(component.clone()),
                Setting::Fields { value, places, .. } => {
                    let base = position.map(|position| &*node.parts[position].component);
                    self.component(ty, base, value, at, places).map(Arc::new)
                }
            };
            let Some(part) = component.map(Part::new).map(Arc::new) else { continue };
            self.note_links(&part, at);
            self.spend(part.bytes, at);
            match position {
                Some(position) => node.parts[position] = part,
                None => node.parts.push(part),
            }
        }
    }

    fn ty(&mut self, Word { text, at }: &Word) -> Option<ComponentType> {
        let ty = self.types.get(text);
        if ty.is_none() && !self.progress.report.incomplete {
            let known = self.types.iter().map(ComponentType::name).chain(["entity"]);
            self.progress.report.unknown(*at, "component", text, known);
        }
        ty
    }

    /// Applies `value` to the inherited component or to the default. If that fails, each field is
    /// tried by itself, to report all that are at fault, and the others are applied.
    fn component(
        &mut self,
        ty: ComponentType,
        base: Option<&AnyComponent>,
        value: &Value,
        at: At,
        places: &Places,
    ) -> Option<AnyComponent> {
        let report = &mut self.progress.report;
        if !ty.is_clone() {
            report.add(at, format_args!("derive Clone for {} to use it in a prefab", ty.name()));
            return None;
        }
        let make = |value: &Value| match base.and_then(AnyComponent::try_clone) {
            Some(mut component) => component.patch(value).map(|()| component),
            None => AnyComponent::from_value(ty, value),
        };
        // The targets of a relation are written as paths.
        let build = |value: &Value| {
            if ty.is_relation() { SpaceId::PATHS.scope(|| make(value)) } else { make(value) }
        };
        let first = match build(value) {
            Ok(component) => return Some(component),
            Err(error) => error,
        };
        // A type without named fields, or a fault that is not one field's, has nothing more to tell.
        let by_field = first.path().next().is_some_and(|name| value.field(name).is_some());
        let (mut errors, mut sound) = (Vec::new(), Vec::new());
        for field in value.fields().iter().take(if by_field { limits::MISTAKES } else { 0 }) {
            match build(&Value::from_fields([field.clone()])) {
                Err(error) if error.path().next() == Some(&field.0) => errors.push(error),
                _ => sound.push(field.clone()),
            }
        }
        errors.extend((!errors.contains(&first)).then_some(first));
        for error in errors {
            let joint = if error.path().next().is_some() { "." } else { ": " };
            report.add(
                place_of(&error, value, at, places),
                format_args!("{}{joint}{error}", ty.name()),
            );
        }
        build(&Value::Struct(sound)).ok()
    }

    fn note_links(&mut self, part: &Part, at: At) {
        let Progress { links, linked, .. } = self.progress;
        for (link, &(ty, field)) in links.iter().enumerate() {
            if ty == part.component.ty()
                && let Some(value) = &part.value
                && let Value::Text(file) = value.field(field).unwrap_or(value)
                && !file.is_empty()
            {
                linked.push((link, Word { text: file.clone(), at }));
            }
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

    fn spend(&mut self, bytes: u64, at: At) {
        let before = self.progress.bytes;
        self.progress.bytes += bytes;
        if before <= limits::BYTES && self.progress.bytes > limits::BYTES {
            let cause =
                format_args!("the definitions need over {} GiB of memory", limits::BYTES >> 30);
            self.progress.report.add(at, cause);
        }
    }
}

/// Reports a node that is too large, and empties it, so that the nodes that hold it are not.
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

/// The innermost attribute or element on an error's path.
fn place_of<'a>(
    error: &ValueError,
    mut value: &'a Value,
    mut at: At,
    mut places: &'a Places,
) -> At {
    for step in error.path() {
        let next = match value {
            Value::List(items) => step.parse().ok().and_then(|i: usize| Some((i, items.get(i)?))),
            _ => {
                value.fields().iter().enumerate().find(|(_, f)| f.0 == step).map(|(i, f)| (i, &f.1))
            }
        };
        let Some((inner, place)) = next.and_then(|(i, inner)| Some((inner, places.0.get(i)?)))
        else {
            break;
        };
        (value, at, places) = (inner, place.0, &place.1);
    }
    at
}
