//! What every command works with: settled options, and the way to open a file.

use std::cell::OnceCell;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;
use parking_lot::Mutex;

use super::args::Global;
use super::coverage::Coverage;
use super::output::Output;
use super::{interrupt, status};
use crate::analysis::when::{self, When};
use crate::engine::{Inputs, Options, Trace};
use crate::formats;
use crate::model::{self, Limits, Progress, TimeRange, Warnings, text};
use crate::report::Look;
use crate::source::{self, Capture, Source};

/// What a worker is taken to need of the memory budget.
const MEMORY_PER_THREAD: u64 = 8 << 20;

/// Wrong arguments that only the trace could show to be wrong. Exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

impl UsageError {
    /// For `map_err`: names the file that does not suit the arguments.
    pub fn about(path: &Path) -> impl Fn(String) -> Self {
        move |cause| Self(format!("{}: {cause}", file_name(path)))
    }
}

pub struct Context {
    pub options: Options,
    /// What standard output can show.
    pub look: Look,
    pub from: Option<When>,
    pub to: Option<When>,
    save: Mutex<Option<PathBuf>>,
    /// Kept so that a file that changes under a command makes it fail.
    open: Mutex<Vec<(PathBuf, Arc<Source>)>>,
}

impl Context {
    pub fn new(global: Global) -> anyhow::Result<Self> {
        if global.save.as_deref().is_some_and(is_standard_input) {
            return Err(UsageError("--save takes the name of a new file, not -".into()).into());
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let affordable = (global.memory / MEMORY_PER_THREAD).max(1) as usize;
        rayon::ThreadPoolBuilder::new()
            .num_threads(global.threads.map_or(cores.min(affordable), usize::from))
            .start_handler(|_| source::lower_thread_priority())
            .build_global()
            .context("cannot start the worker threads; try fewer with --threads")?;
        source::set_spool_limit(global.spool_limit);
        let variable = |name: &str| std::env::var(name).ok();
        let slice_bytes = variable("TRACEDIVE_SLICE_BYTES").and_then(|bytes| bytes.parse().ok());
        let memory = usize::try_from(global.memory).unwrap_or(usize::MAX);
        Ok(Self {
            options: Options {
                memory,
                limits: Limits::for_memory(memory),
                slice_bytes: slice_bytes.filter(|&bytes| bytes > 0),
                kernel_symbols: global.symbols,
            },
            look: Look::detect(global.color, global.ascii, io::stdout().is_terminal(), variable),
            from: global.from,
            to: global.to,
            save: Mutex::new(global.save),
            open: Mutex::default(),
        })
    }

    pub fn output(&self) -> Output {
        Output::new(self.look)
    }

    /// For opening one input. `--save` goes to the first that is made.
    pub fn capture(&self) -> Arc<Capture> {
        Capture::new(self.save.lock().take())
    }

    /// Refuses what cannot be done with several inputs.
    pub fn check_inputs(&self, paths: &[impl AsRef<Path>]) -> Result<(), UsageError> {
        if paths.len() > 1 && self.save.lock().is_some() {
            return Err(UsageError("--save keeps one capture, so name one file".into()));
        }
        if paths.iter().filter(|path| is_standard_input(path.as_ref())).count() > 1 {
            return Err(UsageError("standard input can be read only once".into()));
        }
        Ok(())
    }

    pub fn has_range(&self) -> bool {
        self.from.or(self.to).is_some()
    }

    /// The part of a file that `--from` and `--to` mean.
    pub fn range(&self, path: &Path, inputs: &Inputs) -> Result<TimeRange, UsageError> {
        when::resolve_range(self.from, self.to, &inputs.meta).map_err(UsageError::about(path))
    }

    /// Runs a long job on a file, showing its progress on a terminal and naming the file in its errors.
    pub fn job<T>(
        &self,
        path: &Path,
        doing: &str,
        job: impl FnOnce(&Progress) -> model::Result<T>,
    ) -> anyhow::Result<T> {
        let progress = Progress::default();
        let line = || {
            say_notice();
            format!("{doing} {:.0}% of {}", progress.fraction() * 100.0, file_name(path))
        };
        let result = status::while_showing(line, || job(&progress));
        say_notice();
        self.verify(|open| open == path)?;
        result.with_context(|| file_name(path))
    }

    /// Runs a job that reads an input to its end, showing how much has come.
    pub fn receive<T>(
        &self,
        path: &Path,
        capture: &Capture,
        job: impl FnOnce() -> model::Result<T>,
    ) -> anyhow::Result<T> {
        let interrupt = OnceCell::new();
        let line = move || {
            say_notice();
            let so_far = format!("read {} of {}", text::size(capture.arrived()), file_name(path));
            if !capture.is_arriving() {
                return so_far;
            }
            if interrupt.get_or_init(interrupt::Caught::new).was_pressed() {
                capture.stop();
            }
            format!("{so_far}; Ctrl-C stops there and goes on")
        };
        let result = status::while_showing(line, job);
        say_notice();
        result.with_context(|| file_name(path))
    }

    pub fn scan(&self, path: &Path) -> anyhow::Result<Arc<Inputs>> {
        self.scan_source(path, self.open(path)?, &self.options)
    }

    pub fn open(&self, path: &Path) -> anyhow::Result<Source> {
        let capture = self.capture();
        self.receive(path, &capture, || formats::open(path, &capture))
    }

    pub fn scan_source(&self, path: &Path, source: Source, options: &Options) -> anyhow::Result<Arc<Inputs>> {
        let source = Arc::new(source);
        self.open.lock().push((path.into(), Arc::clone(&source)));
        self.job(path, "scanning", |progress| Inputs::scan(source, options, progress))
    }

    /// Opens, scans and replays a file.
    pub fn load(&self, path: &Path, coverage: Coverage) -> anyhow::Result<(Trace, TimeRange)> {
        self.replay(path, &self.scan(path)?, coverage)
    }

    /// A wrong range is refused before the replay.
    pub fn replay(
        &self,
        path: &Path,
        inputs: &Arc<Inputs>,
        coverage: Coverage,
    ) -> anyhow::Result<(Trace, TimeRange)> {
        let range = self.range(path, inputs)?;
        let trace = self.job(path, "indexing", |progress| {
            if coverage.quick { inputs.replay_around(range, progress) } else { inputs.replay(progress) }
        })?;
        Ok((trace, range))
    }

    /// Says on standard error what was lost, for a command whose output has no place for it.
    pub fn warn(&self, path: &Path, warnings: &Warnings) {
        warnings.sentences().iter().for_each(|sentence| self.note(path, sentence));
    }

    /// Says on standard error why the output is not what the user may expect.
    pub fn note(&self, path: &Path, sentence: &str) {
        status::say(&format!("{}: warning: {sentence}", file_name(path)));
    }

    /// Lets go of the files that no command holds any longer.
    pub fn close_unused(&self) {
        self.open.lock().retain(|(_, source)| Arc::strong_count(source) > 1);
    }

    /// Fails if one of these files has changed under the command.
    pub fn verify(&self, is_meant: impl Fn(&Path) -> bool) -> anyhow::Result<()> {
        let open = self.open.lock();
        let mut meant = open.iter().filter(|(path, _)| is_meant(path));
        meant.try_for_each(|(path, source)| source.verify().with_context(|| file_name(path)))
    }
}

fn say_notice() {
    source::take_notice().inspect(|notice| status::say(notice));
}

/// What messages call an input.
pub fn file_name(path: &Path) -> String {
    if is_standard_input(path) { "standard input".into() } else { path.display().to_string() }
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}
