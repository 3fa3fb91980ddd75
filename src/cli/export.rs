//! `tracedive export`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::args::RangeArguments;
use super::{Context, UsageError, interrupt};
use crate::analysis::profile::{Profile, ProfileKind};
use crate::engine::Trace;
use crate::export::{self, Content, Destination, Output, Plan, chrome, folded, pprof};
use crate::model::{Error, TimeRange, Warnings, text};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// By default, what the name of the output suggests, or else chrome
    #[arg(long)]
    format: Option<Format>,
    /// What pprof and folded stacks weigh [default: cpu]
    #[arg(long, value_parser = profile_parser())]
    profile: Option<ProfileKind>,
    #[command(flatten)]
    range: RangeArguments,
    #[command(flatten)]
    output: OutputArguments,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Trace Event JSON, for Perfetto
    Chrome,
    /// A profile, for `go tool pprof`
    Pprof,
    /// Folded stacks, for flame-graph tools
    Folded,
}

/// Shared with `cut`.
#[derive(Debug, clap::Args)]
pub struct OutputArguments {
    /// Write here, gzipped if it ends in .gz; `-` is standard output [default: a free numbered name]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
}

impl OutputArguments {
    /// Comes before the reading of `input`, so that a refusal costs neither a wait nor a capture.
    pub fn plan(&self, input: &Path, content: Content, extension: &str) -> anyhow::Result<Plan> {
        let destination = match &self.output {
            Some(path) => Destination::Named { path, force: self.force },
            None => Destination::Numbered { extension },
        };
        Ok(Plan::new(destination, content, input)?)
    }

    /// Keeps what `write` wrote only if it succeeds, and prints the name if it was chosen here.
    pub fn write<T>(
        &self,
        plan: Plan,
        context: &Context,
        write: impl FnOnce(&mut Output) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        export::remove_unfinished_on_signals().context("cannot watch for signals")?;
        interrupt::hand_over();
        let mut output = plan.create()?;
        let result = write(&mut output)?;
        if let Some(name) = output.finish()?.filter(|_| self.output.is_none()) {
            let mut stdout = context.output();
            writeln!(stdout, "{}", name.display())?;
            stdout.flush()?;
        }
        Ok(result)
    }
}

/// Whether the output was a pipe whose reader has had enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Io { cause, .. }) if cause.kind() == ErrorKind::BrokenPipe)
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let (path, format) = (&arguments.file, arguments.format()?);
    let (content, extension) = match format {
        Format::Chrome => (Content::Text, chrome::EXTENSION),
        Format::Pprof => (Content::Gzipped, pprof::EXTENSION),
        Format::Folded => (Content::Text, folded::EXTENSION),
    };
    let plan = arguments.output.plan(path, content, extension)?;
    let scanned = context.scan(path)?;
    let range = arguments.range.resolve(&scanned.index)?;
    let trace = context.job(path, "indexing", |progress| scanned.replay(progress))?;
    context.warn(path, &trace.warnings);
    let kind = arguments.profile.unwrap_or(ProfileKind::Cpu);
    let profile = || weigh(&trace, kind, range, path, context);
    arguments.output.write(plan, context, |out| match format {
        Format::Chrome => {
            context.job(path, "exporting", |progress| chrome::write(&trace, range, out, progress))
        }
        Format::Pprof => Ok(pprof::write(&trace, &profile()?, kind.resolve(&trace).name(), range, out)?),
        Format::Folded => Ok(folded::write(&profile()?, trace.symbols(), out)?),
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn format(&self) -> Result<Format, UsageError> {
        let name = self.output.output.as_deref().unwrap_or(Path::new("")).to_string_lossy();
        let suggested = match name.trim_end_matches(".gz").rsplit_once('.') {
            Some((_, "pb" | "pprof" | "prof")) => Format::Pprof,
            Some((_, "folded" | "collapsed")) => Format::Folded,
            _ => Format::Chrome,
        };
        match self.format.unwrap_or(suggested) {
            Format::Chrome if self.profile.is_some() => {
                Err(UsageError("--profile goes with --format pprof or --format folded".into()))
            }
            format => Ok(format),
        }
    }
}

fn profile_parser() -> impl TypedValueParser<Value = ProfileKind> {
    let names = PossibleValuesParser::new(ProfileKind::ALL.map(ProfileKind::name));
    names.try_map(|name| ProfileKind::named(&name).ok_or("no such profile"))
}

/// Makes the profile, and says so where it is not what was asked for.
fn weigh(
    trace: &Trace,
    kind: ProfileKind,
    range: TimeRange,
    path: &Path,
    context: &Context,
) -> anyhow::Result<Profile> {
    let profile = context.job(path, "adding up", |progress| Profile::new(trace, kind, range, progress))?;
    let (name, weighed) = (kind.name(), kind.describe(trace));
    let mut notes = Warnings::default();
    if !kind.is_in(trace) {
        let others: Vec<_> =
            ProfileKind::ALL.iter().filter(|other| other.is_in(trace)).map(|other| other.name()).collect();
        let advice =
            if others.is_empty() { String::new() } else { format!("; try --profile {}", others.join(", ")) };
        notes.note(format!("the {name} profile is empty, as the trace has no {weighed}{advice}"));
    } else if profile.stacks().next().is_none() {
        notes.note(format!("the {name} profile is empty in this range"));
    } else if kind.resolve(trace) != kind {
        notes.note(format!("for want of its own data, the {name} profile weighs {weighed}"));
    }
    if let Some(shortest) = profile.merged_below.map(text::duration) {
        notes
            .note(format!("spans under {shortest} count towards their callers; raise --memory to keep them"));
    }
    context.warn(path, &notes);
    Ok(profile)
}
