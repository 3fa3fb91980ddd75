//! The parts of a file that a scan could not decode.

use std::ops::Range;

use crate::model::Warnings;

/// Sums up the damage, to report it in one or two warnings.
#[derive(Debug, Default)]
pub struct Damage {
    /// The latest skipped range. The next chunk of the scan may continue it.
    last_skipped: Option<Range<usize>>,
    first_skipped: Option<usize>,
    skipped_ranges: u64,
    skipped_bytes: usize,
    cut: Option<usize>,
}

impl Damage {
    pub fn skip(&mut self, range: Range<usize>) {
        self.skipped_ranges +=
            u64::from(self.last_skipped.as_ref().is_none_or(|latest| latest.end != range.start));
        self.skipped_bytes += range.len();
        self.first_skipped.get_or_insert(range.start);
        self.last_skipped = Some(range);
    }

    /// Notes that the file ends inside an event that begins at `offset`.
    pub fn cut_at(&mut self, offset: usize) {
        self.cut = Some(offset);
    }

    /// The offset of the first damage of either kind.
    pub fn first(&self) -> Option<usize> {
        self.first_skipped.or(self.cut)
    }

    pub fn report(&self, file: &[u8], warnings: &mut Warnings) {
        if let Some(first) = self.first_skipped {
            let place = match self.skipped_ranges {
                1 => format!("at byte {first}"),
                count => format!("in {count} places, first at byte {first}"),
            };
            warnings
                .note(format!("{} bytes that are not trace data were skipped, {place}", self.skipped_bytes));
        }
        if let Some(offset) = self.cut {
            let rest = file.len() - offset;
            warnings.note(format!(
                "the file ends inside an event at byte {offset}; the last {rest} bytes were not read"
            ));
        }
    }
}
