//! What a failing script reports.

use std::fmt;

use mlua::Lua;
use smol_str::SmolStr;

use crate::{Entity, Error, Subject};

/// The most bytes of a script's text that a message carries.
const MAX_MESSAGE: usize = 1000;

/// What a function that scripts call gives back. An error is raised in the script.
pub(super) type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Why a function failed, and the line of its script where it did, if that is known.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub line: Option<u32>,
    pub cause: String,
}

impl Fault {
    pub fn new(cause: impl ToString) -> Self {
        Self { line: None, cause: cause.to_string() }
    }

    /// Formats the fault as `FILE:LINE: cause`, for a fault in a module that the script has required.
    pub fn in_file(&self, file: &str) -> String {
        format!("{file}:{}: {}", self.line.unwrap_or(1), self.cause)
    }
}

/// Text of any length and encoding, cut to fit a message.
pub(super) fn excerpt(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_MESSAGE)]);
    if bytes.len() > MAX_MESSAGE { format!("{text}…") } else { text.into() }
}

/// The file and the line that the running script is at. It skips the stack frames of the library's own code: only
/// scripts have source names that begin with `@`.
pub(super) fn position(lua: &Lua) -> Option<(String, u32)> {
    let of_script = |frame: &mlua::debug::Debug| {
        Some((frame.source().source?.strip_prefix('@')?.into(), frame.current_line()? as u32))
    };
    (0..).map_while(|level| lua.inspect_stack(level, of_script)).flatten().next()
}

/// Why a behaviour was stopped. It prints as `FILE:LINE: cause`, followed by the entity.
///
/// It is [reported](crate::Space::report) like any problem; [`ScriptError::of`] picks it out.
#[derive(Clone, Debug)]
pub struct ScriptError {
    pub(super) file: SmolStr,
    pub(super) fault: Fault,
    pub(super) subject: Subject,
}

impl ScriptError {
    /// Downcasts a reported error to a script's error, if it is one.
    pub fn of(problem: &Error) -> Option<&Self> {
        if let Error::Other(error) = problem { error.downcast_ref() } else { None }
    }

    /// The script's path from the content folder.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, from 1, unless the script as a whole is at fault.
    pub fn line(&self) -> Option<u32> {
        self.fault.line
    }

    /// The entity whose behaviour was stopped.
    pub fn entity(&self) -> Entity {
        self.subject.entity()
    }

    /// What went wrong.
    pub fn cause(&self) -> &str {
        &self.fault.cause
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A script that is written inline in a scene file is named `SCENE#NUMBER`, and has that file's line numbers, so
        // only the file's name is shown.
        let scene = self
            .file
            .rsplit_once('#')
            .filter(|(_, number)| u32::from_str_radix(number, 16).is_ok());
        f.write_str(scene.map_or(&self.file, |(scene, _)| scene))?;
        self.line().iter().try_for_each(|line| write!(f, ":{line}"))?;
        write!(f, ": {} (the behaviour of {} is stopped)", self.cause(), self.subject)
    }
}

impl std::error::Error for ScriptError {}
