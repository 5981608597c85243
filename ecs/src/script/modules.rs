//! Finding and loading the scripts that others `require`.
//!
//! A module runs once for each script that requires it, while that script is being loaded. So two scripts share no
//! state through a module, and loading a script costs the same budget whichever scripts the VM has loaded before.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::prefab::resolve;

/// Gives the name and the bytecode of the module that a file requires by a path.
pub(super) type Finder = Box<dyn Fn(&str, &str) -> Result<(String, Arc<[u8]>), String> + Send>;

/// The paths that a script requires with a string literal. Some may be in comments.
pub(super) fn required(source: &str) -> impl Iterator<Item = &str> {
    source.split("require").skip(1).filter_map(|rest| {
        let rest = rest.trim_start();
        let rest = rest.strip_prefix('(').unwrap_or(rest).trim_start();
        Some(rest.strip_prefix(['"', '\''])?.split_once(['"', '\'', '\n'])?.0)
    })
}

/// Finds the file that `from` requires as `path`: relative to `from`, or else to the content folder.
pub(super) fn locate(
    from: &str,
    path: &str,
    mut exists: impl FnMut(&str) -> bool,
) -> Result<String, String> {
    let file = format!("{}.luau", path.strip_suffix(".luau").unwrap_or(path));
    let beside =
        resolve(from, &file).map_err(|cause| format!("cannot require {path:?}: {cause}"))?;
    let from_folder = if path.starts_with('.') { None } else { resolve("", &file).ok() };
    let found = [beside.clone()].into_iter().chain(from_folder).find(|name| exists(name));
    found.ok_or_else(|| {
        format!("cannot require {path:?}: there is no {beside}, or its path is computed")
    })
}

/// A script and all that it requires, directly or not, by name. `text` reads a file.
pub(super) fn closure(
    file: &str,
    mut text: impl FnMut(&str) -> Option<Arc<str>>,
) -> BTreeMap<String, Arc<str>> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![file.to_owned()]);
    while let Some(name) = pending.pop() {
        let Some(source) = text(&name) else { continue };
        if found.contains_key(&name) {
            continue;
        }
        for path in required(&source) {
            pending.extend(locate(&name, path, |name| text(name).is_some()));
        }
        found.insert(name, source);
    }
    found
}
