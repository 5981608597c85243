//! A faulty script stops itself, and nothing else.

use spaces_ecs::script::script_memory;

use super::*;
use crate::common::{on_threads, panic_of};

/// Runs a script between two that count, and gives its failure.
#[track_caller]
fn contained(source: &str) -> ScriptError {
    let small = |scripts: Scripts| scripts.limits(|limits| limits.memory = 4 << 20);
    let mut stage = Stage::with(&[source, COUNTER], small);
    let [before, faulty, after] = ['b', 'a', 'b'].map(|letter| stage.actor(letter));
    let error = stage.failure();
    stage.step();
    assert_eq!((stage.count(before), stage.count(after)), (2.0, 2.0), "{source}");
    assert!(stage.space.get::<Behaviour>(faulty).unwrap().is_stopped(), "{source}");
    assert_eq!(error.entity(), faulty);
    error
}

#[test]
fn nothing_outlasts_the_budget() {
    let bodies = [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "local function f() pcall(f) pcall(f) end f()",
        "pcall(function() while true do end end)",
        "for _ in function() return 1 end do end",
        "table.sort({ 3, 2, 1 }, function() while true do end end)",
        "print(setmetatable({}, { __tostring = function() while true do end end }))",
        r#"string.find(string.rep("a", 200), string.rep("a-", 30) .. "b")"#,
        r#"string.find(string.rep("(", 100000), "%b()")"#,
        r#"string.find(string.rep("a", 500000), string.rep("a", 250000) .. "b", 1, true)"#,
        r#"string.rep("x", 2^30)"#,
        r#"local s = string.rep("x", 500000) for i = 1, 40000 do local _ = s .. i end"#,
        "table.move({}, 1, 2^30, 2)",
        "local t = table.create(7000, 1) for _ = 1, 1000 do select('#', unpack(t)) end",
        "local t = table.create(7000, 1) for _ = 1, 1000 do select('#', table.unpack(t)) end",
        "local s = string.rep(' ', 100000) for _ = 1, 1000 do tonumber(s) end",
        "local s = string.rep(' ', 7000) for _ = 1, 1000 do select('#', s:byte(1, -1)) end",
        "local t = table.create(50000) for _ = 1, 100 do table.clear(t) end",
        "local t = {} for i = 1, 9000 do t[-i] = i end for _ = 1, 100 do table.maxn(t) end",
        "local t = table.create(50000, 1) for _ = 1, 1000 do table.insert(t, 1, 0) end",
        "local t = table.create(50000, 1) for _ = 1, 1000 do table.find(t, 0) end",
        r#"local t = {} for _ = 1, 60 do t = { t, t } end self:emit("poke", t)"#,
        r#"for _ = 1, 10000 do space:spawn("Rat") end"#,
    ];
    for body in bodies {
        let error = contained(&stepping(body));
        assert!(error.cause().contains("budget of 50000 ticks"), "{body}: {error}");
        assert!(matches!(error.line(), Some(2 | 3)), "{body}: {error}");
    }
}

#[test]
fn deep_recursion_is_an_error_on_a_worker_thread() {
    let bodies = [
        ("local function f() return 1 + f() end f()", "stack overflow"),
        (
            "local t = setmetatable({}, { __index = function(t, k) return t[k] end }) local _ = t.x",
            "stack overflow",
        ),
        (r#"local function f() string.gsub("a", "a", f) end f()"#, "stack overflow"),
        (r#"local t = {} t.t = t self:emit("poke", t)"#, "holds itself"),
    ];
    for (body, cause) in bodies {
        let error = on_threads(1, || contained(&stepping(body)));
        assert!(error.cause().contains(cause) && error.line() == Some(2), "{body}: {error}");
    }
}

#[test]
fn events_that_answer_each_other_end() {
    for event in ["poke", "hit"] {
        let answer = format!(r#"self:emit("{event}", {{ damage = 1 }})"#);
        let source = format!(
            "function on_step(self) {answer} end\nfunction on_{event}(self) {answer} {answer} end"
        );
        assert_eq!(contained(&source).line(), Some(2));
    }

    // From Rust, where each answer goes through the space's own queue.
    let mut stage = Stage::new(&[r#"function on_hit(self, hit) self:emit("hit", hit) end"#]);
    let entity = stage.actor('a');
    stage.space.emit(entity, Hit::default()).unwrap();
    assert!(stage.failure().cause().contains("budget"));
}

#[test]
fn the_hearer_of_an_event_pays_for_its_own_loop() {
    let sender = stepping(r#"space:broadcast("poke") self.Count.n += 1"#);
    let mut stage = Stage::new(&[&sender, "function on_poke() while true do end end"]);
    let (sender, hearer) = (stage.actor('a'), stage.actor('b'));
    assert_eq!(stage.failure().entity(), hearer);
    stage.step();
    assert_eq!(stage.count(sender), 2.0);
}

#[test]
fn the_budget_is_new_in_each_step_and_for_each_event_from_rust() {
    let work = "(self) for _ = 1, 40000 do end self.Count.n += 1 end";
    let mut stage = Stage::new(&[&format!("function on_step{work} function on_hit{work}")]);
    let entity = stage.actor('a');
    for _ in 0..2 {
        stage.space.emit(entity, Hit::default()).unwrap();
        stage.space.emit(entity, Hit::default()).unwrap();
        stage.step();
    }
    assert_eq!(stage.count(entity), 6.0);
}

#[test]
fn a_space_has_a_budget_and_a_size_of_its_own() {
    let tight = |scripts: Scripts| {
        scripts.limits(|limits| (limits.space_budget, limits.entities) = (100_000, 20))
    };
    let mut stage = Stage::with(
        &[&stepping("while true do end"), &stepping("while true do space:spawn() end")],
        tight,
    );
    (0..10).for_each(|_| _ = stage.actor('a'));
    let problems = texts(&step(&mut stage.space));
    assert_eq!(problems.len(), 3);
    assert!(problems[2].starts_with("8 handlers were left out"), "{problems:?}");

    stage.space.clear();
    stage.actor('b');
    assert_eq!(stage.failure().cause(), "scripts cannot spawn into a space of 20 entities");
    assert_eq!(stage.space.len(), 20);
}

#[test]
fn memory_is_limited_and_garbage_does_not_count() {
    let error = contained(&stepping(r#"local s = "x" while true do s ..= s end"#));
    assert_eq!(
        (error.cause(), error.line()),
        ("not enough memory: a space's scripts may keep 4096 KiB", Some(2))
    );

    let hoarder = "local kept = {} for i = 1, 4 do kept[i] = table.create(70000, 0) end
        function on_step(self) self.Count.n = #kept end";
    let litterer = "function on_step(self)
        for _ = 1, 10 do table.create(20000, 0) end self.Count.n += 1 end";
    let small = |scripts: Scripts| scripts.limits(|limits| limits.memory = 4 << 20);
    let mut stage = Stage::with(&[hoarder, litterer], small);
    let (hoarder, litterer) = (stage.actor('a'), stage.actor('b'));
    let problems: Vec<_> = (0..30).flat_map(|_| step(&mut stage.space)).collect();
    let failed: Vec<_> =
        problems.iter().map(|problem| ScriptError::of(problem).unwrap().entity()).collect();
    assert_eq!((failed, stage.count(litterer)), (vec![hoarder], 30.0));
    assert!((1..2 << 20).contains(&script_memory(&stage.space)));
}

#[test]
fn a_table_that_leaves_a_script_has_an_end() {
    let error = contained(&stepping(r#"local t = {} t[1] = t self:emit("poke", t)"#));
    assert!(error.cause().contains("nested more than 128 deep"), "{error}");
}

#[test]
#[ignore = "a long check: .ci/deep runs it"]
fn waiting_events_have_limits() {
    let generous = |scripts: Scripts| {
        scripts.limits(|limits| (limits.behaviour_budget, limits.space_budget) = (1 << 30, 1 << 30))
    };
    let mut stage = Stage::with(&[&stepping(r#"while true do self:emit("poke") end"#)], generous);
    stage.actor('a');
    assert!(stage.failure().cause().contains("more than 1048576 events are waiting"));
}

#[test]
fn messages_are_short() {
    assert!(contained(&stepping(r#"error(string.rep("é", 400000))"#)).to_string().len() < 1200);
    assert!(
        contained(&stepping(r#"local _ = self[string.rep("x", 400000)]"#))
            .cause()
            .contains("at most 1024")
    );
}

#[test]
fn scripts_reach_no_files_no_clock_and_not_each_other() {
    let absent = "io, os, debug, coroutine, buffer, loadstring, getfenv, setfenv, collectgarbage, gcinfo, math.randomseed";
    let looker = stepping(&format!("print(#{{ {absent} }}, next({{ {absent} }}), secret)"));
    let mut stage = Stage::new(&["secret = 1 function on_step() end", &looker]);
    stage.actor('a');
    stage.actor('b');
    stage.step();
    assert_eq!(stage.said(), ["0 nil nil"]);

    for body in [
        "_G.x = 1",
        "math.pi = 3",
        "space.spawn = nil",
        "spaces.get = nil",
        r#"getmetatable("").__index = nil"#,
    ] {
        assert!(contained(&stepping(body)).cause().contains("readonly"), "{body}");
    }
}

#[test]
fn a_panic_in_an_action_passes_pcall_and_leaves_the_space_whole() {
    let mut stage =
        Stage::new(&[&stepping(r#"pcall(self.call, self, "burst") self.Count.n = 1"#), COUNTER]);
    stage.space.add_action(ComponentType::of::<Count>(), "burst", |_, _, _| panic!("burst"));
    let (faulty, other) = (stage.actor('a'), stage.actor('b'));
    assert_eq!(panic_of(|| run_scripts(&mut stage.space)), "burst");
    assert_eq!(stage.count(faulty), 0.0);
    stage.space.despawn(faulty).unwrap();
    stage.step();
    assert_eq!(stage.count(other), 1.0);
}

#[test]
fn a_missing_script_or_installation_is_reported_once() {
    let mut stage = Stage::new(&[COUNTER]);
    stage.actor('z');
    assert!(stage.failure().cause().contains(r#"no file "z.luau" is loaded"#));
    stage.step();

    let mut bare = Space::new("bare");
    assert!(step(&mut bare).is_empty());
    actor(&mut bare, 'a');
    assert!(texts(&step(&mut bare))[0].contains("Scripts::plugin"));
    assert!(step(&mut bare).is_empty());
}

#[test]
fn a_view_that_is_tampered_with_gives_errors() {
    let meddling = [
        "view[1] = 5",
        "view[2] = 5",
        "view[2] = { n = 1e300 }",
        "view[2] = setmetatable({}, { __index = function() return self.Count.none end })",
        "table.clear(view)",
    ];
    for (meddle, access) in
        meddling.iter().flat_map(|meddle| [(meddle, "print(view.n)"), (meddle, "view.n = 1")])
    {
        let error = contained(&stepping(&format!("local view = self.Count {meddle} {access}")));
        assert_eq!(error.line(), Some(2), "{meddle} {access}: {error}");
    }
}
