//! Turns bytes into a script that hands any value to any function of the space, and runs it. The fuzz
//! target `script` uses this too.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use spaces_ecs::prefab::Content;
use spaces_ecs::prelude::*;
use spaces_ecs::script::{Behaviour, Scripts, run_scripts};

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Bag {
    n: f32,
    small: u8,
    text: String,
    at: [f32; 3],
    friend: Option<Entity>,
    items: Vec<Entity>,
    prices: BTreeMap<String, i64>,
    mood: Mood,
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(sparse, tracked)]
enum Mood {
    #[default]
    Calm,
    Angry(Entity),
}

const SCENE: &str = r#"<scene>
  <component name="Health"><field name="n" type="int"/><field name="text" type="key"/></component>
  <prefab name="Rat"><Bag/><Health/><Behaviour script="a.luau"/><entity name="tail"/></prefab>
</scene>"#;

/// In these, `E` stands for an entity, `C` for a component, `F` for a field and `V` for any value.
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "a = V", "b = V", "e = E", "E.C = V", "E.C = { F = V }", "E.C.F = V", "E.Bag.F = V", "E.C = nil",
    "E:despawn()", "E:emit('poke', V)", "E:emit('bag', V)", "E:emit(V, V)", "E:set_parent(E)",
    "E:set_parent(V)", "E:set_name(V)", "E:post(V)", "E:call(V, V)", "space:broadcast('poke', V)",
    "e = space:spawn('Rat')", "e = space:spawn(V, V)", "e = space:spawn(nil, { C = V })", "a[V] = V",
    "rawset(a, V, V)", "setmetatable(a, V)", "table.clear(a)", "a = table.clone(a)", "self.get(V, V)",
    "space.spawn(V, V)", "a = tostring(E)", "error(V)",
];
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "nil", "true", "0", "-1", "0.5", "255", "2^53", "1e300", "0/0", "''", "'tail'", "'../x'", "'Calm'",
    "'\\255'", "'C'", "string.rep('é', 600)", "vector.one", "a", "b", "E", "E", "{}", "{ V }", "{ V, V, V }",
    "{ F = V }", "{ [V] = V }", "{ Angry = V }", "E.C", "E.C.F", "E:get('C')", "E:children()", "E:path()",
    "E:name()", "E:prefab()", "E:alive()", "space", "space:query('C')", "math.random(9)", "print",
];
const ENTITIES: &[&str] = &[
    "self",
    "self",
    "self",
    "e",
    "e",
    "e:parent()",
    "self:find('tail')",
    "space:query()[1]",
    "space:find(V)",
    "(V)",
];
const COMPONENTS: &[&str] = &["Bag", "Bag", "Mood", "Health", "Behaviour", "Name", "Children"];
const FIELDS: &[&str] = &["n", "small", "text", "at", "friend", "items", "prices", "mood", "value"];

/// The most bytes that count, which also bounds the depth of an expression.
const MOST: usize = 600;

fn expand(choices: &[&str], dice: &mut impl Iterator<Item = u8>, text: &mut String) {
    let choice = choices[usize::from(dice.next().unwrap_or(0)) % choices.len()];
    let mut letters = choice.chars().peekable();
    while let Some(letter) = letters.next() {
        match (letter, letters.peek().is_some_and(char::is_ascii_lowercase)) {
            ('E', false) => expand(ENTITIES, dice, text),
            ('C', false) => expand(COMPONENTS, dice, text),
            ('F', false) => expand(FIELDS, dice, text),
            ('V', false) => expand(VALUES, dice, text),
            _ => text.push(letter),
        }
    }
}

/// Returns how many statements ran without an error.
pub fn run(bytes: &[u8]) -> u32 {
    let (mut dice, mut body) = (bytes.iter().copied().take(MOST).peekable(), String::new());
    while dice.peek().is_some() {
        body += "if pcall(function() ";
        expand(STATEMENTS, &mut dice, &mut body);
        body += " end) then passed += 1 end\n";
    }
    let script = format!(
        "function on_poke(self, event) self.Bag.mood = event end
         function on_despawn(self) space:spawn(nil, {{ Bag = self.Bag }}) end
         function on_step(self) local a, b, e, passed = {{}}, 1, self, 0\n{body} print(passed) end"
    );
    let types = Types::new().with::<Bag>().with::<Mood>();
    let mut content =
        Content::embedded([("a.luau", script.as_str()), ("scene.xml", SCENE)], &types);
    let passed = Arc::new(AtomicU32::new(0));
    let count = passed.clone();
    let scripts = Scripts::new(&mut content)
        .event::<Bag>("bag")
        .limits(|limits| (limits.space_budget, limits.entities) = (200_000, 60))
        .on_print(move |line| {
            _ = count.fetch_add(line.rsplit(' ').next().unwrap().parse().unwrap_or(0), Relaxed)
        });
    // Luau refuses an expression that is nested too deeply.
    if content.load(["scene.xml"]).is_err() {
        return 0;
    }
    let mut space = Space::new("stage");
    space.install(&scripts.plugin());
    content.factory().spawn(&mut space, "Rat").unwrap();
    space.spawn(Behaviour::new("a.luau"));

    let schedule = Schedule::new().with(run_scripts);
    schedule.run([&mut space], 0.5).unwrap();
    let mut replay = space.fork().unwrap();
    let [first, second] = [&mut space, &mut replay].map(|space| {
        schedule.run([&mut *space], 0.5).unwrap();
        space.validate();
        space.checksum().unwrap()
    });
    assert_eq!(first, second, "{script}");
    passed.load(Relaxed)
}
