//! Saying which single rows have changed.

use spaces_ecs::dynamic;

use crate::entities::sp_entity;
use crate::lease::sp_space;
use crate::pointers::given;
use crate::queries::{sp_chunk, sp_chunk_entity};
use crate::status::{Result, SP_INVALID, call, fail, sp_status};
use crate::types::{known, sp_type};

fn mark(space: sp_space, entity: sp_entity, r#type: sp_type) -> Result {
    dynamic::get_mut(&mut *space.write()?, entity.get(), known(r#type)?.ty)?;
    Ok(())
}

/// Makes an entity's component count as changed.
#[unsafe(no_mangle)]
pub extern "C" fn sp_mark_changed(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
) -> sp_status {
    call(|| mark(space, entity, r#type))
}

/// As sp_mark_changed, for one row of a chunk. It goes with SP_WRITE_UNMARKED.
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
        // SAFETY: it is a chunk.
        mark(chunk.space, unsafe { sp_chunk_entity(chunk, row) }, r#type)
    })
}
