//! `tracedive why`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::coverage::{self, Coverage};
use super::output::Text;
use super::{Context, UsageError, identity};
use crate::analysis::when::{self, When};
use crate::analysis::why::{self, Explanation, thread_of};
use crate::analysis::{select, words};
use crate::engine::Trace;
use crate::model::{Kind, Span, StackId, Track};
use crate::report;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The trace
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// A task, region or span by name, a reason for waiting, or a thread: order, sync.Mutex, g41
    #[arg(long, value_name = "WHAT")]
    select: String,
    /// Take the one at this time, not the slowest
    #[arg(long, value_name = "T")]
    at: Option<When>,
    #[command(flatten)]
    coverage: Coverage,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> anyhow::Result<ExitCode> {
    let Arguments { file, select, .. } = arguments;
    if arguments.at.is_some() && context.has_range() {
        return Err(UsageError("give either --at, or --from and --to".into()).into());
    }
    let ((trace, range), wrong) = (context.load(file, arguments.coverage)?, UsageError::about(file));
    let at = arguments.at.map(|at| at.resolve(trace.meta())).transpose().map_err(&wrong)?;
    let selected = select::resolve(&trace, select).map_err(&wrong)?;
    let Some(span) =
        context.job(file, "searching", |progress| why::choose(&trace, selected, range, at, progress))?
    else {
        let place = at.map_or("in that range".into(), |at| format!("at {}", when::exact(at)));
        let advice = "without --at, --from and --to the slowest is taken";
        return Err(wrong(format!("`{select}` has no span {place}; {advice}")).into());
    };
    let explanation = context.job(file, "explaining", |progress| why::explain(&trace, span, progress))?;
    let mut output = context.output();
    if arguments.json {
        let mut object = identity::keys(file, &trace.inputs, range);
        object.insert("partial".into(), trace.is_partial().into());
        object.extend(Json(&trace).of(&explanation).map(|(key, value)| (key.into(), value)));
        output.json(&object)?;
    } else {
        output.caveat(coverage::caveat(&trace))?;
        for row in report::why::rows(&trace, &explanation) {
            output.line(
                row.line.iter().fold(Text::default(), |text, piece| text.and(&*piece.content, piece.style)),
            )?;
        }
    }
    output.flush()?;
    context.warn(file, &trace.warnings);
    Ok(ExitCode::SUCCESS)
}

struct Json<'a>(&'a Trace);

impl Json<'_> {
    fn of(
        &self,
        Explanation { span, others, split, path, blame, inside, links }: &Explanation,
    ) -> impl Iterator<Item = (&'static str, Value)> {
        let text = |label| self.0.symbols().text(label).to_string();
        let state = |kind: Option<Kind>| kind.map_or("unknown", Kind::name);
        let split = split.iter().map(
            |share| json!({"state": state(share.kind), "reason": text(share.label), "total_ns": share.time}),
        );
        let path = path.iter().map(|step| {
            let kind = step.state.map(|state| state.kind);
            json!({"thread": self.thread(step.track), "state": state(kind), "total_ns": step.time, "stack": self.stack(step.stack)})
        });
        let waits = blame.iter().flat_map(|blame| &blame.chain).map(|wait| {
            let mut link = self.span(wait);
            link["woken_by"] =
                json!({"thread": self.thread(wait.peer), "stack": self.stack(wait.peer_stack)});
            link
        });
        let root = blame.as_ref().and_then(|blame| blame.step.state);
        let culprit = blame.as_ref().and_then(|blame| self.0.user_frame(blame.step.stack));
        let children = inside.children.iter().map(|child| {
            json!({"name": text(child.longest.label), "count": child.count, "total_ns": child.time, "max_ns": child.longest.duration()})
        });
        let links = links.iter().map(|link| {
            let direction = if link.kind == Kind::LinkIn { "in" } else { "out" };
            json!({"direction": direction, "name": text(link.label), "time_ns": link.start, "thread": self.thread(link.peer)})
        });
        [
            ("span", self.span(span)),
            (
                "others",
                json!({"count": others.count(), "p50_ns": others.quantile(0.5), "max_ns": others.max()}),
            ),
            ("split", split.collect()),
            ("chain", waits.chain(root.map(|root| self.span(&root))).collect()),
            ("culprit", json!(culprit.map(|frame| self.0.symbols().frame_text(frame)))),
            ("critical_path", path.collect()),
            ("children", children.collect()),
            ("self_ns", json!(inside.own)),
            ("links", links.collect()),
            ("warnings", json!(self.0.warnings.sentences())),
        ]
        .into_iter()
    }

    fn span(&self, span: &Span) -> Value {
        json!({
            "kind": span.kind.name(),
            "name": words::reason(self.0, span),
            "thread": self.thread(thread_of(span)),
            "from_ns": span.start,
            "to_ns": span.end,
            "unfinished": span.is_unfinished(),
            "stack": self.stack(span.stack),
        })
    }

    fn thread(&self, track: Track) -> Option<String> {
        (track != Track::NONE).then(|| words::who(self.0, track))
    }

    /// Innermost first.
    fn stack(&self, stack: StackId) -> Vec<String> {
        self.0.symbols().frames(stack).iter().map(|&frame| self.0.symbols().frame_text(frame)).collect()
    }
}
