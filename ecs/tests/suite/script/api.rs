//! What a script can read, write and call.

use super::*;

/// Runs a body once, in the scene, for an entity that also has a `Mind`.
#[track_caller]
fn run(body: &str) -> (Stage, Entity) {
    let mut stage = Stage::new(&[&stepping(body)]);
    stage.content.factory().spawn_scene(&mut stage.space, "scene.xml").unwrap();
    let entity = stage.actor('a');
    let mind = Mind { marks: vec![1.0, 2.0, 3.0], seed: u64::MAX >> 1, ..Mind::default() };
    stage.space.insert(entity, mind).unwrap();
    stage.step();
    (stage, entity)
}

#[test]
fn fields_of_every_kind_are_read_and_written() {
    let (stage, entity) = run(r#"
        local mind = self.Mind
        print(mind.mood, typeof(mind.home), #mind.marks, mind.friend, mind.seed, dt)
        mind.mood = { Angry = { at = "rats" } }
        mind.home += vector.create(1, 2, 3)
        mind.marks = { 4, 5.5 }
        mind.friend = self
        mind.seed = mind.seed
        print(mind.mood.Angry.at, mind.friend == self, typeof(self))"#);
    assert_eq!(stage.said(), ["Calm vector 3 nil 9223372036854775807 0.5", "rats true Entity"]);
    let (mood, seed) = (Mood::Angry { at: "rats".into() }, u64::MAX >> 1);
    let mind = Mind { mood, home: [1.0, 2.0, 3.0], marks: vec![4.0, 5.5], friend: entity, seed };
    assert_eq!(stage.space.get::<Mind>(entity).unwrap(), &mind);

    let (stage, entity) =
        run("self.Mind.friend = self; self.Mind.friend = nil; self.Mind.marks = {}");
    assert_eq!(stage.space.get::<Mind>(entity).unwrap(), &Mind { seed, ..Mind::default() });
}

#[test]
fn components_are_added_copied_and_removed() {
    let (stage, entity) = run(r#"
        print(self.Health)
        self.Health = {}
        print(self.Health.hp)
        local rat = space:spawn("Rat")
        self.Health = rat.Health
        local copy = self:get("Health")
        copy.hp += 1
        print(self.Health.hp, copy.hp)
        self.Mind = nil
        self.Mind = nil"#);
    assert_eq!(stage.said(), ["nil", "10", "3 4"]);
    assert!(!stage.space.has::<Mind>(entity));
}

#[test]
fn spawning_and_querying() {
    let (stage, _) = run(r#"
        local big = space:spawn("Rat", { Health = { hp = 30 } })
        space:spawn("Rat")
        space:spawn(nil, { Health = {} })
        local sum = 0
        for _, it in space:query("Health") do sum += it.Health.hp end
        print(sum, #space:query("Health", "Count"), big:prefab(), self:prefab())
        print(big:despawn(), big:despawn(), big:alive(), big.Health, big:emit("poke"))
        print(space:name(), space:step(), space:time())"#);
    assert_eq!(stage.said(), ["43 2 Rat nil", "true false false nil false", "stage 1 0.5"]);
}

#[test]
fn text_queries_have_variables_and_a_cost() {
    let (stage, _) = run(r#"
        local siblings = "Parent($a, $room), Parent($b, $room), $a != $b"
        for _, found in space:matches(siblings, { a = space:find("/vault/door") }) do
            print(found.b:name(), found.room:name())
        end
        print(#space:matches(siblings), #space:matches("Opens", {}))
        print(pcall(space.matches, space, "Opns"))"#);
    let said = stage.said();
    assert_eq!(said[..2], ["lever vault", "2 1"]);
    assert!(said[2].contains(r#"column 1: no component is named "Opns"; did you mean "Opens"?"#));

    let body = r#"space:matches("!Count($a), !Count($b), !Count($c), !Count($d), !Count($e)")"#;
    let mut stage = Stage::new(&[&stepping(body)]);
    stage.space.spawn_batch([(); 100]);
    stage.actor('a');
    assert!(texts(&step(&mut stage.space))[0].contains("used up its budget"));
}

#[test]
fn keys_names_and_the_tree() {
    let (stage, _) = run(r#"
        local lever = space:find("/vault/lever")
        local door = lever:find(lever.Opens.door)
        print(door:path(), door:name(), door:parent():name(), space:find("/nowhere"))
        self:set_name("key")
        self:set_parent(door)
        print(self, door:children()[1] == self)
        self:set_parent(nil)
        print(self:path())"#);
    assert_eq!(stage.said(), ["/vault/door door vault nil", "/vault/door/key (#3v1) true", "/key"]);
}

#[test]
fn actions_get_arguments_and_give_results() {
    let mut stage = Stage::new(&[&stepping(r#"print(self:call("add", 2, { 3, 4 }).total)"#)]);
    stage.space.add_action(ComponentType::of::<Count>(), "add", |space, entity, arguments| {
        let (first, rest): (f64, Vec<f64>) = Value::List(arguments.into()).to().unwrap();
        let count = space.get_mut::<Count>(entity)?;
        count.n += first + rest.iter().sum::<f64>();
        Ok(Value::from_fields([("total", count.n.into())]))
    });
    let entity = stage.actor('a');
    stage.step();
    assert_eq!((stage.said(), stage.count(entity)), (vec!["9".into()], 9.0));
}

#[test]
fn events_between_scripts_wait_for_the_sender_to_return() {
    let sender = stepping(
        r#"for _, it in space:query("Behaviour") do it:emit("poke", { from = self }) end
        space:broadcast("bell", 12)
        print("sent")"#,
    );
    let hearer = r#"
        function on_spawn() print("born") end
        function on_poke(self, poke) print("poked by", poke.from) end
        function on_bell(self, hour) print("bell", hour) end"#;
    let mut stage = Stage::new(&[&sender, hearer]);
    stage.actor('a');
    stage.actor('b');
    stage.step();
    assert_eq!(stage.said(), ["born", "sent", "poked by entity #0v1", "bell 12"]);
}

#[test]
fn rust_events_go_both_ways() {
    let mut stage = Stage::new(&[r#"
        function on_spawn() print("born") end
        function on_hit(self, hit)
            print("hit", hit.damage)
            if hit.by then hit.by:emit("hit", { damage = hit.damage + 1 }) end
        end
        function on_dawn(self, dawn)
            print("dawn", dawn.day)
            if dawn.day == 1 then space:broadcast("dawn", { day = 2 }) end
        end"#]);
    stage.space.observe::<Mind, Hit>(|space, hit| {
        space.get_mut::<Mind>(hit.entity())?.seed = hit.damage.into();
        Ok(())
    });
    let (scripted, plain) = (stage.actor('a'), stage.space.spawn(Mind::default()));
    stage.space.emit(scripted, Hit { damage: 4, by: Some(plain) }).unwrap();
    assert_eq!(stage.said(), ["born", "hit 4"]);
    assert_eq!(stage.space.get::<Mind>(plain).unwrap().seed, 5);

    stage.space.read_events::<Dawn>("test");
    stage.space.send(Dawn { day: 1 });
    stage.step();
    assert_eq!(stage.space.read_events::<Dawn>("test"), [Dawn { day: 1 }, Dawn { day: 2 }]);
    stage.step();
    stage.step();
    assert_eq!(stage.said(), ["dawn 1", "dawn 2"]);
}

#[test]
fn mistakes_name_the_file_the_line_and_the_entity() {
    let cases = [
        ("local _ = self.Helth", r#"did you mean "Health"?"#),
        ("self.Count.m = 1", r#"did you mean "n"?"#),
        ("self.Health.hp = 1", "attempt to index nil with 'hp'"),
        ("self.Count.n = true", "expected a number, found true"),
        ("self.Count.n = print", "a function cannot leave a script"),
        ("self.Mind.marks[1] = 2", "readonly"),
        ("for _ in self.Mind do end", "cannot be iterated"),
        (r#"space:spawn("Ratt")"#, r#"did you mean "Rat"?"#),
        (r#"space:spawn("Rat", { Health = { hp = 0.5 } })"#, "a whole number"),
        (r#"space:spawn(nil, { Count = {}, Health = { hpp = 1 } })"#, r#"did you mean "hp"?"#),
        (r#"space.spawn("Rat")"#, "with a colon"),
        ("self.despawn()", "with a colon"),
        (r#"self:call("fly")"#, "fly"),
        (r#"self:emit("step")"#, "a meaning of its own"),
        (r#"self:emit("hit", { damage = -1 })"#, "out of range"),
        (r#"spaces.get("stage")"#, "only while a director runs"),
        ("math.random(0)", "empty interval"),
        ("table.insert(nil, 1, 2)", "table expected"),
        ("error({})", "a table value"),
        (r#"error("100% <wrong>")"#, "100% <wrong>"),
    ];
    for (body, cause) in cases {
        let mut stage = Stage::new(&[&stepping(body)]);
        let entity = stage.actor('a');
        stage.space.insert(entity, Mind::default()).unwrap();
        stage.space.set_name(entity, "ghoul").unwrap();
        let error = stage.failure();
        assert!(error.cause().contains(cause), "{body}: {error}");
        assert_eq!(
            (error.file(), error.line(), error.entity()),
            ("a.luau", Some(2), entity),
            "{error}"
        );
        let text =
            format!("a.luau:2: {} (the behaviour of /ghoul (#0v1) is stopped)", error.cause());
        assert_eq!((error.to_string(), stage.space.len()), (text, 1));
        assert!(!error.cause().contains(":2") && !error.cause().contains("spaces:"), "{error}");
    }
}

#[test]
fn pcall_gives_a_refusal_as_text() {
    let (stage, _) =
        run(r#"print(pcall(function() return self.Helth end)) print(pcall(math.max, 1, 2))"#);
    assert_eq!(
        stage.said(),
        [r#"false nothing is named "Helth"; did you mean "Health"?"#, "true 2"]
    );
}
