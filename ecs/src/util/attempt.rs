//! Lets process-wide tables of names undo the entries that a rejected file added to them.

use std::cell::RefCell;

type Callback = Box<dyn FnOnce(bool)>;

thread_local! {
    /// The callbacks of the attempt that this thread is making, if it is making one.
    static CALLBACKS: RefCell<Option<Vec<Callback>>> = const { RefCell::new(None) };
}

/// The reading of a save or of scene files, which may still end in an error.
///
/// A `Deserialize` that adds to a process-wide table, such as one that interns names, can ask to be
/// told how the attempt ends. It can then remove what a rejected file has added.
///
/// ```
/// use spaces_ecs::LoadAttempt;
/// use std::sync::Mutex;
///
/// static WORDS: Mutex<Vec<String>> = Mutex::new(Vec::new());
///
/// fn intern(word: String) {
///     WORDS.lock().unwrap().push(word.clone());
///     LoadAttempt::on_end(move |accepted| {
///         if !accepted {
///             WORDS.lock().unwrap().retain(|other| *other != word);
///         }
///     });
/// }
/// # intern("kept, since no file is being read".into());
/// # assert_eq!(WORDS.lock().unwrap().len(), 1);
/// ```
#[derive(Debug)]
pub struct LoadAttempt {
    accepted: bool,
}

impl LoadAttempt {
    /// If this thread is reading a file, `callback` will be told whether the file was accepted. The
    /// latest callback is called first. If no file is being read, this drops the callback and
    /// returns false.
    pub fn on_end(callback: impl FnOnce(bool) + 'static) -> bool {
        CALLBACKS.with_borrow_mut(|callbacks| {
            callbacks.as_mut().map(|callbacks| callbacks.push(Box::new(callback))).is_some()
        })
    }

    /// Runs `read` as an attempt, or as a part of the one that this thread is making already.
    ///
    /// `read` must not wait on rayon, which could run unrelated work on this thread meanwhile.
    #[cfg(any(feature = "save", feature = "prefab"))]
    pub(crate) fn run<T, E>(read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        if CALLBACKS.with_borrow(Option::is_some) {
            return read();
        }
        CALLBACKS.set(Some(Vec::new()));
        let mut attempt = Self { accepted: false };
        let result = read();
        attempt.accepted = result.is_ok();
        result
    }
}

/// The callbacks run in `drop` so that a panic counts as a rejection.
impl Drop for LoadAttempt {
    fn drop(&mut self) {
        for callback in CALLBACKS.take().into_iter().flatten().rev() {
            callback(self.accepted);
        }
    }
}
