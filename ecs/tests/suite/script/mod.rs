//! Scripts, each test with a stage of its own.

mod api;
mod backlog;
mod boundary;
mod constants;
mod containment;
mod director;
mod host;
mod lifetime;
mod loading;
mod reload;
mod replay;
mod serde_kinds;
mod timers;

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use spaces_ecs::prefab::Content;
use spaces_ecs::prelude::*;
use spaces_ecs::script::{Behaviour, ScriptError, Scripts, run_scripts};
use spaces_ecs::{ComponentType, Error, Value};

#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Count {
    n: f64,
}

#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Hit {
    damage: u32,
    by: Option<Entity>,
}

#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Dawn {
    day: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Mood {
    #[default]
    Calm,
    Angry {
        at: String,
    },
}

#[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Mind {
    mood: Mood,
    home: [f32; 3],
    marks: Vec<f32>,
    friend: Entity,
    seed: u64,
}

const SCENE: &str = r#"<scene>
  <component name="Health"><field name="hp" type="int" default="10"/></component>
  <component name="Opens"><field name="door" type="key"/></component>
  <prefab name="Rat"><Health hp="3"/><Count/></prefab>
  <prefab name="Actor"><Count/><Behaviour script="a.luau"/></prefab>
  <entity name="vault"><entity name="door"/><entity name="lever"><Opens door="../door"/></entity></entity>
</scene>"#;

const COUNTER: &str = "function on_step(self) self.Count.n += 1 end";

fn types() -> Types {
    Types::new().with::<Count>().with::<Mind>().with::<Dawn>()
}

/// Some scripts, named `a.luau`, `b.luau` and so on, and a space in which they are installed.
struct Stage {
    content: Content,
    scripts: Scripts,
    space: Space,
    printed: Arc<Mutex<Vec<String>>>,
}

impl Stage {
    fn new(sources: &[&str]) -> Self {
        Self::with(sources, |scripts| scripts)
    }

    fn with(sources: &[&str], change: impl FnOnce(Scripts) -> Scripts) -> Self {
        let named = ('a'..).zip(sources).map(|(letter, &text)| (format!("{letter}.luau"), text));
        let files: Vec<_> = named.chain([("scene.xml".into(), SCENE)]).collect();
        let mut content = Content::embedded(files.clone(), &types());
        let printed = Arc::<Mutex<Vec<String>>>::default();
        let sink = printed.clone();
        let scripts = change(
            Scripts::new(&mut content)
                .event::<Hit>("hit")
                .broadcast::<Dawn>("dawn")
                .limits(|limits| limits.behaviour_budget = 50_000)
                .on_print(move |line| sink.lock().unwrap().push(line.into())),
        );
        content.load(files.iter().map(|(name, _)| name)).unwrap();
        let mut space = Space::new("stage");
        space.install(&scripts.plugin());
        Self { content, scripts, space, printed }
    }

    fn another(&self, name: &str) -> Space {
        let mut space = Space::new(name);
        space.install(&self.scripts.plugin());
        space
    }

    fn actor(&mut self, letter: char) -> Entity {
        actor(&mut self.space, letter)
    }

    /// Takes a step in which nothing may go wrong.
    #[track_caller]
    fn step(&mut self) {
        assert_eq!(texts(&step(&mut self.space)), [""; 0]);
    }

    /// Takes a step in which one behaviour must fail.
    #[track_caller]
    fn failure(&mut self) -> ScriptError {
        let problems = step(&mut self.space);
        assert_eq!(problems.len(), 1, "{:?}", texts(&problems));
        ScriptError::of(&problems[0]).unwrap().clone()
    }

    fn count(&self, entity: Entity) -> f64 {
        self.space.get::<Count>(entity).unwrap().n
    }

    /// What was printed since the last call, without the source location that starts each line.
    fn said(&self) -> Vec<String> {
        let lines = std::mem::take(&mut *self.printed.lock().unwrap());
        lines.iter().map(|line| line.split_once(": ").unwrap().1.into()).collect()
    }
}

fn actor(space: &mut Space, letter: char) -> Entity {
    space.spawn((Count::default(), Behaviour::new(&format!("{letter}.luau"))))
}

fn step(space: &mut Space) -> Vec<Error> {
    let report = Schedule::new().with(run_scripts).run([space], 0.5).unwrap();
    report.problems().iter().map(|problem| problem.error().clone()).collect()
}

fn texts(problems: &[Error]) -> Vec<String> {
    problems.iter().map(Error::to_string).collect()
}

/// A script whose `on_step` has this body, from line 2 on.
fn stepping(body: &str) -> String {
    format!("function on_step(self, dt)\n{body}\nend")
}

#[test]
fn scripts_that_call_anything_with_anything_leave_the_space_whole_and_replay() {
    let mut dice = Random::new(1);
    let ran: u32 = (0..60).map(|_| boundary::run(&dice.random::<[u8; 400]>())).sum();
    assert!(ran > 1000, "only {ran} statements ran without an error");
}
