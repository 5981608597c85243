//! The component that attaches a script, and holds all the state of running it.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Component;

/// Makes a script's handlers run for this entity. In a scene file it is
/// `<Behaviour script="scripts/ghoul.luau"/>`.
///
/// It remembers whether `on_spawn` has run and whether an error has stopped the script, so both
/// fork, save and transfer with the entity. Insert a new one to start afresh.
///
/// ```
/// # use spaces_ecs::{prefab::Content, prelude::*, script::{Behaviour, Scripts}};
/// let mut content = Content::embedded([("spark.luau", "function on_step(self) self:despawn() end")], &Types::new());
/// let schedule = Schedule::new().with_plugins([&Scripts::new(&mut content).plugin()])?;
/// content.load(["spark.luau"])?;
///
/// let mut forge = Space::new("forge");
/// forge.spawn(Behaviour::new("spark.luau"));
/// schedule.run([&mut forge], 0.1)?;
/// assert!(forge.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Component, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Behaviour {
    pub(super) script: SmolStr,
    pub(super) started: bool,
    /// If an error has stopped the behaviour, a hash of the script's text and the entity's prefab at that time. Once
    /// either is edited, the hash no longer matches and the behaviour runs again.
    pub(super) stopped: Option<u32>,
}

impl Behaviour {
    /// The behaviour of a loaded script, by its path from the content folder.
    pub fn new(script: &str) -> Self {
        Self { script: script.into(), ..Self::default() }
    }

    /// The script's path from the content folder.
    pub fn script(&self) -> &str {
        &self.script
    }

    /// Whether an error has stopped it. It runs again once its script or its entity's prefab is edited.
    pub fn is_stopped(&self) -> bool {
        self.stopped.is_some()
    }
}
