use spaces_ecs::prelude::*;

#[derive(Component)]
#[component(relation)]
struct Likes(Entity);

fn main() {
    let mut space = Space::new("club");
    let fan = space.spawn(());
    space.get_mut::<Likes>(fan).unwrap();
    space.query::<&mut Likes>();
}
