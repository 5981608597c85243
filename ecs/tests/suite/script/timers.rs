//! Timers: when they ring, and that they are state like any other.

use super::*;

/// Each step is half a second.
const CLOCK: &str = r#"
    function on_spawn(self)
        self:after(1.5, "ring", { by = self })
        self:every(1, "tick")
    end
    function on_ring(self, data) self.Count.n += if data.by == self then 100 else 0 end
    function on_tick(self) self.Count.n += 1 end"#;

fn counts(space: &mut Space, entity: Entity, steps: usize) -> Vec<f64> {
    let count = |_| {
        assert_eq!(texts(&step(space)), [""; 0]);
        space.get::<Count>(entity).unwrap().n
    };
    (0..steps).map(count).collect()
}

#[test]
fn a_timer_goes_on_after_a_restore_a_load_and_a_transfer() {
    let mut stage = Stage::new(&[CLOCK]);
    let entity = stage.actor('a');
    assert_eq!(counts(&mut stage.space, entity, 2), [0.0, 0.0]);
    let (before, expected) = (stage.space.fork().unwrap(), [1.0, 101.0, 102.0, 102.0, 103.0]);
    assert_eq!(counts(&mut stage.space, entity, 5), expected);
    stage.space.restore(&before).unwrap();
    assert_eq!(counts(&mut stage.space, entity, 5), expected);

    #[cfg(feature = "save")]
    {
        let (mut bytes, types) = (Vec::new(), stage.content.factory().types());
        spaces_ecs::save::write(&mut bytes, &before).unwrap();
        let loaded = spaces_ecs::save::Loader::new(types).load(&bytes[..]).unwrap();
        let space = &mut loaded.into_spaces()[0];
        space.install(&stage.scripts.plugin());
        let entity = space.view_filtered::<Entity, With<Count>>().iter().next().unwrap();
        assert_eq!(counts(space, entity, 5), expected);
    }

    stage.space.restore(&before).unwrap();
    let mut other = stage.another("other");
    (0..7).for_each(|_| _ = step(&mut other));
    let moved = stage.space.transfer(entity, &mut other).unwrap();
    assert_eq!(counts(&mut other, moved, 5), expected);
}

#[test]
fn a_timer_can_be_set_again_or_cancelled_and_stays_with_its_entity() {
    let source = r#"
        function on_spawn(self)
            self:after(0.5, "ring") self:after(1, "ring") self:every(0.5, "never")
            print(self:cancel("never"), self:cancel("never"))
        end
        function on_ring(self) self.Count.n += 1 self:after(0.5, "ring") end
        function on_never(self) error("it was cancelled") end"#;
    let mut stage = Stage::new(&[source, "function on_ring(self) self.Count.n = -1 end"]);
    let entity = stage.actor('a');
    assert_eq!(counts(&mut stage.space, entity, 4), [0.0, 0.0, 1.0, 2.0]);
    assert_eq!(stage.said(), ["true false"]);
    stage.space.insert(entity, Behaviour::new("b.luau")).unwrap();
    assert_eq!(counts(&mut stage.space, entity, 1), [-1.0]);
}

#[test]
fn a_timer_that_is_due_does_not_ring_once_another_has_cancelled_or_reset_it() {
    let source = r#"
        function on_spawn(self)
            self:after(0.5, "stop") self:every(0.5, "tick") self:after(0.5, "ring")
        end
        function on_stop(self) assert(self:cancel("tick")) self:after(0, "ring") end
        function on_tick(self) self.Count.n += 1 end
        function on_ring(self) self.Count.n += 100 end"#;
    let mut stage = Stage::new(&[source]);
    let entity = stage.actor('a');
    assert_eq!(counts(&mut stage.space, entity, 4), [0.0, 0.0, 100.0, 100.0]);
}

#[test]
fn sixty_steps_of_a_sixtieth_are_a_second() {
    let mut stage = Stage::new(&[CLOCK]);
    let (entity, schedule) = (stage.actor('a'), Schedule::new().with(run_scripts));
    for step in 0..=600 {
        schedule.run([&mut stage.space], 1.0 / 60.0).unwrap();
        assert_eq!(stage.count(entity) % 100.0, f64::from(step / 60), "step {step}");
    }
}

#[test]
fn a_repeating_timer_rings_as_often_at_any_frame_rate() {
    let source = r#"
        function on_spawn(self) self:every(0.1, "tick") self:every(0, "frame") self:every(1e-30, "unheard") end
        function on_tick(self) self.Count.n += 1 end
        function on_frame(self) self.Count.n += 1000 end"#;
    for rate in [2_u16, 7, 10, 60] {
        let mut stage = Stage::new(&[source]);
        let (entity, schedule) = (stage.actor('a'), Schedule::new().with(run_scripts));
        for _ in 0..=3 * rate {
            schedule.run([&mut stage.space], 1.0 / f32::from(rate)).unwrap();
        }
        assert_eq!(stage.count(entity), 30.0 + 3000.0 * f64::from(rate), "at {rate} Hz");
    }
}

#[test]
fn a_timer_that_cannot_be_kept_is_an_error() {
    for (body, expected) in [
        ("self:after(-1, 'ring')", "cannot be set to -1 seconds"),
        ("self:every(0 / 0, 'ring')", "cannot be set to NaN seconds"),
        ("self:after(1, 'step')", "step"),
        ("for i = 1, 300 do self:after(1, `ring{i}`) end", "at most 256 timers"),
    ] {
        let mut stage = Stage::new(&[&stepping(body)]);
        stage.actor('a');
        let message = stage.failure().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn scripts_at_a_fixed_rate_hear_and_ring_alike_at_any_frame_rate() {
    for frames in [1, 7, 60] {
        let mut stage = Stage::new(&[r#"
            function on_spawn(self) self:every(0.3, "ring") end
            function on_ring(self) print("ring", space:step()) end
            function on_dawn(self, dawn) print("dawn", dawn.day) end"#]);
        stage.actor('a');
        let schedule = Schedule::new()
            .with(|mut dawns: EventReader<Dawn>| _ = dawns.read())
            .with(run_scripts.every(0.1));
        stage.space.send(Dawn { day: 1 });
        assert!(
            crate::common::play(&schedule, &mut stage.space, frames, 1.0 / frames as f32)
                .is_empty()
        );
        assert_eq!(stage.said(), ["dawn 1", "ring 4", "ring 7", "ring 10"]);
    }
}
