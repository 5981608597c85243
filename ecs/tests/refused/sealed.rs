//! The traits that unsafe code trusts cannot be implemented outside.

use spaces_ecs::prelude::*;
use spaces_ecs::{Bundle, ReadOnlyData};

#[derive(Component)]
struct A(u32);

struct Mine;

impl Bundle for Mine {}

impl ReadOnlyData for &mut A {}

fn main() {}
