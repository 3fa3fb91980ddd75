//! The whole viewer as a state machine: keys go in and frames come out. It never touches the terminal.

use std::path::Path;
use std::time::{Duration, Instant};

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::action::{Action, Hint, KeyScope};
use super::canvas::{Canvas, Size};
use super::context::{Context, Request};
use super::jobs::Jobs;
use super::keys::Key;
use super::loading::{Failure, Launch, Loaded, Loading};
use super::page::TextPage;
use super::prompt::{Prompt, PromptHistory, PromptOutcome};
use super::save::{Save, unsaved_warning};
use super::session::Session;
use super::status::{self, Content};
use super::title::Tabs;
use super::view::{TIMELINE_TAB, View};
use super::viewport::Viewport;
use super::views::timeline::{GO_TO_PROMPT, PROVISIONAL};
use super::{command_line, help, overlay, title};
use crate::model::Nanos;
use crate::report::theme;
use crate::source::Change;

/// Progress is shown only for work that takes longer than this, so that the status line does not flicker.
const PROGRESS_DELAY: Duration = Duration::from_millis(150);

/// Something that the [`App`] wants done to the terminal.
#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    Copy(String),
    Redraw,
    Suspend,
    Quit,
}

enum Stage {
    Loading(Box<Loading>),
    Ready(Box<Session>),
}

/// The viewer. Call [`update`](Self::update) after each event, and then [`render`](Self::render).
pub struct App {
    launch: Launch,
    name: String,
    size: Size,
    jobs: Jobs,
    stage: Stage,
    save: Save,
    help: Option<TextPage>,
    prompt: Option<Prompt>,
    history: PromptHistory,
    message: Option<(String, Style)>,
    /// What had happened to the file when it was last checked.
    change: Option<Change>,
    /// The file and the step of the last shift, for keys that repeat it while the files are read again.
    last_shift: Option<(String, Nanos)>,
    busy_since: Option<Instant>,
    effects: Vec<Effect>,
    /// The latest failure, and whether the viewer had to end because of it.
    failure: Option<(Failure, bool)>,
}

impl App {
    pub fn new(launch: Launch, size: Size, jobs: Jobs) -> Self {
        let stage = Stage::Loading(Box::new(Loading::start(launch.clone(), &jobs)));
        Self {
            name: launch.name(),
            launch,
            size,
            jobs,
            stage,
            save: Save::default(),
            help: None,
            prompt: None,
            history: PromptHistory::default(),
            message: None,
            change: None,
            last_shift: None,
            busy_since: None,
            effects: Vec::new(),
            failure: None,
        }
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
    }

    pub fn is_busy(&self) -> bool {
        self.busy_since.is_some()
    }

    /// Whether the selection is about to move, so that the next key would act on the wrong one.
    pub fn is_moving(&self) -> bool {
        match &self.stage {
            Stage::Loading(loading) => loading.provisional.is_moving(),
            Stage::Ready(session) => session.is_moving(),
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// Updates until no job is left, and returns the failure of any job as an error.
    pub fn run_until_idle(&mut self) -> Result<(), Failure> {
        loop {
            self.update();
            if let Some((failure, _)) = self.failure.take() {
                return Err(failure);
            }
            if !self.jobs.wait() {
                return Ok(());
            }
        }
    }

    /// Waits for a capture that is being saved, and returns the failure that ended the viewer, if any.
    pub fn close(mut self) -> Result<(), Failure> {
        self.launch.capture.stop();
        while self.save.is_running() && self.save.take_outcome().is_none() && self.jobs.wait() {}
        if matches!(self.stage, Stage::Loading(_)) && self.launch.capture.save().is_some() {
            drop(self.stage);
            while self.jobs.wait() {}
        }
        self.failure.filter(|(_, is_fatal)| *is_fatal).map_or(Ok(()), |(failure, _)| Err(failure))
    }

    pub fn handle_key(&mut self, key: Key) {
        self.message = None;
        if let Some(prompt) = &mut self.prompt {
            let action = prompt.action;
            let outcome = prompt.handle_key(key);
            if let PromptOutcome::Entered(typed) = &outcome {
                self.history.push(action, typed);
            }
            match outcome {
                PromptOutcome::Continues => return,
                PromptOutcome::Cancelled => {}
                PromptOutcome::Entered(typed) => match &mut self.stage {
                    _ if action == Action::Save && typed.is_empty() => {}
                    _ if action == Action::Save => {
                        self.message =
                            Some((self.save.start(&typed, &self.launch.capture, &self.jobs), theme::STRONG))
                    }
                    Stage::Loading(loading) => loading.set_destination(typed),
                    Stage::Ready(session) => session.submit(action, &typed),
                },
            }
            self.prompt = None;
        } else if let Some(action) = Action::of(key, self.key_scope()) {
            self.handle(action);
        }
        self.check_file();
    }

    /// Checks whether a file has changed, and returns true if the answer differs from the last one.
    pub fn check_file(&mut self) -> bool {
        let Stage::Ready(session) = &self.stage else { return false };
        let changes = session.context.trace.inputs.files.iter().filter_map(|file| file.source.change());
        let change = changes.max_by_key(|change| change.invalidates_reads());
        std::mem::replace(&mut self.change, change) != change
    }

    pub fn handle_mouse(&mut self, mouse: MouseEvent) {
        let (x, y) = (usize::from(mouse.column), usize::from(mouse.row));
        let session = match &mut self.stage {
            Stage::Ready(session) => session,
            Stage::Loading(loading) => {
                if let Some(viewport) = loading.viewport.as_mut().filter(|_| y > 0 && self.help.is_none()) {
                    loading.provisional.handle_mouse(mouse.kind, (x, y - 1), viewport);
                }
                return;
            }
        };
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) if y == 0 => {
                let tabs = session.tabs().place(self.size.width);
                if let Some(tab) = tabs.iter().position(|(_, columns)| columns.contains(&x)) {
                    session.handle(Action::ShowView(tab));
                }
            }
            kind if session.is_timeline_in_front() && self.help.is_none() => {
                session.timeline.handle_mouse(kind, (x, y.saturating_sub(1)), &mut session.context);
            }
            MouseEventKind::ScrollUp => self.handle(Action::Up),
            MouseEventKind::ScrollDown => self.handle(Action::Down),
            _ => {}
        }
    }

    /// Takes in what jobs have finished, and starts those that the screen now needs.
    pub fn update(&mut self) {
        let body = self.body();
        if let Some(cause) = self.jobs.take_failure() {
            self.fail(Failure::File(cause));
        }
        if let Some(notice) = crate::source::take_notice() {
            self.message = Some((notice, theme::WARNING));
        }
        self.finish_saving();
        if let Stage::Loading(loading) = &mut self.stage {
            let loaded = loading.update(body, &self.jobs);
            if let Err(cause) = loading.go_to_destination() {
                self.message = Some((cause, theme::WARNING));
            }
            match loaded {
                Ok(Some(loaded)) => self.start_session(loaded),
                Ok(None) => {
                    loading.update_provisional(body, &self.jobs);
                    for request in loading.provisional.take_requests() {
                        match request {
                            Request::Message(text, style) => self.message = Some((text, style)),
                            Request::OpenPage(page) => self.help = Some(page),
                            _ => {}
                        }
                    }
                }
                Err(failure) => self.fail(failure),
            }
        }
        // A view's requests, or a new banner, change the layout, so a second round may be needed.
        self.carry_out_requests();
        for _ in 0..2 {
            if let Stage::Ready(session) = &mut self.stage {
                let had_banner = session.context.banner.is_some();
                session.update(body);
                if session.context.requests.is_empty() && had_banner == session.context.banner.is_some() {
                    break;
                }
            }
            self.carry_out_requests();
        }
        if let (Some(prompt), Stage::Ready(session)) = (&mut self.prompt, &mut self.stage)
            && prompt.action.takes_filter()
            && prompt.fields.is_empty()
        {
            prompt.fields = session.fields().to_vec();
        }
        if let Some(help) = &mut self.help {
            help.fit(overlay::inner_size(help, body).height);
        }
        self.busy_since = self.jobs.busy().map(|_| self.busy_since.unwrap_or_else(Instant::now));
    }

    pub fn render(&self) -> Buffer {
        let Size { width, height } = self.size;
        let mut buffer = Buffer::empty(Rect::new(0, 0, width as u16, height as u16));
        let mut canvas = Canvas::new(&mut buffer);
        match &self.stage {
            Stage::Loading(loading) => {
                title::draw(&mut canvas, &self.name, loading.inputs(), 0, &Tabs::default())
            }
            Stage::Ready(session) => {
                let trace = &session.context.trace;
                let warnings = trace.warnings.sentences().len();
                title::draw(&mut canvas, &self.name, Some(&trace.inputs), warnings, &session.tabs());
            }
        }
        let mut body = canvas.area(0, 1, width, self.body().height);
        match &self.stage {
            Stage::Loading(loading) => loading.draw(&mut body),
            Stage::Ready(session) => session.draw(&mut body),
        }
        if let Some(help) = &self.help {
            help.show(&mut overlay::draw_border(&mut body, help));
        }
        self.draw_status(&mut canvas);
        buffer
    }

    fn body(&self) -> Size {
        Size { height: self.size.height.saturating_sub(2), ..self.size }
    }

    fn key_scope(&self) -> KeyScope {
        match &self.stage {
            Stage::Loading(_) => KeyScope::Timeline,
            Stage::Ready(session) => session.front().key_scope(),
        }
    }

    fn handle(&mut self, action: Action) {
        match (action, &mut self.help, &mut self.stage) {
            (Action::Quit, ..) => self.quit(),
            (Action::Save, ..) => self.ask_where_to_save(),
            (Action::Suspend, ..) => self.effects.push(Effect::Suspend),
            (Action::Redraw, _, stage) => {
                if let Stage::Loading(loading) = stage {
                    loading.release_index();
                }
                self.effects.push(Effect::Redraw)
            }
            (Action::Help | Action::Escape | Action::Enter, Some(_), _) => self.help = None,
            (_, Some(help), _) => help.scroll(action),
            (Action::Help, ..) => self.help = Some(help::keys(self.key_scope(), self.size.width)),
            (Action::Reload, ..) => self.reload(),
            (Action::CopyCommand, _, Stage::Ready(session)) => {
                let line = command_line::of_view(&self.launch.paths(), &session.context);
                self.message = Some(match self.launch.capture.is_unsaved() {
                    true => (format!("copied: {line} · but {}", unsaved_warning()), theme::WARNING),
                    false => (format!("copied: {line}"), theme::STRONG),
                });
                self.effects.push(Effect::Copy(line));
            }
            (_, _, Stage::Ready(session)) => session.handle(action),
            (Action::ShiftEarlier | Action::ShiftLater, ..)
                if let Some((file, step)) = self.last_shift.clone() =>
            {
                self.shift(file, if action == Action::ShiftLater { step } else { -step })
            }
            (Action::GoTo, ..) => {
                self.prompt = Some(Prompt::new(action, GO_TO_PROMPT, String::new(), &self.history))
            }
            (_, _, Stage::Loading(loading)) => {
                if !loading.handle(action) && action != Action::Escape {
                    self.message = Some(("that key works once the file has been read".into(), theme::DIM));
                }
            }
        }
    }

    fn quit(&mut self) {
        match self.save.prepare_to_quit(&self.launch.capture) {
            Some(warning) => self.message = Some((warning, theme::WARNING)),
            None => self.effects.push(Effect::Quit),
        }
    }

    fn ask_where_to_save(&mut self) {
        match self.save.suggest_name(&self.launch.capture) {
            Ok(name) => {
                self.prompt = Some(Prompt::new(Action::Save, "save the capture as", name, &self.history))
            }
            Err(refusal) => self.message = Some((refusal.into(), theme::STRONG)),
        }
    }

    /// Once the capture is saved, that file is the one that is shown, copied and read again.
    fn finish_saving(&mut self) {
        let Some((outcome, then_quit)) = self.save.take_outcome() else { return };
        let path = match outcome {
            Ok(path) => path,
            Err(cause) => {
                return self.message = Some((format!("{cause}; {}", unsaved_warning()), theme::ALARM));
            }
        };
        self.message = Some((format!("saved the capture as {}", path.display()), theme::STRONG));
        if let Stage::Ready(session) = &mut self.stage {
            session.context.path = Some(path.clone());
        }
        (self.launch.inputs, self.launch.capture) = (vec![path], Default::default());
        self.name = self.launch.name();
        if then_quit {
            self.effects.push(Effect::Quit);
        }
    }

    /// Reads the file again. The old trace is dropped first, so that two are never in memory.
    fn reload(&mut self) {
        if let Stage::Ready(session) = &self.stage {
            self.launch.query = session.context.scope.query.clone();
        }
        let Some(launch) = self.launch.for_reload() else {
            let cause =
                match self.launch.inputs.iter().find(|input| *input != Path::new("-") && !input.exists()) {
                    Some(_) if self.launch.inputs.len() == 1 => "the file is no longer there".into(),
                    Some(missing) => format!("{} is no longer there", missing.display()),
                    None => format!("there is no file to read again, as {}", unsaved_warning()),
                };
            self.message = Some((cause, theme::WARNING));
            return;
        };
        let (viewport, saved) = match &mut self.stage {
            Stage::Ready(session) => (Some(session.context.viewport), session.saved_state()),
            Stage::Loading(loading) => match loading.saved.take() {
                Some(saved) => (loading.viewport, saved),
                None => return,
            },
        };
        let mut loading = Loading::start(launch, &self.jobs);
        (loading.viewport, loading.saved, self.change) = (viewport, Some(saved), None);
        self.stage = Stage::Loading(Box::new(loading));
    }

    /// A file that is shifted back to where it was is placed by its clock again.
    fn shift(&mut self, file: String, by: Nanos) {
        if self.launch.for_reload().is_some() {
            let shifts = &mut self.launch.options.alignment.shifts;
            let sum = shifts
                .extract_if(.., |(name, _)| *name == file)
                .fold(by, |sum, (_, more)| sum.saturating_add(more));
            let told = format!("{file} is shifted by {}", command_line::signed(sum));
            shifts.extend((sum != 0).then(|| (file.clone(), sum)));
            (self.message, self.last_shift) = (Some((told, theme::STRONG)), Some((file, by.abs())));
        }
        self.reload();
    }

    fn start_session(&mut self, Loaded { trace, scope, outline, slice_sums, selected, .. }: Loaded) {
        let Stage::Loading(loading) = &mut self.stage else { return };
        let viewport = loading.viewport.unwrap_or_else(|| Viewport::new(trace.meta().duration));
        let context = Context {
            slice_sums,
            path: self.launch.file().map(Path::to_path_buf),
            baseline: self.launch.baseline.clone(),
            large_export_bytes: self.launch.large_export_bytes,
            ..Context::new(trace, scope, viewport, &self.jobs)
        };
        let mut timeline = std::mem::take(&mut loading.provisional).into_timeline();
        timeline.set_trace(outline, &context);
        self.stage = Stage::Ready(Box::new(Session::new(context, timeline, selected, loading.saved.take())));
        self.last_shift = None;
        self.message.take_if(|(_, style)| *style == theme::DIM);
    }

    /// Only a failure of the first reading ends the viewer, and not while that would lose a capture.
    fn fail(&mut self, failure: Failure) {
        let is_fatal = matches!(&self.stage, Stage::Loading(loading) if loading.saved.is_none());
        match &failure {
            Failure::File(cause) | Failure::Usage(cause) if is_fatal && self.launch.capture.is_unsaved() => {
                self.message = Some((format!("{cause}; {}", unsaved_warning()), theme::ALARM))
            }
            _ if is_fatal => self.effects.push(Effect::Quit),
            Failure::File(cause) | Failure::Usage(cause) => {
                self.message = Some((cause.clone(), theme::ALARM))
            }
            Failure::Terminal(_) => {}
        }
        self.failure = Some((failure, is_fatal));
    }

    fn carry_out_requests(&mut self) {
        let Stage::Ready(session) = &mut self.stage else { return };
        let mut shift = None;
        for request in std::mem::take(&mut session.context.requests) {
            match request {
                Request::Shift(file, by) => shift = Some((file, by)),
                Request::Jump(jump) => session.jump(jump),
                Request::Message(text, style) => self.message = Some((text, style)),
                Request::Prompt { action, label, typed } => {
                    self.prompt = Some(Prompt::new(action, label, typed, &self.history))
                }
                Request::OpenPage(page) => session.open(Box::new(page)),
                Request::ShowTab(tab) => session.show(tab),
                Request::ClearScope => session.clear_scope(),
                Request::Close => session.close(),
            }
        }
        if let Some((file, by)) = shift {
            self.shift(file, by);
        }
    }

    /// The right end of the status line: changes to the file, progress, and whether the lanes are exact.
    fn status_text(&self) -> String {
        let is_slow = self.busy_since.is_some_and(|since| since.elapsed() > PROGRESS_DELAY);
        let indexing = if let Stage::Loading(loading) = &self.stage { loading.indexing() } else { None };
        let progress =
            indexing.or(self.jobs.busy()).map(|(label, done)| format!("{label} {:.0}%", done * 100.0));
        match &self.stage {
            Stage::Loading(_) if self.launch.capture.is_arriving() => "receiving".into(),
            Stage::Loading(loading) if loading.saved.is_none() => {
                let accuracy = loading.provisional.is_shown().then(|| PROVISIONAL.to_string());
                [progress, accuracy].into_iter().flatten().collect::<Vec<_>>().join(" · ")
            }
            Stage::Loading(_) => progress.unwrap_or_else(|| format!("{} tries again", Action::Reload.key())),
            Stage::Ready(session) => {
                let accuracy = (session.tab() == TIMELINE_TAB)
                    .then(|| session.timeline.accuracy(&session.context, self.size.width));
                let file_change = match self.change {
                    Some(Change::Grown) => Some("has grown"),
                    Some(Change::Replaced) => Some("was replaced"),
                    _ => None,
                };
                let file_change =
                    file_change.map(|what| format!("the file {what}: {} reloads", Action::Reload.key()));
                let parts = [file_change, progress.filter(|_| is_slow), accuracy];
                parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
            }
        }
    }

    fn draw_status(&self, canvas: &mut Canvas) {
        let damage = self.change.filter(|change| change.invalidates_reads());
        let alarm =
            damage.map(|change| format!("{}; {} reads it again", change.sentence(), Action::Reload.key()));
        let (close, help): (Hint, Hint) = ((&[Action::Escape], "close"), (&[Action::Help], "help"));
        let content = match (&self.prompt, &self.message, &alarm) {
            (Some(prompt), ..) => Content::Prompt(prompt),
            (_, Some((text, style)), _) => Content::Message(text, *style),
            (_, _, Some(alarm)) => Content::Message(alarm, theme::ALARM),
            _ => match (&self.help, &self.stage) {
                (Some(page), _) => Content::Hints(page.hints(), close),
                (_, Stage::Loading(loading)) => Content::Hints(loading.hints(), help),
                (_, Stage::Ready(session)) => {
                    Content::Hints(session.front().hints(), if session.has_overlay() { close } else { help })
                }
            },
        };
        status::draw(canvas, content, &self.status_text());
    }
}
