//! The totals of a summary, as sections of one table.

use super::data::Summary;
use crate::analysis::{sums, words};
use crate::model::{Kind, Stats, text};
use crate::report::table::{Align, Table};
use crate::report::text::Text;
use crate::report::theme;

const MAX_NAMES: usize = 5;
const HEADINGS: [&str; 6] = ["count", "total", "p50", "p99", "max", "unfinished"];
const GC_KINDS: [Kind; 4] = [Kind::GcCycle, Kind::Pause, Kind::Assist, Kind::Sweep];

pub fn table(summary: &Summary) -> Table {
    let vocabulary = summary.trace.meta().vocabulary;
    let columns = [("", Align::Left)].into_iter().chain(HEADINGS.map(|_| ("", Align::Right)));
    let mut totals = TotalsTable { summary, table: Table::new(columns), has_headings: false };
    let states = Kind::ALL.into_iter().filter(|&kind| kind.is_state() && kind == shown_as(kind));
    totals.by_kind(&format!("{} states", vocabulary.thread), states);
    totals.by_name(&format!("{}s", vocabulary.span), Kind::Span);
    totals.by_name(&format!("{}s", vocabulary.task), Kind::Task);
    totals.by_name("system calls", Kind::KernelCall);
    totals.by_name("block requests", Kind::Io);
    totals.by_name("interrupts", Kind::Interrupt);
    totals.by_kind("garbage collection", GC_KINDS);
    totals.by_kind("gaps", [Kind::Gap]);
    totals.table
}

/// The kind in whose row a kind is counted. Waits that seldom matter share one.
fn shown_as(kind: Kind) -> Kind {
    if matches!(kind, Kind::WaitSleep | Kind::WaitIdle) { Kind::WaitOther } else { kind }
}

struct TotalsTable<'a> {
    summary: &'a Summary<'a>,
    table: Table,
    has_headings: bool,
}

impl TotalsTable<'_> {
    fn by_kind(&mut self, title: &str, kinds: impl IntoIterator<Item = Kind>) {
        let tally = &self.summary.totals.tally;
        let sums = kinds.into_iter().map(|kind| (kind, tally.sum(|other| shown_as(other) == kind)));
        let rows: Vec<_> = sums.filter(|(_, stats)| stats.count() + stats.unfinished() > 0).collect();
        if !rows.is_empty() {
            self.heading(title, "");
        }
        for (kind, stats) in rows {
            let name = if kind == Kind::WaitOther { "other waits" } else { kind.name() };
            self.row(Text::styled(name, theme::of(kind)), kind, &stats);
        }
    }

    /// The few names with the most time.
    fn by_name(&mut self, title: &str, kind: Kind) {
        let (tally, symbols) = (&self.summary.totals.tally, self.summary.trace.symbols());
        let (names, heaviest) = sums::heaviest_names(&self.summary.trace, tally, kind, MAX_NAMES);
        match names {
            0 => return,
            1..=MAX_NAMES => self.heading(title, ""),
            _ => self.heading(title, &format!(" {MAX_NAMES} of {}", text::count(names as u64))),
        }
        for (label, stats) in heaviest {
            let name = symbols.text(label);
            let name = if name.is_empty() { words::UNNAMED } else { &name };
            self.row(name.into(), kind, &stats);
        }
    }

    fn heading(&mut self, title: &str, remark: &str) {
        let mut cells = vec![Text::styled(words::capitalised(title), theme::ACCENT).and(remark, theme::DIM)];
        if !std::mem::replace(&mut self.has_headings, true) {
            self.table.row([""]);
            cells.extend(HEADINGS.map(|figure| Text::styled(figure, theme::DIM)));
        }
        self.table.row(cells);
    }

    fn row(&mut self, name: Text, kind: Kind, stats: &Stats) {
        // A thread is always in some state, so the time of states that are cut belongs in the total.
        let total = if kind.is_state() { stats.time() } else { stats.total() };
        let mut cells = vec![
            Text::from("  ").then(name),
            text::count(stats.count()).into(),
            text::duration(total).into(),
        ];
        for length in [stats.quantile(0.5), stats.quantile(0.99), stats.max()] {
            cells.push(if stats.count() > 0 { text::duration(length).into() } else { "-".into() });
        }
        cells.extend(
            (stats.unfinished() > 0).then(|| Text::styled(text::count(stats.unfinished()), theme::DIM)),
        );
        self.table.row(cells);
    }
}
