//! A camera's matrix, frustum and rays agree with each other.

use spaces_render::{
    Camera, Color, Lens, Lines,
    glam::{Affine3A, Quat, Vec2, Vec3, vec2, vec3},
};
use spaces_spatial::Aabb;

pub const LENSES: [Lens; 3] = [
    Lens::perspective(1.0),
    Lens::Perspective { fov_y: 0.7, near: 0.5, far: Some(60.0) },
    Lens::Orthographic { height: 30.0, near: -5.0, far: 60.0 },
];

#[test]
fn a_ray_projects_back_to_its_pixel_and_depth_falls_with_distance() {
    for lens in LENSES {
        let camera = Camera::new(lens, 1.5).looking_from(vec3(3.0, 4.0, 5.0), Vec3::X);
        for at in [vec2(0.5, 0.5), vec2(0.1, 0.2), vec2(0.95, 0.7), vec2(1.2, 0.5)] {
            let ray = camera.ray(at);
            let [start, further] =
                [0.0, 20.0].map(|t| camera.view_projection().project_point3(ray.at(t)));
            assert!(
                further.truncate().abs_diff_eq((at * 2.0 - 1.0) * vec2(1.0, -1.0), 1e-4),
                "{lens:?}"
            );
            assert!((start.z - 1.0).abs() < 1e-4 && (0.0..0.9).contains(&further.z), "{lens:?}");
            assert_eq!(
                camera.frustum().intersects(&Aabb::from_center(ray.at(20.0), Vec3::ZERO)),
                at.x < 1.0
            );
        }
    }
}

#[test]
fn awkward_placements_give_a_rigid_camera() {
    let camera = Camera::new(Lens::default(), 1.0);
    let down = camera.looking_from(Vec3::Y, Vec3::ZERO);
    assert_eq!((down.forward(), Vec3::from(down.placement.y_axis)), (Vec3::NEG_Y, Vec3::NEG_Z));
    assert_eq!(camera.looking_from(Vec3::ZERO, Vec3::ZERO), camera);

    let turn = Quat::from_rotation_y(0.4) * Quat::from_rotation_z(0.2);
    let scaled = camera.placed(Affine3A::from_scale_rotation_translation(
        vec3(-2.0, 3.0, 4.0),
        turn,
        Vec3::X,
    ));
    assert!(scaled.placement.abs_diff_eq(Affine3A::from_rotation_translation(turn, Vec3::X), 1e-6));
}

#[test]
fn a_frustum_outline_joins_the_corners_of_the_view() {
    for lens in LENSES {
        let (camera, mut lines) = (Camera::new(lens, 2.0), Lines::new());
        lines.frustum(&camera, 100.0, Color::WHITE);
        assert_eq!(lines.ends().len(), 12);
        for end in lines.ends().as_flattened() {
            let clip = camera.view_projection().project_point3(end.position);
            assert!(
                clip.truncate().abs().abs_diff_eq(Vec2::ONE, 1e-4) && clip.z > -1e-5,
                "{lens:?}"
            );
        }
    }
}
