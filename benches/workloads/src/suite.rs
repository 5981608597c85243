//! The workloads of abeimler's public ecs_benchmark, written anew from what they do.
//!
//! Its main workload is an update of seven systems over a mixture of heroes, monsters and bystanders. The other four
//! use entities that have only a `Place` and a `Pace`.

use crate::Trial;
use crate::entities::mix;

/// One workload of the suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Run the seven systems once.
    Update,
    /// Spawn entities singly, in a new world.
    Create,
    /// Despawn entities singly.
    Destroy,
    /// Read both components through each handle, in the order of spawning.
    Get,
    /// Take the `Place` from each entity and give it back.
    RemoveAndAdd,
}

/// One library's world, which does each `Task` in that library's fastest way.
pub trait Entrant: Default + 'static {
    /// What refers to an entity.
    type Handle: 'static;

    /// Spawns the entities that the seven systems run over, with the components that `Mixture` describes.
    fn populate(&mut self, entities: usize);
    /// Runs the seven systems.
    fn update(&mut self);
    /// Spawns entities that have only a `Place` and a `Pace`, and appends their handles.
    fn create(&mut self, entities: usize, handles: &mut Vec<Self::Handle>);
    /// Despawns these entities.
    fn destroy(&mut self, handles: &[Self::Handle]);
    /// Calls the function `reading`, from `suite_components!`, on each of these entities, and returns the sum.
    fn get(&mut self, handles: &[Self::Handle]) -> u64;
    /// Removes the `Place` of each of these entities, and inserts it again before going on to the next.
    fn remove_and_add(&mut self, handles: &[Self::Handle]);
    /// A hash of the `Screen` and of every `Place`, which must not depend on the order of the entities.
    fn digest(&mut self) -> u64;
}

/// Sets up one task for one library.
pub fn trial<E: Entrant>(task: Task, entities: usize) -> Trial {
    type State<E> = (E, Vec<<E as Entrant>::Handle>, u64);
    let mut state: State<E> = (E::default(), Vec::with_capacity(entities), 0);
    let create = move |(world, handles, _): &mut State<E>| {
        handles.clear();
        world.create(entities, handles);
    };
    let digest = |(world, _, sum): &mut State<E>| mix(world.digest(), *sum);
    match task {
        Task::Update => state.0.populate(entities),
        Task::Create => {}
        Task::Destroy | Task::Get | Task::RemoveAndAdd => create(&mut state),
    }
    match task {
        Task::Update => Trial::new(state, |(world, ..)| world.update(), digest),
        Task::Create => Trial::one_way(state, create, |(world, ..)| *world = E::default(), digest),
        Task::Destroy => {
            Trial::one_way(state, |(world, handles, _)| world.destroy(handles), create, digest)
        }
        Task::Get => Trial::new(state, |(world, handles, sum)| *sum = world.get(handles), digest),
        Task::RemoveAndAdd => {
            Trial::new(state, |(world, handles, _)| world.remove_and_add(handles), digest)
        }
    }
}

/// A grid of ASCII characters, into which the last system draws the entities.
#[derive(Clone)]
pub struct Screen(pub Vec<u8>);

impl Screen {
    const WIDTH: usize = 320;
    const HEIGHT: usize = 240;

    /// Draws a glyph. If two land in one cell, the greater one stays, so that the picture does not depend on the order
    /// of entities.
    #[inline(always)]
    pub fn draw(&mut self, x: f32, y: f32, glyph: u8) {
        if (0.0..Self::WIDTH as f32).contains(&x) && (0.0..Self::HEIGHT as f32).contains(&y) {
            let cell = &mut self.0[y as usize * Self::WIDTH + x as usize];
            *cell = glyph.max(*cell);
        }
    }

    /// A digest of the picture.
    pub fn digest(&self) -> u64 {
        self.0.iter().fold(0, |sum, &glyph| mix(sum, glyph.into()))
    }
}

impl Default for Screen {
    fn default() -> Self {
        Self(vec![0; Self::WIDTH * Self::HEIGHT])
    }
}

/// Which components an entity has in the `Update` task. All have a `Place`, a `Role` and a `Glyph`.
#[derive(Clone, Copy)]
pub enum Mixture {
    /// Also a `Pace`, a `Ledger`, a `Health` and a `Weapon`.
    Whole,
    /// Also a `Pace`, a `Health` and a `Weapon`.
    WithoutLedger,
    /// Also a `Ledger`, a `Health` and a `Weapon`.
    Still,
    /// Also a `Pace` and a `Ledger`.
    Harmless,
}

impl Mixture {
    /// The mixture of components for the entity with this number.
    pub fn of(number: usize) -> Self {
        match number % 8 {
            1 => Self::WithoutLedger,
            3 => Self::Still,
            5 => Self::Harmless,
            _ => Self::Whole,
        }
    }
}

/// Defines the suite's components, with a library's own derive macro if one is given, and the body of each system.
#[macro_export]
macro_rules! suite_components {
    ($($derive:path)?) => {
        #[derive(Clone, Copy $(, $derive)?)]
        struct Place([f32; 2]);
        #[derive(Clone, Copy $(, $derive)?)]
        struct Pace([f32; 2]);
        #[derive(Clone, Copy $(, $derive)?)]
        struct Ledger {
            turns: i32,
            seconds: f64,
            is_odd: bool,
            dice: u32,
        }
        /// 0 for a bystander, 1 for a monster and 2 for a hero.
        #[derive(Clone, Copy $(, $derive)?)]
        struct Role(u32);
        #[derive(Clone, Copy $(, $derive)?)]
        struct Health {
            points: i32,
            most: i32,
            /// 0 when newly spawned, 1 when dead and 2 when alive.
            status: u32,
        }
        #[derive(Clone, Copy $(, $derive)?)]
        struct Weapon {
            attack: i32,
            defence: i32,
        }
        #[derive(Clone, Copy $(, $derive)?)]
        struct Glyph(u8);

        #[inline(always)]
        fn plain(number: usize) -> (Place, Pace) {
            let place = [number * 37 % 420, number * 11 % 340].map(|at| at as f32 - 100.0);
            (Place(place), Pace([1.0, 1.0]))
        }

        fn character(number: usize) -> (Place, Role, Glyph, Pace, Ledger, Health, Weapon) {
            let ((place, pace), small) = (plain(number), (number % 1000) as i32);
            let ledger = Ledger { turns: small, seconds: 0.0, is_odd: false, dice: number as u32 + 1 };
            let health = Health { points: 0, most: 5 + small % 11, status: 0 };
            let weapon = Weapon { attack: 3 + small % 7, defence: 2 + small % 5 };
            (place, Role(number as u32 % 3), Glyph(b' '), pace, ledger, health, weapon)
        }

        #[inline(always)]
        fn roll(dice: &mut u32) -> u32 {
            *dice ^= *dice << 13;
            *dice ^= *dice >> 17;
            *dice ^= *dice << 5;
            *dice
        }

        #[inline(always)]
        fn walk(place: &mut Place, pace: &Pace) {
            place.0[0] += pace.0[0] * $crate::entities::SECONDS;
            place.0[1] += pace.0[1] * $crate::entities::SECONDS;
        }

        #[inline(always)]
        fn keep_books(ledger: &mut Ledger) {
            ledger.turns = (ledger.turns + 1) % 1_000_000;
            ledger.seconds += f64::from($crate::entities::SECONDS);
            ledger.is_odd = !ledger.is_odd;
            roll(&mut ledger.dice);
        }

        #[inline(always)]
        fn steer(place: &Place, pace: &mut Pace, ledger: &mut Ledger) {
            if ledger.turns % 10 == 0 {
                let wide = (roll(&mut ledger.dice) % 17) as f32 - 8.0;
                let narrow = (roll(&mut ledger.dice) % 5) as f32 - 2.0;
                pace.0 = if place.0[0] > place.0[1] { [wide, narrow] } else { [narrow, wide] };
            }
        }

        #[inline(always)]
        fn live_or_die(health: &mut Health) {
            (health.points, health.status) = match (health.status, health.points) {
                (1, _) => (health.most, 0),
                (_, ..=0) => (0, 1),
                (_, points) => (points.min(health.most), 2),
            };
        }

        #[inline(always)]
        fn take_damage(health: &mut Health, weapon: &Weapon) {
            if health.points > 0 {
                health.points = (health.points - (weapon.attack - weapon.defence).max(0)).max(0);
            }
        }

        #[inline(always)]
        fn choose_glyph(glyph: &mut Glyph, role: &Role, health: &Health) {
            glyph.0 = match (health.status, role.0) {
                (0, _) => b'.',
                (1, _) => b'+',
                (_, 0) => b'n',
                (_, 1) => b'm',
                _ => b'H',
            };
        }

        #[inline(always)]
        fn draw(screen: &mut $crate::suite::Screen, place: &Place, glyph: &Glyph) {
            screen.draw(place.0[0], place.0[1], glyph.0);
        }

        #[allow(dead_code, reason = "the hand-written limit does only the update")]
        #[inline(always)]
        fn reading(place: &Place, pace: &Pace) -> u64 {
            u64::from(place.0[0].to_bits()) + u64::from(pace.0[1].to_bits())
        }
    };
}

/// Spawns the entities of the `Update` task. The second argument is written like a closure, and must spawn the tuple of
/// components that it is given.
#[macro_export]
macro_rules! populate {
    ($entities:expr, |$row:ident| $spawn:expr) => {
        for number in 0..$entities {
            use $crate::suite::Mixture;
            let (place, role, glyph, pace, ledger, health, weapon) = character(number);
            macro_rules! spawn {
                ($components:expr) => {{
                    let $row = $components;
                    $spawn;
                }};
            }
            match Mixture::of(number) {
                Mixture::Whole => spawn!((place, role, glyph, pace, ledger, health, weapon)),
                Mixture::WithoutLedger => spawn!((place, role, glyph, pace, health, weapon)),
                Mixture::Still => spawn!((place, role, glyph, ledger, health, weapon)),
                Mixture::Harmless => spawn!((place, role, glyph, pace, ledger)),
            }
        }
    };
}
