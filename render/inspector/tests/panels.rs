//! Drives the panels with a pointer and a keyboard, as a user does, in a window of 1280 × 720.

use egui::{Context, Event, Key, Modifiers, PointerButton, Pos2, RawInput, Rect, Shape, vec2};
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::{Component, Entity, Name, Query, Schedule, Space, Types};
use spaces_ecs::save::Loader;
use spaces_inspector::Inspector;

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Health {
    hp: i32,
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct AComponentWithARatherLongName {
    rotation_of_the_left_shoulder_joint: [f32; 4],
    inside: Vec<Vec<(String, [f32; 3])>>,
}

struct Desk {
    context: Context,
    inspector: Inspector,
    space: Space,
    types: Types,
    /// Each piece of text on the screen, where it is, and what it is clipped to.
    texts: Vec<(String, Rect, Rect)>,
}

const SCREEN: Rect = Rect { min: Pos2::ZERO, max: Pos2::new(1280.0, 720.0) };

impl Desk {
    fn new() -> Self {
        let mut space = Space::new("yard");
        for (name, hp) in [("troll", 77), ("cart", 5)] {
            let entity = space.spawn(Health { hp });
            space.set_name(entity, name).unwrap();
        }
        let types = Types::new().with::<Health>().with::<AComponentWithARatherLongName>();
        let mut desk = Self {
            context: Context::default(),
            inspector: Inspector::new(),
            space,
            types,
            texts: Vec::new(),
        };
        desk.context.all_styles_mut(|style| style.animation_time = 0.0);
        desk.frames([]);
        desk
    }

    /// A frame for each event, and a few for the layout to settle.
    fn frames(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events.into_iter().map(Some).chain([None, None, None]) {
            let input = RawInput {
                screen_rect: Some(SCREEN),
                events: event.into_iter().collect(),
                ..RawInput::default()
            };
            let mut output = self
                .context
                .run_ui(input, |ui| _ = self.inspector.show(ui, &mut self.space, &self.types));
            output.textures_delta.clear();
            let text = |clipped: &egui::epaint::ClippedShape| match &clipped.shape {
                Shape::Text(text) => Some((
                    text.galley.text().to_owned(),
                    text.visual_bounding_rect(),
                    clipped.clip_rect,
                )),
                _ => None,
            };
            self.texts = output.shapes.iter().filter_map(text).collect();
        }
    }

    #[track_caller]
    fn find(&self, start: &str) -> Pos2 {
        let found = self
            .texts
            .iter()
            .find(|shown| shown.0 == start)
            .or(self.texts.iter().find(|shown| shown.0.starts_with(start)));
        found
            .unwrap_or_else(|| {
                panic!(
                    "{start:?} is not among {:?}",
                    Vec::from_iter(self.texts.iter().map(|shown| &shown.0))
                )
            })
            .1
            .center()
    }

    fn shows(&self, part: &str) -> bool {
        self.texts.iter().any(|shown| shown.0.contains(part))
    }

    #[track_caller]
    fn click(&mut self, text: &str) {
        let at = self.find(text);
        self.frames([Event::PointerMoved(at), button(at, true), button(at, false)]);
    }

    #[track_caller]
    fn retype(&mut self, old: &str, new: &str) {
        let key = |key, modifiers| Event::Key {
            key,
            physical_key: None,
            pressed: true,
            repeat: false,
            modifiers,
        };
        self.click(old);
        self.frames([
            key(Key::A, Modifiers::COMMAND),
            Event::Text(new.into()),
            key(Key::Enter, Modifiers::NONE),
        ]);
    }

    fn troll(&self) -> Entity {
        self.space.find("/troll").unwrap()
    }
}

fn button(pos: Pos2, pressed: bool) -> Event {
    Event::PointerButton {
        pos,
        button: PointerButton::Primary,
        pressed,
        modifiers: Modifiers::NONE,
    }
}

#[test]
fn every_edit_is_made_and_undone_and_redone() {
    let mut desk = Desk::new();
    desk.click("troll");
    type Step = (fn(&mut Desk), fn(&Space) -> bool);
    let steps: [Step; 8] = [
        (
            |desk| ["Add a", "AComponent"].into_iter().for_each(|text| desk.click(text)),
            |space| space.view::<&AComponentWithARatherLongName>().count() == 1,
        ),
        (
            |desk| desk.click("Remove"),
            |space| space.view::<&AComponentWithARatherLongName>().is_empty(),
        ),
        (
            |desk| {
                let [from, on, to] = [0.0, 20.0, 40.0].map(|by| desk.find("77") + vec2(by, 0.0));
                desk.frames([
                    Event::PointerMoved(from),
                    button(from, true),
                    Event::PointerMoved(on),
                    Event::PointerMoved(to),
                    button(to, false),
                ]);
            },
            |space| space.view::<&Health>().iter().any(|health| health.hp > 80),
        ),
        (
            |desk| ["Reparent", "cart"].into_iter().for_each(|text| desk.click(text)),
            |space| space.find("/cart/troll").is_ok(),
        ),
        (|desk| desk.click("Unparent"), |space| space.find("/troll").is_ok()),
        (
            |desk| desk.click("Spawn child"),
            |space| space.children(space.find("/troll").unwrap()).unwrap().len() == 1,
        ),
        (|desk| desk.click("Despawn"), |space| space.len() == 2),
        (|desk| desk.click("Spawn"), |space| space.len() == 3),
    ];
    let mut states = vec![desk.space.checksum().unwrap()];
    for (number, (act, is_done)) in steps.into_iter().enumerate() {
        act(&mut desk);
        assert!(is_done(&desk.space), "step {number}");
        states.push(desk.space.checksum().unwrap());
    }
    let (back, forth) = (
        states.iter().rev().skip(1).map(|state| ("Undo", state)),
        states.iter().skip(1).map(|state| ("Redo", state)),
    );
    for (button, &state) in back.chain(forth) {
        desk.click(button);
        assert_eq!(desk.space.checksum().unwrap(), state, "{button}");
    }
}

#[test]
fn it_searches_saves_and_says_why_an_edit_is_refused() {
    let (mut desk, folder) = (Desk::new(), tempfile::tempdir().unwrap());
    desk.retype("name, component", "TRO");
    assert!(desk.shows("troll") && !desk.shows("cart"));
    desk.retype("TRO", "health");
    assert!(desk.shows("troll") && desk.shows("cart"));

    let path = folder.path().join("kept.save");
    desk.retype("yard.save", path.to_str().unwrap());
    desk.click("Save");
    let saved = Loader::new(&desk.types).load_file(&path).unwrap().into_space().unwrap();
    assert_eq!(saved.view::<&Name>().count(), 2);

    let (troll, cart) = (desk.troll(), desk.space.find("/cart").unwrap());
    desk.space.set_parent(cart, troll).unwrap();
    ["troll", "Reparent", "cart"].into_iter().for_each(|text| desk.click(text));
    assert!(desk.shows("its own ancestor"));
}

#[test]
fn the_search_box_runs_queries_and_shows_their_mistakes() {
    let mut desk = Desk::new();
    desk.retype("name, component", "Health.hp < 10");
    assert!(desk.shows("1 found: $this") && desk.shows("cart") && !desk.shows("troll"));
    desk.click("cart");
    desk.retype("Health.hp < 10", "Health($other), $other != $picked");
    assert!(desk.shows("1 found: $other $picked") && desk.shows("troll"));
    desk.retype("Health($other)", "Helth($a)");
    assert!(desk.shows(r#"column 1: no component is named "Helth"; did you mean "Health"?"#));
}

#[test]
fn it_asks_before_it_overwrites_a_file() {
    let (mut desk, folder) = (Desk::new(), tempfile::tempdir().unwrap());
    let [path, other] = ["notes", "other"].map(|name| folder.path().join(name));
    [&path, &other].into_iter().for_each(|path| std::fs::write(path, "dear diary").unwrap());
    let is_intact = |path| std::fs::read(path).unwrap() == b"dear diary";
    desk.retype("yard.save", other.to_str().unwrap());
    desk.click("Save");
    desk.click("Cancel");
    assert!(is_intact(&other) && !desk.shows("Overwrite"));

    desk.click("Save");
    assert!(is_intact(&other) && desk.shows("exists already"));
    desk.retype(other.to_str().unwrap(), path.to_str().unwrap());
    assert!(!desk.shows("Overwrite"), "the question was about another file");

    desk.click("Save");
    desk.click("Overwrite");
    assert!(is_intact(&other) && Loader::new(&desk.types).load_file(&path).is_ok());
}

#[test]
fn it_steps_one_frame_and_shows_times_and_memory_with_nothing_clipped() {
    fn heal(mut all: Query<&mut Health>) {
        all.for_each(|health| health.hp += 1);
    }
    let (mut desk, schedule) = (Desk::new(), Schedule::new().with(heal).timed());
    assert!(desk.inspector.take_step());
    desk.click("Step");
    assert_eq!([(); 2].map(|()| desk.inspector.take_step()), [true, false]);
    schedule.run([&mut desk.space], 0.1).unwrap();
    desk.inspector.note_times(&schedule);

    let inside = vec![vec![("a text of some length, as in a dialogue".into(), [-12345.678; 3])]];
    let wide = AComponentWithARatherLongName {
        rotation_of_the_left_shoulder_joint: [-12345.678; 4],
        inside,
    };
    desk.space.insert(desk.troll(), wide).unwrap();
    ["troll", "Tables", "Systems"].into_iter().for_each(|text| desk.click(text));
    assert!(desk.shows("heal") && desk.shows("1 × Health, Name") && desk.shows("-12345"));
    // The text field's long contents are left out of the check, since a single-line field scrolls sideways and clips
    // its text by design.
    for (text, place, clip) in
        desk.texts.iter().filter(|shown| !shown.0.starts_with("a text") && shown.1.is_positive())
    {
        assert!(
            clip.intersect(SCREEN).expand(1.0).contains_rect(*place),
            "{text:?} at {place} is outside {clip}"
        );
    }
}
