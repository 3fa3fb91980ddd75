//! The screen while a pipe is still open: how much has arrived, how fast, and a preview of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::action::Action;
use super::canvas::{Canvas, Size};
use super::jobs::{Job, Jobs};
use super::viewport::Viewport;
use super::views::timeline;
use crate::engine::{Activity, Inputs, Options};
use crate::formats::{self, TraceMeta};
use crate::model::{Progress, text};
use crate::report::theme;
use crate::source::{Capture, Source};

/// Each preview reads all that has arrived, so the next one waits this many times as long as it took.
const PAUSE_FACTOR: u32 = 9;
const MIN_PAUSE: Duration = Duration::from_millis(500);

/// The progress of an open pipe, and the job that previews it.
pub struct PipeScreen {
    capture: Arc<Capture>,
    options: Options,
    began: Instant,
    elapsed: Duration,
    bytes: u64,
    /// Its key is the number of bytes read, and its result includes the time that it took.
    reading: Job<u64, (PipePreview, Duration)>,
    next_reading: Instant,
    preview: PipePreview,
    viewport: Viewport,
}

enum PipePreview {
    Nothing,
    /// The format is known, but too little has arrived to be read.
    Format(&'static str),
    Activity(Box<TraceMeta>, Activity),
}

impl PipeScreen {
    pub fn new(capture: &Arc<Capture>, options: &Options) -> Self {
        let began = Instant::now();
        Self {
            capture: Arc::clone(capture),
            options: options.clone(),
            began,
            elapsed: Duration::ZERO,
            bytes: 0,
            reading: Job::default(),
            next_reading: began + MIN_PAUSE,
            preview: PipePreview::Nothing,
            viewport: Viewport::new(0),
        }
    }

    pub fn update(&mut self, size: Size, jobs: &Jobs) {
        (self.bytes, self.elapsed) = (self.capture.arrived(), self.began.elapsed());
        let is_running = self.reading.is_running();
        if let Some((preview, took)) = self.reading.take() {
            self.preview = preview;
            self.next_reading = Instant::now() + MIN_PAUSE.max(took * PAUSE_FACTOR);
        } else if !is_running && Instant::now() >= self.next_reading {
            let (capture, options) = (Arc::clone(&self.capture), self.options.clone());
            self.reading.request(jobs, "drawing", self.bytes, move |progress| {
                let began = Instant::now();
                Ok((PipePreview::of(&capture, &options, progress), began.elapsed()))
            });
        }
        if let PipePreview::Activity(meta, _) = &self.preview {
            self.viewport.resize(timeline::columns(size.width), meta.duration);
        }
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let content = match &self.preview {
            PipePreview::Nothing => String::new(),
            PipePreview::Format(name) => format!("The format is {name}"),
            PipePreview::Activity(meta, activity) => {
                timeline::draw_preview(canvas, &self.viewport, activity, meta);
                format!("{}, {} of it so far", meta.title, text::duration(meta.duration))
            }
        };
        // Counting whole seconds keeps a quiet pipe from redrawing the screen on every tick.
        let seconds = self.elapsed.as_secs().max(1);
        let (size, rate) = (text::size(self.bytes), text::size(self.bytes / seconds));
        let lines = [
            (content, theme::STRONG),
            (format!("{size} has arrived in {seconds} s, at {rate}/s"), theme::PLAIN),
            (
                format!("The pipe is still open. {} stops here and opens it", Action::Enter.key()),
                theme::ACCENT,
            ),
        ];
        for (y, (line, style)) in (canvas.height() / 3..).zip(lines) {
            canvas.centred(y, &line, style);
        }
    }
}

impl PipePreview {
    fn of(capture: &Capture, options: &Options, progress: &Progress) -> Self {
        let Some(source) = Source::so_far(capture) else { return Self::Nothing };
        let Ok(format) = formats::detect(source.bytes()) else { return Self::Nothing };
        match Inputs::scan(Arc::new(source), options, progress).and_then(|inputs| inputs.replay(progress)) {
            Ok(trace) => Self::Activity(Box::new(trace.meta().clone()), trace.activity),
            Err(_) => Self::Format(format.name()),
        }
    }
}
