use spaces_ecs::prelude::*;

#[derive(Component, PartialEq, Eq, Hash)]
#[component(indexed)]
struct NetId(u32);

#[derive(Component)]
struct Follows(Entity);

fn main() {
    let mut space = Space::new("server");
    let player = space.spawn(NetId(7));
    space.get_mut::<NetId>(player).unwrap();
    space.query::<&mut NetId>();
    space.lookup::<Follows>();
    space.view::<Via<Follows, &NetId>>();
}
