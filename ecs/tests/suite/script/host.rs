//! What the program gives its scripts: resources to read, and functions to call.

use super::*;

#[test]
fn a_resource_is_a_frozen_copy_and_nil_while_there_is_none() {
    let body = r#"local dawn = space:resource("Dawn")
        print(dawn and dawn.day)
        if dawn and dawn.day == 8 then dawn.day = 0 end"#;
    let mut stage = Stage::new(&[&stepping(body)]);
    stage.actor('a');
    stage.step();
    stage.space.insert_resource(Dawn { day: 7 });
    stage.step();
    assert_eq!(stage.said(), ["nil", "7"]);

    stage.space.insert_resource(Dawn { day: 8 });
    assert!(stage.failure().to_string().contains("readonly"));
    assert_eq!(stage.space.resource(), Some(&Dawn { day: 8 }));
}

#[test]
fn a_function_takes_and_gives_entities_and_knows_its_first_call_of_a_run() {
    let body = r#"for i = 1, 2 do
        local it = space:twin(self, i)
        print(it.first, it.entity ~= self, it.entity.Count.n)
    end"#;
    let mut stage = Stage::with(&[&stepping(body)], |scripts| {
        scripts.function("twin", |call| {
            let n = call.space.get::<Count>(call.argument(0)?)?.n + call.argument::<f64>(1)?;
            let entity = call.space.spawn(Count { n });
            Ok(Value::from_fields([("entity", entity.into()), ("first", call.is_first.into())]))
        })
    });
    stage.actor('a');
    for _ in 0..2 {
        stage.step();
        assert_eq!(stage.said(), ["true true 1", "false true 2"]);
    }
}

#[test]
fn a_function_s_error_and_cost_fall_on_the_script() {
    let scripts = [stepping("space:work('much')"), stepping("space:work(60000)")];
    let mut stage = Stage::with(&[&scripts[0], &scripts[1]], |scripts| {
        scripts.function("work", |call| {
            call.ticks = call.argument(0)?;
            Ok(Value::None)
        })
    });
    for (letter, expected) in [('a', "a.luau:2: argument 1"), ('b', "b.luau:2: used up")] {
        stage.actor(letter);
        let message = stage.failure().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
#[should_panic = "a space has a method \"spawn\" already"]
fn a_function_cannot_replace_a_method() {
    Stage::with(&[], |scripts| scripts.function("spawn", |_| Ok(Value::None)));
}
