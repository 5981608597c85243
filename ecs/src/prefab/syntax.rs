//! The grammar of a scene file: from XML elements to *drafts*, the definitions as written, before any name is looked
//! up. Values stay text, since only their component's type can say what they mean.

use ahash::HashSet;
use roxmltree::{Attribute, Node};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::draft::{ChoiceDraft, Definitions, Item, Places, Prefab, Setting, TypeDraft, Word};
use super::report::{At, Report};
use super::{limits, xml};
use crate::{Entity, Key, TargetDeath, Value, ValueError};

/// The reserved element names, which no component may have.
pub(super) const KEYWORDS: [&str; 5] = ["entity", "prefab", "component", "include", "choice"];

/// Makes a field's default from its text, if it has one.
type Kind = fn(Option<&str>) -> Result<Value, ValueError>;

const KINDS: [(&str, Kind); 7] = [
    ("bool", default::<bool>),
    ("int", default::<i64>),
    ("float", default::<f64>),
    ("string", default::<String>),
    ("vec3", default::<[f32; 3]>),
    ("key", default::<Key>),
    ("entity", default::<Entity>),
];

fn default<T: Default + Serialize + DeserializeOwned>(
    text: Option<&str>,
) -> Result<Value, ValueError> {
    Value::of(&text.map_or(Ok(T::default()), |text| Value::from(text).to())?)
}

/// Reads the file whose text begins at `start`. Its definitions go to `definitions`.
pub(super) fn read(
    text: &str,
    start: At,
    definitions: &mut Definitions,
    report: &mut Report,
) -> Vec<Item> {
    // XML forbids blank lines before its declaration, but people leave them.
    let trimmed = text.trim_start();
    let start = At { offset: (text.len() - trimmed.len()) as u32, ..start };
    let mut reader = Reader { start, report };
    match xml::parse(trimmed) {
        Ok(document) => reader.scene(document.root_element(), definitions),
        Err((offset, cause)) => {
            reader.report.add(reader.at(offset), cause);
            reader.report.incomplete = true;
            Vec::new()
        }
    }
}

struct Reader<'r> {
    start: At,
    report: &'r mut Report,
}

impl Reader<'_> {
    fn scene(&mut self, root: Node, definitions: &mut Definitions) -> Vec<Item> {
        let mut items = Vec::new();
        if tag(root) != "scene" {
            let cause = format_args!("the root element is <{}>; expected <scene>", tag(root));
            self.report.add(self.place(root), cause);
            self.report.incomplete = true;
            return items;
        }
        if let Some(format) = root.attribute("format").filter(|format| format.trim() != "1") {
            let cause = format_args!("the file has format \"{format:.40}\"; this program reads 1");
            self.report.add(self.place(root), cause);
            self.report.incomplete = true;
            return items;
        }
        let added = definitions.elements.iter().map(String::as_str);
        let allowed = Vec::from_iter(KEYWORDS.into_iter().chain(["extern"]).chain(added));
        for node in self.elements(root, &allowed) {
            match tag(node) {
                "include" => {
                    let [file] = self.attributes(node, ["file"]);
                    self.elements(node, &[]);
                    items.extend(self.required(node, "file", file).map(Item::Include));
                }
                "component" => definitions.types.extend(self.component(node)),
                "choice" => definitions.choices.extend(self.choice(node)),
                "prefab" => {
                    let mut prefab = self.entity(node, "extends", 1);
                    let name = self.required(node, "name", prefab.name.take());
                    definitions.prefabs.extend(name.map(|name| (name, prefab)));
                }
                "entity" => items.push(Item::Entity(self.entity(node, "prefab", 1))),
                "extern" => {
                    let [names] = self.attributes(node, ["components"]);
                    self.elements(node, &[]);
                    let names = self.required(node, "components", names).unwrap_or_default().text;
                    let names = names.split(|letter: char| letter == ',' || letter.is_whitespace());
                    definitions.external.extend(names.map(String::from));
                }
                name => {
                    let element = Word { text: name.into(), at: self.place(node) };
                    definitions.others.push((element, self.value(node, 1).0));
                }
            }
        }
        items
    }

    fn component(&mut self, node: Node) -> Option<TypeDraft> {
        const DEATHS: [(&str, TargetDeath); 2] =
            [("remove", TargetDeath::Remove), ("despawn", TargetDeath::Despawn)];
        let [name, relation] = self.attributes(node, ["name", "relation"]);
        let relation = relation.map(|word| {
            let known = DEATHS.iter().find(|(name, _)| word.text.eq_ignore_ascii_case(name));
            if known.is_none() {
                self.report.unknown(
                    word.at,
                    "kind of relation",
                    &word.text,
                    DEATHS.map(|(name, _)| name),
                );
            }
            known.unwrap_or(&DEATHS[0]).1
        });
        let fields = self.elements(node, &["field"]);
        let fields = fields.into_iter().filter_map(|field| self.field(field)).collect();
        Some(TypeDraft { name: self.required(node, "name", name)?, fields, relation })
    }

    fn field(&mut self, node: Node) -> Option<(Word, Value)> {
        let [name, kind, default] = self.attributes(node, ["name", "type", "default"]);
        self.elements(node, &[]);
        let kind = self.required(node, "type", kind).and_then(|word| {
            let known = KINDS.iter().find(|(name, _)| word.text.eq_ignore_ascii_case(name));
            if known.is_none() {
                self.report.unknown(word.at, "field type", &word.text, KINDS.map(|(name, _)| name));
            }
            known.map(|&(_, kind)| kind)
        });
        // A field whose type is invalid is treated as a string, so that its uses are not reported as mistakes too.
        let kind = kind.unwrap_or(self::default::<String>);
        // This reads the attribute again because `default` was trimmed, and a string must keep its spaces.
        let default = kind(node.attribute("default")).or_else(|error| {
            self.report.add(default.unwrap_or_default().at, error);
            kind(None)
        });
        Some((self.required(node, "name", name)?, default.ok()?))
    }

    fn choice(&mut self, node: Node) -> Option<ChoiceDraft> {
        let [name] = self.attributes(node, ["name"]);
        let mut options = Vec::new();
        for option in self.elements(node, &["option"]) {
            let [prefab, weight] = self.attributes(option, ["prefab", "weight"]);
            self.elements(option, &[]);
            let weight = weight.and_then(|Word { text, at }| {
                Value::Text(text).to().map_err(|error| self.report.add(at, error)).ok()
            });
            let prefab = self.required(option, "prefab", prefab);
            options.extend(prefab.map(|prefab| (prefab, weight.unwrap_or(1.0))));
        }
        Some(ChoiceDraft { name: self.required(node, "name", name)?, options })
    }

    /// An `<entity>` or a `<prefab>`, which differ in the attribute that names their base.
    fn entity(&mut self, node: Node, base: &str, depth: u32) -> Prefab {
        let [name, base] = self.attributes(node, ["name", base]);
        let mut entity = Prefab { at: self.place(node), name, base, ..Prefab::default() };
        self.refuse_text(node);
        for child in self.nested(node, depth) {
            match tag(child) {
                "entity" => entity.children.push(self.entity(child, "prefab", depth + 1)),
                name if KEYWORDS.contains(&name) => {
                    let cause = format_args!("<{name}> belongs directly inside <scene>");
                    self.report.add(self.place(child), cause);
                }
                name => {
                    let component = Word { text: name.into(), at: self.place(child) };
                    let (value, places) = match self.value(child, depth + 1) {
                        // An empty element such as `<Health/>` sets no field. It does not mean an empty text.
                        (Value::Text(text), none) if text.is_empty() => {
                            (Value::Struct(Vec::new()), none)
                        }
                        written => written,
                    };
                    entity.settings.push(Setting::Fields { component, value, places });
                }
            }
        }
        entity
    }

    /// The value that an element stands for: its text, a list of `<item>`s, `<none/>`, or else its
    /// attributes and child elements as fields.
    fn value(&mut self, node: Node, depth: u32) -> (Value, Places) {
        let children: Vec<Node> = self.nested(node, depth).collect();
        let has_attributes = plain_attributes(node).next().is_some();
        if !has_attributes && children.is_empty() {
            let text: String =
                node.children().filter(Node::is_text).flat_map(|t| t.text()).collect();
            return (text.trim().into(), Places::default());
        }
        self.refuse_text(node);
        if !has_attributes && matches!(children[..], [only] if tag(only) == "none") {
            return (Value::None, Places::default());
        }
        let is_list = !has_attributes && children.iter().all(|&child| tag(child) == "item");
        let (mut fields, mut places) = (Vec::new(), Vec::new());
        for attribute in plain_attributes(node) {
            fields.push((attribute.name(), Value::from(attribute.value())));
            places.push((self.at(attribute.range().start), Places::default()));
        }
        // The XML parser has already checked that no attribute is repeated.
        let mut names = HashSet::default();
        if !children.is_empty() {
            names.extend(fields.iter().map(|&(name, _)| name));
        }
        for child in children {
            if !is_list && !names.insert(tag(child)) {
                let cause =
                    format_args!("{:?} is given twice; a list is made of <item>s", tag(child));
                self.report.add(self.place(child), cause);
                continue;
            }
            let (value, inside) = self.value(child, depth + 1);
            fields.push((tag(child), value));
            places.push((self.place(child), inside));
        }
        if is_list {
            return (
                Value::List(fields.into_iter().map(|(_, item)| item).collect()),
                Places(places),
            );
        }
        let fields = fields.into_iter().map(|(name, value)| (name.to_owned(), value));
        (Value::from_fields(fields), Places(places))
    }

    /// The child elements of an element at `depth`, unless they are too deep.
    fn nested<'a, 'x>(
        &mut self,
        node: Node<'a, 'x>,
        depth: u32,
    ) -> impl Iterator<Item = Node<'a, 'x>> + use<'a, 'x> {
        let allowed = depth < limits::DEPTH;
        if !allowed && let Some(child) = plain_elements(node).next() {
            let cause = format_args!("elements are nested more than {} deep", limits::DEPTH);
            self.report.add(self.place(child), cause);
        }
        plain_elements(node).take(if allowed { usize::MAX } else { 0 })
    }

    /// The child elements with one of the `allowed` names. Anything else is a mistake.
    fn elements<'a, 'x>(&mut self, node: Node<'a, 'x>, allowed: &[&str]) -> Vec<Node<'a, 'x>> {
        self.refuse_text(node);
        let children = plain_elements(node);
        let (known, unknown): (_, Vec<_>) = children.partition(|&c| allowed.contains(&tag(c)));
        for child in unknown {
            self.report.unknown(self.place(child), "element", tag(child), allowed.iter().copied());
        }
        known
    }

    /// The attributes with these names, trimmed. Any other is a mistake.
    fn attributes<const N: usize>(&mut self, node: Node, names: [&str; N]) -> [Option<Word>; N] {
        let mut found = [const { None }; N];
        for attribute in plain_attributes(node) {
            let at = self.at(attribute.range().start);
            match names.iter().position(|&name| name == attribute.name()) {
                Some(i) => found[i] = Some(Word { text: attribute.value().trim().into(), at }),
                None => self.report.unknown(at, "attribute", attribute.name(), names),
            }
        }
        found
    }

    fn required(&mut self, node: Node, name: &str, word: Option<Word>) -> Option<Word> {
        let word = word.filter(|word| !word.text.is_empty());
        if word.is_none() {
            self.report.add(self.place(node), format_args!("<{}> needs a {name:?}", tag(node)));
        }
        word
    }

    fn refuse_text(&mut self, node: Node) {
        for child in node.children().filter(Node::is_text) {
            let written = child.text().unwrap_or_default();
            if !written.trim().is_empty() {
                let source = &child.document().input_text()[child.range()];
                let at = self.at(child.range().end - source.trim_start().len());
                let cause =
                    format_args!("stray text \"{:.40}\" in <{:.64}>", written.trim(), tag(node));
                self.report.add(at, cause);
            }
        }
    }

    fn place(&self, node: Node) -> At {
        self.at(node.range().start)
    }

    fn at(&self, offset: usize) -> At {
        At { offset: self.start.offset + offset as u32, ..self.start }
    }
}

fn tag<'x>(node: Node<'_, 'x>) -> &'x str {
    node.tag_name().name()
}

/// The child elements, except those in another XML namespace than their parent's, which are meant for other tools.
fn plain_elements<'a, 'x>(node: Node<'a, 'x>) -> impl Iterator<Item = Node<'a, 'x>> {
    let namespace = |node: &Node<'a, 'x>| node.tag_name().namespace().filter(|uri| !uri.is_empty());
    let own = namespace(&node);
    node.children().filter(Node::is_element).filter(move |c| [None, own].contains(&namespace(c)))
}

/// The attributes, except those in another XML namespace than their element's, which are meant for other tools.
fn plain_attributes<'a, 'x>(node: Node<'a, 'x>) -> impl Iterator<Item = Attribute<'a, 'x>> {
    let own = node.tag_name().namespace();
    node.attributes().filter(move |a| a.namespace().is_none() || a.namespace() == own)
}
