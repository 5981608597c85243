//! A program that has changed opens the saves of its earlier self, or says why it cannot.

use spaces_ecs::Value;
use spaces_ecs::save::Fault;

use super::*;

fn lever<T: Component + Clone>(space: &Space) -> T {
    space.get::<T>(space.find("/lever").unwrap()).unwrap().clone()
}

fn refusal(loader: &Loader, space: &Space) -> String {
    let error = loader.load(&saved(space)).unwrap_err();
    assert!(matches!(error.fault(), Fault::Incompatible { .. }), "{error}");
    error.to_string()
}

#[test]
fn components_fields_and_variants_are_renamed_and_reordered() {
    components! {
        #[component(alias = "Position")]
        struct Place { #[serde(default)] z: u8, #[serde(alias = "y")] up: f64 }
        #[component(alias = "Mood")]
        enum Temper { Says(String), Sleepy, #[serde(alias = "Angry")] Cross { at: Option<Entity> }, Calm }
    }
    let space = load_space(&saved(&crypt()), &Types::new().with::<Place>().with::<Temper>());
    let (vault, door) = (space.find("/vault").unwrap(), space.find("/vault/door").unwrap());
    assert_eq!(space.get::<Place>(door).unwrap(), &Place { z: 0, up: 2.0 });
    assert_eq!(lever::<Temper>(&space), Temper::Cross { at: Some(vault) });
}

#[test]
fn migrations_run_in_turn_and_keep_handles_and_keys() {
    components! {
        #[component(alias = "Follows", version = 2)]
        struct Escorts { all: Vec<Entity> }
        #[component(alias = "Opens", version = 1)]
        struct Unlocks(Key, bool);
    }
    let loader = keeping(&Types::new().with::<Escorts>().with::<Unlocks>())
        .migration::<Escorts>(1, |list| Ok(Value::from_fields([("all", list)])))
        .migration::<Unlocks>(0, |key| Ok(Value::List(vec![key, true.into()])));
    assert!(refusal(&loader, &crypt()).contains("no migration from version 0"));

    let loader = loader.migration::<Escorts>(0, |one| Ok(Value::List(vec![one])));
    let space = loader.load(&saved(&crypt())).unwrap().into_space().unwrap();
    assert_eq!(lever::<Escorts>(&space).all, [space.find("/vault/door").unwrap()]);
    assert_eq!(lever::<Unlocks>(&space), Unlocks("/vault/door".into(), true));

    // Values that are up to date go through no migration, and an older program refuses them.
    assert_same(&loader.load(&saved(&space)).unwrap().into_space().unwrap(), &space);
    components! {
        #[component(name = "Escorts", version = 1)]
        struct Older(Vec<Entity>);
    }
    let older = keeping(&Types::new().with::<Older>());
    assert!(refusal(&older, &space).contains("saved at version 2, and this program has 1"));
}

#[test]
fn a_value_that_does_not_fit_names_its_space_entity_type_and_field() {
    components! {
        #[component(name = "Position")]
        struct Grown { x: f32, y: f32, z: f32 }
        #[component(name = "Position")]
        struct Retyped { x: f32, y: String }
        #[component(name = "Health")]
        struct Small(u8);
    }
    let message = refusal(&keeping(&Types::new().with::<Grown>()), &crypt());
    assert!(message.contains("the field `z` is not stored"), "{message}");
    assert!(refusal(&keeping(&Types::new().with::<Retyped>()), &crypt()).contains("(in `y`)"));

    let mut space = Space::new("ward");
    space.spawn_batch([Health(1), Health(2), Health(300)]);
    let message = refusal(&keeping(&Types::new().with::<Small>()), &space);
    assert!(
        message.starts_with("Health cannot be loaded into the space \"ward\": entity #2v1"),
        "{message}"
    );
}

#[test]
fn types_become_tracked_and_derived_and_stop_being_so() {
    components! {
        #[component(name = "Health")]
        struct Untracked(u32);
        #[component(name = "Boss", tracked)]
        struct Tracked;
        #[derive(Default)]
        #[component(name = "Cache")]
        struct Stored(u32);
    }
    #[derive(Component, Default)]
    #[component(name = "Mood", derived)]
    struct Derived;

    let types =
        Types::new().with::<Untracked>().with::<Tracked>().with::<Stored>().with::<Derived>();
    let space = load_space(&saved(&crypt()), &types);
    let healths = space.view::<&Untracked>().into_iter().map(|health| health.0);
    assert!(healths.eq(crypt().view::<&Health>().into_iter().map(|health| health.0)));
    assert_eq!(space.view_filtered::<(&Stored, &Derived), Added<Tracked>>().into_iter().count(), 1);
}

#[test]
fn two_stored_types_cannot_become_one() {
    components! {
        #[component(alias = "Boss", alias = "Cache", derived)]
        #[derive(Default)]
        struct Both;
    }
    assert!(refusal(&keeping(&Types::new().with::<Both>()), &crypt()).contains("two stored types"));
}
