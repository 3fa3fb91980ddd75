//! The screen while a pipe is still open: how much has come, how fast, and a picture of it so far.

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

/// Each picture reads all that has come, so it is followed by a rest this many times as long.
const REST_FACTOR: u32 = 9;
const MIN_REST: Duration = Duration::from_millis(500);

pub struct Arrival {
    capture: Arc<Capture>,
    options: Options,
    began: Instant,
    elapsed: Duration,
    bytes: u64,
    /// The key is how many bytes had come.
    reading: Job<u64, (Glimpse, Duration)>,
    next_reading: Instant,
    glimpse: Glimpse,
    viewport: Viewport,
}

enum Glimpse {
    Nothing,
    /// Too little has come to be read.
    Format(&'static str),
    Picture(Box<TraceMeta>, Activity),
}

impl Arrival {
    pub fn new(capture: &Arc<Capture>, options: &Options) -> Self {
        let began = Instant::now();
        Self {
            capture: Arc::clone(capture),
            options: options.clone(),
            began,
            elapsed: Duration::ZERO,
            bytes: 0,
            reading: Job::default(),
            next_reading: began + MIN_REST,
            glimpse: Glimpse::Nothing,
            viewport: Viewport::new(0),
        }
    }

    pub fn update(&mut self, size: Size, jobs: &Jobs) {
        (self.bytes, self.elapsed) = (self.capture.arrived(), self.began.elapsed());
        let is_under_way = self.reading.is_under_way();
        if let Some((glimpse, took)) = self.reading.take() {
            self.glimpse = glimpse;
            self.next_reading = Instant::now() + MIN_REST.max(took * REST_FACTOR);
        } else if !is_under_way && Instant::now() >= self.next_reading {
            let (capture, options) = (Arc::clone(&self.capture), self.options.clone());
            self.reading.want(jobs, "drawing", self.bytes, move |progress| {
                let began = Instant::now();
                Ok((Glimpse::of(&capture, &options, progress), began.elapsed()))
            });
        }
        if let Glimpse::Picture(meta, _) = &self.glimpse {
            self.viewport.reshape(timeline::columns(size.width), meta.duration);
        }
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let content = match &self.glimpse {
            Glimpse::Nothing => String::new(),
            Glimpse::Format(name) => format!("The format is {name}"),
            Glimpse::Picture(meta, activity) => {
                timeline::draw_preview(canvas, &self.viewport, activity, meta);
                format!("{}, {} of it so far", meta.title, text::duration(meta.duration))
            }
        };
        // Whole seconds, so that a quiet pipe costs the link little.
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

impl Glimpse {
    fn of(capture: &Capture, options: &Options, progress: &Progress) -> Self {
        let Some(source) = Source::so_far(capture) else { return Self::Nothing };
        let Ok(format) = formats::detect(source.bytes()) else { return Self::Nothing };
        match Inputs::scan(Arc::new(source), options, progress).and_then(|inputs| inputs.replay(progress)) {
            Ok(trace) => Self::Picture(Box::new(trace.meta().clone()), trace.activity),
            Err(_) => Self::Format(format.name()),
        }
    }
}
