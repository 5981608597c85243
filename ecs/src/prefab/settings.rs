//! Turns the elements inside an entity into components of its `Node`, the compiled entity.
//!
//! Each element first goes through its type's `spelling` function, which rewrites shorthand forms into the type's real
//! fields, and then through each `Extension`. An extension may *expand* the element into child entities, or *supply*
//! further components.

use std::sync::Arc;

use ahash::HashSet;

use super::compile::Compiler;
use super::draft::{Places, Prefab, Setting, Word};
use super::extension::{Element, Reading};
use super::limits;
use super::node::{Expansion, Node, Part, hash};
use super::pending::Placeholder;
use super::progress::Progress;
use super::report::At;
use crate::entity::SpaceId;
use crate::{AnyComponent, ComponentType, Value, ValueError, Written};

impl Compiler<'_> {
    pub fn settings(
        &mut self,
        draft: &Prefab,
        node: &mut Node,
        definition: Option<u64>,
        depth: u32,
    ) {
        let mut written: Vec<(&str, At)> = Vec::new();
        let placeholder = ComponentType::of::<Placeholder>();
        for setting in &draft.settings {
            let (element, at) = match setting {
                Setting::Whole(whole) => {
                    (Element { name: whole.ty().name(), ty: Some(whole.ty()) }, At::CODE)
                }
                Setting::Fields { component: Word { text, at }, .. } => {
                    // An `<extern>` name must match a type exactly, so that a game's own `Light` is not taken
                    // for the library's.
                    let is_external = self.progress.external.contains(text);
                    let ty = if self.progress.pending.contains_key(text) {
                        Some(placeholder)
                    } else if is_external {
                        self.types.get(text)
                    } else {
                        self.types.written_as(text)
                    };
                    if is_external && ty.is_none() {
                        self.unknown(text, *at);
                        continue;
                    }
                    (Element { name: text, ty }, *at)
                }
            };
            let key =
                element.ty.filter(|&ty| ty != placeholder).map_or(element.name, |ty| ty.name());
            match written.iter().find(|&&(earlier, _)| earlier == key) {
                Some(&(_, first)) => self.progress.report.taken(at, "component", key, first),
                None if at != At::CODE => written.push((key, at)),
                None => {}
            }
            if written.len().max(node.parts.len() + usize::from(node.part(key).is_none()))
                > limits::COMPONENTS
            {
                let cause = format_args!("an entity has at most {} components", limits::COMPONENTS);
                return self.progress.report.add(at, cause);
            }
            let expanded = node.retract(key);
            match setting {
                Setting::Whole(component) => {
                    self.complete(Part::new(component.clone()), &Value::None, node, at)
                }
                Setting::Fields { value, places, .. } => {
                    let place = Place { key, at, places, definition, depth };
                    self.fields(element, value, expanded, node, place);
                }
            }
        }
    }

    /// Applies one element of a file. `expanded` is what an extension made of the same element in the node's prefab.
    fn fields(
        &mut self,
        element: Element<'_>,
        original: &Value,
        expanded: Option<Expansion>,
        node: &mut Node,
        Place { key, at, places, definition, depth }: Place<'_>,
    ) {
        let base =
            node.parts.iter().find(|part| part.name() == key && part.supplier.is_none()).cloned();
        let inherited = base.as_ref().and_then(|part| part.value.as_ref());
        let inherited = inherited.or(expanded.as_ref().map(|expansion| &*expansion.fields));
        let mut written = Written::new(original.clone(), inherited.unwrap_or(&Value::None));
        let extensions = self.progress.extensions.0.clone();
        let mut reading = Reading::new(self.progress, at, definition.unwrap_or(0));
        let spelling = element.ty.and_then(|ty| ty.descriptor().spelling);
        let rewritten = spelling.map_or(Ok(()), |spelling| spelling(&mut written)).and_then(|()| {
            extensions
                .iter()
                .try_for_each(|extension| extension.rewrite(element, &mut written, &mut reading))
        });
        let Reading { expansion, supplied, .. } = reading;
        for warning in written.warnings {
            self.progress.report.warn(at, format_args!("{}: {warning}", element.name));
        }
        match (rewritten, expansion, element.ty) {
            (Err(cause), ..) => {
                self.progress.report.add(at, format_args!("{}: {cause}", element.name))
            }
            (Ok(()), Some(expansion), _) => {
                node.parts.retain(|part| part.name() != key);
                let (element, fields) = (Arc::<str>::from(key), Arc::new(written.fields));
                let overrides = expanded.map(|earlier| earlier.overrides).unwrap_or_default();
                if depth < limits::DEPTH {
                    let definition = definition.map(|definition| hash(definition, key));
                    self.expand(
                        &expansion,
                        Expansion { element, fields, overrides },
                        node,
                        definition,
                        depth,
                    );
                }
            }
            (Ok(()), None, None) => self.unknown(element.name, at),
            (Ok(()), None, Some(_)) if let Some(pending) = self.progress.pending.get(key) => {
                let inherited = base.as_ref().and_then(|part| part.value.as_ref());
                let (value, errors) = pending.apply(inherited, &written.fields);
                self.report_fields(key, errors, (original, at, places));
                self.put(node, Part::pending(key, value), at);
            }
            (Ok(()), None, Some(ty)) => {
                let start = base.as_ref().map(|part| &*part.component);
                let component = self.component(ty, start, &written.fields, (original, at, places));
                let Some(component) = component else { return };
                let part = Part::written(Arc::new(component), &written.fields, base.as_deref());
                self.complete(part, &written.fields, node, at);
            }
        }
        self.supply(supplied, key, node, at);
    }

    /// Gives a node the children of `prefab`, which an extension has expanded an element into. Overrides that were
    /// written for an earlier expansion of that element are then applied again, to the children that still exist.
    fn expand(
        &mut self,
        prefab: &Prefab,
        mut expansion: Expansion,
        node: &mut Node,
        definition: Option<u64>,
        depth: u32,
    ) {
        let first = node.children.len();
        self.children(&prefab.children, node, definition, depth);
        let mut names = HashSet::default();
        for child in node.children[first..].iter_mut().map(Arc::make_mut) {
            child.expanded_from = Some(expansion.element.clone());
            names.extend(child.name.clone());
        }
        let overrides = std::mem::take(&mut expansion.overrides);
        node.expansions.push(expansion);
        for draft in overrides
            .iter()
            .filter(|draft| draft.name.as_ref().is_some_and(|name| names.contains(&*name.text)))
        {
            self.children(std::slice::from_ref(draft), node, definition, depth);
        }
    }

    /// Gives a node a component, and whatever the extensions supply with it.
    fn complete(&mut self, part: Part, fields: &Value, node: &mut Node, at: At) {
        let (extensions, key) = (self.progress.extensions.0.clone(), part.component.ty().name());
        let mut reading = Reading::new(self.progress, at, 0);
        extensions
            .iter()
            .for_each(|extension| extension.complete(&part.component, fields, &mut reading));
        let supplied = reading.supplied;
        self.put(node, part, at);
        self.supply(supplied, key, node, at);
    }

    fn supply(&mut self, components: Vec<AnyComponent>, element: &str, node: &mut Node, at: At) {
        for component in components {
            if node.part(component.ty().name()).is_none() {
                self.put(node, Part::supplied(component, element), at);
            }
        }
    }

    fn put(&mut self, node: &mut Node, mut part: Part, at: At) {
        self.note_links(&part, at);
        self.spend(part.bytes, at);
        part.at = at;
        let is_same =
            |old: &Part| old.component.ty() == part.component.ty() && old.name() == part.name();
        match node.parts.iter_mut().find(|old| is_same(old)) {
            Some(old) => *old = Arc::new(part),
            None => node.parts.push(Arc::new(part)),
        }
    }

    fn unknown(&mut self, name: &str, at: At) {
        let Progress { report, external, allows_unknown, left_out, pending, .. } = self.progress;
        let known = self.types.iter().map(ComponentType::name).chain(["entity"]);
        let known = known.map(|name| -> &str {
            name.split_once("::").filter(|&(from, _)| from != "spaces").map_or(name, |(_, own)| own)
        });
        let known = known.chain(pending.keys().map(String::as_str));
        if !(*allows_unknown || external.contains(name)) {
            if !report.incomplete {
                report.unknown(at, "component", name, known);
            }
        } else if left_out.len() < limits::MISTAKES && left_out.insert(name.into()) {
            let is_external = external.contains(name);
            let hint = if is_external { String::new() } else { crate::did_you_mean(name, known) };
            report.warn(
                at,
                format_args!("this program has no component {name:?}, and leaves it out{hint}"),
            );
        }
    }

    /// Applies `value` to the inherited component or to the default. If that fails, each field is tried by itself, so
    /// that every invalid field is reported, and the valid fields are applied.
    fn component(
        &mut self,
        ty: ComponentType,
        base: Option<&AnyComponent>,
        value: &Value,
        (original, at, places): (&Value, At, &Places),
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
        // Trying each field helps only if the error is about one named field.
        let by_field = first.path().next().is_some_and(|name| value.field(name).is_some());
        let (mut errors, mut sound) = (Vec::new(), Vec::new());
        for field in value.fields().iter().take(if by_field { limits::MISTAKES } else { 0 }) {
            match build(&Value::from_fields([field.clone()])) {
                Err(error) if error.path().next() == Some(&field.0) => errors.push(error),
                _ => sound.push(field.clone()),
            }
        }
        errors.extend((!errors.contains(&first)).then_some(first));
        self.report_fields(ty.name(), errors, (original, at, places));
        build(&Value::Struct(sound)).ok()
    }

    /// Reports the errors of a component's fields, each where its field was written.
    fn report_fields(
        &mut self,
        component: &str,
        errors: Vec<ValueError>,
        (original, at, places): (&Value, At, &Places),
    ) {
        for error in errors {
            let joint = if error.path().next().is_some() { "." } else { ": " };
            let place = place_of(&error, original, at, places);
            self.progress.report.add(place, format_args!("{component}{joint}{error}"));
        }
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
}

/// Where an element was written: in which file, and in which entity.
struct Place<'a> {
    /// The name of the element's component type or, if there is no such type, of the element itself.
    key: &'a str,
    at: At,
    places: &'a Places,
    definition: Option<u64>,
    depth: u32,
}

impl Node {
    /// Removes the components and children that extensions made for an inherited element, and returns the element's
    /// expansion if it had one.
    fn retract(&mut self, element: &str) -> Option<Expansion> {
        self.parts.retain(|part| part.supplier.as_deref() != Some(element));
        let position = self.expansions.iter().position(|own| *own.element == *element)?;
        self.children.retain(|child| child.expanded_from.as_deref() != Some(element));
        Some(self.expansions.remove(position))
    }
}

/// The place of the innermost attribute or element that the error's path of field names leads to.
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
