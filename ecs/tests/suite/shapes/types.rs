//! The shapes. A field whose name includes `hashed` is compared regardless of order.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use spaces_ecs::prelude::*;
use spaces_ecs::{AnyComponent, ComponentType, MapEntities};

use super::{Inputs, Shape as Erased};

/// Types that are no components, so that only serde can see into them.
macro_rules! data {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        $item
    )*};
}

data! {
    struct Peg { holds: Entity }
    /// Skipped state beside a handle.
    struct Plan { target: Entity, cost: u32, #[serde(skip)] path: Vec<u32> }
    /// Skipped state that fits into the padding, beside handles on the heap.
    struct Route { stops: Vec<Entity>, cost: u32, #[serde(skip)] tries: u32 }
    /// Skipped state behind a pointer that the derive cannot see.
    struct Agenda { plans: Vec<Plan> }
    #[derive(MapEntities)]
    struct OpenAgenda { plans: Vec<Plan> }
    enum Task { Rest, Follow { target: Entity, pace: u32, #[serde(skip)] tries: u32 }, Meet(Entity, Entity) }
    #[serde(tag = "kind")]
    enum Order { Wait, Follow { target: Entity, via: Vec<Entity>, pace: u32, #[serde(skip)] tries: u32 } }
    #[serde(untagged)]
    enum Loose { Number(u64), Word(String), Pair { left: Entity, right: i64 } }
    /// A save writes a handle as a number, and so cannot tell these apart.
    #[serde(untagged)]
    enum Reference { Handle(Entity), Number(u64) }
    enum Hand { Left, Right }
    /// A struct that the derive cannot see into, around anything.
    struct Sealed<T> { inner: T }
    struct Flattened { #[serde(flatten)] plan: Plan }
}

fn plan(target: Entity, cost: u32, hidden: u32) -> Plan {
    Plan { target, cost, path: Vec::from_iter(0..hidden) }
}

/// A type without serde, which a field reaches through `with`.
#[derive(Clone, Debug)]
struct Leash(Entity);

mod leash {
    use super::*;

    pub(super) fn serialize<S: serde::Serializer>(
        leash: &Leash,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        [leash.0].serialize(out)
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(
        input: D,
    ) -> Result<Leash, D::Error> {
        <[Entity; 1]>::deserialize(input).map(|[handle]| Leash(handle))
    }
}

/// Bytes that can be read only as bytes.
#[derive(Clone, Debug)]
struct Bytes(Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct OnlyBytes;
        impl serde::de::Visitor<'_> for OnlyBytes {
            type Value = Bytes;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("bytes")
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Bytes, E> {
                Ok(Bytes(bytes.into()))
            }
        }
        input.deserialize_bytes(OnlyBytes)
    }
}

/// Each entry is a name, the operations that refuse it, the component and its impls, and how to make one.
macro_rules! shapes {
    (|$a:ident, $b:ident, $n:ident, $hidden:ident| $(
        $name:ident $(refused by [$($operation:ident),*])? { $component:item $($other:item)* } => $make:expr;
    )*) => {
        vec![$({
            // The name is an expression, so that a generic type's arguments are not added to it.
            #[derive(Component, Clone, Debug, Serialize, Deserialize)]
            #[component(name = NAME, tracked, clone, serde)]
            $component
            $($other)*

            #[allow(unused_variables)]
            let (ty, types, show) = erase(|Inputs { a: $a, b: $b, n: $n, hidden: $hidden }| $make);
            Erased {
                name: stringify!($name),
                ty,
                types,
                #[allow(unused_variables)]
                make: |Inputs { a: $a, b: $b, n: $n, hidden: $hidden }| AnyComponent::new($make),
                show,
                refused_by: &[$($(stringify!($operation)),*)?],
            }
        }),*]
    };
}

const NAME: &str = "Shape";

type Show = fn(&Space, Entity) -> Option<String>;

/// The argument only supplies the type.
fn erase<T: Component + std::fmt::Debug>(_: fn(Inputs) -> T) -> (ComponentType, Types, Show) {
    let show: Show = |space, entity| Some(format!("{:#?}", space.get::<T>(entity).ok()?));
    (ComponentType::of::<T>(), Types::new().with::<T>(), show)
}

pub(super) fn all() -> Vec<Erased> {
    shapes! { |a, b, n, hidden|
        unit { struct Shape; } => Shape;
        newtype { struct Shape(Plan); } => Shape(plan(b, n, hidden));
        tuple { struct Shape(Entity, u32, #[serde(skip)] u32, Peg); } => Shape(a, n, hidden, Peg { holds: b });
        transparent { #[serde(transparent)] struct Shape { route: Route } }
            => Shape { route: Route { stops: vec![a, b], cost: n, tries: hidden } };

        scalars {
            struct Shape {
                n: u32, wide: (u64, i64, u128, i128), odd: [f32; 4], huge: f64, letter: char, digits: String,
                bytes: Bytes, key: Key, nested: Vec<Option<Option<u8>>>, nothing: Option<()>,
            }
        } => Shape {
            n, wide: (u64::MAX, i64::MIN, u128::MAX, i128::MIN), huge: f64::MAX, letter: 'é',
            odd: [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0], digits: u64::MAX.to_string(),
            bytes: Bytes(vec![0, 255]), key: Key::new("../door"),
            nested: vec![None, Some(None), Some(Some(0))], nothing: Some(()),
        };
        json { struct Shape { json: serde_json::Value } } => Shape {
            json: json!({ "all": [u64::MAX, i64::MIN, "7", null, [], 0.5, n] }),
        };
        json_float { struct Shape { n: u32, json: serde_json::Value } } => Shape { n, json: json!({ "x": 2.0 }) };

        skipped {
            struct Shape {
                n: u32,
                #[serde(skip)] skipped: u32,
                #[serde(skip_serializing, default)] unwritten: u32,
                #[serde(skip_serializing_if = "Option::is_none", default)] optional: Option<Entity>,
            }
        } => Shape { n, skipped: hidden, unwritten: hidden, optional: (n % 2 == 0).then_some(b) };
        skipped_inside {
            struct Shape { inner: Inner }
            data! {
                struct Inner {
                    n: u32, target: Entity,
                    #[serde(skip_serializing, default)] unwritten: u32,
                    #[serde(skip_serializing_if = "Option::is_none", default)] optional: Option<u8>,
                }
            }
        } => Shape {
            inner: Inner { n, target: b, unwritten: hidden, optional: (n % 2 == 0).then_some(1) },
        };
        // Without a current value to show that the type writes the field, it looks like a misspelling.
        unread refused by [migration, insert_value, write_field, prefab_override, reload, script_copy, script_spawn] {
            struct Shape { inner: Inner }
            data! {
                struct Inner { n: u32, #[serde(skip_deserializing)] unread: u32, pegs: Vec<Peg> }
            }
        } => Shape { inner: Inner { n, unread: hidden, pegs: vec![Peg { holds: b }] } };
        renamed {
            #[serde(rename_all = "camelCase", deny_unknown_fields)]
            struct Shape { top_speed: u32, #[serde(rename = "to", alias = "at")] plan: Plan, #[serde(default)] old_peg: Option<Peg> }
        } => Shape { top_speed: n, plan: plan(a, 1, hidden), old_peg: Some(Peg { holds: b }) };
        with {
            struct Shape { n: u32, #[serde(with = "leash")] leash: Leash, plans: Vec<Entity>, plan: Plan }
        } => Shape { n, leash: Leash(b), plans: vec![a], plan: plan(a, 1, hidden) };
        converted {
            #[serde(from = "(u32, Entity)", into = "(u32, Entity)")]
            struct Shape { n: u32, leash: Leash, cache: u32 }
            impl From<(u32, Entity)> for Shape {
                fn from((n, handle): (u32, Entity)) -> Self { Self { n, leash: Leash(handle), cache: 0 } }
            }
            impl From<Shape> for (u32, Entity) {
                fn from(shape: Shape) -> Self { (shape.n, shape.leash.0) }
            }
        } => Shape { n, leash: Leash(b), cache: hidden };
        generic { struct Shape<T> { inner: T } }
            => Shape { inner: (plan(b, 1, hidden), Route { stops: vec![a], cost: n, tries: hidden }) };

        external { enum Shape { Idle, Busy { plan: Plan, tasks: [Task; 2], #[serde(skip)] tries: u32 } } }
            => Shape::Busy { plan: plan(a, n, hidden), tasks: [Task::Rest, Task::Meet(a, b)], tries: hidden };
        internal { #[serde(tag = "is")] enum Shape { Idle, Busy { order: Order, none: Vec<u8>, seed: u64 } } } => Shape::Busy {
            order: Order::Follow { target: a, via: vec![b], pace: n, tries: hidden }, none: Vec::new(), seed: u64::MAX,
        };
        adjacent { #[serde(tag = "is", content = "with")] enum Shape { Idle, Busy { task: Task, route: Route } } } => Shape::Busy {
            task: Task::Follow { target: a, pace: n, tries: hidden },
            route: Route { stops: vec![b], cost: 1, tries: hidden },
        };
        untagged { #[serde(untagged)] enum Shape { Idle(bool), Busy { all: Vec<Loose>, plan: Plan } } } => Shape::Busy {
            all: vec![Loose::Number(u64::MAX), Loose::Word("7".into()), Loose::Pair { left: b, right: -1 }],
            plan: plan(a, n, hidden),
        };
        handle_or_number refused by [save_and_load, migration] {
            struct Shape { n: u32, all: Vec<Reference> }
        } => Shape { n, all: vec![Reference::Handle(a), Reference::Number(u64::MAX)] };
        flattened_struct { struct Shape { range: u32, #[serde(flatten)] plan: Plan } }
            => Shape { range: 1, plan: plan(b, n, hidden) };
        flattened_enum { struct Shape { range: u32, #[serde(flatten)] task: Task } }
            => Shape { range: n, task: Task::Follow { target: b, pace: n, tries: hidden } };
        flattened_inside {
            struct Shape { n: u32, guard: Guard }
            data! { struct Guard { range: u32, #[serde(flatten)] task: Task } }
        } => Shape { n, guard: Guard { range: 1, task: Task::Meet(a, b) } };
        flattened_map { struct Shape { n: u32, #[serde(skip)] dust: u32, #[serde(flatten)] hashed: HashMap<String, Entity> } }
            => Shape { n, dust: hidden, hashed: [("left".into(), a), ("right".into(), b)].into() };

        lists {
            struct Shape {
                n: u32, list: Vec<Option<Plan>>, queue: VecDeque<(u8, Route)>, linked: LinkedList<Plan>,
                heap: BinaryHeap<Entity>, boxed: Box<[Plan]>, agenda: OpenAgenda,
            }
        } => Shape {
            n, list: vec![None, Some(plan(a, 1, hidden))], linked: [plan(b, 1, hidden)].into(), heap: [a, b].into(),
            queue: [(1, Route { stops: vec![b, a], cost: 1, tries: hidden })].into(),
            boxed: [plan(b, 2, hidden)].into(), agenda: OpenAgenda { plans: vec![plan(a, 3, hidden)] },
        };
        keyed {
            struct Shape {
                n: u32, hashed: HashMap<Entity, Plan>, hashed_set: HashSet<Entity>,
                sorted: BTreeMap<Entity, Entity>, sorted_set: BTreeSet<Peg>, wide: BTreeMap<u64, char>,
            }
        } => Shape {
            n, hashed: [(a, plan(b, 1, hidden)), (b, plan(a, 2, hidden))].into(), hashed_set: [a, b].into(),
            sorted: [(a, b)].into(), sorted_set: [Peg { holds: a }].into(), wide: [(u64::MAX, 'z')].into(),
        };
        compound_keys refused by [script_copy, script_spawn] {
            struct Shape { n: u32, hashed: HashMap<(Entity, Hand), u8>, pegs: BTreeMap<Peg, Plan> }
        } => Shape {
            n, hashed: [((a, Hand::Left), 1), ((b, Hand::Right), 2)].into(),
            pegs: [(Peg { holds: b }, plan(a, 1, hidden))].into(),
        };
        shared { struct Shape { n: u32, peg: Arc<Peg>, #[serde(skip)] dust: u32 } }
            => Shape { n, peg: Arc::new(Peg { holds: b }), dust: hidden };

        boxed refused by [patch, patch_handles, reload] { struct Shape { plan: Box<Plan> } }
            => Shape { plan: Box::new(plan(b, n, hidden)) };
        out_of_reach refused by [clone_entity, transfer, parcel, duplicate] { struct Shape { n: u32, agenda: Agenda } }
            => Shape { n, agenda: Agenda { plans: vec![plan(b, 1, hidden)] } };

        // In these shapes, the skipped fields cannot be detected from the size of any struct.
        boxed_variant refused by [patch, reload] { struct Shape { task: Box<Task> } }
            => Shape { task: Box::new(Task::Follow { target: b, pace: n, tries: hidden }) };
        sealed_padding refused by [clone_entity, transfer, parcel, duplicate] {
            struct Shape { n: u32, all: Sealed<(f32, Vec<Route>)> }
        } => Shape { n, all: Sealed { inner: (f32::NAN, vec![Route { stops: vec![b], cost: 1, tries: hidden }]) } };
        sealed_variant refused by [clone_entity, transfer, parcel, duplicate] {
            struct Shape { n: u32, all: Sealed<BTreeMap<u8, Task>> }
        } => Shape { n, all: Sealed { inner: [(1, Task::Follow { target: b, pace: 1, tries: hidden })].into() } };
        shared_flattened refused by [clone_entity, transfer, parcel, duplicate] {
            struct Shape { n: u32, all: Arc<Flattened> }
        } => Shape { n, all: Arc::new(Flattened { plan: plan(b, 1, hidden) }) };
        sealed_with_nothing_to_lose { struct Shape { n: u32, hashed: Sealed<(f32, HashMap<u8, Task>, Plan)> } } => Shape {
            n, hashed: Sealed { inner: (f32::NAN, (0..9).map(|key| (key, Task::Meet(a, b))).collect(), plan(a, 1, hidden)) },
        };
    }
}
