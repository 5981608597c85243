//! Scripts that require others or stand inside a scene, and the warnings about their handlers.

use std::fs;

use super::*;

/// A content folder whose scene has one entity, `/it`.
struct Folder {
    folder: tempfile::TempDir,
    content: Content,
    space: Space,
}

impl Folder {
    fn open(behaviour: &str, files: &[(&str, &str)]) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        let scene = format!("<scene>\n<entity name='it'><Count/>\n{behaviour}</entity></scene>");
        fs::create_dir(folder.path().join("ai")).unwrap();
        for (name, text) in files.iter().chain([&("scene.xml", &*scene)]) {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let mut content = Content::open(folder.path(), &types()).unwrap();
        let (scripts, mut space) =
            (Scripts::new(&mut content).event::<Hit>("hit"), Space::new("room"));
        content.load(["scene.xml"]).map_err(|mistakes| mistakes.to_string())?;
        space.install(&scripts.plugin());
        content.factory().spawn_scene(&mut space, "scene.xml").unwrap();
        Ok(Self { folder, content, space })
    }

    fn troll(script: &str, modules: &[(&str, &str)]) -> Result<Self, String> {
        let files = [modules, &[("ai/troll.luau", script)]].concat();
        Self::open("<Behaviour script='ai/troll.luau'/>", &files)
    }

    fn edit(&mut self, file: &str, from: &str, to: &str) {
        let path = self.folder.path().join(file);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
        self.content.reload().unwrap();
        self.content.factory().refresh(&mut self.space);
    }

    #[track_caller]
    fn count_after_a_step(&mut self) -> f64 {
        assert_eq!(texts(&step(&mut self.space)), [""; 0]);
        self.space.get::<Count>(self.space.find("/it").unwrap()).unwrap().n
    }
}

#[test]
fn a_module_is_found_beside_its_user_or_from_the_folder_runs_once_and_reloads() {
    let script = r#"
        local near, far, again = require("rules"), require "shared", require('../shared.luau')
        assert(far == again and near.far == far)
        function on_step(self) self.Count.n = near.worth + far.worth end"#;
    let modules = [
        ("ai/rules.luau", "return { worth = 1, far = require('shared') }"),
        ("rules.luau", "error('the nearer one comes first')"),
        ("shared.luau", "return { worth = 20 }"),
    ];
    let mut folder = Folder::troll(script, &modules).unwrap();
    assert_eq!(folder.count_after_a_step(), 21.0);
    folder.edit("shared.luau", "20", "30");
    assert_eq!(folder.count_after_a_step(), 31.0);
}

#[test]
fn a_module_that_cannot_be_had_is_a_mistake_that_names_it() {
    let modules = [
        ("hen.luau", "return require('egg')"),
        ("egg.luau", "return require('hen')"),
        ("broken.luau", "\n\nreturn +"),
    ];
    for (path, expected) in [
        ("'gone'", "troll.luau:1:1: cannot require \"gone\": there is no ai/gone.luau"),
        ("'../../outside'", "cannot require \"../../outside\""),
        ("'h' .. 'en'", "its path is computed"),
        ("'hen'", "hen.luau requires itself"),
        ("'broken'", "broken.luau:3: "),
    ] {
        let script = format!("local it = require({path})\nfunction on_step() end");
        let message = Folder::troll(&script, &modules).err().unwrap();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_fault_in_play_names_the_module_s_line_and_a_handler_cannot_require() {
    let modules = [("rules.luau", "return function()\nerror('no')\nend")];
    for (script, expected) in [
        ("on_step = require('rules')", "rules.luau:2: no"),
        ("function on_step() require('rules') end", "only at the top level"),
    ] {
        let problems = texts(&step(&mut Folder::troll(script, &modules).unwrap().space));
        assert!(problems[0].contains(expected), "{problems:?}");
    }
}

#[test]
fn a_script_inside_a_scene_runs_reloads_and_has_the_scene_s_line_numbers() {
    let inline = "<Behaviour>
        function on_spawn(self) self.Count.n = 100 end
        function on_step(self)
            if 1 &lt; 2 then self.Count.n += 1 end
        end
    </Behaviour>";
    let mut folder = Folder::open(inline, &[]).unwrap();
    assert_eq!(folder.count_after_a_step(), 101.0);
    folder.edit("scene.xml", "+= 1", "+= 5");
    assert_eq!(folder.count_after_a_step(), 106.0);
    folder.edit("scene.xml", "n += 5", "m += 5");
    let problems = texts(&step(&mut folder.space));
    assert!(problems[0].starts_with("scene.xml:6: no field"), "{problems:?}");

    let broken = Folder::open(&inline.replace("then", "than"), &[]).err().unwrap();
    assert!(broken.contains("scene.xml:6:"), "{broken}");
    let by_path = Folder::open("<Behaviour> a.luau </Behaviour>", &[("a.luau", COUNTER)]);
    assert_eq!(by_path.unwrap().count_after_a_step(), 1.0);
    let unescaped = "<Behaviour><![CDATA[function on_step(self) self.Count.n = if 1 < 2 then 3 else 4 end]]></Behaviour>";
    assert_eq!(Folder::open(unescaped, &[]).unwrap().count_after_a_step(), 3.0);
}

#[test]
fn a_handler_that_nothing_calls_is_a_warning() {
    let script = "function on_stpe(self) end
        function onSpawn(self) end
        function on_hit(self) self:emit('flinch') end
        function on_flinch(self) end
        function helper() end
function on_update(self) self:after(1, 'explod') self:after(1, 'flinch') end
local function on_despawn(self) end";
    let folder = Folder::troll(script, &[]).unwrap();
    let warnings =
        Vec::from_iter(folder.content.factory().warnings().iter().map(ToString::to_string));
    let expected = [
        "troll.luau:1:1: nothing calls the handler on_stpe; did you mean \"on_step\"?",
        "troll.luau:2:1: nothing calls the handler onSpawn; did you mean \"on_spawn\"?",
        "troll.luau:6:1: nothing calls the handler on_update; did you mean \"on_step\"?",
        "troll.luau:6:1: no script has a handler on_explod for this timer",
        "troll.luau:7:1: nothing calls on_despawn while it is local; write \"function on_despawn\"",
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    assert!(
        expected.iter().all(|ending| warnings.iter().any(|line| line.ends_with(ending))),
        "{warnings:?}"
    );
}

#[test]
fn a_started_behaviour_can_be_exchanged_or_removed_by_an_edit() {
    let other = "function on_spawn(self) self.Count.n += 100 end";
    let mut game =
        Folder::troll("function on_step(self) self.Count.n += 1 end", &[("ai/elf.luau", other)])
            .unwrap();
    assert_eq!(game.count_after_a_step(), 1.0);
    game.edit("scene.xml", "troll", "elf");
    assert_eq!(game.count_after_a_step(), 101.0);
    game.edit("scene.xml", "<Behaviour script='ai/elf.luau'/>", "");
    assert!(game.space.view::<&Behaviour>().is_empty());
}
