//! The whole viewer as a state machine: keys in, pictures out. It knows no terminal.

use std::path::Path;
use std::time::{Duration, Instant};

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::action::{Action, Scope};
use super::canvas::{Canvas, Size};
use super::context::{Context, Request};
use super::jobs::Jobs;
use super::keys::Key;
use super::loading::{Launch, Loaded, Loading};
use super::page::Page;
use super::prompt::{Prompt, Typing};
use super::save::{self, Save};
use super::session::Session;
use super::status::{self, Content};
use super::viewport::Viewport;
use super::views::timeline::GO_TO;
use super::views::{Hint, View};
use super::{chrome, command_line, help};
use crate::model::Track;
use crate::report::theme;
use crate::source::Change;

/// Work that ends sooner than this is not worth the flicker of a progress figure.
const QUICK: Duration = Duration::from_millis(150);

#[derive(Debug)]
pub enum Failure {
    /// A range or a selection that the trace does not have.
    Usage(String),
    File(String),
    Terminal(std::io::Error),
}

/// What only a terminal can do.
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

/// How far quitting has got, where it would lose a capture.
#[derive(Clone, Copy, PartialEq, Eq)]
enum QuitState {
    NotAsked,
    /// Saving was offered, so the next `q` quits.
    Warned,
    /// The viewer ends when the capture has been saved.
    WaitingForSave,
}

pub struct App {
    launch: Launch,
    name: String,
    size: Size,
    jobs: Jobs,
    stage: Stage,
    save: Save,
    quit_state: QuitState,
    help: Option<Page>,
    prompt: Option<Prompt>,
    message: Option<(String, Style)>,
    /// What has happened to the file, as of the last look.
    change: Option<Change>,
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
            quit_state: QuitState::NotAsked,
            help: None,
            prompt: None,
            message: None,
            change: None,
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
        matches!(&self.stage, Stage::Ready(session) if session.timeline.is_moving())
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// Updates until no job is left. Here the failure of any job is an error.
    pub fn settle(&mut self) -> Result<(), Failure> {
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

    /// Lets a capture that is being saved be written, and says why the viewer ended if not by choice.
    pub fn close(mut self) -> Result<(), Failure> {
        self.launch.capture.stop();
        while self.save.is_running() && self.save.take_outcome().is_none() && self.jobs.wait() {}
        if matches!(self.stage, Stage::Loading(_)) && self.launch.capture.save().is_some() {
            drop(self.stage);
            while self.jobs.wait() {}
        }
        self.failure.filter(|(_, is_fatal)| *is_fatal).map_or(Ok(()), |(failure, _)| Err(failure))
    }

    pub fn press(&mut self, key: Key) {
        self.message = None;
        if let Some(prompt) = &mut self.prompt {
            let action = prompt.action;
            match prompt.press(key) {
                Typing::Continues => return,
                Typing::Cancelled => {}
                Typing::Entered(typed) => match &mut self.stage {
                    _ if action == Action::Save => self.start_saving(&typed),
                    Stage::Loading(loading) => loading.head_for(typed),
                    Stage::Ready(session) => session.answer(action, &typed),
                },
            }
            self.prompt = None;
        } else if let Some(action) = Action::of(key, self.scope()) {
            self.act(action);
        }
        self.look_at_file();
    }

    /// Returns whether something new has happened to it.
    pub fn look_at_file(&mut self) -> bool {
        let Stage::Ready(session) = &self.stage else { return false };
        let change = session.context.trace.inputs.source.change();
        std::mem::replace(&mut self.change, change) != change
    }

    pub fn point(&mut self, mouse: MouseEvent) {
        let Stage::Ready(session) = &mut self.stage else { return };
        let (x, y) = (usize::from(mouse.column), usize::from(mouse.row));
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) if y == 0 => {
                let tabs = chrome::tabs(&session.titles(), session.tab(), self.size.width);
                if let Some(tab) = tabs.iter().position(|(_, columns)| columns.contains(&x)) {
                    session.act(Action::ShowView(tab));
                }
            }
            kind if session.is_timeline_in_front() && self.help.is_none() => {
                session.timeline.point(kind, (x, y.saturating_sub(1)), &mut session.context);
            }
            MouseEventKind::ScrollUp => self.act(Action::Up),
            MouseEventKind::ScrollDown => self.act(Action::Down),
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
            match (loading.take_destination(), &mut loading.viewport) {
                (Some(Ok(range)), Some(viewport)) => viewport.show(range),
                (Some(Err(cause)), _) => self.message = Some((cause, theme::WARNING)),
                _ => {}
            }
            match loaded {
                Ok(Some(loaded)) => self.begin(loaded),
                Ok(None) => {}
                Err(failure) => self.fail(failure),
            }
        }
        // The second round lays out what the first one's requests changed, and the offer.
        self.grant_requests();
        for _ in 0..2 {
            if let Stage::Ready(session) = &mut self.stage {
                let offered = session.context.offer.is_some();
                session.update(body);
                if session.context.requests.is_empty() && offered == session.context.offer.is_some() {
                    break;
                }
            }
            self.grant_requests();
        }
        if let Some(help) = &mut self.help {
            help.fit(chrome::overlay_size(help, body).height);
        }
        self.busy_since = self.jobs.busy().map(|_| self.busy_since.unwrap_or_else(Instant::now));
    }

    pub fn picture(&self) -> Buffer {
        let Size { width, height } = self.size;
        let mut buffer = Buffer::empty(Rect::new(0, 0, width as u16, height as u16));
        let mut canvas = Canvas::new(&mut buffer);
        match &self.stage {
            Stage::Loading(loading) => chrome::title(&mut canvas, &self.name, loading.inputs(), 0, (&[], 0)),
            Stage::Ready(session) => {
                let trace = &session.context.trace;
                let (warnings, tabs) =
                    (trace.warnings.sentences().len(), (&session.titles()[..], session.tab()));
                chrome::title(&mut canvas, &self.name, Some(&trace.inputs), warnings, tabs);
            }
        }
        let mut body = canvas.part(0, 1, width, self.body().height);
        match &self.stage {
            Stage::Loading(loading) => loading.draw(&mut body),
            Stage::Ready(session) => session.draw(&mut body),
        }
        if let Some(help) = &self.help {
            help.show(&mut chrome::overlay_frame(&mut body, help));
        }
        self.draw_status(&mut canvas);
        buffer
    }

    fn body(&self) -> Size {
        Size { height: self.size.height.saturating_sub(2), ..self.size }
    }

    fn scope(&self) -> Scope {
        match &self.stage {
            Stage::Loading(_) => Scope::Timeline,
            Stage::Ready(session) => session.front().scope(),
        }
    }

    fn act(&mut self, action: Action) {
        match (action, &mut self.help, &mut self.stage) {
            (Action::Quit, ..) => self.quit(),
            (Action::Save, ..) => self.ask_where_to_save(),
            (Action::Suspend, ..) => self.effects.push(Effect::Suspend),
            (Action::Redraw, ..) => self.effects.push(Effect::Redraw),
            (Action::Help | Action::Escape | Action::Enter, Some(_), _) => self.help = None,
            (_, Some(help), _) => help.scroll(action),
            (Action::Help, ..) => self.help = Some(help::keys(self.scope(), self.size.width)),
            (Action::Reload, ..) => self.reload(),
            (Action::CopyCommand, _, Stage::Ready(session)) => {
                let file = self.launch.input.as_deref().map(|input| self.launch.file().unwrap_or(input));
                let line = command_line::of_view(file, &session.context);
                self.message = Some(match self.launch.capture.is_unsaved() {
                    true => (format!("copied: {line} · but {}", unsaved_warning()), theme::WARNING),
                    false => (format!("copied: {line}"), theme::STRONG),
                });
                self.effects.push(Effect::Copy(line));
            }
            (_, _, Stage::Ready(session)) => session.act(action),
            (Action::GoTo, ..) => self.prompt = Some(Prompt::new(action, GO_TO, String::new())),
            (_, _, Stage::Loading(loading)) => {
                if !loading.act(action) && action != Action::Escape {
                    self.message = Some(("that key works once the file has been read".into(), theme::DIM));
                }
            }
        }
    }

    fn quit(&mut self) {
        let quit = Action::Quit.key();
        let warning = match self.quit_state {
            QuitState::NotAsked | QuitState::Warned if self.save.is_running() => {
                self.launch.capture.stop();
                self.quit_state = QuitState::WaitingForSave;
                format!("quitting once the capture is saved; {quit} again gives it up")
            }
            QuitState::NotAsked if self.launch.capture.is_unsaved() => {
                self.quit_state = QuitState::Warned;
                format!("{}, {quit} quits without it", unsaved_warning())
            }
            _ => {
                self.save.cancel();
                return self.effects.push(Effect::Quit);
            }
        };
        self.message = Some((warning, theme::WARNING));
    }

    fn ask_where_to_save(&mut self) {
        let refusal = match &self.launch.capture {
            _ if self.save.is_running() => "the capture is being saved already",
            capture if capture.is_unsaved() => {
                return self.prompt =
                    Some(Prompt::new(Action::Save, "save the capture as", save::free_name()));
            }
            capture if capture.is_arriving() && capture.save().is_none() => "no trace has arrived yet",
            _ => "this trace is kept in a file already",
        };
        self.message = Some((refusal.into(), theme::STRONG));
    }

    fn start_saving(&mut self, typed: &str) {
        if typed.is_empty() {
            return;
        }
        self.save.start(typed, &self.launch.capture, &self.jobs);
        let when =
            if self.launch.capture.is_arriving() { ", which appears when the capture ends" } else { "" };
        self.message = Some((format!("saving to {typed}{when}"), theme::STRONG));
    }

    /// From then on the saved file is the one that is shown, copied and read again.
    fn finish_saving(&mut self) {
        let Some(outcome) = self.save.take_outcome() else { return };
        let quit_state = std::mem::replace(&mut self.quit_state, QuitState::NotAsked);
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
        (self.launch.input, self.launch.capture) = (Some(path), Default::default());
        self.name = self.launch.name();
        if quit_state == QuitState::WaitingForSave {
            self.effects.push(Effect::Quit);
        }
    }

    /// The old trace goes first, so that two are never in memory.
    fn reload(&mut self) {
        let Some(launch) = self.launch.again() else {
            let cause = match &self.launch.input {
                Some(input) if input != Path::new("-") && !input.exists() => "the file is no longer there",
                _ => &format!("there is no file to read again, as {}", unsaved_warning()),
            };
            self.message = Some((cause.into(), theme::WARNING));
            return;
        };
        let (viewport, keepsake) = match &mut self.stage {
            Stage::Ready(session) => (Some(session.context.viewport), session.keepsake()),
            Stage::Loading(loading) => match loading.keepsake.take() {
                Some(keepsake) => (loading.viewport, keepsake),
                None => return,
            },
        };
        let mut loading = Loading::start(launch, &self.jobs);
        (loading.viewport, loading.keepsake, self.change) = (viewport, Some(keepsake), None);
        self.stage = Stage::Loading(Box::new(loading));
    }

    fn begin(&mut self, Loaded { trace, outline, selected }: Loaded) {
        let Stage::Loading(loading) = &mut self.stage else { return };
        let context = Context {
            viewport: loading.viewport.unwrap_or_else(|| Viewport::new(trace.meta().duration)),
            path: self.launch.file().map(Path::to_path_buf),
            jobs: self.jobs.clone(),
            trace,
            selected: None,
            track: Track::NONE,
            markers: Vec::new(),
            offer: None,
            requests: Vec::new(),
        };
        self.stage =
            Stage::Ready(Box::new(Session::new(context, outline, selected, loading.keepsake.take())));
        self.message.take_if(|(_, style)| *style == theme::DIM);
    }

    /// Only a failure of the first reading ends the viewer, and not while that would lose a capture.
    fn fail(&mut self, failure: Failure) {
        let is_fatal = matches!(&self.stage, Stage::Loading(loading) if loading.keepsake.is_none());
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

    fn grant_requests(&mut self) {
        let Stage::Ready(session) = &mut self.stage else { return };
        for request in std::mem::take(&mut session.context.requests) {
            match request {
                Request::Jump(jump) => session.jump(jump),
                Request::Say(text, style) => self.message = Some((text, style)),
                Request::Ask { action, label, typed } => {
                    self.prompt = Some(Prompt::new(action, label, typed))
                }
                Request::Open(overlay) => session.open(overlay),
                Request::Close => session.close(),
            }
        }
    }

    /// What the screen is worth, and what is being done about it.
    fn state(&self) -> String {
        let is_slow = self.busy_since.is_some_and(|since| since.elapsed() > QUICK);
        let progress = self.jobs.busy().map(|(doing, done)| format!("{doing} {:.0}%", done * 100.0));
        match &self.stage {
            Stage::Loading(_) if self.launch.capture.is_arriving() => "receiving".into(),
            Stage::Loading(loading) if loading.keepsake.is_none() => progress.unwrap_or_default(),
            Stage::Loading(_) => progress.unwrap_or_else(|| format!("{} tries again", Action::Reload.key())),
            Stage::Ready(session) => {
                let quality =
                    (session.tab() == 0).then(|| session.timeline.quality(&session.context, self.size.width));
                let news = match self.change {
                    Some(Change::Grown) => Some("has grown"),
                    Some(Change::Replaced) => Some("was replaced"),
                    _ => None,
                };
                let news = news.map(|news| format!("the file {news}: {} reloads", Action::Reload.key()));
                let parts = [news, progress.filter(|_| is_slow), quality];
                parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
            }
        }
    }

    fn draw_status(&self, canvas: &mut Canvas) {
        let spoilt = self.change.filter(|change| change.spoils_reading());
        let alarm =
            spoilt.map(|change| format!("{}; {} reads it again", change.sentence(), Action::Reload.key()));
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
        status::draw(canvas, content, &self.state());
    }
}

fn unsaved_warning() -> String {
    format!("the capture is not saved: {} saves it", Action::Save.key())
}
