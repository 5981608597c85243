//! Components of awkward sizes and alignments, and iterators that lie about their length.

use std::cell::Cell;
use std::hint::black_box;
use std::sync::Arc;

use spaces_ecs::prelude::*;
use spaces_ecs::{AnyComponent, ComponentType, Template};

use crate::allocator::{bytes_held, may_leak};
use crate::common::{A, B, Tracked};

thread_local! {
    static ALIVE: Cell<isize> = const { Cell::new(0) };
}

trait Awkward: Component + Clone {
    fn new() -> Self;
    /// Panics unless the value is aligned and intact.
    fn check(&self);
}

macro_rules! awkward {
    ($($test:ident: $bytes:literal bytes, aligned to $align:literal;)*) => {$(
        #[test]
        fn $test() {
            #[derive(Component)]
            #[component(tracked)]
            #[repr(align($align))]
            struct Odd([u8; $bytes]);

            impl Awkward for Odd {
                fn new() -> Self {
                    ALIVE.set(ALIVE.get() + 1);
                    Self(std::array::from_fn(|i| i as u8))
                }

                fn check(&self) {
                    assert!(black_box(std::ptr::from_ref(self)).is_aligned());
                    assert_eq!(self.0, std::array::from_fn(|i| i as u8));
                }
            }

            impl Clone for Odd {
                fn clone(&self) -> Self {
                    self.check();
                    Self::new()
                }
            }

            impl Drop for Odd {
                fn drop(&mut self) {
                    self.check();
                    ALIVE.set(ALIVE.get() - 1);
                }
            }

            goes_everywhere::<Odd>();
        }
    )*};
}

// The sizes in between lie at the edges of the ways in which a value is copied.
awkward! {
    no_size: 0 bytes, aligned to 1;
    no_size_on_a_page: 0 bytes, aligned to 4096;
    a_page: 100 bytes, aligned to 4096;
    three_bytes: 3 bytes, aligned to 1;
    seven_bytes: 7 bytes, aligned to 1;
    seventeen_bytes: 17 bytes, aligned to 1;
    thirty_three_bytes: 33 bytes, aligned to 1;
    sixty_five_bytes: 65 bytes, aligned to 1;
}

fn holds<T: Awkward>(space: &Space, here: usize, in_all: isize) {
    space.validate();
    space.view::<&T>().for_each(T::check);
    assert_eq!((space.view::<&T>().count(), ALIVE.get()), (here, in_all));
}

fn goes_everywhere<T: Awkward>() {
    let (mut space, mut other) = (Space::new("odd"), Space::new("other"));
    let all: Vec<_> = (0..300).map(|i| space.spawn((A(i), T::new()))).collect();
    space.spawn_batch((0..10).map(|_| T::new()));
    holds::<T>(&space, 310, 310);
    space.insert(all[0], (B(0), T::new())).unwrap();
    space.remove::<T>(all[1]).unwrap().check();
    space.despawn(all[2]).unwrap();
    space.remove_type(all[3], ComponentType::of::<T>()).unwrap();
    space.insert_any(all[1], AnyComponent::new(T::new())).unwrap();
    space.insert_all::<With<A>>(Tracked(0));
    holds::<T>(&space, 308, 308);

    // The small command puts the others at odd addresses.
    let commands = || {
        let (mut commands, odd) = (CommandBuffer::new(), black_box(1_u8));
        commands.push(move |_| if odd == 1 { Ok(()) } else { unreachable!() });
        commands.spawn(T::new());
        commands.insert(all[3], T::new());
        commands
    };
    drop(commands());
    space.apply(commands().chain(commands()));
    holds::<T>(&space, 311, 311);

    let parcel = space.detach(&all[10..20]).unwrap();
    holds::<T>(parcel.contents(), 10, 311);
    other.attach(parcel, None).unwrap();
    drop(space.detach(&all[20..30]).unwrap());
    space.clone_entity(all[0]).unwrap();
    holds::<T>(&other, 10, 302);

    space.insert_resource(T::new());
    space.send(T::new());
    let mut fork = space.fork().unwrap();
    fork.resource::<T>().unwrap().check();
    fork.read_events::<T>("test")[0].check();
    holds::<T>(&fork, 292, 10 + 2 * 294);
    fork.remove_all::<(), T>();
    space.restore(&fork).unwrap();
    holds::<T>(&space, 0, 10 + 2 * 2);
    drop((space, other, fork));
    assert_eq!(ALIVE.get(), 0);
}

/// Gives `0..len`, whatever it claims, and starts again after its first `None`.
struct Liar {
    next: u32,
    len: u32,
    claim: usize,
}

impl Iterator for Liar {
    type Item = A;

    fn next(&mut self) -> Option<A> {
        let item = (self.next < self.len).then_some(A(self.next));
        self.next = item.map_or(0, |item| item.0 + 1);
        item
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.claim, Some(self.claim))
    }
}

#[test]
fn a_batch_has_the_rows_that_its_iterator_gives_whatever_it_claims() {
    let mut template = Template::new();
    template.add(None, None, [Arc::new(AnyComponent::new(B(7)))]).unwrap();
    for len in [0, 1, 2, 64, 1000] {
        for claim in [0, 1, 63, 999, 100_000, usize::MAX / 8, usize::MAX] {
            let mut space = Space::new("lies");
            let liar = || Liar { next: 0, len, claim };
            let mut spawned: Vec<_> = space.spawn_batch(liar()).collect();
            spawned.extend(space.spawn_template(&template, None, liar()).unwrap());
            space.validate();
            let values = spawned.iter().map(|&entity| space.get::<A>(entity).unwrap().0);
            assert!(values.eq((0..len).chain(0..len)), "{len} rows, claimed to be {claim}");
            assert_eq!(space.view::<&B>().iter().filter(|b| b.0 == 7).count(), len as usize);
        }
    }
}

#[test]
fn tables_of_every_size_give_all_their_memory_back() {
    let fill = |rows| {
        let mut space = Space::new("large");
        space.spawn_batch((0..rows).map(|i| (A(i), Tracked(i))));
        space.spawn((A(0), Tracked(0)));
    };
    // Archetypes are made once, and kept.
    fill(1);
    let before = bytes_held();
    // Packed, aligned to cache lines, and aligned to huge pages.
    [255, 256, 400_000].into_iter().for_each(fill);
    assert_eq!(bytes_held(), before);
}

#[test]
fn forgetting_what_borrows_a_space_does_no_harm() {
    let mut space = Space::new("forgetful");
    let entity = space.spawn((A(1), Tracked(1)));
    may_leak(|| {
        std::mem::forget(space.spawn_batch([A(2), A(3)]));
        let mut commands = CommandBuffer::new();
        commands.despawn(entity);
        std::mem::forget(commands);
        let leaving = space.spawn(A(4));
        std::mem::forget(space.detach(&[leaving]));
    });
    space.send(B(0));
    let forgetful = Schedule::new()
        .with(|events: EventReader<B>| std::mem::forget(events))
        .with(|mut events: EventWriter<B>| events.send(B(1)));
    forgetful.run([&mut space], 1.0).unwrap();
    space.validate();
    assert_eq!(space.view::<&A>().iter().map(|a| a.0).sum::<u32>(), 6);
    assert_eq!(space.read_events::<B>("test"), [B(0), B(1)]);
}
