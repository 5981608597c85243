//! Types that are made only of numbers, which both sides convert without the general encoder and decoder.

use super::*;

components! {
    struct Numbers {
        small: (u8, i8),
        middle: u16,
        signed: i32,
        large: u64,
        flag: bool,
        nothing: (),
        single: f32,
        double: f64,
        rounded: [f32; 2],
    }
    #[component(requires(Look))]
    struct Torch(u8);
    struct Look(u8);
}

fn numbers(random: &mut Random) -> Numbers {
    let shift = random.random_range(0..64);
    Numbers {
        small: random.random(),
        middle: random.random(),
        signed: random.random::<i32>() >> (shift / 2),
        large: random.random::<u64>() >> shift,
        flag: random.random(),
        nothing: (),
        single: random.random(),
        double: if shift < 60 { 0.5 } else { random.random() },
        rounded: [(); 2].map(|()| random.random_range(-4000..4000) as f32 * 0.25),
    }
}

#[test]
fn crowds_of_numbers_arrive_and_change_exactly() {
    let types = types().with::<Numbers>().with::<Torch>();
    let protocol =
        Protocol::new(&types).unwrap().quantise::<Numbers>("rounded", 0.25).interpolate::<Health>();
    for seed in 0..3 {
        let (mut server, mut link, mut random) =
            (Space::new("server"), Link::new(&protocol), Random::new(seed));
        link.spoil(seed, 0.1 * seed as f64, 0..1 + seed as u32);
        let mut all = Vec::new();
        for round in 0..4 {
            for _ in 0..150 {
                let entity = server.spawn((numbers(&mut random), Health(round)));
                match random.random_range(0..6) {
                    0 => server.insert(entity, Burning(7)).unwrap(),
                    1 => server.insert(entity, Torch(3)).unwrap(),
                    2 => server.insert(entity, kind("named")).unwrap(),
                    _ => {}
                }
                all.push(entity);
            }
            for _ in 0..5 {
                for _ in 0..40 {
                    let entity = all[random.random_range(0..all.len())];
                    *server.get_mut(entity).unwrap() = numbers(&mut random);
                    server.get_mut::<Health>(entity).unwrap().0 += random.random_range(0..2) * 1000;
                }
                link.step(&mut server);
            }
        }
        link.settle(&mut server);
        link.client.validate();
        for entity in all {
            let (twin, client) = (link.twin(entity), &link.client);
            assert_eq!(client.get::<Numbers>(twin).ok(), server.get(entity).ok());
            assert_eq!(client.get::<Burning>(twin).ok(), server.get(entity).ok());
            assert_eq!(client.get::<Kind>(twin).ok(), server.get(entity).ok());
            assert_eq!(client.has::<Look>(twin), server.has::<Torch>(entity));
            let (_, newest, _) = link.replica.between::<Health>(twin, 1e9).unwrap();
            assert_eq!(newest, server.get::<Health>(entity).unwrap());
        }
    }
}

#[test]
fn numbers_go_to_the_fields_of_their_names_and_must_fit_them() {
    components! {
        #[component(name = "Stats")]
        struct Sent { attack: u32, defence: u32 }
        #[component(name = "Stats")]
        struct Swapped { defence: u32, attack: u32 }
        #[component(name = "Stats")]
        struct Narrow { attack: u8, defence: u32 }
    }
    fn receive<T: Component + Clone>() -> (Vec<T>, usize) {
        let (mut server, mut link) = (
            Space::new("server"),
            Link::new(&Protocol::new(&Types::new().with::<Sent>()).unwrap()),
        );
        link.replica = Replica::new(&Protocol::new(&Types::new().with::<T>()).unwrap());
        // The first value has equal fields, so the order of the fields cannot be inferred from it.
        server.spawn(Sent { attack: 0, defence: 0 });
        link.settle(&mut server);
        server.spawn_batch((1..300).map(|attack| Sent { attack, defence: 0 }));
        link.settle(&mut server);
        let arrived = link.client.view::<&T>().iter().cloned().collect();
        (arrived, link.client.take_problems().len())
    }
    let (swapped, problems) = receive::<Swapped>();
    assert!(
        swapped
            .iter()
            .map(|stats| (stats.attack, stats.defence))
            .eq((0..300).map(|attack| (attack, 0)))
    );
    assert_eq!(problems, 0);
    let (narrow, problems) = receive::<Narrow>();
    assert!(narrow.iter().map(|stats| stats.attack).eq(0..=255));
    assert_eq!(problems, 1);
}
