//! Ctrl-C while a pipe is arriving ends the capture, and not the command.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::SIGINT;
use signal_hook::flag;

struct Flags {
    is_fatal: Arc<AtomicBool>,
    was_pressed: Arc<AtomicBool>,
}

/// A handler cannot be taken off again, so it is told when to act as if there were none.
static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let flags = Flags { is_fatal: Arc::new(AtomicBool::new(true)), was_pressed: Arc::default() };
    // If this fails, Ctrl-C just keeps its usual meaning.
    let _ = flag::register_conditional_default(SIGINT, Arc::clone(&flags.is_fatal))
        .and_then(|_| flag::register(SIGINT, Arc::clone(&flags.was_pressed)));
    flags
});

/// From now on another handler ends the process, after it has removed partial files.
pub fn leave_to_other_handler() {
    FLAGS.is_fatal.store(false, SeqCst);
}

/// While this lives, Ctrl-C is noted and does not end the process.
pub struct Intercepted(());

impl Intercepted {
    pub fn new() -> Self {
        FLAGS.was_pressed.store(false, SeqCst);
        FLAGS.is_fatal.store(false, SeqCst);
        Self(())
    }

    pub fn was_pressed(&self) -> bool {
        FLAGS.was_pressed.load(SeqCst)
    }
}

impl Drop for Intercepted {
    fn drop(&mut self) {
        FLAGS.is_fatal.store(true, SeqCst);
    }
}
