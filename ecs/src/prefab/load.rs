//! Builds a [`Library`]: reads the files, then defines types, then compiles prefabs, choices and scenes, and last reads
//! the source files that they name. It continues after a mistake, so that all mistakes are reported together.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::compile::{Compiler, Siblings, check_size};
use super::draft::{ChoiceDraft, Definitions, Item, Prefab, TypeDraft, Word};
use super::error::PrefabError;
use super::extension::{Extension, Extensions, Reading};
use super::folder::{self, Folder};
use super::library::{Library, ProgressFields};
use super::node::{Node, hash};
use super::pending::PendingType;
use super::progress::{Progress, Seen};
use super::report::At;
use super::template::Compiled;
use super::{limits, order, single, syntax};
use crate::{ComponentType, LoadAttempt, Types, Value};

/// Checks a source file, given its name and text. The error is a line number, from 1, and a message.
pub(super) type Check = dyn Fn(&str, &str) -> Result<(), (u32, String)> + Send + Sync;

/// A kind of source file, and the component field that names such files.
#[derive(Clone)]
pub(super) struct Link {
    pub component: ComponentType,
    pub field: &'static str,
    pub extension: &'static str,
    pub check: Arc<Check>,
}

/// All that the program has asked to load or define.
#[derive(Clone, Default)]
pub(super) struct Request {
    pub types: Types,
    pub links: Vec<Link>,
    pub files: BTreeSet<String>,
    pub prefabs: BTreeMap<String, Prefab>,
    pub choices: BTreeMap<String, ChoiceDraft>,
    pub extensions: Vec<Arc<dyn Fn() -> Box<dyn Extension> + Send + Sync>>,
    pub allows_unknown: bool,
    pub progress_fields: Vec<ProgressFields>,
}

/// Builds a library, and lists the files that it tried to read. A load that fails leaves no types and no
/// interned names in the process.
pub(super) fn load(
    folder: &Arc<Folder>,
    request: &Request,
) -> (Result<Library, PrefabError>, Seen) {
    let mut seen = Seen::new();
    let library = LoadAttempt::run(|| {
        loop {
            let (library, pending) = pass(folder, request, &mut seen)?;
            if pending.is_empty() {
                return Ok(library);
            }
            for (name, ty) in &pending {
                ty.define(name).expect("the pass has checked it");
            }
        }
    });
    (library, seen)
}

/// Reads and compiles everything once. It also returns the *pending* types: those that the files define and the process
/// does not have yet. They were compiled as placeholders, so the library is usable only if there are none.
fn pass(
    folder: &Arc<Folder>,
    request: &Request,
    seen: &mut Seen,
) -> Result<(Library, BTreeMap<String, PendingType>), PrefabError> {
    let extensions = Extensions(request.extensions.iter().map(|make| make()).collect());
    let progress = Progress {
        folder: Some(folder.clone()),
        extensions: extensions.clone(),
        links: request.links.iter().map(|link| (link.component, link.field)).collect(),
        allows_unknown: request.allows_unknown,
        ..Progress::default()
    };
    let (types, progress_fields) = (request.types.clone(), request.progress_fields.clone());
    let library = Library { types, progress_fields, ..Library::default() };
    let mut loader = Loader { folder, progress, library };
    let mut definitions = Definitions {
        prefabs: request.prefabs.iter().map(|(n, prefab)| ((**n).into(), prefab.clone())).collect(),
        choices: request.choices.values().cloned().collect(),
        elements: extensions
            .0
            .iter()
            .flat_map(|extension| extension.definitions())
            .map(|&element| element.into())
            .collect(),
        ..Definitions::default()
    };
    let mut roots = Vec::new();
    for file in &request.files {
        let is_kind = |link: &Link| file.rsplit('.').next() == Some(link.extension);
        match request.links.iter().position(is_kind) {
            Some(link) => loader.progress.linked.push((link, (**file).into())),
            None => roots.push(&**file),
        }
    }
    let (files, roots) = loader.read_scenes(&roots, &mut definitions);
    loader.define_types(&definitions.types);
    loader.define_others(&definitions);
    loader.compile_prefabs(&definitions);
    loader.compile_scenes(&files, roots);
    for (link, file) in loader.progress.linked.clone() {
        loader.read_source(&request.links[link], &file);
    }
    let Loader { mut progress, library, .. } = loader;
    for extension in &*extensions.0 {
        extension.finish(&mut Reading::new(&mut progress, At::CODE, 0));
    }
    let Progress { mut report, seen: read, sources, pending, singles, .. } = progress;
    *seen = read;
    singles.into_iter().for_each(|ty| single::check(library.scenes.iter(), ty, &mut report));
    Ok((Library { warnings: report.finish()?, sources, extensions, ..library }, pending))
}

struct Loader<'a> {
    folder: &'a Folder,
    progress: Progress,
    library: Library,
}

struct SceneFile {
    name: String,
    start: At,
    items: Vec<Item>,
    /// For each include in `items`, the index of the included file in the list of scene files, if it could be read.
    includes: Vec<Option<usize>>,
}

impl Loader<'_> {
    /// Reads the `roots` and all that they include, each once. Returns those files, and each root's name and index
    /// among them.
    fn read_scenes(
        &mut self,
        roots: &[&str],
        definitions: &mut Definitions,
    ) -> (Vec<SceneFile>, Vec<(String, usize)>) {
        let (mut files, mut found) = (Vec::<SceneFile>::new(), Vec::new());
        let mut positions: HashMap<PathBuf, Option<usize>> = HashMap::default();
        let mut queue: VecDeque<(Option<usize>, Word)> =
            roots.iter().map(|&r| (None, r.into())).collect();
        while !self.progress.report.is_full()
            && let Some((from, word)) = queue.pop_front()
        {
            let name = self.resolve(from.map_or("", |from| &files[from].name), &word);
            let position = name.as_ref().and_then(|name| {
                let real = self.folder.locate(name).unwrap_or_else(|_| name.into());
                *positions.entry(real).or_insert_with(|| {
                    let (text, start) = self.progress.read_text(name, &word)?;
                    let items = syntax::read(&text, start, definitions, &mut self.progress.report);
                    queue.extend(items.iter().filter_map(|item| match item {
                        Item::Include(file) => Some((Some(files.len()), file.clone())),
                        Item::Entity(_) => None,
                    }));
                    files.push(SceneFile {
                        name: name.clone(),
                        start,
                        items,
                        includes: Vec::new(),
                    });
                    Some(files.len() - 1)
                })
            });
            self.progress.report.incomplete |= position.is_none();
            match from {
                Some(from) => files[from].includes.push(position),
                None => found.extend(name.zip(position)),
            }
        }
        (files, found)
    }

    fn resolve(&mut self, from: &str, path: &Word) -> Option<String> {
        folder::resolve(from, &path.text)
            .map_err(|cause| self.progress.unreadable(path, &cause))
            .ok()
    }

    fn read_source(&mut self, link: &Link, path: &Word) {
        let Some(name) = self.resolve("", path) else { return };
        if self.progress.seen.contains_key(&name) || self.progress.sources.contains_key(&*name) {
            return;
        }
        let Some((text, _)) = self.progress.read_text(&name, path) else { return };
        if let Err((line, cause)) = (link.check)(&name, &text) {
            self.progress.report.add_in(self.folder.show(&name), Some((line, 1)), cause);
        }
        self.progress.sources.insert(name.into(), text);
    }

    fn define_others(
        &mut self,
        Definitions { others, external, prefabs, choices, .. }: &Definitions,
    ) {
        let names =
            prefabs.iter().map(|(name, _)| name).chain(choices.iter().map(|choice| &choice.name));
        self.progress.spawnable = names.map(|name| name.text.clone()).collect();
        self.progress.external.extend(external.iter().cloned());
        let extensions = self.progress.extensions.0.clone();
        for (Word { text: element, at }, fields) in others {
            for owner in extensions.iter().filter(|owner| owner.definitions().contains(&&**element))
            {
                let reading = &mut Reading::new(&mut self.progress, *at, 0);
                if let Err(cause) = owner.define(element, fields, reading) {
                    self.progress.report.add(*at, format_args!("{element}: {cause}"));
                }
            }
        }
    }

    fn define_types(&mut self, drafts: &[TypeDraft]) {
        let Progress { report, pending, .. } = &mut self.progress;
        if let Some(draft) = drafts.get(limits::TYPES) {
            report.incomplete = true;
            return report
                .add(draft.name.at, format_args!("more than {} component types", limits::TYPES));
        }
        let mut places = HashMap::default();
        for TypeDraft { name: Word { text: name, at }, fields, relation } in drafts {
            if syntax::KEYWORDS.contains(&&**name) {
                report.add(*at, format_args!("<{name}> has a meaning of its own"));
            }
            let (mut unique, mut names) = (Vec::new(), HashMap::default());
            for (field, default) in fields {
                match names.insert(&field.text, field.at) {
                    Some(first) => report.taken(field.at, "field name", &field.text, first),
                    None => unique.push((&*field.text, default.clone())),
                }
            }
            let first = *places.entry(name).or_insert(*at);
            let defaults =
                unique.iter().map(|(field, default)| (field.to_string(), default.clone()));
            let new = PendingType { defaults: Value::from_fields(defaults), relation: *relation };
            let defined = ComponentType::defined(name, &unique, *relation);
            match (defined, self.library.types.get(name), pending.get(name)) {
                (Err(error), ..) => {
                    report.add(*at, error);
                    report.incomplete = true;
                }
                (Ok(Some(ty)), None, None) => {
                    self.library.types.insert(ty).expect("the name is free");
                    self.library.defined.push(ty);
                }
                (Ok(None), None, None) => drop(pending.insert(name.clone(), new)),
                // Two files may define the same type, if their definitions are identical.
                (Ok(Some(ty)), Some(known), _) if ty == known => {}
                (Ok(_), _, Some(known)) if new == *known => {}
                (Ok(_), ..) => {
                    let first = if first == *at { At::CODE } else { first };
                    report.taken(*at, "component name", name, first);
                }
            }
        }
    }

    fn compile_prefabs(&mut self, Definitions { prefabs, choices, .. }: &Definitions) {
        let mut places = HashMap::default();
        for name in prefabs.iter().map(|(name, _)| name).chain(choices.iter().map(|c| &c.name)) {
            if let Some(first) = places.insert(&name.text, name.at) {
                self.progress.report.taken(name.at, "prefab name", &name.text, first);
            }
        }
        // Every prefab starts as an empty placeholder. So a cycle of prefabs finds something to inherit from,
        // and the suggestion for a typo can be any prefab's name.
        let names =
            prefabs.iter().map(|(name, _)| (name.text.as_str().into(), Compiled::default()));
        self.library.prefabs = names.collect();
        for position in order::bases_first(prefabs, &mut self.progress.report) {
            let (Word { text: name, .. }, draft) = &prefabs[position];
            let node = self.compiler().node(draft, None, Some(hash(hash(0, "prefab"), name)), 1);
            let name: Arc<str> = name.as_str().into();
            self.library
                .prefabs
                .insert(name.clone(), Compiled::new(Node { prefab: Some(name), ..node }));
        }
        choices.iter().for_each(|choice| self.compile_choice(choice));
    }

    fn compile_choice(&mut self, ChoiceDraft { name, options }: &ChoiceDraft) {
        let (report, prefabs) = (&mut self.progress.report, &self.library.prefabs);
        let (mut total, mut choice) = (0.0, Vec::new());
        for &(Word { ref text, at }, weight) in options {
            if !prefabs.contains_key(&**text) && !report.incomplete {
                report.unknown(at, "prefab", text, prefabs.keys().map(|name| &**name));
            }
            if !(0.0..=1e18).contains(&weight) {
                report.add(at, format_args!("the weight {weight} is not between 0 and 1e18"));
            } else if weight > 0.0 {
                total += weight;
                choice.push((text.as_str().into(), total));
            }
        }
        if options.iter().all(|&(_, weight)| weight == 0.0) {
            report.add(
                name.at,
                format_args!("the choice {:?} needs an option with a weight", name.text),
            );
        }
        self.library.choices.insert(name.text.as_str().into(), choice);
    }

    /// Builds each scene from the entities of its file. The entities of an included file are inserted at the first
    /// `<include>` of that file.
    fn compile_scenes(&mut self, files: &[SceneFile], roots: Vec<(String, usize)>) {
        let nodes: Vec<_> = files.iter().map(|file| self.compile_entities(file)).collect();
        for (name, root) in roots {
            let mut scene = Node::default();
            let (mut included, mut names) = (HashSet::from_iter([root]), HashMap::default());
            let open =
                |i: usize| (files[i].items.iter(), files[i].includes.iter(), nodes[i].iter());
            let mut path = vec![open(root)];
            while let Some((items, includes, entities)) = path.last_mut() {
                match items.next() {
                    None => drop(path.pop()),
                    Some(Item::Include(_)) => {
                        let file = includes.next().copied().flatten();
                        path.extend(file.filter(|&file| included.insert(file)).map(open));
                    }
                    Some(Item::Entity(draft)) => {
                        scene.children.extend(entities.next().cloned());
                        if let Some(Word { text, at }) = &draft.name
                            && let Some(first) = names.insert(text, *at)
                            && first.file != at.file
                        {
                            self.progress.report.taken(*at, "name", text, first);
                        }
                    }
                }
            }
            scene.finish(Some(hash(hash(0, "scene"), &name)));
            // The scene's own node is not an entity.
            (scene.size.entities, scene.size.depth) =
                (scene.size.entities - 1, scene.size.depth - 1);
            check_size(&mut scene, files[root].start, &mut self.progress.report);
            self.library.scenes.insert(name.into(), Arc::new(scene));
        }
    }

    fn compile_entities(&mut self, file: &SceneFile) -> Vec<Arc<Node>> {
        let mut siblings = Siblings::new(hash(hash(0, "file"), &file.name));
        let mut nodes = Vec::new();
        for item in &file.items {
            if let Item::Entity(draft) = item {
                let definition = siblings.admit(draft, &mut self.progress.report);
                nodes.push(Arc::new(self.compiler().node(draft, None, Some(definition), 1)));
            }
        }
        nodes
    }

    fn compiler(&mut self) -> Compiler<'_> {
        let Library { types, prefabs, .. } = &self.library;
        Compiler { types, prefabs, progress: &mut self.progress }
    }
}
