//! `tracedive export`.

use std::path::Path;
use std::process::ExitCode;

use super::choices::one_of;
use super::context::Context;
use super::coverage::Coverage;
use super::destination::OutputArguments;
use super::error::UsageError;
use super::files::Files;
use super::scope::{Scope, Scoped};
use crate::analysis::profile::{Profile, ProfileKind};
use crate::engine::Trace;
use crate::export::{Content, chrome, folded, pprof};
use crate::model::{TimeRange, text};
use crate::report::file::quick_caveat;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// What to write [default: what the name of OUT suggests, or else chrome]
    #[arg(long)]
    format: Option<Format>,
    /// What pprof and folded stacks weigh [default: cpu]
    #[arg(long, value_parser = one_of(ProfileKind::ALL, ProfileKind::name))]
    profile: Option<ProfileKind>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    coverage: Coverage,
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

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let (path, format) = (&arguments.files.label(), arguments.format()?);
    let (content, extension) = match format {
        Format::Chrome => (Content::Text, chrome::EXTENSION),
        Format::Pprof => (Content::Gzipped, pprof::EXTENSION),
        Format::Folded => (Content::Text, folded::EXTENSION),
    };
    let plan = arguments.output.plan(&arguments.files.paths[0], content, extension)?;
    let Scoped { trace, range, .. } =
        arguments.scope.load(context, &arguments.files.paths, arguments.coverage)?;
    // No file of a folder may be written over either, and only now are those known.
    for file in &trace.inputs.files {
        arguments.output.plan(Path::new(&file.name), content, extension)?;
    }
    context.warn(path, &trace.warnings);
    quick_caveat(&trace).inspect(|caveat| context.note(path, caveat));
    let kind = arguments.profile.unwrap_or(ProfileKind::Cpu);
    let profile = || build_profile(&trace, kind, range, path, context);
    arguments.output.write(plan, context, |out| match format {
        Format::Chrome => {
            context.job(path, "exporting", |progress| chrome::write(&trace, range, out, progress))
        }
        Format::Pprof => Ok(pprof::write(&trace, &profile()?, kind.resolve(&trace).name(), range, out)?),
        Format::Folded => Ok(folded::write(profile()?, trace.symbols(), out)?),
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn format(&self) -> Result<Format, UsageError> {
        let name = self.output.name().unwrap_or(Path::new("")).to_string_lossy();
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

/// Makes the profile, and says so where it is not what was asked for.
fn build_profile(
    trace: &Trace,
    kind: ProfileKind,
    range: TimeRange,
    path: &Path,
    context: &Context,
) -> anyhow::Result<Profile> {
    let profile = context.job(path, "adding up", |progress| Profile::new(trace, kind, range, progress))?;
    let (name, weighed) = (kind.name(), kind.describe(trace));
    let note = |sentence: String| context.note(path, &sentence);
    if !kind.is_in(trace) {
        let others: Vec<_> =
            ProfileKind::ALL.iter().filter(|other| other.is_in(trace)).map(|other| other.name()).collect();
        let advice =
            if others.is_empty() { String::new() } else { format!("; try --profile {}", others.join(", ")) };
        note(format!("the {name} profile is empty, as the trace has no {weighed}{advice}"));
    } else if profile.stacks().next().is_none() {
        note(format!("the {name} profile is empty in this range"));
    } else if kind.resolve(trace) != kind {
        let lacking = if kind == ProfileKind::Cpu { "CPU samples" } else { "thread states" };
        note(format!("the trace has no {lacking}, so the {name} profile weighs {weighed}"));
    }
    if let Some(shortest) = profile.merged_below.map(text::duration) {
        note(format!("spans under {shortest} count towards their callers; raise --memory to keep them"));
    }
    Ok(profile)
}
