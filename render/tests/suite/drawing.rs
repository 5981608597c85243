//! What one view draws: depth, light, textures, alpha, mirrors and lines.

use spaces_render::{
    glam::{Affine3A, Vec3, vec3},
    *,
};

use crate::{camera::LENSES, studio::*};

#[test]
fn the_nearest_surface_wins_in_any_order_with_any_lens() {
    let Some(mut studio) = Studio::open() else { return };
    let (near, far) = ((RED, place(0.0, 0.0, -10.0, 4.0)), (BLUE, place(0.0, 0.0, -10.01, 99.0)));
    for lens in LENSES {
        for order in [[near, far], [far, near]] {
            let picture =
                studio.shoot(&[View::new(Camera::new(lens, 1.0), &quads("unlit", &order))]);
            assert_eq!([at(&picture, 0.0, 0.0), at(&picture, 3.5, 3.5)], [RED, BLUE], "{lens:?}");
        }
    }
}

#[test]
fn light_is_the_sun_by_the_cosine_and_fog_covers_it() {
    let Some(mut studio) = Studio::open() else { return };
    let mut lighting = Lighting::default();
    (lighting.sun, lighting.sky, lighting.ground) = (Color::WHITE, Color::BLACK, Color::BLACK);
    (lighting.to_sun, lighting.shading) = (vec3(3f32.sqrt(), 0.0, 1.0), Shading::Simple);
    studio.assets.insert("ember", Material::new(RED).with_emissive(BLUE));
    let list = quads("ember", &[(Color::WHITE, place(0.0, 0.0, -50.0, 8.0))]);
    let picture = studio.shoot(&[View::new(FLAT, &list).with_lighting(lighting)]);
    assert_near(at(&picture, 0.0, 0.0), Color::from_linear([0.5, 0.0, 1.0, 1.0]));

    (lighting.fog, lighting.fog_range) = (GREEN, [10.0, 40.0]);
    assert_near(
        at(&studio.shoot(&[View::new(FLAT, &list).with_lighting(lighting)]), 0.0, 0.0),
        GREEN,
    );
}

#[test]
fn a_mirrored_object_shows_the_outside_of_each_face_in_the_same_light() {
    let Some(mut studio) = Studio::open() else { return };
    let camera = Camera::new(Lens::default(), 1.0).looking_from(vec3(2.0, 2.0, 3.0), Vec3::ZERO);
    let mut cube = |scale: Vec3| {
        let mut list = DrawList::new();
        list.push(&Model::default(), Affine3A::from_scale(scale * vec3(1.0, 2.0, 1.5)));
        studio.shoot(&[View::new(camera, &list)])
    };
    let plain = cube(Vec3::ONE);
    assert_ne!(at(&plain, 0.0, 0.0), Color::BLACK);
    for scale in [vec3(-1.0, 1.0, 1.0), vec3(1.0, -1.0, -1.0), Vec3::NEG_ONE] {
        cube(scale).pixels().iter().zip(plain.pixels()).for_each(|(&a, &b)| assert_near(a, b));
    }
}

#[test]
fn a_back_is_drawn_only_if_double_sided_and_is_lit_as_a_front() {
    let Some(mut studio) = Studio::open() else { return };
    studio.assets.insert("leaf", Material::default().double_sided());
    let (front, back) = (place(0.0, 0.0, 0.0, 4.0), Affine3A::from_scale(vec3(-4.0, 4.0, -4.0)));
    let mut centre =
        |material, world| at(&studio.shoot_flat(&quads(material, &[(RED, world)])), 0.0, 0.0);
    assert_eq!(centre("default", back), Color::BLACK);
    assert_ne!(centre("leaf", back), Color::BLACK);
    assert_eq!(centre("leaf", back), centre("default", front));
}

#[test]
fn a_texture_is_upright_masks_holes_and_is_replaced_by_name() {
    let Some(mut studio) = Studio::open() else { return };
    let texture = Texture::new(2, 2, vec![RED, GREEN, BLUE, Color::WHITE.with_alpha(10)]).unwrap();
    studio.assets.insert("flag", texture.with_filter(Filter::Nearest));
    studio.assets.insert(
        "flag",
        Material::default().unlit().with_texture("flag").with_alpha_mode(AlphaMode::Mask(0.5)),
    );
    let list = quads("flag", &[(Color::WHITE, place(0.0, 0.0, 0.0, 8.0))]);
    let corners = |picture| {
        [(-2.0, 2.0), (2.0, 2.0), (-2.0, -2.0), (2.0, -2.0)].map(|(x, y)| at(&picture, x, y))
    };
    assert_eq!(corners(studio.shoot_flat(&list)), [RED, GREEN, BLUE, Color::BLACK]);

    studio.assets.insert("flag", Texture::new(1, 1, vec![GREEN]).unwrap());
    assert_eq!(corners(studio.shoot_flat(&list)), [GREEN; 4]);
}

#[test]
fn a_distant_texture_averages_its_light() {
    let Some(mut studio) = Studio::open() else { return };
    let checks =
        (0..256 * 256).map(|i| [Color::BLACK, Color::WHITE][(i / 8 + i / 2048) % 2]).collect();
    studio.assets.insert("checks", Texture::new(256, 256, checks).unwrap());
    studio.assets.insert("checks", Material::default().unlit().with_texture("checks"));
    let picture = studio.shoot_flat(&quads("checks", &[(Color::WHITE, place(0.0, 0.0, 0.0, 0.9))]));
    assert_near(at(&picture, 0.1, 0.1), Color::from_linear([0.5, 0.5, 0.5, 1.0]));
}

#[test]
fn a_distant_texture_follows_its_minification() {
    let Some(mut studio) = Studio::open() else { return };
    // Black and white columns, of which the view shows two in each pixel.
    let columns = (0..128).map(|x| [Color::BLACK, Color::WHITE][x % 2]).collect();
    let columns = Texture::new(128, 1, columns).unwrap();
    studio.assets.insert("columns", Material::default().unlit().with_texture("columns"));
    let mut is_grey = |filter, mipmaps, shift| {
        studio.assets.insert("columns", columns.clone().with_minification(filter, mipmaps));
        let list = quads("columns", &[(Color::WHITE, place(shift, 0.0, 0.0, 8.0))]);
        (20..235).contains(&at(&studio.shoot_flat(&list), 0.0, 0.0).0[0])
    };
    // These put the middle of a pixel near the edge of a column, and in its middle.
    let (near_edge, middle) = (1.0 / 128.0, 1.0 / 32.0);
    assert!(!is_grey(Filter::Nearest, None, near_edge));
    assert!(is_grey(Filter::Linear, None, near_edge));
    assert!(!is_grey(Filter::Linear, None, middle));
    assert!(is_grey(Filter::Nearest, Some(Filter::Nearest), middle));
}

#[test]
fn the_smallest_mipmaps_of_an_oblong_texture_keep_its_colour() {
    let Some(mut studio) = Studio::open() else { return };
    for (width, height) in [(1024, 4), (4, 1024)] {
        studio.assets.insert("strip", Texture::new(width, height, vec![RED; 4096]).unwrap());
        studio.assets.insert("strip", Material::default().unlit().with_texture("strip"));
        let list = quads("strip", &[(Color::WHITE, place(0.0, 0.0, 0.0, 0.9))]);
        assert_near(at(&studio.shoot_flat(&list), 0.1, 0.1), RED);
    }
}

#[test]
fn lines_are_hidden_by_their_own_view_only() {
    let Some(mut studio) = Studio::open() else { return };
    let (wall, mut lines) = (quads("unlit", &[(RED, place(-2.0, 0.0, 1.0, 4.0))]), Lines::new());
    lines.line(vec3(-4.0, -0.0625, 0.0), vec3(4.0, -0.0625, 0.0), GREEN);
    let ends = |picture| [-2.0, 2.0].map(|x| at(&picture, x, 0.0));
    assert_eq!(ends(studio.shoot(&[View::new(FLAT, &wall).with_lines(&lines)])), [RED, GREEN]);
    let on_top = studio
        .shoot(&[View::new(FLAT, &wall), View::new(FLAT, &DrawList::new()).with_lines(&lines)]);
    assert_eq!(ends(on_top), [GREEN, GREEN]);
}

#[test]
fn an_empty_mesh_draws_nothing_and_missing_or_oversized_things_are_named() {
    let Some(mut studio) = Studio::open() else { return };
    studio.assets.insert("nothing", Mesh::new(vec![], vec![]).unwrap());
    let mut list = DrawList::new();
    list.push(&Model::new("nothing", "default"), Affine3A::IDENTITY);
    assert!(studio.shoot_flat(&list).pixels().iter().all(|&pixel| pixel == Color::BLACK));

    studio.assets.insert("poster", Material::default().with_texture("lost.png"));
    studio.assets.insert("photo", Texture::new(1, 1, vec![RED]).unwrap());
    let poster = quads("poster", &[(RED, Affine3A::IDENTITY)]);
    let view = View::new(FLAT, &list);
    let mut error = |view, size| {
        studio.renderer.picture(&studio.assets, &[view], size).unwrap_err().to_string()
    };
    assert!(error(View::new(FLAT, &poster), [8, 8]).contains("no texture named \"lost.png\""));
    assert!(
        error(view.with_target("photo"), [8, 8]).contains("cannot draw into the texture \"photo\"")
    );
    assert!(
        error(view.with_viewport([0, 0], [1 << 20, 1]), [8, 8])
            .contains("a viewport needs 1048576 pixels")
    );
    assert!(error(view, [0, 8]).contains("0 × 8"));
}
