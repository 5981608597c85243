//! Consuming draw lists with no wgpu. This engine's graphics API is a terminal.

use spaces_ecs::Space;
use spaces_render::glam::{Affine3A, Mat3, Vec3};
use spaces_render::{Assets, Batcher, Camera, DrawList, Lens, Model};
use spaces_spatial::{Bounds, Transform};

const WIDTH: usize = 72;
const HEIGHT: usize = 20;

fn main() -> anyhow::Result<()> {
    // A row of spaces, each placed in the world by a transform of its own.
    let mut plots: Vec<_> = (0..100).map(|i| Space::new(format!("plot {i}"))).collect();
    for plot in &mut plots {
        for (mesh, height) in [("cylinder", -0.6), ("sphere", 0.6)] {
            plot.spawn((
                Model::new(mesh, "default"),
                Transform::from_translation(Vec3::Y * height),
                Bounds::default(),
            ));
        }
    }
    let placements = (-50..).map(|i| Affine3A::from_translation(Vec3::X * 1.5 * i as f32));

    // A terminal's character cell is about twice as tall as it is wide.
    let camera = Camera::new(Lens::orthographic(3.0), WIDTH as f32 / HEIGHT as f32 / 2.0);
    let (assets, mut list) = (Assets::new(), DrawList::new());
    Batcher::new().cull(&camera, plots.iter_mut().zip(placements)).batch(&assets, &mut list);

    // From here on it is plain data. A real back end would upload `list.instances()` as one buffer,
    // and issue one instanced call for each draw.
    let mut screen = [[' '; WIDTH]; HEIGHT];
    let to_clip = camera.view_projection();
    for (draw, ink) in list.draws().iter().zip(['#', 'o']) {
        let range = draw.instances.start as usize..draw.instances.end as usize;
        println!("draw {} instances of {} as {ink}", range.len(), draw.mesh.name());
        for instance in &list.instances()[range] {
            let [x, y, z] = instance.axes;
            for vertex in assets.get(draw.mesh)?.vertices() {
                let at = to_clip.project_point3(
                    Mat3::from_cols(x, y, z) * vertex.position + instance.translation,
                );
                if at.x.abs() < 1.0 && at.y.abs() < 1.0 {
                    let (column, row) =
                        ((1.0 + at.x) * WIDTH as f32 / 2.0, (1.0 - at.y) * HEIGHT as f32 / 2.0);
                    screen[row as usize][column as usize] = ink;
                }
            }
        }
    }
    screen.iter().for_each(|row| println!("{}", String::from_iter(row)));
    anyhow::ensure!(
        (list.draws().len(), list.instances().len()) == (2, 10),
        "five plots are in view"
    );
    Ok(())
}
