//! The spatial index of a client's space.

use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Protocol, Replica};
use spaces_spatial::glam::Vec3;
use spaces_spatial::{Bounds, Found, SpatialIndex, Sphere, Transform, update_index};

#[test]
fn a_watched_child_of_an_unwatched_parent_is_indexed_where_the_server_has_it() {
    let protocol = Protocol::new(&Types::new().with::<Transform>().with::<Bounds>()).unwrap();
    let (mut server, mut feed) = (Space::new("server"), Feed::new(&protocol));
    let (mut client, mut replica) = (Space::new("client"), Replica::new(&protocol));
    let ship = server.spawn(Transform::IDENTITY);
    let sailor = server.spawn((Transform::IDENTITY, Bounds::default()));
    server.set_parent(sailor, ship).unwrap();
    feed.watch([sailor]);
    for harbour in [Vec3::X * 500.0, Vec3::Z * 300.0] {
        server.get_mut::<Transform>(ship).unwrap().translation = harbour;
        replica.packets().for_each(|packet| _ = feed.receive(packet).unwrap());
        feed.update(&mut server);
        feed.packets().for_each(|packet| _ = replica.receive(packet).unwrap());
        replica.apply(&mut client);
        update_index(&mut client);
        let near = |centre| {
            let mut found = Found::new();
            client
                .resource::<SpatialIndex>()
                .unwrap()
                .query_sphere(&Sphere::new(centre, 5.0), &mut found);
            found.ids
        };
        assert_eq!(near(Vec3::ZERO), []);
        assert_eq!(near(harbour), [replica.counterpart(sailor).unwrap()]);
    }
}
