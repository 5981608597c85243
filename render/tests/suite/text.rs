//! Text, in egui's own fonts.

use spaces_ecs::Space;
use spaces_render::{
    glam::{Affine3A, Quat, Vec3},
    *,
};
use spaces_spatial::Transform;

use crate::studio::*;

fn typesetter() -> Typesetter {
    let fonts = egui::FontDefinitions::default();
    let bytes = |name: &String| (*fonts.font_data[name].font).as_ref().to_vec();
    Typesetter::new(fonts.families[&egui::FontFamily::Monospace].iter().map(bytes)).unwrap()
}

fn set(typesetter: &mut Typesetter, assets: &mut Assets, texts: &[(Text, Transform)]) -> Glyphs {
    let (mut space, mut glyphs) = (Space::new("hud"), Glyphs::new());
    space.spawn_batch(texts.iter().cloned());
    typesetter.batch(&FLAT, [(&mut space, Affine3A::IDENTITY)], assets, &mut glyphs);
    glyphs
}

#[test]
fn text_is_shaped_in_any_script_of_the_fonts_and_culled() {
    let (mut typesetter, mut assets) = (typesetter(), Assets::new());
    let mut cells = |text: &str, x: f32| {
        let glyphs = set(
            &mut typesetter,
            &mut assets,
            &[(Text::new(text, 1.0), Transform::from_translation(Vec3::X * x))],
        );
        Vec::from_iter(
            glyphs.all().iter().map(|glyph| glyph.texels[0].to_array().map(f32::to_bits)),
        )
    };
    // The last is a letter that no font has.
    let letters = cells("a Ж\nλ\u{10ffff}", 0.0);
    assert_eq!(std::collections::BTreeSet::from_iter(&letters).len(), 4);
    assert_eq!(cells("Ж", 0.0), [letters[1]]);
    assert_eq!(cells("e\u{301}", 0.0), cells("é", 0.0));
    assert!(cells("far", 50.0).is_empty() && cells("", 0.0).is_empty());
    assert!(Typesetter::new([b"not a font".to_vec()]).is_none());
}

#[test]
fn text_is_aligned_turned_to_the_camera_and_hidden_by_what_is_in_front() {
    let Some(mut studio) = Studio::open() else { return };
    let mut typesetter = typesetter();
    // The red pixels in the left half of the picture, and in the right.
    let mut ink = |change: fn(&mut Text, &mut Transform), list: &DrawList| {
        let (mut text, mut transform) = (Text::new("HH", 3.0), Transform::IDENTITY);
        text.color = RED;
        change(&mut text, &mut transform);
        let glyphs = set(&mut typesetter, &mut studio.assets, &[(text, transform)]);
        let picture = studio.shoot(&[View::new(FLAT, list).with_text(&glyphs)]);
        let red = || (0..).zip(picture.pixels()).filter(|(_, pixel)| pixel.0[0] > 150);
        [false, true]
            .map(|right| red().filter(|(at, _)| (at % SIDE >= SIDE / 2) == right).count() > 40)
    };
    let (nothing, wall) = (DrawList::new(), quads("unlit", &[(BLUE, place(4.0, 0.0, 1.0, 8.0))]));
    assert_eq!(ink(|_, _| (), &nothing), [true, true]);
    assert_eq!(ink(|_, _| (), &wall), [true, false]);
    assert_eq!(ink(|text, _| text.align = Align::Left, &nothing), [false, true]);
    assert_eq!(ink(|text, _| text.align = Align::Right, &nothing), [true, false]);
    const EDGE_ON: Quat = Quat::from_xyzw(0.0, 1.0, 0.0, 1.0);
    assert_eq!(ink(|_, at| at.rotation = EDGE_ON, &nothing), [false, false]);
    assert_eq!(
        ink(|text, at| (text.faces_camera, at.rotation) = (true, EDGE_ON), &nothing),
        [true, true]
    );
}

#[test]
fn every_paragraph_separator_ends_a_line() {
    let (mut typesetter, mut assets) = (typesetter(), Assets::new());
    let mut glyphs = |separator: char| {
        let text = Text::new(format!("a{separator}\u{5d0}"), 1.0);
        set(&mut typesetter, &mut assets, &[(text, Transform::IDENTITY)])
    };
    let expected = glyphs('\n');
    assert!(!expected.all().is_empty());
    assert!(
        ['\u{1c}', '\u{85}', '\u{2029}'].into_iter().all(|separator| glyphs(separator) == expected)
    );
}

#[test]
fn texts_of_equal_depth_keep_their_order() {
    let (mut typesetter, mut assets, mut hud) = (typesetter(), Assets::new(), Space::new("hud"));
    let texts = [BLUE, RED, GREEN].map(|color| {
        let mut text = Text::new("a", 1.0);
        text.color = color;
        hud.spawn(text)
    });
    hud.despawn(texts[0]).unwrap();
    // One text has the depth -0.0, and the other +0.0.
    hud.get_mut::<Transform>(texts[1]).unwrap().translation = Vec3::new(-1.0, -1.0, 0.0);
    let mut glyphs = Glyphs::new();
    typesetter.batch(&FLAT, [(&mut hud, Affine3A::IDENTITY)], &mut assets, &mut glyphs);
    assert_eq!(Vec::from_iter(glyphs.all().iter().map(|glyph| glyph.color)), [RED, GREEN]);
}

#[test]
fn each_set_of_assets_gets_the_atlas_that_its_glyphs_were_cut_from() {
    let (mut typesetter, mut assets) = (typesetter(), [Assets::new(), Assets::new()]);
    let mut atlas = |which: usize, text: &str| {
        let texts = [(Text::new(text, 1.0), Transform::IDENTITY)];
        let glyphs = set(&mut typesetter, &mut assets[which], &texts);
        assets[which].get(glyphs.atlas().unwrap()).unwrap().clone()
    };
    let (first, grown) = (atlas(0, "a"), atlas(1, "b"));
    assert!(first != grown && atlas(0, "b") == grown);
}
