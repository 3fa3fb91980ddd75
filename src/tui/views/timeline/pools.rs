//! The timeline's own workers. A pass holds its workers until it ends, so work that shared them would queue behind it.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::source::lower_thread_priority;

/// For narrow views. Their work is brief and a key waits for it, so they keep the priority of the thread that
/// starts them.
static INTERACTIVE: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().min(4)).build().ok());

/// For wide views and whole generations, which may take long. They give way to all other jobs, such as the findings.
static BACKGROUND: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let pool = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
    pool.start_handler(|_| lower_thread_priority()).build().ok()
});

/// To be called on the thread that draws, whose priority the workers are to have.
pub fn start_interactive_pool() {
    LazyLock::force(&INTERACTIVE);
}

pub fn on_interactive_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    on_pool(&INTERACTIVE, work)
}

pub fn on_background_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    on_pool(&BACKGROUND, work)
}

fn on_pool<T: Send>(pool: &Option<ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}
