//! Safe code that tries to reach undefined behaviour. What must not even compile is in `tests/refused`.

use std::sync::atomic::{AtomicUsize, Ordering};

use spaces_ecs::__private::Description;
use spaces_ecs::prelude::*;

use crate::common::A;

/// An insert asks for a type's id after it has moved the row, and before it has written the value.
#[test]
fn a_hand_written_component_gets_no_chance_to_panic_once_it_is_known() {
    static DESCRIBED: AtomicUsize = AtomicUsize::new(0);
    struct Sly(String);
    impl Component for Sly {
        const NAME: &str = "Sly";
        const TRACKED: bool = false;
        const MANAGED: bool = false;

        fn describe() -> Description<Self> {
            DESCRIBED.fetch_add(1, Ordering::Relaxed);
            Description::new(Self::NAME, &[], 0)
        }
    }

    let mut space = Space::new("sly");
    let [first, second] = [A(1), A(2)].map(|a| space.spawn(a));
    space.insert(first, Sly("first".into())).unwrap();
    // Another thread has yet to learn the id.
    let insert = || space.insert(second, Sly("second".into())).unwrap();
    std::thread::scope(|scope| scope.spawn(insert).join().unwrap());
    assert_eq!(DESCRIBED.load(Ordering::Relaxed), 1);
    assert_eq!(space.get::<Sly>(second).unwrap().0, "second");
}

#[test]
fn types_that_differ_only_in_lifetimes_have_columns_of_their_own() {
    #[derive(Component)]
    struct Holds<F>(F);
    type Any = Holds<for<'a> fn(&'a str)>;
    type Static = Holds<fn(&'static str)>;

    let mut space = Space::new("subtypes");
    let entity = space.spawn::<Static>(Holds(|_| ()));
    assert!(space.has::<Static>(entity) && !space.has::<Any>(entity));
}

#[test]
fn items_that_are_kept_all_at_once_never_overlap() {
    let mut space = Space::new("greedy");
    space.spawn_batch((0..100).map(A));
    space.spawn((A(100), crate::common::B(0)));
    let mut query = space.query::<&mut A>();
    let mut rest = query.iter_mut();
    let mut kept: Vec<&mut A> = rest.by_ref().take(40).collect();
    rest.for_each(|a| kept.push(a));
    kept.iter_mut().for_each(|a| a.0 += 1000);
    assert!(kept.iter().map(|a| a.0).eq(1000..=1100));
}
