//! From a path to a trace, in the background, and the screen that fills in meanwhile.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::action::Action;
use super::app::Failure;
use super::arrival::Arrival;
use super::canvas::{Canvas, Size};
use super::jobs::{Job, Jobs};
use super::session::Keepsake;
use super::viewport::Viewport;
use super::views::{Hint, timeline};
use crate::analysis::lanes::Outline;
use crate::analysis::select::{self, Selected};
use crate::analysis::when::{self, When};
use crate::engine::{Inputs, Options, Preview, Trace};
use crate::formats;
use crate::model::{TimeRange, text};
use crate::source::{Capture, Source};

pub const DEMO: &[u8] = include_bytes!("../../assets/demo.trace");
pub const DEMO_NAME: &str = "demo.trace";

/// What the viewer was asked to open.
#[derive(Clone, Default)]
pub struct Launch {
    /// `None` for the demo.
    pub input: Option<PathBuf>,
    pub capture: Arc<Capture>,
    pub options: Options,
    pub from: Option<When>,
    pub to: Option<When>,
    pub select: Option<String>,
}

impl Launch {
    /// The file that holds the trace, if there is one that can be opened again.
    pub fn file(&self) -> Option<&Path> {
        let input = self.input.as_deref().filter(|input| *input != Path::new("-") && input.is_file());
        input.or(self.capture.save())
    }

    pub fn name(&self) -> String {
        match self.file().or(self.input.as_deref()) {
            None => DEMO_NAME.into(),
            Some(path) if path == Path::new("-") => "standard input".into(),
            Some(path) => path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into(),
        }
    }

    /// For reading the same trace again, unless it came through a pipe and was not saved.
    pub fn again(&self) -> Option<Self> {
        let input = if self.input.is_some() { Some(self.file()?.into()) } else { None };
        Some(Self { input, options: self.options.clone(), ..Self::default() })
    }
}

pub(super) struct Loaded {
    pub trace: Arc<Trace>,
    pub outline: Outline,
    pub selected: Option<Selected>,
}

pub(super) struct Loading {
    launch: Launch,
    scan: Job<(), Arc<Inputs>>,
    replay: Job<(), Result<Loaded, String>>,
    /// While the input is a pipe that has not ended.
    arrival: Option<Arrival>,
    preview: Option<Arc<Preview>>,
    /// Known once the file is scanned, or from the start when it is being read again.
    pub viewport: Option<Viewport>,
    pub keepsake: Option<Keepsake>,
    /// Where to go as soon as the length of the trace is known.
    destination: Option<String>,
}

impl Loading {
    pub fn start(launch: Launch, jobs: &Jobs) -> Self {
        let Launch { input, capture, options, .. } = launch.clone();
        let mut scan = Job::default();
        scan.start(jobs, "scanning", (), move |progress| {
            let source = input.map_or_else(
                || Ok(Source::from_bytes(DEMO.to_vec())),
                |path| formats::open(&path, &capture),
            )?;
            progress.check()?;
            Inputs::scan(Arc::new(source), &options, progress)
        });
        Self {
            launch,
            scan,
            replay: Job::default(),
            arrival: None,
            preview: None,
            viewport: None,
            keepsake: None,
            destination: None,
        }
    }

    pub fn inputs(&self) -> Option<&Inputs> {
        self.scan.latest().map(|inputs| &**inputs)
    }

    pub fn update(&mut self, size: Size, jobs: &Jobs) -> Result<Option<Loaded>, Failure> {
        let Launch { capture, options, .. } = &self.launch;
        if capture.is_arriving() {
            self.arrival.get_or_insert_with(|| Arrival::new(capture, options)).update(size, jobs);
        } else {
            self.arrival = None;
        }
        let has_just_scanned = self.scan.poll();
        let Some(inputs) = self.scan.latest().cloned() else { return Ok(None) };
        let viewport = self.viewport.get_or_insert_with(|| Viewport::new(inputs.meta.duration));
        viewport.reshape(timeline::columns(size.width), inputs.meta.duration);
        if has_just_scanned {
            let Launch { from, to, select, .. } = self.launch.clone();
            if from.or(to).is_some() {
                viewport.fit(when::resolve_range(from, to, &inputs.meta).map_err(Failure::Usage)?);
            }
            let preview = Arc::clone(self.preview.insert(Arc::new(Preview::new(inputs.extent()))));
            self.replay.start(jobs, "indexing", (), move |progress| {
                let trace = Arc::new(inputs.replay_showing(&preview, progress)?);
                let selected = select.map(|typed| select::resolve(&trace, &typed)).transpose();
                Ok(selected.map(|selected| Loaded { outline: Outline::new(&trace), trace, selected }))
            });
        }
        self.replay.take().transpose().map_err(Failure::Usage)
    }

    /// Returns whether the action could be done already.
    pub fn act(&mut self, action: Action) -> bool {
        if self.launch.capture.is_arriving()
            && matches!(action, Action::Enter | Action::Fold | Action::Escape)
        {
            self.launch.capture.stop();
            return true;
        }
        self.viewport.as_mut().is_some_and(|viewport| viewport.act(action))
    }

    pub fn hints(&self) -> &'static [Hint] {
        if self.launch.capture.is_arriving() {
            &[(&[Action::Enter], "stop and open"), (&[Action::Save], "save"), (&[Action::Quit], "quit")]
        } else {
            &[
                (&[Action::ZoomIn, Action::ZoomOut], "zoom"),
                (&[Action::GoTo], "go to"),
                (&[Action::Quit], "quit"),
            ]
        }
    }

    pub fn head_for(&mut self, typed: String) {
        self.destination = Some(typed);
    }

    /// The typed range, once there is a trace to make sense of it.
    pub fn take_destination(&mut self) -> Option<Result<TimeRange, String>> {
        let meta = &self.scan.latest()?.meta;
        Some(when::parse_range(&self.destination.take()?, meta))
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let capture = &self.launch.capture;
        if let (Some(preview), Some(viewport), Some(inputs)) = (&self.preview, &self.viewport, self.inputs())
        {
            timeline::draw_preview(canvas, viewport, &preview.activity(), &inputs.meta);
        } else if let Some(arrival) = &self.arrival {
            arrival.draw(canvas);
        } else if capture.arrived() > 1 << 20 {
            canvas.remark(&format!("read {}", text::size(capture.arrived())));
        }
    }
}
