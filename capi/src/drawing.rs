//! Draw lists as plain arrays, for an engine that has its own meshes, materials and graphics API.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::mem::{MaybeUninit, offset_of};

use ahash::HashMap;
use spaces_render::{
    AlphaMode, Assets, Batcher, Color, DrawList, Handle, Instance, Lighting, Material, Mesh, Model,
    Stage, Vertex,
};
use spaces_spatial::Aabb;
use spaces_spatial::glam::Affine3A;

use crate::cameras::sp_camera;
use crate::entities::sp_entity;
use crate::handles::Handles;
use crate::lease::sp_space;
use crate::lights::sp_placed_light;
use crate::pointers::{Text, given, list};
use crate::spatial::{sp_affine, sp_box};
use crate::status::{Result, SP_INVALID, SP_NOT_FOUND, call, fail, no_problems, sp_status};
use crate::threads::in_parallel;
use crate::transforms::partial_in_index;

/// Culls spaces and sorts what is visible into a draw list. Keep one for each view.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_batcher {
    /// Opaque.
    pub id: u64,
}

/// One object, laid out for a GPU instance buffer: 52 bytes.
#[repr(C)]
pub struct sp_instance {
    /// From the mesh to the world.
    pub world: sp_affine,
    /// Red, green, blue and alpha, in sRGB.
    pub color: [u8; 4],
}

const _: () = assert!(
    size_of::<sp_instance>() == size_of::<Instance>()
        && offset_of!(sp_instance, color) == offset_of!(Instance, color)
);

/// One instanced draw call.
#[repr(C)]
pub struct sp_draw {
    /// The number that the mesh was declared with.
    pub mesh: u32,
    /// The number that the material was declared with.
    pub material: u32,
    /// The position of its first instance in the list's `instances`.
    pub first_instance: u32,
    /// The number of its instances.
    pub instance_count: u32,
    /// Whether they are mirror images, whose front faces wind clockwise.
    pub mirrored: bool,
}

/// A draw list. The batcher owns the arrays, which are valid until it is next used or is destroyed. Any thread may read
/// them.
#[repr(C)]
pub struct sp_draw_list {
    /// The draw calls: opaque ones grouped by material and mesh, then translucent ones from back to front.
    pub draws: *const sp_draw,
    /// The length of `draws`.
    pub draw_count: usize,
    /// The instances of all the draws.
    pub instances: *const sp_instance,
    /// The length of `instances`.
    pub instance_count: usize,
}

/// A draw list, with the lights that may shine on it. Its arrays are valid as long as those of the draw list.
#[repr(C)]
pub struct sp_stage {
    /// What to draw.
    pub list: sp_draw_list,
    /// The lights that reach the view.
    pub lights: *const sp_placed_light,
    /// The length of `lights`.
    pub light_count: usize,
}

/// A level of detail: a mesh that replaces another when that is small on screen.
#[repr(C)]
pub struct sp_level {
    /// The name that it was declared with.
    pub mesh: Text,
    /// This level is used when the diagonal of the original mesh's box is less than this fraction of the view's height.
    pub below: f32,
}

#[derive(Default)]
struct View {
    batcher: Batcher,
    stage: Stage,
    lights: Vec<sp_placed_light>,
    /// Placeholders for the engine's own meshes and materials. The batcher needs them to sort its draws.
    assets: Assets,
    meshes: HashMap<Handle<Mesh>, u32>,
    materials: HashMap<Handle<Material>, u32>,
    list: DrawList,
    draws: Vec<sp_draw>,
}

/// Changes the assets that a batcher draws from.
pub(crate) fn change_assets(batcher: sp_batcher, change: impl FnOnce(&mut Assets)) -> Result {
    change(&mut VIEWS.borrow(batcher.id, true)?.get_mut().assets);
    Ok(())
}

static VIEWS: Handles<View> = Handles::new("batcher", 4);

/// Gives entities a mesh and a material by their names, and a colour as 0xRRGGBBAA. They are drawn at their
/// transforms, which they gain if they have none, and are culled by their bounds if they have those.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_set_model(
    space: sp_space,
    entities: *const sp_entity,
    count: usize,
    mesh: Text,
    material: Text,
    color: u32,
) -> sp_status {
    call(|| {
        let model = Model::new(mesh.get("mesh")?, material.get("material")?)
            .with_color(Color(color.to_be_bytes()));
        // SAFETY: the contract.
        let (entities, mut space) =
            (unsafe { list(entities, count, "entities") }?, space.restructure()?);
        entities.iter().try_for_each(|entity| entity.within(&space).map(drop))?;
        Ok(entities.iter().try_for_each(|entity| space.insert(entity.get(), model))?)
    })
}

/// Makes a batcher that knows no mesh or material.
#[unsafe(no_mangle)]
pub extern "C" fn sp_batcher_create(out: Option<&mut MaybeUninit<sp_batcher>>) -> sp_status {
    call(|| {
        let mut view = View::default();
        for built_in in view.assets.handles::<Mesh>() {
            _ = view.assets.remove(built_in);
        }
        for built_in in view.assets.handles::<Material>() {
            _ = view.assets.remove(built_in);
        }
        given(out, "out")?.write(sp_batcher { id: VIEWS.insert(view) });
        Ok(())
    })
}

/// Destroys a batcher. A handle of zero is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn sp_batcher_destroy(batcher: sp_batcher) -> sp_status {
    call(|| VIEWS.remove(batcher.id).map(drop))
}

/// Declares a mesh by name, with the number that draws will use to refer to it.
#[unsafe(no_mangle)]
pub extern "C" fn sp_declare_mesh(batcher: sp_batcher, name: Text, number: u32) -> sp_status {
    call(|| {
        let mut view = VIEWS.borrow(batcher.id, true)?;
        let View { assets, meshes, .. } = view.get_mut();
        meshes.insert(assets.insert(name.get("name")?, Mesh::quad()), number);
        Ok(())
    })
}

/// Sets the levels of detail of a declared mesh, replacing any that it has. `bounds` is the box around its vertices.
/// The mesh is not drawn at all when it is smaller on screen than `dropped_below`, which is measured like a level's
/// `below`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_declare_levels(
    batcher: sp_batcher,
    mesh: Text,
    bounds: sp_box,
    levels: *const sp_level,
    count: usize,
    dropped_below: f32,
) -> sp_status {
    call(|| {
        let mut view = VIEWS.borrow(batcher.id, true)?;
        let View { assets, meshes, .. } = view.get_mut();
        let declared = |name: &Text| {
            let name = name.get("mesh")?;
            let handle = Handle::<Mesh>::from(name);
            if !meshes.contains_key(&handle) {
                return fail(SP_NOT_FOUND, format_args!("the mesh {name:?} is not declared"));
            }
            Ok(handle)
        };
        // SAFETY: the contract.
        let (levels, bounds) = (unsafe { list(levels, count, "levels") }?, Aabb::from(bounds));
        let mut sizes = levels.iter().map(|level| level.below).chain([dropped_below]);
        if !bounds.is_valid() || !sizes.all(|size| size >= 0.0) {
            return fail(SP_INVALID, "levels need a finite box, and sizes that are not negative");
        }
        let corners = [bounds.min, bounds.max, bounds.max].map(Vertex::at);
        let stand_in = Mesh::new(corners.into(), vec![0, 1, 2]);
        let mut stand_in = stand_in.or_else(|error| fail(SP_INVALID, error))?;
        for level in levels {
            stand_in = stand_in.with_level(level.below, declared(&level.mesh)?);
        }
        assets.insert(declared(&mesh)?, stand_in.dropped_below(dropped_below));
        Ok(())
    })
}

/// As sp_declare_mesh, for a material. Translucent ones are drawn last.
#[unsafe(no_mangle)]
pub extern "C" fn sp_declare_material(
    batcher: sp_batcher,
    name: Text,
    number: u32,
    translucent: bool,
) -> sp_status {
    call(|| {
        let mut view = VIEWS.borrow(batcher.id, true)?;
        let View { assets, materials, .. } = view.get_mut();
        let mode = if translucent { AlphaMode::Blend } else { AlphaMode::Opaque };
        materials.insert(
            assets.insert(name.get("name")?, Material::default().with_alpha_mode(mode)),
            number,
        );
        Ok(())
    })
}

/// Updates the spaces' spatial indexes, culls them, and sorts what is visible into draws, all in parallel. `placements`
/// is null, or has each space's placement in the world. A model whose mesh or material is not declared is left out, and
/// is reported as a problem.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_batch(
    batcher: sp_batcher,
    camera: *const sp_camera,
    spaces: *const sp_space,
    placements: *const sp_affine,
    count: usize,
    out: Option<&mut MaybeUninit<sp_draw_list>>,
) -> sp_status {
    call(|| {
        let out = given(out, "out")?;
        let deliver = |stage: sp_stage| _ = out.write(stage.list);
        // SAFETY: the contract.
        unsafe { batch(batcher, camera, spaces, placements, count, false, deliver) }
    })
}

/// As sp_batch, and it also finds the lights that may shine on something in view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_batch_stage(
    batcher: sp_batcher,
    camera: *const sp_camera,
    spaces: *const sp_space,
    placements: *const sp_affine,
    count: usize,
    out: Option<&mut MaybeUninit<sp_stage>>,
) -> sp_status {
    call(|| {
        let out = given(out, "out")?;
        // SAFETY: the contract.
        unsafe {
            batch(batcher, camera, spaces, placements, count, true, |stage| _ = out.write(stage))
        }
    })
}

/// The body of `sp_batch` and `sp_batch_stage`. It calls `deliver` even if it then reports problems.
///
/// # Safety
/// The contract.
unsafe fn batch(
    batcher: sp_batcher,
    camera: *const sp_camera,
    spaces: *const sp_space,
    placements: *const sp_affine,
    count: usize,
    finds_lights: bool,
    deliver: impl FnOnce(sp_stage),
) -> Result {
    // SAFETY: the caller's contract.
    let (camera, spaces, placements) = unsafe {
        (
            sp_camera::read(camera)?.for_drawing(),
            list(spaces, count, "spaces")?,
            list(placements, count, "placements").unwrap_or_default(),
        )
    };
    let mut view = VIEWS.borrow(batcher.id, true)?;
    let View { batcher, stage, lights, assets, meshes, materials, list, draws } = view.get_mut();
    let mut leases = spaces.iter().map(|space| space.restructure()).collect::<Result<Vec<_>>>()?;
    let placements =
        placements.iter().map(|place| place.get()).chain(std::iter::repeat(Affine3A::IDENTITY));
    let placed = Vec::from_iter(leases.iter_mut().map(|lease| &mut **lease).zip(placements));
    lights.clear();
    in_parallel(|| {
        if finds_lights {
            stage.cull(&camera, &Lighting::default(), placed).batch(assets);
            stage.list(list);
            lights.extend(stage.lights().iter().map(sp_placed_light::from));
        } else {
            batcher.cull(&camera, placed).batch(assets, list);
        }
    })?;

    draws.clear();
    draws.extend(list.draws().iter().map(|draw| sp_draw {
        mesh: meshes[&draw.mesh],
        material: materials[&draw.material],
        first_instance: draw.instances.start,
        instance_count: draw.instances.end - draw.instances.start,
        mirrored: draw.mirrored,
    }));
    deliver(sp_stage {
        list: sp_draw_list {
            draws: draws.as_ptr(),
            draw_count: draws.len(),
            instances: list.instances().as_ptr().cast(),
            instance_count: list.instances().len(),
        },
        lights: lights.as_ptr(),
        light_count: lights.len(),
    });
    let missing = list.missing().iter().map(ToString::to_string);
    let partial = leases.iter().flat_map(|space| partial_in_index(space));
    no_problems(&Vec::from_iter(missing.chain(partial)))
}
