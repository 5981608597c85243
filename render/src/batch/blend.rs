//! Puts the translucent instances, which end a sorted list, in order from back to front.

use glam::Mat3;
use rayon::prelude::*;

use crate::{
    assets::Assets,
    camera::Camera,
    draw_list::{Draw, DrawList, Instance},
    material::Material,
};

/// Shorter lists are not worth handing to other threads.
const LEAST_SHARE: usize = 4096;

#[derive(Clone, Copy, Default)]
struct Entry {
    depth: f32,
    /// Positions in [`Blender::instances`] and [`Blender::draws`].
    instance: u32,
    draw: u32,
}

#[derive(Default)]
pub(super) struct Blender {
    draws: Vec<Draw>,
    instances: Vec<Instance>,
    entries: Vec<Entry>,
}

impl Blender {
    /// Every asset of the list's draws is in `assets`.
    pub fn sort(&mut self, assets: &Assets, camera: &Camera, list: &mut DrawList) {
        let blends = |draw: &Draw| assets.get(draw.material).is_ok_and(Material::is_see_through);
        let opaque = list.draws.partition_point(|draw| !blends(draw));
        let Some(first) = list.draws.get(opaque).map(|draw| draw.instances.start) else { return };
        self.draws.clear();
        self.draws.extend(list.draws.drain(opaque..));
        let instances = &mut list.instances[first as usize..];
        self.instances.clear();
        self.instances.extend_from_slice(instances);

        self.entries.clear();
        let (eye, forward) = (camera.eye(), camera.forward());
        for (number, draw) in (0..).zip(&self.draws) {
            // The meshes of a level often lie far from their own origins.
            let center =
                assets.get(draw.mesh).expect("the draw's assets were found").bounds().center();
            let members =
                (draw.instances.start - first..draw.instances.end - first).into_par_iter();
            self.entries.par_extend(members.with_min_len(LEAST_SHARE).map(|instance| {
                let Instance { axes: [x, y, z], translation, .. } =
                    self.instances[instance as usize];
                let depth = (Mat3::from_cols(x, y, z) * center + (translation - eye)).dot(forward);
                Entry { depth, instance, draw: number }
            }));
        }
        self.entries.par_sort_unstable_by(|a, b| {
            b.depth.total_cmp(&a.depth).then(a.instance.cmp(&b.instance))
        });

        let slots = instances.par_iter_mut().zip(&self.entries).with_min_len(LEAST_SHARE);
        slots.for_each(|(slot, entry)| *slot = self.instances[entry.instance as usize]);
        let mut end = first;
        for alike in self.entries.chunk_by(|a, b| a.draw == b.draw) {
            let instances = end..end + alike.len() as u32;
            end = instances.end;
            list.draws.push(Draw { instances, ..self.draws[alike[0].draw as usize] });
        }
    }
}
