//! The files of one run, by their worst findings.

use std::cmp::Reverse;
use std::io;
use std::path::Path;

use super::text::severity_label;
use crate::analysis::findings::{Finding, Severity};
use crate::model::{CompactSort, Nanos};
use crate::report::file::file_name;
use crate::report::output::Output;
use crate::report::table::{Align, Table};
use crate::report::text::Text;
use crate::report::theme;

/// Severity, file, finding and culprit.
type Row = [Text; 4];

/// The table that ends a summary of several files.
#[derive(Default)]
pub struct Ranking {
    /// Each with the severity and harm of its worst finding.
    read: Vec<(Option<(Severity, Nanos)>, Row)>,
    unread: Vec<Row>,
}

impl Ranking {
    pub fn add(&mut self, path: &Path, worst: Option<Finding>) {
        let (name, none) = (file_name(path).into(), Text::default);
        self.read.push(match worst {
            Some(Finding { severity, harm, title, short_culprit: culprit, .. }) => (
                Some((severity, harm)),
                [severity_label(severity), name, title.into(), culprit.unwrap_or_default().into()],
            ),
            None => (
                None,
                [
                    Text::styled("  calm", theme::GOOD),
                    name,
                    Text::styled("nothing stands out", theme::DIM),
                    none(),
                ],
            ),
        });
    }

    pub fn add_unread(&mut self, path: &Path, error: &anyhow::Error) {
        let error = error.root_cause().to_string();
        let cause = Text::styled(error.split("; ").next().unwrap_or_default(), theme::DIM);
        self.unread.push([
            Text::styled("  unread", theme::WARNING),
            file_name(path).into(),
            cause,
            Text::default(),
        ]);
    }

    pub fn worst(&self) -> Option<Severity> {
        self.read.iter().filter_map(|(worst, _)| worst.map(|(severity, _)| severity)).max()
    }

    pub fn print(mut self, output: &mut Output) -> io::Result<()> {
        self.read.compact_sort_by_key(|(worst, _)| Reverse(*worst));
        let mut table = Table::new([("", Align::Left); 4]);
        self.read.into_iter().map(|(_, row)| row).chain(self.unread).for_each(|row| table.row(row));
        output.heading("Files ranked by worst finding")?;
        output.table(table)
    }
}
