//! A script has nowhere to keep state but the space.

use super::*;

/// What a top level defines, and how a handler would change that and set `n` from it.
#[rustfmt::skip]
const HIDING_PLACES: &[(&str, &str)] = &[
    ("", "fresh = (fresh or 0) + 1 n = fresh"),
    ("total = 0", "total += 1 n = total"),
    ("local total = 0", "total += 1 n = total"),
    ("local cache", "n = if cache then 2 else 1 cache = {}"),
    ("local total = 0", "(function() (function() total += 1 end)() end)() n = total"),
    ("local total = 0", "total += 1 n = total error('late')"),
    ("local total = 0 local function bump() total += 1 return total end bump()", "n = bump()"),
    ("local function make() local k = 0 return function() k += 1 return k end end local bump = make()", "n = bump()"),
    ("local all = {} for i = 1, 2 do local k = i all[i] = function() k += 1 return k end end", "n = all[2]()"),
    ("local function f() return 1 end", "n = f() f = function() return 2 end"),
    ("local t = { k = 0 }", "t.k += 1 n = t.k"),
    ("local t = table.freeze({ { { 0 } } })", "t[1][1][1] += 1 n = t[1][1][1]"),
    ("local t = { [{ 0 }] = true }", "local key = next(t) key[1] += 1 n = key[1]"),
    ("local t = setmetatable({}, { k = 0 })", "getmetatable(t).k += 1 n = getmetatable(t).k"),
    ("local t = setmetatable({}, { __metatable = 1, __newindex = {} })", "t.k = 1"),
    ("local t do local k = 0 t = setmetatable({}, { __metatable = 1, __index = function() k += 1 return k end }) end", "n = t.k"),
    ("local t = { 0 } local function get() return t end", "get()[1] += 1 n = get()[1]"),
    ("local t = {}", "rawset(t, #t + 1, 0) n = #t"),
    ("local t = {}", "table.insert(t, 0) n = #t"),
    ("local t = { 1, 2, 3 }", "n = table.remove(t)"),
    ("local t = { 1, 2, 3 }", "n = #t table.clear(t)"),
    ("local t = { 3, 2, 1 }", "n = t[1] table.sort(t)"),
    ("local t = { 1, 2, 3 }", "n = t[1] table.move(t, 2, 3, 1)"),
    ("local t = {}", "n = t.k or 0 setmetatable(t, { __index = { k = n + 1 } })"),
    ("local digits = string.gmatch('123456789', '.')", "n = tonumber(digits()) or 0"),
    ("local module = require('b')", "module.data[1] += 1 n = module.data[1]"),
    ("local bump = require('b').bump_local", "n = bump()"),
    ("local bump = require('b').bump_global", "n = bump()"),
    ("", "on_step = nil"),
    ("", "_G.k = 1"),
    ("", "getmetatable(space).k = 1"),
    ("", "getmetatable(vector.one).k = 1"),
];

const MODULE: &str = "local k = 0 global = 0 function on_step() end
    return {
        data = { 0 },
        bump_local = function() k += 1 return k end,
        bump_global = function() global += 1 return global end,
    }";

/// Handlers that keep nothing, each setting `n` to 6.
#[rustfmt::skip]
const INNOCENT: &[(&str, &str)] = &[
    ("local A, T = 1, { b = { 2 } } C = 3", "n = A + T.b[1] + C"),
    ("local sum = 0 for i = 1, 3 do sum += i end", "n = sum"),
    ("local last = 0 local function id() last += 1 return last end local A, B = id(), id()", "n = A + B + last + 1"),
    ("local nan = 0 / 0 function reset() nan = 0 end", "n = if nan ~= nan then 6 else 0"),
    ("local nothing function reset() nothing = 0 end", "n = nothing or 6"),
    ("local function each(f) for i = 1, 3 do f(i) end end", "each(function(i) n += i end)"),
    ("local function make() local k = 4 return function() k += 1 return k end end", "local f = make() f() n = f()"),
    ("local T = { 5 }", "local t = table.clone(T) t[1] += 1 n = t[1]"),
    ("local Class = {} Class.__index = Class function Class:add(k) self.k += k end", "local o = setmetatable({ k = 2 }, Class) o:add(4) n = o.k"),
    ("local random, each, out, world, all = math.random, pairs, print, space, _G", "n = random(6, 6) + #world:query('Mind')"),
    ("", "for digit in string.gmatch('123', '.') do n += tonumber(digit) end"),
    ("local ring = {} ring.next = ring for _ = 1, 5000 do ring = { next = ring } end", "n = 6"),
    ("local weak = setmetatable({ { 6 } }, { __mode = 'v' })", "table.create(20000, 0) n = weak[1][1]"),
    ("", "local view = self.Count n = 6 for _, part in pairs(view) do assert(type(part) ~= 'table') end"),
];

fn script(top: &str, body: &str) -> String {
    format!("{top}\nfunction on_step(self) local n = 0\n{body}\nself.Count.n += n end")
}

#[test]
fn keeping_state_in_a_script_is_an_error_that_says_what_to_do() {
    for (top, body) in HIDING_PLACES {
        let mut stage = Stage::new(&[&script(top, body), MODULE]);
        stage.actor('a');
        let error = stage.failure();
        let is_advised = error.cause().contains("keep state in a component");
        assert!(is_advised || error.cause() == "late", "{top} / {body}: {error}");
    }
}

#[test]
fn the_error_names_the_line_that_assigns() {
    for (top, body, place) in [
        ("local total = 0", "total += 1", "a.luau:3: a handler cannot change a local"),
        ("total = 0", "total += 1", "a.luau:3: attempt to modify a readonly table"),
        ("local module = require('b')", "module.bump_local()", "b.luau:4: a handler cannot"),
    ] {
        let mut stage = Stage::new(&[&script(top, body), MODULE]);
        stage.actor('a');
        let message = stage.failure().to_string();
        assert!(message.contains(place), "{message}");
    }
}

#[test]
fn constants_and_ordinary_locals_work() {
    for (top, body) in INNOCENT {
        let mut stage = Stage::new(&[&script(top, body)]);
        let entity = stage.actor('a');
        for _ in 0..4 {
            assert_eq!(texts(&step(&mut stage.space)), [""; 0], "{top} / {body}");
        }
        assert_eq!(stage.count(entity), 24.0, "{top} / {body}");
    }
}

/// A new entity runs the script in each step, so a stopped behaviour does not end the attempts.
#[test]
fn a_rollback_replays_equal_whatever_a_script_tries() {
    let mut dice = Random::new(3);
    let play = |space: &mut Space| {
        actor(space, 'a');
        (texts(&step(space)), space.checksum().unwrap())
    };
    for (top, body) in HIDING_PLACES {
        for body in [body.to_string(), format!("pcall(function() {body} end)")] {
            let (other_top, other_body) = INNOCENT[dice.random_range(0..INNOCENT.len())];
            let source = script(
                &format!(
                    "{other_top} local function other(self) local n = 0 {other_body} return n end {top}"
                ),
                &format!("self.Count.n += other(self) do {body} end"),
            );
            let mut stage = Stage::new(&[&source, MODULE]);
            let space = &mut stage.space;
            (0..dice.random_range(1..4)).for_each(|_| _ = play(space));
            let snapshot = space.fork().unwrap();
            let first = [play(space), play(space)];
            space.restore(&snapshot).unwrap();
            assert_eq!([play(space), play(space)], first, "{source}");
        }
    }
}
