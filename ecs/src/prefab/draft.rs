//! Definitions as they were written, in a file or in code, before any name is looked up.

use std::sync::Arc;

use super::report::At;
use crate::{AnyComponent, Component, Value};

/// A name, and where it was written.
#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    pub text: String,
    pub at: At,
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self { text: text.into(), at: At::CODE }
    }
}

/// A prefab written in code: what `<prefab>` and `<entity>` are in a file. It is also the form of
/// the overrides of one instance. Nothing is checked until it is defined or spawned.
///
/// ```
/// use spaces_ecs::prefab::{Content, Prefab};
/// use spaces_ecs::{Component, Space, Types};
///
/// #[derive(Component, Clone)]
/// struct Speed(f32);
///
/// let mut content = Content::embedded([("none.xml", "<scene/>")], &Types::new());
/// content.define([
///     ("Rat", Prefab::new().with(Speed(2.0)).child("tail", Prefab::new())),
///     ("FastRat", Prefab::new().extends("Rat").with(Speed(5.0))),
/// ])?;
///
/// let mut space = Space::new("cellar");
/// let rat = content.factory().spawn(&mut space, "FastRat")?;
/// assert_eq!((space.get::<Speed>(rat)?.0, space.len()), (5.0, 2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Prefab {
    pub(super) at: At,
    pub(super) name: Option<Word>,
    pub(super) base: Option<Word>,
    pub(super) settings: Vec<Setting>,
    pub(super) children: Vec<Prefab>,
}

/// How a prefab sets one component: to a complete Rust value, or by changing some of its fields.
#[derive(Clone, Debug)]
pub(super) enum Setting {
    Whole(Arc<AnyComponent>),
    Fields { component: Word, value: Value, places: Places },
}

/// Where each field or item of a [`Value`] was written, in the same order.
#[derive(Clone, Debug, Default)]
pub(super) struct Places(pub Vec<(At, Places)>);

impl Prefab {
    /// A prefab with no components and no children.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts from the prefab of this name.
    pub fn extends(mut self, prefab: &str) -> Self {
        self.base = Some(prefab.into());
        self
    }

    /// Adds a component, or replaces all of an inherited one.
    pub fn with<T: Component + Clone>(mut self, component: T) -> Self {
        self.settings.push(Setting::Whole(Arc::new(AnyComponent::new(component))));
        self
    }

    /// Changes the fields that `fields` names. The others are inherited, or else have their defaults.
    pub fn set(mut self, component: &str, fields: Value) -> Self {
        let (component, places) = (component.into(), Places::default());
        self.settings.push(Setting::Fields { component, value: fields, places });
        self
    }

    /// Adds a child, or merges into the inherited child of this name.
    pub fn child(mut self, name: &str, child: Prefab) -> Self {
        self.children.push(Self { name: Some(name.into()), ..child });
        self
    }

    /// Adds a child that has no name.
    pub fn unnamed_child(mut self, child: Prefab) -> Self {
        self.children.push(Self { name: None, ..child });
        self
    }

    /// The prefabs that this one or its descendants start from, in the order written.
    pub(super) fn bases(&self) -> Vec<&Word> {
        let (mut bases, mut pending) = (Vec::new(), vec![self]);
        while let Some(prefab) = pending.pop() {
            bases.extend(&prefab.base);
            pending.extend(prefab.children.iter().rev());
        }
        bases
    }
}

/// A `<component>`.
pub(super) struct TypeDraft {
    pub name: Word,
    /// Each field's name and default. The default also gives the field's type.
    pub fields: Vec<(Word, Value)>,
    pub relation: Option<crate::TargetDeath>,
}

/// A `<choice>`: prefabs and their weights.
#[derive(Clone)]
pub(super) struct ChoiceDraft {
    pub name: Word,
    pub options: Vec<(Word, f64)>,
}

/// What a scene spawns, in order.
pub(super) enum Item {
    Include(Word),
    Entity(Prefab),
}

/// All the definitions of the content. They may come in any order and from any file.
#[derive(Default)]
pub(super) struct Definitions {
    pub types: Vec<TypeDraft>,
    pub prefabs: Vec<(Word, Prefab)>,
    pub choices: Vec<ChoiceDraft>,
    /// The components that an `<extern>` element allows the program not to have.
    pub external: Vec<String>,
    /// The names of the elements that the program's `Extension`s allow directly inside `<scene>`.
    pub elements: Vec<String>,
    /// Each use of one of those `elements` in a file: its name and its fields.
    pub others: Vec<(Word, Value)>,
}
