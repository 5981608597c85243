//! Marking single components as changed.

use spaces_ecs::dynamic;

use crate::entities::sp_entity;
use crate::layers;
use crate::lease::sp_space;
use crate::pointers::given;
use crate::queries::{sp_chunk, sp_chunk_entity};
use crate::status::{Result, SP_INVALID, call, fail, sp_status};
use crate::types::{SP_TYPE_TRANSFORM, known, sp_type};

fn mark(space: sp_space, entity: sp_entity, r#type: sp_type) -> Result {
    let mut lease = space.write()?;
    dynamic::get_mut(&mut lease, entity.get(), known(r#type)?.ty)?;
    if r#type == SP_TYPE_TRANSFORM {
        layers::lend(space, &mut lease, entity.get());
    }
    Ok(())
}

/// Marks an entity's component as changed, for change filters.
#[unsafe(no_mangle)]
pub extern "C" fn sp_mark_changed(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
) -> sp_status {
    call(|| mark(space, entity, r#type))
}

/// As sp_mark_changed, for one row of a chunk. Use it with SP_WRITE_UNMARKED.
#[unsafe(no_mangle)]
pub extern "C" fn sp_chunk_mark(
    chunk: Option<&sp_chunk>,
    row: usize,
    r#type: sp_type,
) -> sp_status {
    call(|| {
        let chunk = given(chunk, "chunk")?;
        if row >= chunk.count {
            return fail(SP_INVALID, format_args!("a chunk of {} has no row {row}", chunk.count));
        }
        // SAFETY: the pointer comes from a reference to a chunk.
        mark(chunk.space, unsafe { sp_chunk_entity(chunk, row) }, r#type)
    })
}
