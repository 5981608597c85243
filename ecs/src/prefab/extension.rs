//! How a library adds to what scene files can say, such as models from files that this crate cannot read.

use std::any::Any;
use std::fmt::{self, Display};
use std::sync::Arc;

use super::draft::Prefab;
use super::progress::Progress;
use super::report::At;
use super::{folder, limits};
use crate::{AnyComponent, Component, ComponentType, Value, Written, did_you_mean};

/// Takes part in loading scene files. Give it to [`Content::extend_with`](super::Content::extend_with).
///
/// Each load makes a new instance, which can collect what it reads. [`Factory::extension`](super::Factory::extension)
/// returns that instance afterwards. The methods are called in the order below.
///
/// A component type is never freed, so a load that fails must not define any. A load that finds a new `<component>`
/// therefore goes through the files twice, each time with a new extension. The first pass only checks the files, and
/// uses a placeholder for that type.
///
/// ```
/// use spaces_ecs::prefab::{Content, Element, Extension, Prefab, Reading};
/// use spaces_ecs::{ComponentType, Space, Types, Written};
///
/// /// `<Guests file="list.txt"/>` makes a child for each line of the file.
/// struct Guests;
///
/// impl Extension for Guests {
///     fn rewrite(&self, element: Element<'_>, written: &mut Written<'_>, reading: &mut Reading<'_>) -> Result<(), String> {
///         if element.name == "Guests" {
///             let file = reading.locate(&written.take::<String>("file")?.ok_or("it needs a file")?)?;
///             let list = String::from_utf8(reading.read(&file)?).map_err(|error| error.to_string())?;
///             reading.expand(list.lines().fold(Prefab::new(), |all, name| all.child(name, Prefab::new())));
///         }
///         Ok(())
///     }
/// }
///
/// let scene = r#"<scene><entity name="inn"><Guests file="list.txt"/></entity></scene>"#;
/// let mut content = Content::embedded([("inn.xml", scene), ("list.txt", "ogre\nelf")], &Types::new());
/// content.extend_with(|| Guests);
/// content.load(["inn.xml"])?;
/// let mut town = Space::new("town");
/// content.factory().spawn_scene(&mut town, "inn.xml")?;
/// town.find("/inn/elf")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[expect(unused_variables, reason = "the names document the arguments")]
pub trait Extension: Any + Send + Sync {
    /// The elements that it adds directly inside `<scene>`.
    fn definitions(&self) -> &[&str] {
        &[]
    }

    /// Reads one of those elements. All are read before any entity. An error is a mistake in the file.
    fn define(
        &self,
        element: &str,
        fields: &Value,
        reading: &mut Reading<'_>,
    ) -> Result<(), String> {
        Ok(())
    }

    /// Is called for each element inside an entity, to change its fields or to [expand](Reading::expand) it. An
    /// error is a mistake in the file.
    fn rewrite(
        &self,
        element: Element<'_>,
        written: &mut Written<'_>,
        reading: &mut Reading<'_>,
    ) -> Result<(), String> {
        Ok(())
    }

    /// Is called for each component, to check it or to [supply](Reading::supply) another. `fields` are those that were
    /// written; a component that code gave as a Rust value, with `Prefab::with`, has none.
    fn complete(&self, component: &AnyComponent, fields: &Value, reading: &mut Reading<'_>) {}

    /// Is called once all scenes, and the source files that they name, have been read.
    fn finish(&self, reading: &mut Reading<'_>) {}
}

/// An element inside an entity.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Element<'a> {
    /// Its name in the file.
    pub name: &'a str,
    /// The component of that name, if there is one. For a type that a file defines it may be a placeholder, so
    /// identify such types by `name`.
    pub ty: Option<ComponentType>,
}

/// An [`Extension`]'s access to the load in progress, at the current element.
pub struct Reading<'a> {
    pub(super) progress: &'a mut Progress,
    pub(super) at: At,
    /// A hash that identifies the current entity of the file, and is the same in every version of the content.
    #[cfg_attr(not(feature = "script"), expect(dead_code, reason = "it names inline scripts"))]
    pub(super) definition: u64,
    pub(super) expansion: Option<Prefab>,
    pub(super) supplied: Vec<AnyComponent>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(progress: &'a mut Progress, at: At, definition: u64) -> Self {
        Self { progress, at, definition, expansion: None, supplied: Vec::new() }
    }

    /// Adds a warning, with the element's file and line. The content still loads.
    pub fn warn(&mut self, cause: impl Display) {
        self.progress.report.warn(self.at, cause);
    }

    /// Converts a path that is relative to the element's file into one relative to the content folder.
    pub fn locate(&self, path: &str) -> Result<String, String> {
        self.locate_from(self.progress.report.file(self.at).map_or("", |file| &file.name), path)
    }

    /// Like [`locate`](Self::locate), for a path relative to the file `from`, which is relative to the content
    /// folder.
    pub fn locate_from(&self, from: &str, path: &str) -> Result<String, String> {
        folder::resolve(from, path).map_err(|cause| format!("cannot read {path:?}: {cause}"))
    }

    /// The bytes of a file of up to 2 GiB, by its path from the content folder. It is watched for edits.
    pub fn read(&mut self, path: &str) -> Result<Vec<u8>, String> {
        let name = folder::resolve("", path);
        let bytes = name.and_then(|name| self.progress.read(&name, limits::ASSET_BYTES));
        bytes.map_err(|cause| format!("cannot read {path:?}: {cause}"))
    }

    /// Replaces the element by the children of `prefab`, so that the element makes no component.
    ///
    /// If the entity's prefab has expanded the same element, this expansion replaces that one. The element then
    /// [inherits](Written::inherited) the fields that the earlier element had after rewriting. Overrides that were
    /// written for the earlier children are applied to the new children of the same names.
    pub fn expand(&mut self, prefab: Prefab) {
        self.expansion = Some(prefab);
    }

    /// Gives the entity a component, unless a file gives it one of that type.
    pub fn supply<T: Component + Clone>(&mut self, component: T) {
        self.supplied.push(AnyComponent::new(component));
    }

    /// Warns of each scene in which more than one entity has a `T`, unless the others are disabled.
    pub fn warn_if_several<T: Component>(&mut self) {
        let ty = ComponentType::of::<T>();
        if !self.progress.singles.contains(&ty) {
            self.progress.singles.push(ty);
        }
    }

    /// Warns unless a prefab or a choice has this name. `subject` begins the message.
    pub fn warn_unless_prefab(&mut self, subject: &str, name: &str) {
        let Progress { spawnable, folder, report, .. } = &self.progress;
        if folder.is_some() && !report.incomplete && !spawnable.contains(name) {
            let hint = did_you_mean(name, spawnable.iter().map(String::as_str));
            self.warn(format_args!("{subject}: no prefab {name:?}{hint}"));
        }
    }
}

/// Methods for the extension that checks scripts.
#[cfg(feature = "script")]
impl Reading<'_> {
    /// Registers text inside the element as a source file, and returns the file's name. Blank lines are put in
    /// front, so that its line numbers are those of the scene file.
    pub(crate) fn embed_source(&mut self, text: &str) -> Result<String, String> {
        let file = self.progress.report.file(self.at).ok_or("only a file can hold a script")?;
        let (start, first) = (self.at.offset as usize, text.lines().next().unwrap_or_default());
        // `text` has had its XML escapes decoded, so the search for its first line fails if that had one. The script is
        // then taken to start on the element's own line.
        let near = &file.text[start..file.text.floor_char_boundary(start + first.len() + 1024)];
        let before = &file.text.as_bytes()[..start + near.find(first).unwrap_or(0)];
        let lines = before.iter().filter(|&&byte| byte == b'\n').count();
        let name = format!("{}#{:08x}", file.name, self.definition as u32);
        if self.progress.sources.len() >= limits::FILES {
            return Err(format!("more than {} scripts are in use", limits::FILES));
        }
        self.progress.bytes += lines as u64;
        self.progress.sources.insert(name.as_str().into(), ("\n".repeat(lines) + text).into());
        Ok(name)
    }

    /// The source files so far, by name.
    pub(crate) fn sources(&self) -> &std::collections::BTreeMap<Arc<str>, Arc<str>> {
        &self.progress.sources
    }

    /// The names of the source files that were read for a component.
    pub(crate) fn linked_by(&self, component: ComponentType) -> Vec<Arc<str>> {
        let Progress { links, linked, sources, .. } = &*self.progress;
        let paths = linked.iter().filter(|(link, _)| links[*link].0 == component);
        let names = paths.filter_map(|(_, path)| folder::resolve("", &path.text).ok());
        let read = names.filter_map(|name| Some(sources.get_key_value(&*name)?.0.clone()));
        Vec::from_iter(std::collections::BTreeSet::from_iter(read))
    }

    /// Reads a source file if there is one of this name, and says whether there is.
    pub(crate) fn try_source(&mut self, name: &str) -> bool {
        if !self.progress.sources.contains_key(name)
            && !self.progress.seen.contains_key(name)
            && self.progress.read(name, limits::FILE_BYTES).is_ok()
            && let Some((text, _)) = self.progress.read_text(name, &name.into())
        {
            self.progress.sources.insert(name.into(), text);
        }
        self.progress.sources.contains_key(name)
    }

    /// Reports a mistake, or a warning if `is_mistake` is false, at a line of a source file.
    pub(crate) fn report_in(&mut self, name: &str, line: u32, cause: String, is_mistake: bool) {
        let (scene, _) = name.rsplit_once('#').unwrap_or((name, ""));
        let file =
            self.progress.show(if self.progress.seen.contains_key(name) { name } else { scene });
        match is_mistake {
            true => self.progress.report.add_in(file, Some((line, 1)), cause),
            false => self.progress.report.warn_in(file, line, cause),
        }
    }
}

impl fmt::Debug for Reading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reading").finish_non_exhaustive()
    }
}

/// The extensions of one version of the content.
#[derive(Clone, Default)]
pub(super) struct Extensions(pub Arc<[Box<dyn Extension>]>);
