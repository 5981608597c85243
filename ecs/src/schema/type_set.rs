//! The set through which files and scripts find types by name.

use std::collections::BTreeMap;

use crate::component::Component;
use crate::error::Error;
use crate::schema::ComponentType;

/// The component, resource and event types that a program knows by their stable names.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// #[component(alias = "HitPoints")]
/// struct Health(u32);
///
/// let types = Types::new().with::<Health>();
/// assert_eq!(types.find("HitPoints")?.name(), "Health");
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Types {
    /// By name and by each alias.
    by_name: BTreeMap<&'static str, ComponentType>,
    /// The instances of generic types, by their names without arguments; `None` where there are several.
    by_bare_name: BTreeMap<&'static str, Option<ComponentType>>,
}

impl Types {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `T`.
    ///
    /// # Panics
    /// If another type has its name or one of its aliases.
    #[must_use]
    #[track_caller]
    pub fn with<T: Component>(mut self) -> Self {
        match self.insert(ComponentType::of::<T>()) {
            Ok(()) => self,
            Err(error) => panic!(
                "{error}; give {} another with #[component(name = …)]",
                std::any::type_name::<T>()
            ),
        }
    }

    /// Adds a type, unless another has its name or one of its aliases.
    pub fn insert(&mut self, ty: ComponentType) -> Result<(), Error> {
        let names = || ty.descriptor().aliases.iter().copied().chain([ty.name()]);
        if let Some(name) =
            names().find(|name| self.by_name.get(name).is_some_and(|&other| other != ty))
        {
            return Err(Error::Ambiguous { kind: "type", name: name.into() });
        }
        self.by_name.extend(names().map(|name| (name, ty)));
        for name in &ty.descriptor().bare_names {
            self.by_bare_name.entry(name).or_insert(Some(ty)).take_if(|other| *other != ty);
        }
        Ok(())
    }

    /// The type with this name or alias. If the set has only one instance of a generic type, such
    /// as `Resist<Fire>`, the name without the arguments finds it too.
    pub fn get(&self, name: &str) -> Option<ComponentType> {
        self.by_name.get(name).copied().or_else(|| *self.by_bare_name.get(name)?)
    }

    /// Like [`get`](Self::get), with an error that suggests the most similar name.
    pub fn find(&self, name: &str) -> Result<ComponentType, Error> {
        self.get(name).ok_or_else(|| {
            Error::not_found(name, self.by_name.len(), self.iter().map(ComponentType::name))
        })
    }

    /// The type that a scene file or a script means by a name. `Light` finds a library's
    /// `render::Light`, unless the game has its own type called `Light`.
    #[cfg(feature = "prefab")]
    pub(crate) fn written_as(&self, name: &str) -> Option<ComponentType> {
        let fits = |ty: &ComponentType| {
            ty.name().split_once("::").is_some_and(|(from, own)| own == name && from != "spaces")
        };
        self.get(name).or_else(|| self.iter().find(fits))
    }

    /// The types, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = ComponentType> {
        self.by_name.iter().filter(|(name, ty)| **name == ty.name()).map(|(_, &ty)| ty)
    }
}
