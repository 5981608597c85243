//! Each kind of serde type is the same after a script has read it and written it elsewhere.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use serde::de::DeserializeOwned;

use super::*;

#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "Held", clone, serde)]
struct Held<T> {
    value: T,
}

/// Copies each value over each other: as a whole component, as a table, and as a field.
#[track_caller]
fn assert_copied<T>(make: impl Fn(Entity) -> Vec<T>)
where
    T: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    for copy in [
        "self.Held = from.Held",
        "self.Held = from:get('Held')",
        "self.Held.value = from.Held.value",
    ] {
        let source = stepping(&format!("local from = self:parent() {copy}"));
        let mut content = Content::embedded([("a.luau", source)], &Types::new().with::<Held<T>>());
        let (scripts, mut space) = (Scripts::new(&mut content), Space::new("stage"));
        content.load(["a.luau"]).unwrap();
        space.install(&scripts.plugin());
        let values = make(space.spawn(()));
        for (old, new) in values.iter().flat_map(|old| values.iter().map(move |new| (old, new))) {
            let [from, to] = [new, old].map(|value| space.spawn(Held { value: value.clone() }));
            space.insert(to, Behaviour::new("a.luau")).unwrap();
            space.set_parent(to, from).unwrap();
            assert_eq!(texts(&step(&mut space)), [""; 0], "{copy} with {new:?}");
            assert_eq!(space.get::<Held<T>>(to).unwrap().value, *new, "{copy}");
        }
    }
}

macro_rules! data {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        $item
    )*};
}

#[test]
fn numbers_options_and_wrappers_pass_through_a_script() {
    data! {
        struct Metres(f32);
        struct Pair(u8, String);
    }
    assert_copied(|_| vec![(u64::MAX, i64::MIN), (0, (1 << 53) + 1)]);
    assert_copied(|_| vec![(u128::MAX, i128::MIN), (1, -1)]);
    assert_copied(|_| vec![(f32::MAX, f64::MIN_POSITIVE), (f32::NEG_INFINITY, 1e300)]);
    assert_copied(|_| vec![(Metres(0.1), Pair(1, "7".into()))]);
    assert_copied(|entity| vec![None, Some(entity)]);
    assert_copied(|_| vec![(None,), (Some(None),), (Some(Some(0_u8)),)]);
    assert_copied(|_| vec![vec![], vec![Some(1_u8), None, Some(3)], vec![Some(1), None]]);
}

#[test]
fn maps_with_odd_keys_pass_through_a_script() {
    assert_copied(|entity| vec![HashMap::from([(entity, 1_u8)]), HashMap::new()]);
    assert_copied(|_| vec![BTreeMap::from([(1_u8, 'a'), (2, 'b')]), BTreeMap::from([(7, 'c')])]);
    assert_copied(|_| vec![BTreeMap::from([(true, 'é')])]);
    assert_copied(|_| vec![BTreeMap::from([("a".to_owned(), None), ("b".into(), Some(2_u8))])]);
}

#[test]
fn tagged_untagged_and_flattened_types_pass_through_a_script() {
    data! {
        enum Outer { Rest, Chase(Entity), Walk { pace: f32 } }
        #[serde(tag = "kind")]
        enum Inner { Rest, Chase { prey: Entity, tries: u8 } }
        #[serde(tag = "kind", content = "with")]
        enum Adjacent { Rest, Walk(u8, u8) }
        #[serde(untagged)]
        enum Loose { Number(u32), Word(String), Pair { left: u8, right: u8 } }
        struct Open { level: u8, #[serde(flatten)] rest: HashMap<String, u8> }
    }
    assert_copied(|entity| vec![Outer::Rest, Outer::Chase(entity), Outer::Walk { pace: 0.1 }]);
    assert_copied(|prey| vec![Inner::Rest, Inner::Chase { prey, tries: 2 }]);
    assert_copied(|_| vec![Adjacent::Rest, Adjacent::Walk(1, 2)]);
    assert_copied(|_| {
        vec![Loose::Number(7), Loose::Word("7".into()), Loose::Pair { left: 1, right: 2 }]
    });
    assert_copied(|_| {
        vec![Open { level: 1, rest: (0..9).map(|i| (format!("k{i}"), i)).collect() }]
    });
}
