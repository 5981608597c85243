//! The shapes, against definitions that share no code with them.

use rand::SeedableRng;
use rand_pcg::Pcg32;
use spaces_spatial::glam::{Affine3A, Mat4, Vec3};
use spaces_spatial::{Aabb, Eye, Frustum, Outline, Polygon, PolygonError, Ray, Segment, Sphere};

use crate::support::{point, projections, rotation};

fn sees(frustum: &Frustum, point: Vec3) -> bool {
    frustum.intersects(&Aabb::new(point, point))
}

fn placement(rng: &mut Pcg32, scale: Vec3) -> Affine3A {
    Affine3A::from_scale_rotation_translation(scale, rotation(rng), point(rng, 20.0))
}

#[test]
fn a_frustum_holds_what_its_projection_puts_on_screen() {
    let rng = &mut Pcg32::seed_from_u64(1);
    for (projection, planes) in projections().iter().zip([6, 6, 5, 5, 6, 6]) {
        let camera = placement(rng, Vec3::ONE);
        let frustum = Frustum::from_camera(projection, &camera);
        assert_eq!(frustum.planes().len(), planes);
        let near = frustum.planes()[4].distance(frustum.eye().position());
        assert!((near + 0.5).abs() < 1e-3, "the fifth plane is the near one");
        assert_eq!(matches!(frustum.eye(), Eye::Point(_)), projection.w_axis.w == 0.0);

        let to_clip = projection.as_dmat4() * Mat4::from(camera).as_dmat4().inverse();
        let mut seen = 0;
        for at in (0..2_000).map(|_| point(rng, 100.0)) {
            let clip = to_clip * at.as_dvec3().extend(1.0);
            let on_screen = clip.x.abs().max(clip.y.abs()).max(clip.z) <= clip.w && clip.z >= 0.0;
            assert_eq!(sees(&frustum, at), on_screen, "{at}");
            seen += usize::from(on_screen);
        }
        assert!(seen > 10);
    }
}

#[test]
fn a_local_frustum_sees_the_same_points_through_a_mirror() {
    let rng = &mut Pcg32::seed_from_u64(2);
    let world = Frustum::from_camera(&projections()[0], &placement(rng, Vec3::ONE));
    let ship = placement(rng, Vec3::new(-2.0, 0.5, 1.0));
    let mut local = Frustum::default();
    local.set_local(&world, &ship);
    assert!(
        ship.transform_point3(local.eye().position()).abs_diff_eq(world.eye().position(), 1e-3)
    );
    for at in (0..2_000).map(|_| point(rng, 60.0)) {
        assert_eq!(sees(&local, at), sees(&world, ship.transform_point3(at)));
    }
}

#[test]
fn a_broken_camera_sees_everything() {
    assert!(Frustum::from_camera(&Mat4::NAN, &Affine3A::IDENTITY).planes().is_empty());
    assert!(Frustum::from_camera(&projections()[0], &Affine3A::ZERO).planes().is_empty());
}

#[test]
fn a_negative_scale_gives_the_box_around_the_corners() {
    let rng = &mut Pcg32::seed_from_u64(3);
    let (bounds, mirror) =
        (Aabb::new(Vec3::ONE, Vec3::new(2.0, 3.0, 5.0)), Vec3::new(-2.0, 1.0, 3.0));
    let transform = placement(rng, mirror);
    let expected = Aabb::from_points(bounds.corners().map(|c| transform.transform_point3(c)));
    let got = bounds.transformed(&transform);
    assert!(got.min.abs_diff_eq(expected.min, 1e-4) && got.max.abs_diff_eq(expected.max, 1e-4));
}

#[test]
fn rays_and_spheres_meet_a_box_where_they_should() {
    let unit = Aabb::new(Vec3::ZERO, Vec3::ONE);
    let from = Vec3::new(-2.0, 1.0, 0.5);
    assert_eq!(Ray::new(from, Vec3::X).hit(&unit), Some(2.0), "along a face");
    assert_eq!(Ray::new(from, Vec3::NEG_X).hit(&unit), None);
    assert_eq!(Ray::new(from + Vec3::Y, Vec3::X).hit(&unit), None);
    assert_eq!(Ray::new(unit.center(), Vec3::ZERO).hit(&unit), Some(0.0));
    assert_eq!(Ray::between(from, from + Vec3::X).hit(&unit), None);
    assert_eq!(Ray::between(from, from + Vec3::X * 4.0).hit(&unit), Some(0.5));
    assert_eq!(Ray::new(Vec3::NAN, Vec3::X).hit(&unit), None);

    let off_edge = Vec3::new(4.0, 5.0, 0.5);
    let touches = |radius| Sphere::new(off_edge, radius).intersects(&unit);
    assert_eq!([5.0, 4.99, -5.0, f32::NAN].map(touches), [true, false, false, false]);
}

#[test]
fn a_box_has_twelve_edges() {
    let edges = Segment::edges(&Aabb::new(Vec3::ZERO, Vec3::new(1.0, 2.0, 4.0)), Outline::Node);
    let lengths: Vec<f32> = edges.map(|edge| edge.from.distance(edge.to)).collect();
    assert_eq!(lengths, [[1.0; 4], [2.0; 4], [4.0; 4]].concat());
}

#[test]
fn a_polygon_has_at_most_256_corners() {
    let circle = |corners: u16| {
        let angle = |corner| f32::from(corner) / f32::from(corners) * std::f32::consts::TAU;
        Polygon::new((0..corners).map(angle).map(|at| Vec3::new(at.cos(), at.sin(), 0.0) * 100.0))
    };
    assert_eq!(circle(256).unwrap().corners().len(), 256);
    assert_eq!(circle(257), Err(PolygonError::TooManyCorners));
}

#[test]
fn a_transform_looks_at_its_target_whatever_is_given_as_up() {
    let rng = &mut Pcg32::seed_from_u64(9);
    for scale in [1e-25, 1.0, 1e25].repeat(200) {
        let direction = point(rng, 1.0).normalize();
        let target = direction * scale;
        for up in [target, -target, direction * 3.7, Vec3::ZERO, Vec3::NAN, point(rng, 1.0)] {
            let turned = spaces_spatial::Transform::IDENTITY.looking_at(target, up);
            assert!(turned.forward().abs_diff_eq(direction, 1e-4), "{target} with {up}");
        }
    }
}
