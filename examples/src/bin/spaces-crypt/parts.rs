//! The components that are written in Rust. The scene files define those that only scripts use.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_render::Color;
use spaces_spatial::glam::Vec3;

use crate::{floor::Floor, speaker::Tone};

/// Gives each type the same derives, and lists them all for files, scripts and saves.
macro_rules! parts {
    ($($(#[$note:meta])* pub $kind:ident $name:ident $(($($item:tt)*);)? $({$($body:tt)*})?)*) => {
        $(
            #[derive(Component, Clone, Default, Serialize, Deserialize)]
            $(#[$note])*
            pub $kind $name $(($($item)*);)? $({$($body)*})?
        )*

        pub fn types() -> Types {
            spaces_render::plugin().types().clone().with::<Floor>()$(.with::<$name>())*
        }
    };
}

parts! {
    /// A player's or a bot's body. It and its pet are the children of one entity, the *party*.
    pub struct Hero {
        /// The player's number. Players 0 and 1 get half of the screen each.
        pub seat: u32,
        /// The number of the crypt that the town's gate leads this hero to, counted from 0.
        pub crypt: u32,
        pub speed: f32,
        pub turning: f32,
        /// The prefab that the hero fires.
        pub weapon: String,
        /// The seconds between shots.
        pub reload: f32,
        /// The seconds left until the next shot.
        pub wait: f32,
    }

    /// What a hero is told to do, by keys or by a bot. `walk` and `turn` are from -1 to 1, and a positive `turn` is to
    /// the left.
    #[derive(Copy)]
    pub struct Pad {
        pub walk: f32,
        pub turn: f32,
        pub fire: bool,
    }

    /// Keeps a pet near its hero, and takes it wherever the hero goes.
    #[component(relation = "despawn")]
    pub struct Follows {
        pub leader: Entity,
    }

    pub struct Bag {
        pub gold: u32,
    }

    pub struct Health {
        pub hp: f32,
        pub max: f32,
    }

    /// What heroes aim at.
    pub struct Monster {}

    /// Makes an entity walk until it is within the distance `keep` of the goal, which a script chooses.
    pub struct Walker {
        pub goal: Option<Vec3>,
        pub speed: f32,
        pub keep: f32,
    }

    /// Makes an entity push others away, so that they cannot walk through it. Its collider is a
    /// sphere.
    pub struct Solid {
        pub fixed: bool,
    }

    /// Stops creatures, shots and sight. It is built from the level's rooms.
    pub struct Wall {}

    /// Flies straight on, until `life` seconds have passed.
    pub struct Flight {
        pub speed: f32,
        pub life: f32,
    }

    /// Hurts the first thing that the entity touches. The entity is then despawned.
    pub struct Damage(pub f32);

    /// Spins an entity about Y, in radians per second.
    pub struct Spin(pub f32);

    /// A tone that plays when the entity is spawned.
    pub struct Sound(pub Tone);

    /// Where a hero who touches the gate goes.
    #[derive(Copy, PartialEq)]
    pub enum Gate {
        #[default]
        Home,
        /// Home, having finished this crypt.
        Onward,
        Crypt,
    }

    /// Marks a waypoint for bots. They go to the one with the lowest number first.
    pub struct Errand(pub u32);

    /// Keeps the subtree whose root is at `key` in the space only while a hero is within `range`.
    pub struct Page {
        pub prefab: String,
        pub key: Key,
        pub range: f32,
        /// The subtree as it was last paged out.
        pub saved: Vec<u8>,
    }

    /// Scatters `count` instances of the prefab `what` over the floor when the space is built.
    pub struct Scatter {
        pub what: String,
        pub count: u32,
    }

    /// The lighting and fog of the town or a crypt. Fog starts and ends at the distances in `sight`.
    pub struct Air {
        pub sun: Color,
        pub sky: Color,
        pub fog: Color,
        pub sight: [f32; 2],
    }

    /// A line of text. Labels in the HUD and the menu are drawn. Labels in the town or a crypt only hold text for the
    /// HUD to copy.
    #[component(tracked)]
    pub struct Label {
        pub text: String,
        pub color: Color,
    }

    /// A command that the player gives by a line of the menu or by a key.
    #[derive(Copy, PartialEq)]
    pub enum Order {
        /// Pauses the game, or resumes it.
        #[default]
        Pause,
        Save,
        Load,
        Rewind,
        Quit,
    }

    /// A resource: what has happened in a space that heroes can enter.
    pub struct Tally {
        pub transfers: u64,
        pub waves: u64,
        pub kills: u64,
    }
}
