//! What every command works with: settled options, and the way to open a file.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Context as _;
use parking_lot::Mutex;

use super::coverage::Coverage;
use super::error::UsageError;
use super::files::{self, Align};
use super::global::Global;
use super::{interrupt, status};
use crate::analysis::findings::{self, Baseline};
use crate::engine::{self, Alignment, Inputs, Location, Options, Trace};
use crate::model::{self, Limits, Progress, TimeRange, Warnings, text};
use crate::query::when::{self, When};
use crate::report::file::file_name;
use crate::report::{Look, Output};
use crate::source::{self, Capture};

/// What a worker is taken to need of the memory budget.
const MEMORY_PER_THREAD: u64 = 8 << 20;
/// Nothing would fit a narrower terminal, so text is left as it is.
const MIN_WIDTH: usize = 40;

/// The settled options, and the files that the command has open.
pub struct Context {
    pub options: Options,
    /// What standard output can show.
    pub look: Look,
    pub from: Option<When>,
    pub to: Option<When>,
    /// What `--baseline` showed to be normal, once [`load_baseline`](Self::load_baseline) has read it.
    pub baseline: OnceLock<Arc<Baseline>>,
    save: Mutex<Option<PathBuf>>,
    /// Kept so that a file that changes under a command makes it fail.
    open: Mutex<Vec<(PathBuf, Arc<Inputs>)>>,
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
        let from_variable =
            || variable("TRACEDIVE_OWN").unwrap_or_default().split(',').map(String::from).collect();
        let own: Vec<String> = if global.own.is_empty() { from_variable() } else { global.own };
        let memory = usize::try_from(global.memory).unwrap_or(usize::MAX);
        Ok(Self {
            options: Options {
                memory,
                limits: Limits::for_memory(memory),
                slice_bytes: slice_bytes.filter(|&bytes| bytes > 0),
                kernel_symbols: global.symbols,
                own: own.into_iter().filter(|prefix| !prefix.is_empty()).collect(),
                alignment: Alignment { by_start: global.align == Align::Start, shifts: global.shift },
            },
            look: Look::detect(global.color, global.ascii, io::stdout().is_terminal(), variable),
            from: global.from,
            to: global.to,
            baseline: OnceLock::new(),
            save: Mutex::new(global.save),
            open: Mutex::default(),
        })
    }

    pub fn output(&self) -> Output {
        let size = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
        let width = size.map(|(columns, _)| usize::from(columns)).filter(|&columns| columns >= MIN_WIDTH);
        Output::new(status::Stdout::new(), self.look, width)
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
        let line = || format!("{doing} {:.0}% of {}", progress.fraction() * 100.0, file_name(path));
        let result = status::while_showing(line, || job(&progress));
        self.verify(|open| open == path)?;
        result.map_err(|error| naming(path, error))
    }

    /// Opens and scans some files as one trace, with the options of the command line.
    pub fn scan(&self, paths: &[PathBuf]) -> anyhow::Result<Arc<Inputs>> {
        self.check_inputs(paths)?;
        self.open(&files::label(paths), self.locate(paths), &self.options)
    }

    pub fn locate(&self, paths: &[PathBuf]) -> Location<'static> {
        Location::Paths(paths.into(), self.capture())
    }

    /// Opens and scans a trace, showing how much has come. While a pipe is arriving, Ctrl-C ends it there.
    pub fn open(&self, path: &Path, location: Location, options: &Options) -> anyhow::Result<Arc<Inputs>> {
        let (capture, progress, name) = (location.capture(), &Progress::default(), file_name(path));
        let mut interrupt = None;
        let line = move || {
            let so_far = format!("read {} of {name}", text::size(capture.arrived()));
            if capture.is_arriving() {
                if interrupt.get_or_insert_with(interrupt::Intercepted::new).was_pressed() {
                    capture.stop();
                }
                return format!("{so_far}; Ctrl-C stops there and goes on");
            }
            interrupt = None;
            match progress.fraction() * 100.0 {
                percent if percent > 0.0 => format!("scanning {percent:.0}% of {name}"),
                _ => so_far,
            }
        };
        let inputs = status::while_showing(line, || engine::open(location, options, progress));
        let inputs = inputs.map_err(|error| naming(path, error))?;
        self.open.lock().push((path.into(), Arc::clone(&inputs)));
        Ok(inputs)
    }

    /// Opens, scans and replays some files as one trace.
    pub fn load(&self, paths: &[PathBuf], coverage: Coverage) -> anyhow::Result<(Trace, TimeRange)> {
        self.replay(&files::label(paths), &self.scan(paths)?, coverage)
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

    /// Reads all of a healthy trace, whatever the range, and keeps what findings are to be judged against.
    pub fn load_baseline(&self, path: Option<&Path>) -> anyhow::Result<()> {
        let Some(path) = path else { return Ok(()) };
        if is_standard_input(path) {
            return Err(UsageError("--baseline takes the name of a file, not -".into()).into());
        }
        // `--save` is for the trace under study.
        let inputs =
            self.open(path, Location::Paths(vec![path.into()], Capture::new(None)), &self.options)?;
        let baseline =
            self.job(path, "examining", |progress| findings::baseline(&inputs.replay(progress)?, progress))?;
        self.baseline.get_or_init(|| Arc::new(baseline));
        drop(inputs);
        self.close_unused();
        Ok(())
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
        self.open.lock().retain(|(_, inputs)| Arc::strong_count(inputs) > 1);
    }

    /// Fails if one of these files has changed under the command.
    pub fn verify(&self, is_included: impl Fn(&Path) -> bool) -> anyhow::Result<()> {
        let open = self.open.lock();
        let mut included = open.iter().filter(|(path, _)| is_included(path));
        included.try_for_each(|(path, inputs)| inputs.verify().map_err(|error| naming(path, error)))
    }
}

/// Adds the name of the file, unless the error has one already.
fn naming(path: &Path, error: model::Error) -> anyhow::Error {
    match error {
        model::Error::InFile { .. } => error.into(),
        model::Error::WrongOption(cause) => UsageError(cause).into(),
        _ => anyhow::Error::from(error).context(file_name(path)),
    }
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}
