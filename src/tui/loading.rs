//! Reading the trace in the background, and the screen that fills in meanwhile.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::action::{Action, Hint};
use super::canvas::{Canvas, Size};
use super::jobs::{Job, Jobs};
use super::pipe_screen::PipeScreen;
use super::provisional::Provisional;
use super::scope::Scope;
use super::session::SavedState;
use super::viewport::Viewport;
use super::views::timeline;
use crate::analysis::findings::Baseline;
use crate::analysis::lanes::{Outline, SliceSums};
use crate::analysis::select::{self, Selected};
use crate::analysis::why;
use crate::engine::{self, Inputs, Location, Observer, Options, Preview, Trace};
use crate::model::{self, Progress, TimeRange, text};
use crate::query::when::{self, When};
use crate::query::{self, Query};
use crate::source::Capture;

pub const DEMO: &[u8] = include_bytes!("../../assets/demo.trace");
pub const DEMO_NAME: &str = "demo.trace";
const INDEXING: &str = "indexing";

/// Why the viewer could not go on.
#[derive(Debug)]
pub enum Failure {
    /// A range or a selection that the trace does not have.
    Usage(String),
    File(String),
    Terminal(std::io::Error),
}

/// What the viewer was asked to open.
#[derive(Clone, Default)]
pub struct Launch {
    /// Files, folders and pipes. Empty for the demo.
    pub inputs: Vec<PathBuf>,
    pub capture: Arc<Capture>,
    pub options: Options,
    pub from: Option<When>,
    pub to: Option<When>,
    pub select: Option<String>,
    /// The scope to start with.
    pub query: Query,
    /// Names the span whose time is the range to start with.
    pub within: Option<String>,
    pub baseline: Option<Arc<Baseline>>,
    /// Overrides the size from which an export is confirmed first, so that a small trace can reach it.
    pub large_export_bytes: Option<u64>,
    /// Puts off the indexing until [`Action::Redraw`], so that a small trace can show provisional lanes.
    pub holds_index: bool,
}

impl Launch {
    /// The file that holds the trace, if there is just one and it can be opened again.
    pub fn file(&self) -> Option<&Path> {
        let only = self.inputs.first().filter(|input| self.inputs.len() == 1 && can_be_reopened(input));
        only.map(PathBuf::as_path).or(self.capture.save())
    }

    /// What to name in order to open the same trace.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.file().map_or_else(|| self.inputs.clone(), |file| vec![file.into()])
    }

    pub fn name(&self) -> String {
        let name = |path: &PathBuf| match path == Path::new("-") {
            true => "standard input".to_string(),
            false => path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into(),
        };
        match &self.paths()[..] {
            [] => DEMO_NAME.into(),
            [only] => name(only),
            [first, second] => format!("{} + {}", name(first), name(second)),
            [first, more @ ..] => format!("{} + {} more", name(first), text::count(more.len() as u64)),
        }
    }

    /// What opens the same trace again. `None` if any of it came through a pipe and was not saved.
    pub fn for_reload(&self) -> Option<Self> {
        let inputs = self.paths();
        let is_there = self.capture.save().is_some() || inputs.iter().all(|input| can_be_reopened(input));
        is_there.then(|| Self {
            inputs,
            options: self.options.clone(),
            query: self.query.clone(),
            ..Self::default()
        })
    }
}

fn can_be_reopened(input: &Path) -> bool {
    input != Path::new("-") && (input.is_file() || input.is_dir())
}

/// A trace that is ready to be shown.
pub(super) struct Loaded {
    pub trace: Arc<Trace>,
    pub scope: Scope,
    pub outline: Outline,
    pub slice_sums: Option<Arc<SliceSums>>,
    pub selected: Option<Selected>,
    /// The time of the span that `--within` named.
    within: Option<TimeRange>,
}

impl Loaded {
    /// Finds what the command line names in `range`, or says what the trace lacks.
    fn new(
        trace: Arc<Trace>,
        slice_sums: Option<Arc<SliceSums>>,
        launch: Launch,
        range: TimeRange,
        progress: &Progress,
    ) -> model::Result<Result<Self, String>> {
        let within =
            launch.within.map(|typed| why::span_range(&trace, &typed, range, progress)).transpose()?;
        let selected = launch.select.map(|typed| select::resolve(&trace, &typed));
        Ok(within.transpose().and_then(|within| {
            let (selected, scope) = (selected.transpose()?, Scope::new(&trace, launch.query));
            Ok(Self { outline: Outline::new(&trace), trace, scope, slice_sums, selected, within })
        }))
    }
}

/// The viewer's state until the trace has been scanned and indexed.
#[derive(Default)]
pub(super) struct Loading {
    launch: Launch,
    scan: Job<(), Arc<Inputs>>,
    replay: Job<(), Result<Loaded, String>>,
    /// Set while the input is a pipe that has not ended.
    pipe_screen: Option<PipeScreen>,
    preview: Option<Arc<Preview>>,
    /// The range that the command line asks for, from the end of the scan until the indexing starts.
    opening_range: Option<TimeRange>,
    pub provisional: Provisional,
    /// Known once the file is scanned, or from the start on a reload.
    pub viewport: Option<Viewport>,
    pub saved: Option<SavedState>,
    /// A typed time or range, to go to as soon as the length of the trace is known.
    destination: Option<String>,
}

impl Loading {
    pub fn start(launch: Launch, jobs: &Jobs) -> Self {
        let Launch { inputs, capture, options, .. } = launch.clone();
        let mut scan = Job::default();
        scan.start(jobs, "scanning", (), move |progress| {
            let location =
                if inputs.is_empty() { Location::Bytes(DEMO) } else { Location::Paths(inputs, capture) };
            engine::open(location, &options, progress)
        });
        Self { launch, scan, ..Self::default() }
    }

    pub fn inputs(&self) -> Option<&Inputs> {
        self.scan.latest().map(|inputs| &**inputs)
    }

    pub fn update(&mut self, size: Size, jobs: &Jobs) -> Result<Option<Loaded>, Failure> {
        let Launch { capture, options, .. } = &self.launch;
        if capture.is_arriving() {
            self.pipe_screen.get_or_insert_with(|| PipeScreen::new(capture, options)).update(size, jobs);
        } else {
            self.pipe_screen = None;
        }
        let has_just_scanned = self.scan.poll();
        let Some(inputs) = self.scan.latest().cloned() else { return Ok(None) };
        let viewport = self.viewport.get_or_insert_with(|| Viewport::new(inputs.meta.duration));
        viewport.resize(timeline::columns(size.width), inputs.meta.duration);
        if has_just_scanned {
            let Launch { from, to, .. } = self.launch;
            if from.or(to).is_some() {
                viewport.fit(when::resolve_range(from, to, &inputs.meta).map_err(Failure::Usage)?);
            }
            self.opening_range = Some(if from.or(to).is_some() { viewport.range() } else { inputs.extent() });
            self.preview = Some(Arc::new(Preview::new(inputs.extent())));
            timeline::start_interactive_pool();
        }
        if let Some(range) = self.opening_range.take_if(|_| !self.launch.holds_index)
            && let Some(preview) = self.preview.clone()
        {
            let (launch, is_reload) = (self.launch.clone(), self.saved.is_some());
            let sums = timeline::slice_sums(&inputs, viewport).map(Arc::new);
            self.replay.start(jobs, INDEXING, (), move |progress| {
                let observer = sums.as_deref().map(|sums| sums as &dyn Observer);
                let trace = Arc::new(inputs.replay_showing(&preview, observer, progress)?);
                if !is_reload && let Some(unknown) = query::check_query(&trace, &launch.query, progress)? {
                    return Ok(Err(unknown.to_string()));
                }
                Loaded::new(trace, sums, launch, range, progress)
            });
        }
        let loaded = self.replay.take().transpose().map_err(Failure::Usage)?;
        if let Some(within) = loaded.as_ref().and_then(|loaded| loaded.within) {
            viewport.fit(within);
        }
        Ok(loaded)
    }

    /// Follows the viewport with provisional lanes, unless what is to be shown takes the whole trace to find.
    pub fn update_provisional(&mut self, size: Size, jobs: &Jobs) {
        let Launch { query, select, within, .. } = &self.launch;
        let is_plain = query.is_empty() && select.is_none() && within.is_none() && self.saved.is_none();
        if let Some((inputs, viewport)) = self.scan.latest().zip(self.viewport.as_mut()).filter(|_| is_plain)
        {
            self.provisional.update(inputs, viewport, size, jobs);
        }
    }

    /// The label and the progress of the indexing, while it runs.
    pub fn indexing(&self) -> Option<(&'static str, f64)> {
        Some((INDEXING, self.replay.fraction()?))
    }

    pub fn release_index(&mut self) {
        self.launch.holds_index = false;
    }

    /// Returns false for an action that has to wait until the trace is loaded.
    pub fn handle(&mut self, action: Action) -> bool {
        if self.launch.capture.is_arriving()
            && matches!(action, Action::Enter | Action::Fold | Action::Escape)
        {
            self.launch.capture.stop();
            return true;
        }
        self.viewport
            .as_mut()
            .is_some_and(|viewport| self.provisional.handle(action, viewport) || viewport.handle(action))
    }

    pub fn hints(&self) -> &'static [Hint] {
        use Action::*;
        if self.launch.capture.is_arriving() {
            &[(&[Enter], "stop and open"), (&[Save], "save"), (&[Quit], "quit")]
        } else if self.provisional.is_shown() {
            &[
                (&[ZoomIn, ZoomOut], "zoom"),
                (&[Down, Up], "lane"),
                (&[Quit], "quit"),
                (&[PanLeft, PanRight], "pan"),
                (&[GoTo], "go to"),
                (&[Fold], "fold"),
            ]
        } else {
            &[(&[ZoomIn, ZoomOut], "zoom"), (&[GoTo], "go to"), (&[Quit], "quit")]
        }
    }

    pub fn set_destination(&mut self, typed: String) {
        self.destination = Some(typed);
    }

    /// Goes to the typed range, once the scan has told how long the trace is.
    pub fn go_to_destination(&mut self) -> Result<(), String> {
        let Some((inputs, viewport)) = self.scan.latest().zip(self.viewport.as_mut()) else { return Ok(()) };
        let Some(typed) = self.destination.take() else { return Ok(()) };
        self.provisional.show(when::parse_range(&typed, &inputs.meta)?, viewport);
        Ok(())
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let capture = &self.launch.capture;
        if let (Some(preview), Some(viewport), Some(inputs)) = (&self.preview, &self.viewport, self.inputs())
        {
            if !self.provisional.draw(canvas, &preview.activity()) {
                timeline::draw_preview(canvas, viewport, &preview.activity(), &inputs.meta);
            }
        } else if let Some(pipe_screen) = &self.pipe_screen {
            pipe_screen.draw(canvas);
        } else if capture.arrived() > 1 << 20 {
            canvas.placeholder(&format!("read {}", text::size(capture.arrived())));
        }
    }
}
