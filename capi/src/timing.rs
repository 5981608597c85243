//! When the systems of a schedule run: their order, their rates and their states.

use spaces_ecs::dynamic::{NumberedState, amend_system};
use spaces_ecs::{IntoSystem, System};

use crate::lease::sp_space;
use crate::pointers::Text;
use crate::queries::{SCHEDULES, sp_schedule};
use crate::status::{Result, SP_INVALID, call, fail, sp_status};
use crate::types::{known, sp_type};

fn amend(schedule: sp_schedule, system: Text, change: impl FnOnce(System) -> System) -> Result {
    let mut schedule = SCHEDULES.borrow(schedule.id, true)?;
    Ok(amend_system(schedule.get_mut(), system.get("system")?, change)?)
}

fn amend_by_state(
    schedule: sp_schedule,
    system: Text,
    (r#type, value): (sp_type, i64),
    change: fn(NumberedState, System) -> System,
) -> sp_status {
    call(|| {
        let state = NumberedState::new(known(r#type)?.ty, value)?;
        amend(schedule, system, |system| change(state, system))
    })
}

/// Makes a system run before another, and moves it to just before that one if needed. A cycle of such constraints is an
/// error.
#[unsafe(no_mangle)]
pub extern "C" fn sp_system_before(schedule: sp_schedule, system: Text, other: Text) -> sp_status {
    call(|| {
        let other = other.get("other")?;
        amend(schedule, system, |system| system.before(other))
    })
}

/// As sp_system_before, but the system runs after the other.
#[unsafe(no_mangle)]
pub extern "C" fn sp_system_after(schedule: sp_schedule, system: Text, other: Text) -> sp_status {
    call(|| {
        let other = other.get("other")?;
        amend(schedule, system, |system| system.after(other))
    })
}

/// Runs a system at a fixed rate: once for every `seconds` of a space's time, however long the steps are. Inside the
/// system, sp_space_time and a chunk's `delta` show that rate's clock. A second call nests this rate inside another.
#[unsafe(no_mangle)]
pub extern "C" fn sp_system_every(schedule: sp_schedule, system: Text, seconds: f32) -> sp_status {
    call(|| {
        if !(seconds.is_finite() && seconds > 0.0) {
            return fail(SP_INVALID, format_args!("a period of {seconds} seconds is not possible"));
        }
        amend(schedule, system, |system| system.every(seconds))
    })
}

/// Runs a system only in spaces that are in a given state. A state is a resource whose type has one field, an integer
/// or an enum. Writing the resource requests a change of state, which happens when the next step starts or a fixed-rate
/// step ends.
#[unsafe(no_mangle)]
pub extern "C" fn sp_system_in_state(
    schedule: sp_schedule,
    system: Text,
    r#type: sp_type,
    value: i64,
) -> sp_status {
    amend_by_state(schedule, system, (r#type, value), NumberedState::during)
}

/// Runs a system only when a space enters a state, after all sp_system_on_exit systems. Forks and saves remember the
/// current state, so they do not enter it again.
#[unsafe(no_mangle)]
pub extern "C" fn sp_system_on_enter(
    schedule: sp_schedule,
    system: Text,
    r#type: sp_type,
    value: i64,
) -> sp_status {
    amend_by_state(schedule, system, (r#type, value), NumberedState::on_enter)
}

/// Runs a system only when a space leaves a state.
#[unsafe(no_mangle)]
pub extern "C" fn sp_system_on_exit(
    schedule: sp_schedule,
    system: Text,
    r#type: sp_type,
    value: i64,
) -> sp_status {
    amend_by_state(schedule, system, (r#type, value), NumberedState::on_exit)
}

/// Sets how fast a space's clock runs, from its next step on. It is 1 at first.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_time_scale(space: sp_space, scale: f32) -> sp_status {
    call(|| {
        if !(scale.is_finite() && scale >= 0.0) {
            return fail(SP_INVALID, format_args!("a clock cannot run {scale} times as fast"));
        }
        space.write()?.time_mut().set_scale(scale);
        Ok(())
    })
}
