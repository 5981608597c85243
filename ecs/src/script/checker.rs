//! The extension that checks scripts while content is loaded. It extracts the scripts that are written inline in scene
//! files, reads the modules that scripts require, and runs each script's top level once to find errors. It also warns
//! of handlers that nothing will ever call.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use smol_str::SmolStr;

use super::behaviour::Behaviour;
use super::inbox::RESERVED;
use super::limits::Limits;
use super::modules;
use super::sandbox::{Sandbox, compile};
use crate::prefab::{Element, Extension, Reading};
use crate::{ComponentType, Value, Written, did_you_mean};

pub(super) struct Checker {
    /// The handler names, such as `on_hit`, of the Rust events that the program has registered with `Scripts`.
    pub handlers: Arc<Mutex<Vec<SmolStr>>>,
}

impl Extension for Checker {
    fn rewrite(
        &self,
        element: Element<'_>,
        written: &mut Written<'_>,
        reading: &mut Reading<'_>,
    ) -> Result<(), String> {
        // The text is either inline code or a file's path. Every script defines a function, which tells the two apart.
        let is_code = |text: &str| {
            text.contains("function") && text.contains('(') && !text.ends_with(".luau")
        };
        if element.ty == Some(ComponentType::of::<Behaviour>())
            && let Value::Text(text) = written.fields.field("script").unwrap_or(&written.fields)
        {
            if is_code(text) {
                let name = reading.embed_source(text)?;
                written.set("script", name);
            } else if let Value::Text(path) = &written.fields {
                written.set("script", path.trim().to_owned());
            }
        }
        Ok(())
    }

    fn finish(&self, reading: &mut Reading<'_>) {
        let scripts = reading.linked_by(ComponentType::of::<Behaviour>());
        for script in &scripts {
            modules::closure(script, |name| {
                reading.try_source(name).then(|| reading.sources()[name].clone())
            });
        }
        let sources = Arc::new(reading.sources().clone());
        let mut known = BTreeSet::from(RESERVED.map(|name| format!("on_{name}")));
        known.extend(self.handlers.lock().iter().map(SmolStr::to_string));
        // A handler `on_X` gets no warning if any script has `X` in quotes, since that may be an event that it
        // sends.
        let quoted = sources.values().flat_map(|text| text.split(['"', '\'', '`']));
        let quoted = BTreeSet::from_iter(quoted.filter(|word| word.len() < 64));
        let words = sources
            .values()
            .flat_map(|text| text.split(|letter: char| letter != '_' && !letter.is_alphanumeric()));
        let defined = BTreeSet::from_iter(words.filter(|word| word.starts_with("on_")));
        for script in &scripts {
            let (all, source) = (sources.clone(), &sources[script]);
            let finder = Box::new(move |from: &str, path: &str| {
                let name = modules::locate(from, path, |name| all.contains_key(name))?;
                let bytecode = compile(&all[&*name]).map_err(|fault| fault.in_file(&name))?;
                Ok((name, bytecode.into()))
            });
            let mut sandbox = Sandbox::new(&Limits::default(), &[]);
            let globals = compile(source).and_then(|code| sandbox.load(script, &code, finder));
            let mut functions = match globals {
                Ok(loaded) => Vec::from_iter(loaded.handlers.into_keys().chain(loaded.others)),
                Err(fault) => {
                    reading.report_in(script, fault.line.unwrap_or(1), fault.cause, true);
                    continue;
                }
            };
            functions.sort();
            for name in functions.iter().filter(|name| !known.contains(name.as_str())) {
                let is_slip = match name.strip_prefix("on_") {
                    Some(event) => !quoted.contains(event),
                    None => known.iter().any(|handler| fold(handler) == fold(name)),
                };
                if is_slip {
                    let line = source.lines().position(|line| line.contains(&**name)).unwrap_or(0);
                    let hint = match &*fold(name) {
                        "onupdate" | "ontick" | "onframe" => did_you_mean("on_step", ["on_step"]),
                        _ => did_you_mean(name, known.iter().map(String::as_str)),
                    };
                    let cause = format!("nothing calls the handler {name}{hint}");
                    reading.report_in(script, line as u32 + 1, cause, false);
                }
            }
            for (line, text) in (1..).zip(source.lines()) {
                let local = local_handler(text).filter(|name| {
                    known.contains(*name) && !functions.iter().any(|function| function == name)
                });
                let local = local.map(|name| {
                    format!("nothing calls {name} while it is local; write \"function {name}\"")
                });
                let unheard = timer_handler(text).filter(|name| !defined.contains(&**name));
                let unheard =
                    unheard.map(|name| format!("no script has a handler {name} for this timer"));
                local
                    .into_iter()
                    .chain(unheard)
                    .for_each(|cause| reading.report_in(script, line, cause, false));
            }
        }
    }
}

/// The name of a local function that a line defines.
fn local_handler(line: &str) -> Option<&str> {
    Some(line.strip_prefix("local function ")?.split_once('(')?.0.trim())
}

/// The handler of a timer that a line sets, if the event's name is a string literal.
fn timer_handler(line: &str) -> Option<String> {
    let code = line.split("--").next()?;
    let (_, arguments) = code.split_once(":after(").or(code.split_once(":every("))?;
    let name = arguments.split_once(',')?.1.trim_start().strip_prefix(['"', '\''])?;
    let (name, rest) = name.split_once(['"', '\''])?;
    rest.trim_start().starts_with([',', ')']).then(|| format!("on_{name}"))
}

/// Normalises a name, so that `onStep` and `on_step` compare equal.
fn fold(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}
