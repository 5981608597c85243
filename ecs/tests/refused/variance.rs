//! A subtype is another component, so neither a query nor an id may pass for the other's.

use spaces_ecs::__private::{Cache, Description};
use spaces_ecs::prelude::*;

#[derive(Component)]
struct Holds<F>(F);
type Any = Holds<for<'a> fn(&'a str)>;
type Static = Holds<fn(&'static str)>;

fn query<'s>(query: Query<'s, &'static mut Any>) -> Query<'s, &'static mut Static> {
    query
}

fn resource(resource: ResMut<'_, Any>) -> ResMut<'_, Static> {
    resource
}

fn cache(cache: &Cache<Any>) -> &Cache<Static> {
    cache
}

fn description(description: Description<Any>) -> Description<Static> {
    description
}

fn main() {}
