//! One file's summary as text: what it is, what stands out, and then its totals.

use std::io;

use super::data::Summary;
use super::totals;
use crate::analysis::findings::{Finding, Severity};
use crate::analysis::words::counted;
use crate::formats::TraceMeta;
use crate::model::{Kind, text};
use crate::query::when;
use crate::report::file::{self, file_name, quick_caveat};
use crate::report::output::Output;
use crate::report::text::Text;
use crate::report::{theme, threads};

const MAX_FINDINGS: usize = 5;
/// The indent of a finding's further lines: as wide as the longest severity and its gap.
const INDENT: &str = "          ";

pub fn print(summary: &Summary, output: &mut Output) -> io::Result<()> {
    header(summary, output)?;
    output.blank()?;
    findings(summary, output)?;
    if let Some(snapshot) = &summary.snapshot {
        threads::write_standing(output, &summary.trace, snapshot)?;
    }
    output.table(totals::table(summary))?;
    let warnings = summary.trace.warnings.sentences();
    if !warnings.is_empty() {
        output.blank()?;
        output.line(Text::styled("Warnings", theme::WARNING))?;
    }
    warnings.into_iter().try_for_each(|sentence| output.paragraph("  - ", sentence))
}

pub fn severity_label(severity: Severity) -> Text {
    Text::styled(format!("  {:6}", severity.name()), theme::severity(severity))
}

fn header(summary: &Summary, output: &mut Output) -> io::Result<()> {
    let Summary { path, trace, range, .. } = summary;
    let meta = trace.meta();
    let mut facts = vec![meta.title.clone(), text::duration(meta.duration), file::size(&trace.inputs)];
    facts.extend(when::date_time(meta, 0));
    output.paragraph(
        "",
        Text::styled(file_name(path), theme::STRONG).then(format!("  {}", facts.join(" · "))),
    )?;
    if *range != trace.extent() {
        let (start, end) = (when::exact(range.start), when::exact(range.end));
        let clock =
            when::clock_time(meta, range.start).map(|clock| format!(" from {clock}")).unwrap_or_default();
        output.line(format!("Range {start} to {end} ({}{clock})", text::duration(range.duration())))?;
    }
    output.paragraph("", Text::styled(contents(summary).join(" · "), theme::DIM))?;
    output.caveat(quick_caveat(trace))
}

/// What the range holds, and how much of each.
fn contents(Summary { trace, range, totals, .. }: &Summary) -> Vec<String> {
    let (vocabulary, named) = (trace.meta().vocabulary, totals.named(trace.symbols()));
    let mut parts = vec![counted(totals.event_counts.values().sum(), "event")];
    parts.extend((totals.threads > 0).then(|| counted(totals.threads, vocabulary.thread)));
    if let processors @ 1.. = trace.processors.len() as u64 {
        let running = totals.tally.sum(|kind| kind == Kind::Running).time() as f64;
        let share = running / (range.duration() as f64 * processors as f64);
        let busy = if running > 0.0 { format!(", {:.1}% busy", share * 100.0) } else { String::new() };
        parts.push(counted(processors, vocabulary.processor) + &busy);
    }
    let moments = [Kind::Sample, Kind::Log].map(|kind| (named.of_kind(kind).count, kind.name()));
    parts.extend(
        moments.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count, noun)),
    );
    parts
}

fn findings(Summary { trace, findings, .. }: &Summary, output: &mut Output) -> io::Result<()> {
    if findings.is_empty() {
        return output.line(Text::styled("Findings", theme::ACCENT).and("  nothing stands out", theme::GOOD));
    }
    output.heading("Findings")?;
    for (rank, finding) in findings.iter().take(MAX_FINDINGS).enumerate() {
        output.paragraph(
            severity_label(finding.severity).then("  "),
            Text::styled(&finding.title, theme::STRONG),
        )?;
        output.paragraph(INDENT, time_and_culprit(finding, trace.meta()))?;
        for detail in finding.details.iter().filter(|_| rank == 0) {
            output.paragraph(INDENT, Text::styled(detail, theme::DIM))?;
        }
    }
    if let more @ 1.. = findings.len().saturating_sub(MAX_FINDINGS) {
        output.paragraph(
            INDENT,
            Text::styled(format!("and {more} more, which --json and the viewer list"), theme::DIM),
        )?;
    }
    Ok(())
}

/// When it happened, in a form that --from and --to take, and whose doing it was.
fn time_and_culprit(finding: &Finding, meta: &TraceMeta) -> Text {
    let clock =
        when::clock_time(meta, finding.range.start).map(|clock| format!(" ({clock})")).unwrap_or_default();
    let time = Text::from(finding.when()).and(clock, theme::DIM);
    match &finding.short_culprit {
        Some(culprit) => time.and(" · look at ", theme::DIM).and(culprit, theme::ACCENT),
        None => time,
    }
}
