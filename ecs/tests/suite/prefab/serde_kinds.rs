//! Text in a scene file reaches types that do not say beforehand what they want.

use super::*;

#[track_caller]
fn spawned<T: Component + Clone>(element: &str) -> T {
    let text = format!("<scene><entity>{element}</entity></scene>");
    let mut content = Content::embedded([("a.xml", text)], &Types::new().with::<T>());
    content.load(["a.xml"]).unwrap();
    let mut space = Space::new("a");
    let roots = content.factory().spawn_scene(&mut space, "a.xml").unwrap();
    space.get::<T>(roots[0]).unwrap().clone()
}

#[test]
fn the_same_text_is_a_number_in_one_field_and_a_word_in_another() {
    #[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "is")]
    enum Sign {
        Road { name: String, miles: u8, lit: bool, at: [f32; 2] },
    }
    assert_eq!(
        spawned::<Sign>(r#"<Sign is="Road" name="66" miles="66" lit="true" at="1 2.5"/>"#),
        Sign::Road { name: "66".into(), miles: 66, lit: true, at: [1.0, 2.5] }
    );
}

#[test]
fn flattened_fields_and_aliases_can_be_given() {
    #[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Guard {
        #[serde(flatten)]
        senses: Senses,
    }
    #[derive(Component, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    struct Lamp {
        #[serde(alias = "colour")]
        color: String,
        watts: u8,
    }
    let senses = Senses { sight: 2.5, smell: 0.0 };
    assert_eq!(spawned::<Guard>(r#"<Guard sight="2.5"/>"#), Guard { senses });
    assert_eq!(spawned::<Lamp>(r#"<Lamp colour="red"/>"#), Lamp { color: "red".into(), watts: 0 });
}

#[test]
fn text_is_parsed_for_a_type_whatever_words_it_uses_for_what_it_wants() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(expecting = "fünf Zahlen, oder zwei")]
    struct Pair(u8, f32);
    #[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "is")]
    enum Gate {
        Open { at: Pair, lit: bool, count: u8, name: String },
    }
    assert_eq!(
        spawned::<Gate>(r#"<Gate is="Open" at="1 1" name="1" lit="1" count="1"/>"#),
        Gate::Open { at: Pair(1, 1.0), lit: true, count: 1, name: "1".into() }
    );
}

#[test]
fn a_path_can_be_given_in_a_tagged_relation() {
    #[derive(Component, Clone, Serialize, Deserialize)]
    #[component(relation)]
    #[serde(tag = "is")]
    enum Order {
        Follow { whom: Entity, gap: u8 },
    }
    let Order::Follow { whom, gap } = spawned(r#"<Order is="Follow" whom="." gap="2"/>"#);
    assert_eq!((whom.index(), gap), (0, 2));
}
