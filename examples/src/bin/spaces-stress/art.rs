//! The demo's meshes and colours. Each biome has its own set of scenery. Objects that appear in large numbers also have
//! a simpler mesh, which is drawn at a distance.

use spaces_render::{
    Animator, Assets, Color, Lighting, Material, Mesh, Model,
    glam::{Vec3, vec3},
};
use spaces_spatial::Aabb;

use crate::folk;
use crate::sculpt::{Ring, Sculpture};

const fn hex(rgb: u32) -> Color {
    Color::hex(rgb)
}

const TO_SUN: Vec3 = vec3(-0.58, 0.62, 0.52);
const HAZE: Color = hex(0xfde3d0);
const WOOD: Color = hex(0x7a5540);
const STONE: Color = hex(0xf4ece0);

/// The size on screen, as a fraction of the view's height, below which nothing is drawn: a box about two pixels from
/// corner to corner.
const SPECK: f32 = 0.002;

/// For each biome, the colours of the ground, the cliffs and two kinds of leaves.
const PALETTES: [[u32; 4]; 6] = [
    [0x8fce5a, 0xa87a58, 0x2f9160, 0x5fb83f], // meadow
    [0xe6b955, 0x9c6448, 0xe2562e, 0xf2922b], // autumn
    [0xf2f6fc, 0x7f8aa8, 0x2d7c80, 0xbfe3ee], // snow
    [0xa5dc8c, 0x9d7f78, 0xf77fae, 0xffc2d8], // blossom
    [0x4fc4a4, 0x6f7490, 0x176f78, 0xb7e86a], // lagoon
    [0xb79be8, 0x76608e, 0x5a45b0, 0xf3a6e8], // heather
];

/// The colours of birds and balloons.
pub const BRIGHTS: [Color; 6] =
    [hex(0xff4d5e), hex(0xffd23e), hex(0x2f9bff), hex(0xffffff), hex(0xff8a30), hex(0xe84fd0)];

/// A model and the box around its mesh.
#[derive(Clone, Copy)]
pub struct Prop {
    pub model: Model,
    pub bounds: Aabb,
}

pub struct Biome {
    /// An island of radius 1, with its top at height zero.
    pub island: Prop,
    pub tower: Prop,
    pub house: Prop,
    pub trees: [Prop; 3],
    pub undergrowth: [Prop; 3],
}

pub struct Art {
    pub assets: Assets,
    pub biomes: Vec<Biome>,
    pub bird: Prop,
    pub spark: Prop,
    pub cloud: Prop,
    pub balloon: Prop,
    pub basket: Prop,
    pub lantern: Prop,
    pub person: (Animator, Model),
    /// A dome to draw around the eye, behind everything.
    pub sky: Prop,
}

impl Art {
    pub fn new() -> Self {
        let mut assets = Assets::new();
        assets.insert("feathers", Material::default().double_sided().with_emissive(hex(0x303030)));
        assets.insert("vapour", Material::new(hex(0xe8e8e8)).with_emissive(hex(0x908498)));
        let mut silk = Material::default();
        silk.roughness = 0.4;
        assets.insert("silk", silk);
        assets.insert("sky", Material::default().unlit().double_sided());
        // `far` is a simpler mesh, and the size on screen below which it is drawn.
        let mut prop = |name: &str, material: &str, mesh: Mesh, far: Option<(Sculpture, f32)>| {
            let mut mesh = mesh.dropped_below(SPECK);
            if let Some((far, size)) = far {
                mesh = mesh.with_level(size, assets.insert(format!("far {name}"), far.finish()));
            }
            Prop { bounds: mesh.bounds(), model: Model::new(assets.insert(name, mesh), material) }
        };
        let biomes = PALETTES.iter().enumerate().map(|(number, palette)| {
            let [ground, cliff, dark, light] = palette.map(hex);
            let island = prop(&format!("island{number}"), "default", island(ground, cliff), None);
            let mut standing = |name: &str, shape: Sculpture, far| {
                prop(&format!("{name}{number}"), "default", shape.finish(), far)
            };
            let spun =
                |sides, rings: &[Ring]| Sculpture::default().turned(Vec3::ZERO, sides, rings);
            let mut lump = |name, size: Vec3, color| {
                let far = spun(4, &[(0.0, 0.1 + size.y * 1.2, color), (size.x * 1.35, 0.0, color)]);
                standing(
                    name,
                    Sculpture::default().blob(Vec3::Y * 0.1, size, color),
                    Some((far, 0.009)),
                )
            };
            let bush = lump("bush", vec3(0.36, 0.32, 0.36), light.mix(dark, 0.5));
            let rock = lump("rock", vec3(0.3, 0.22, 0.26), cliff.mix(STONE, 0.55));
            let crown = |leaves| {
                Some((
                    spun(4, &[(0.0, 2.45, leaves), (1.05, 1.35, leaves), (0.0, 0.2, leaves)]),
                    0.016,
                ))
            };
            let cone = Some((spun(4, &[(0.0, 2.9, dark), (0.85, 0.35, dark)]), 0.02));
            let elm = dark.mix(light, 0.4);
            Biome {
                island,
                tower: standing("tower", tower(dark), None),
                house: standing("house", house(dark.mix(hex(0xd9483b), 0.8)), None),
                trees: [
                    standing("fir", fir(dark), cone),
                    standing("oak", oak(light), crown(light)),
                    standing("elm", oak(elm), crown(elm)),
                ],
                undergrowth: [
                    bush,
                    rock,
                    standing("shoot", spun(3, &[(0.0, 0.6, light), (0.17, 0.0, light)]), None),
                ],
            }
        });
        let wings = [Vec3::Z * 0.3, vec3(0.2, 0.1, -0.2), vec3(-0.2, 0.0, -0.2)];
        Self {
            biomes: biomes.collect(),
            bird: prop(
                "bird",
                "feathers",
                bird(),
                Some((Sculpture::default().triangle(wings, Color::WHITE), 0.005)),
            ),
            spark: prop("spark", "unlit", gem(), None),
            cloud: prop("cloud", "vapour", cloud(), None),
            balloon: prop("balloon", "silk", balloon(), None),
            basket: prop("basket", "default", basket(), None),
            lantern: prop("lantern", "unlit", gem(), None),
            sky: prop("sky", "sky", sky(), None),
            person: folk::add(&mut assets),
            assets,
        }
    }
}

/// Evening light, with fog that hides everything at the distance `haze * reach`. `reach` is how far the camera sees.
pub fn lighting(reach: f32, haze: f32) -> Lighting {
    let mut lighting = Lighting::default();
    (lighting.to_sun, lighting.sun) = (TO_SUN, hex(0xfff0d8));
    (lighting.sky, lighting.ground) = (hex(0x8890b4), hex(0x9888ac));
    (lighting.fog, lighting.fog_range) = (HAZE, [reach * haze * 0.2, reach * haze]);
    (lighting.exposure, lighting.shadow_distance) = (1.2, reach * 0.45);
    lighting
}

fn island(ground: Color, cliff: Color) -> Mesh {
    let deep = |t| cliff.mix(hex(0x4a4070), t);
    let rings = [
        (0.0, 0.0, ground),
        (1.0, 0.0, ground),
        (1.02, -0.05, ground.mix(cliff, 0.25)),
        (0.96, -0.07, deep(0.3)),
        (0.93, -0.26, cliff),
        (0.7, -0.55, deep(0.2)),
        (0.36, -0.9, deep(0.4)),
        (0.0, -1.3, deep(0.6)),
    ];
    let warp = |point: Vec3, noise: f32| {
        // Push the island's outline halfway from a circle to a square, and add more noise towards its bottom.
        let flat = point.with_y(0.0);
        let square = (flat.length() / flat.abs().max_element().max(1e-6)).sqrt();
        let rough = noise * (-point.y * 0.45).min(0.13);
        (flat * square * (1.0 + rough)).with_y(point.y * (1.0 + rough))
    };
    Sculpture::default().warped(20, &rings, warp).finish()
}

/// A tower whose light is at a height of 1.
fn tower(stripe: Color) -> Sculpture {
    let rings = [
        (0.0, 1.16, stripe),
        (0.11, 1.03, stripe),
        (0.06, 1.03, stripe),
        (0.06, 0.93, hex(0xffe27a)),
        (0.125, 0.93, STONE),
        (0.08, 0.86, STONE),
        (0.095, 0.66, STONE),
        (0.11, 0.46, stripe),
        (0.125, 0.26, STONE),
        (0.14, 0.05, stripe),
        (0.2, 0.05, STONE),
        (0.2, 0.0, STONE),
    ];
    Sculpture::default().turned(Vec3::ZERO, 8, &rings)
}

fn house(roof: Color) -> Sculpture {
    Sculpture::default().turned(
        Vec3::ZERO,
        4,
        &[(0.0, 1.9, roof), (1.15, 0.95, roof), (0.9, 0.95, WOOD), (0.9, 0.0, STONE)],
    )
}

fn trunk() -> Sculpture {
    Sculpture::default().turned(Vec3::ZERO, 3, &[(0.1, 0.9, WOOD), (0.15, 0.0, WOOD)])
}

fn fir(leaves: Color) -> Sculpture {
    let tip = leaves.mix(Color::WHITE, 0.12);
    trunk().turned(Vec3::ZERO, 5, &[(0.0, 2.9, tip), (0.55, 1.45, tip)]).turned(
        Vec3::ZERO,
        5,
        &[(0.0, 2.2, leaves), (0.8, 0.5, leaves)],
    )
}

fn oak(leaves: Color) -> Sculpture {
    trunk().blob(Vec3::Y * 1.45, vec3(0.85, 0.85, 0.85), leaves)
}

/// A bird that faces +Z.
fn bird() -> Mesh {
    let (beak, tail) = (Vec3::Z * 0.3, Vec3::Z * -0.12);
    Sculpture::default()
        .triangle([beak, vec3(0.26, 0.1, -0.26), tail], Color::WHITE)
        .triangle([beak, tail, vec3(-0.26, 0.1, -0.26)], Color::WHITE)
        .triangle([beak, vec3(0.0, -0.12, -0.2), tail], hex(0xd8d8d8))
        .finish()
}

fn gem() -> Mesh {
    let rings = [(0.0, 0.16, Color::WHITE), (0.12, 0.0, Color::WHITE), (0.0, -0.16, hex(0xf0d8c8))];
    Sculpture::default().turned(Vec3::ZERO, 3, &rings).finish()
}

fn cloud() -> Mesh {
    let puffs = [
        (0.0, 0.1, 0.0, 1.0),
        (1.15, -0.1, 0.2, 0.72),
        (-1.05, -0.12, -0.1, 0.66),
        (0.3, -0.2, 0.85, 0.6),
    ];
    let puff = |cloud: Sculpture, (x, y, z, size): (f32, f32, f32, f32)| {
        let rings = [(0.0, 0.72), (0.55, 0.6), (0.95, 0.2), (0.9, -0.25), (0.0, -0.4)];
        cloud.turned(
            vec3(x, y, z),
            8,
            &rings.map(|(radius, height)| (radius * size, height * size, Color::WHITE)),
        )
    };
    puffs.into_iter().fold(Sculpture::default(), puff).finish()
}

/// A balloon with its opening at the origin.
fn balloon() -> Mesh {
    let (plain, band) = (Color::WHITE, hex(0xb8a8c0));
    let rings = [
        (0.0, 2.1, plain),
        (0.55, 1.98, plain),
        (0.9, 1.55, plain),
        (0.92, 1.15, band),
        (0.62, 0.55, plain),
        (0.18, 0.0, plain),
    ];
    Sculpture::default().turned(Vec3::ZERO, 8, &rings).finish()
}

fn basket() -> Mesh {
    let rings =
        [(0.0, 0.0, WOOD), (0.27, 0.0, WOOD), (0.22, -0.3, hex(0xc8955c)), (0.0, -0.3, WOOD)];
    Sculpture::default().turned(Vec3::ZERO, 4, &rings).finish()
}

fn sky() -> Mesh {
    // The gradient's colours, keyed by the sine of the angle above the horizon.
    let stops = [
        (0.5, hex(0x4f86dc)),
        (0.09, hex(0x86b4f0)),
        (0.02, hex(0xc4d0ee)),
        (-0.04, HAZE),
        (-0.08, HAZE),
        (-0.2, hex(0x8fb0e6)),
        (-0.42, hex(0x3a6cc8)),
        (-0.9, hex(0x1c3480)),
    ];
    let color = |height: f32| {
        let below = stops.iter().position(|stop| stop.0 < height).unwrap_or(stops.len() - 1).max(1);
        let ((top, from), (bottom, to)) = (stops[below - 1], stops[below]);
        from.mix(to, ((top - height) / (top - bottom)).clamp(0.0, 1.0))
    };
    let dome = Mesh::sphere(160);
    let mut vertices = dome.vertices().to_vec();
    for vertex in &mut vertices {
        vertex.color = color(vertex.normal.y);
    }
    Mesh::new(vertices, dome.indices().to_vec()).expect("a sphere is a valid mesh")
}
