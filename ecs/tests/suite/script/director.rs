//! The script that reaches many spaces.

use spaces_ecs::script::run_director;

use super::*;

fn theatre(stage: &Stage) -> Spaces {
    let mut spaces = Spaces::new();
    ["booth", "town", "cave"].iter().for_each(|name| _ = spaces.insert(stage.another(name)));
    actor(spaces.get_mut("booth").unwrap(), 'b');
    spaces
}

fn direct(spaces: &mut Spaces) -> Vec<String> {
    texts(&run_director(spaces, "booth").unwrap())
}

#[test]
fn it_finds_spaces_spawns_into_them_and_keeps_its_state_at_home() {
    let hearer = r#"function on_cue(self, cue) print(space:name(), cue, self.Count.n) end"#;
    let director = r#"function on_direct(self)
        local actor = spaces.get("town"):spawn("Actor", { Count = { n = 7 } })
        actor:emit("cue", "go")
        self.Count.n += actor.Count.n
        local home = spaces.get("booth"):query("Behaviour")[1]
        print(table.concat(spaces.names(), " "), spaces.get("moon"), actor == self, home == self)
    end"#;
    let stage = Stage::new(&[hearer, director]);
    let mut spaces = theatre(&stage);
    assert_eq!(direct(&mut spaces), [""; 0]);
    assert_eq!(stage.said(), ["booth town cave nil false true", "town go 7"]);
    assert_eq!(spaces.iter().map(Space::len).collect::<Vec<_>>(), [1, 1, 0]);
    let booth = spaces.get("booth").unwrap();
    assert_eq!(booth.view::<&Count>().iter().collect::<Vec<_>>(), [&Count { n: 7.0 }]);
    assert!(run_director(&mut spaces, "boot").is_err());
}

#[test]
fn how_it_names_a_space_does_not_depend_on_earlier_runs() {
    let director = r#"function on_direct(self)
        self.Count.n += 1
        print(spaces.get(if self.Count.n == 1 then "town" else "cave")[1])
    end"#;
    let stage = Stage::new(&[COUNTER, director]);
    let mut spaces = theatre(&stage);
    assert_eq!([direct(&mut spaces), direct(&mut spaces)], [[""; 0]; 2]);
    assert_eq!(stage.said(), ["1", "1"]);
}

#[test]
fn its_endless_loop_leaves_the_spaces_in_place() {
    let stage = Stage::new(&[COUNTER, "function on_direct() while true do end end"]);
    let mut spaces = theatre(&stage);
    assert!(direct(&mut spaces)[0].starts_with("b.luau:1: used up its budget"));
    assert_eq!(direct(&mut spaces), [""; 0]);
    assert_eq!(spaces.iter().map(Space::len).collect::<Vec<_>>(), [1, 0, 0]);
}
