//! Random scene files, and random edits to them.

use spaces_ecs::Random;
use spaces_ecs::rand::RngExt;
use spaces_ecs::rand::seq::{IndexedRandom, SliceRandom};

use super::*;

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(relation)]
struct Likes {
    all: Vec<Entity>,
    much: u8,
}

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(relation = "despawn", requires(Transform))]
struct Owner(Entity);

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(relation)]
struct Guards {
    ward: Option<Entity>,
    post: Entity,
}

#[derive(Component, Clone, Serialize, Deserialize)]
#[serde(tag = "is")]
enum Sign {
    Road { miles: u8 },
    Inn { beds: u8, open: bool },
}

pub fn all_types() -> Types {
    types().with::<Likes>().with::<Owner>().with::<Guards>().with::<Sign>()
}

pub const PREFABS: [&str; 4] = ["P0", "P1", "P2", "P3"];
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const PATHS: [&str; 12] =
    ["/a", "/b", "/c", "/d", "/a/b", "/b/a", "../a", "../b", "..", "a", ".", "/nowhere"];

/// The versions of each type that the files define.
const TYPES: [&[&str]; 3] = [
    &[
        "<component name='Health'><field name='hp' type='int' default='10'/></component>",
        "<component name='Health'><field name='hp' type='int' default='7'/></component>",
        "<component name='Health'><field name='hp' type='float'/><field name='regen' type='int' default='1'/></component>",
        "<component name='Health'><field name='regen' type='string' default='slow'/><field name='hp' type='int'/></component>",
    ],
    &[
        "<component name='Dock' relation='remove'><field name='port' type='entity'/><field name='fee' type='int'/></component>",
        "<component name='Dock' relation='despawn'><field name='port' type='entity'/><field name='fee' type='int'/></component>",
        "<component name='Dock' relation='remove'><field name='fee' type='float' default='2'/><field name='port' type='entity'/></component>",
    ],
    &[
        "<component name='Mark'><field name='to' type='key'/><field name='seen' type='entity'/></component>",
        "<component name='Mark'><field name='to' type='string' default='x'/><field name='seen' type='entity'/></component>",
    ],
];

/// The ways to write each component. `@` stands for a path, and `#` for a number.
const COMPONENTS: [&[&str]; 13] = [
    &["<Health/>", "<Health hp='#'/>"],
    &["<Dock port='@'/>", "<Dock port='@' fee='#'/>", "<Dock fee='#'/>"],
    &["<Mark/>", "<Mark to='@'/>"],
    &["<Likes all='@ @' much='#'/>", "<Likes all='@'/>", "<Likes much='#'/>"],
    &["<Owner>@</Owner>"],
    &["<Guards ward='@'/>", "<Guards ward='@' post='@'/>", "<Guards><ward><none/></ward></Guards>"],
    &["<Speed>#</Speed>"],
    &["<Moody/>"],
    &["<Mood>Angry</Mood>", "<Mood><Fleeing speed='#' seconds='#'/></Mood>"],
    &["<Transform translation='# 0 #'/>"],
    &[
        "<Brain home='@'><loot fur='#'/></Brain>",
        "<Brain><loot gem='#'/><senses sight='#'/></Brain>",
    ],
    &["<Sign is='Road' miles='#'/>", "<Sign is='Inn' beds='#' open='yes'/>"],
    &["<spaces.Disabled/>"],
];

fn pick<T: Copy>(random: &mut Random, options: &[T]) -> T {
    *options.choose(random).unwrap()
}

/// An `<entity>`, a `<prefab>`, or the entities of a file.
#[derive(Clone, Default)]
struct Element {
    name: Option<&'static str>,
    base: Option<&'static str>,
    /// Each with its position in [`COMPONENTS`].
    components: Vec<(usize, String)>,
    children: Vec<Element>,
}

impl Element {
    /// `bases` are the prefabs that it may use.
    fn random(random: &mut Random, bases: &[&'static str]) -> Self {
        let mut element = Self::default();
        element.rename(random);
        element.rebase(random, bases);
        (0..random.random_range(0..3)).for_each(|_| element.write_component(random));
        if random.random_ratio(1, 4) {
            element.adopt(Self::random(random, bases), random);
        }
        element
    }

    fn rename(&mut self, random: &mut Random) {
        self.name = random.random_ratio(3, 4).then(|| pick(random, &NAMES));
    }

    fn rebase(&mut self, random: &mut Random, bases: &[&'static str]) {
        self.base = if random.random_ratio(1, 3) { bases.choose(random).copied() } else { None };
    }

    fn write_component(&mut self, random: &mut Random) {
        let kind = random.random_range(0..COMPONENTS.len());
        let form = pick(random, COMPONENTS[kind]);
        let text = form.chars().map(|letter| match letter {
            '@' => pick(random, &PATHS).to_owned(),
            '#' => random.random_range(1..4).to_string(),
            _ => letter.to_string(),
        });
        let text = text.collect();
        match self.components.iter_mut().find(|(own, _)| *own == kind) {
            Some((_, old)) => *old = text,
            None => self.components.push((kind, text)),
        }
    }

    /// Adds a child at some position, in place of any of its name.
    fn adopt(&mut self, child: Self, random: &mut Random) {
        self.children.retain(|other| other.name.is_none() || other.name != child.name);
        self.children.insert(random.random_range(0..=self.children.len()), child);
    }

    fn take_child(&mut self, random: &mut Random) -> Option<Self> {
        let count = self.children.len();
        (count > 0).then(|| self.children.remove(random.random_range(0..count)))
    }

    /// This element, or one below it.
    fn descend(&mut self, random: &mut Random) -> &mut Self {
        if self.children.is_empty() || random.random_ratio(2, 5) {
            return self;
        }
        let position = random.random_range(0..self.children.len());
        self.children[position].descend(random)
    }

    fn entities(elements: &[Self]) -> String {
        elements.iter().map(|element| element.text("entity", element.name, "prefab")).collect()
    }

    fn text(&self, tag: &str, name: Option<&str>, base_attribute: &str) -> String {
        let name = name.map(|name| format!(" name='{name}'")).unwrap_or_default();
        let base = self.base.map(|base| format!(" {base_attribute}='{base}'")).unwrap_or_default();
        let components: String = self.components.iter().map(|(_, text)| &**text).collect();
        format!("<{tag}{name}{base}>{components}{}</{tag}>\n", Self::entities(&self.children))
    }
}

/// `a.xml`, which has the definitions, and `b.xml`, which it may include.
#[derive(Clone, Default)]
pub struct Files {
    /// The prefabs, each of which may use those before it, and then the two files.
    trees: [Element; PREFABS.len() + 2],
    include_at: Option<usize>,
    type_versions: [usize; TYPES.len()],
}

impl Files {
    /// Makes one edit. The result may have a mistake, such as a name that is in both files.
    pub fn edit(&mut self, random: &mut Random) {
        let tree = pick(random, &[0, 1, 2, 3, 4, 4, 4, 4, 5, 5]);
        let bases = &PREFABS[..tree.min(PREFABS.len())];
        let element = self.trees[tree].descend(random);
        match random.random_range(0..16) {
            0..=3 => element.adopt(Element::random(random, bases), random),
            4 => drop(element.take_child(random)),
            5 | 6 => element.write_component(random),
            7 => {
                element.components.shuffle(random);
                element.components.pop();
            }
            8 => element.children.shuffle(random),
            9 => element.rebase(random, bases),
            10 => {
                if let Some(mut child) = element.take_child(random) {
                    child.rename(random);
                    element.adopt(child, random);
                }
            }
            11 | 12 => {
                if let Some(child) = element.take_child(random) {
                    let to = random.random_range(tree.min(PREFABS.len())..self.trees.len());
                    self.trees[to].descend(random).adopt(child, random);
                }
            }
            13 => self.include_at = random.random_ratio(3, 4).then(|| random.random_range(0..4)),
            14 => self.replace_paths(pick(random, &PATHS), pick(random, &PATHS)),
            _ => {
                let ty = random.random_range(0..TYPES.len());
                self.type_versions[ty] = random.random_range(0..TYPES[ty].len());
            }
        }
    }

    fn replace_paths(&mut self, old: &str, new: &str) {
        let mut pending = Vec::from_iter(&mut self.trees);
        while let Some(element) = pending.pop() {
            for (_, text) in &mut element.components {
                *text = text.replace(&format!("'{old}'"), &format!("'{new}'"));
            }
            pending.extend(&mut element.children);
        }
    }

    /// The name and the text of each file.
    pub fn texts(&self) -> [(&'static str, String); 2] {
        let [prefabs @ .., main, included] = &self.trees;
        let types = TYPES.iter().zip(self.type_versions).map(|(versions, at)| versions[at]);
        let mut text: String = types.collect();
        for (prefab, name) in prefabs.iter().zip(PREFABS) {
            text += &prefab.text("prefab", Some(name), "extends");
        }
        let (before, after) =
            main.children.split_at(self.include_at.unwrap_or(0).min(main.children.len()));
        let include = if self.include_at.is_some() { "<include file='b.xml'/>" } else { "" };
        let [before, after, included] = [before, after, &included.children].map(Element::entities);
        [
            ("a.xml", format!("<scene>{text}{before}{include}{after}</scene>")),
            ("b.xml", format!("<scene>{included}</scene>")),
        ]
    }

    /// The content that a fresh start has, unless a name is in both files.
    pub fn load(&self) -> Option<Content> {
        let mut content = Content::embedded(self.texts(), &all_types());
        let Err(error) = content.load(["a.xml"]) else { return Some(content) };
        let is_expected = |line: &str| line.contains("the name") && line.contains("is taken");
        assert!(error.to_string().lines().all(is_expected), "{error}");
        None
    }

    /// These files after `count` edits at once, and their content. Edits that make a mistake are drawn again.
    pub fn edited(&self, count: usize, random: &mut Random) -> (Self, Content) {
        loop {
            let mut files = self.clone();
            (0..count).for_each(|_| files.edit(random));
            if let Some(content) = files.load() {
                return (files, content);
            }
        }
    }
}
