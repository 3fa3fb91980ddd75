//! What `top` and the Top view can show.

use super::mmu::Mmu;
use super::tables::TableKind;
use crate::engine::Trace;

/// A table of spans, or the report on minimum mutator utilization.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Table(TableKind),
    Mmu,
}

impl Topic {
    /// The topics that the trace has data for, in any range.
    pub fn all_in(trace: &Trace) -> Vec<Self> {
        let tables = TableKind::all_in(trace).into_iter().map(Self::Table);
        tables.chain(Mmu::is_available(trace).then_some(Self::Mmu)).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Table(kind) => kind.name(),
            Self::Mmu => "mmu",
        }
    }

    /// Describes its rows in this trace, for the user.
    pub fn describe(self, trace: &Trace) -> String {
        match self {
            Self::Table(kind) => kind.describe(trace),
            Self::Mmu => "minimum mutator utilization".into(),
        }
    }
}
