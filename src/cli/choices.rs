//! Options that pick from a list, and that several commands have.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::analysis::tables::TableKind;

/// Parses the name of one of `all`, for types whose own modules know nothing of clap.
pub fn one_of<T, N>(all: impl IntoIterator<Item = T>, name: fn(T) -> N) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync + 'static,
    N: Into<PossibleValue>,
{
    let named: Vec<(PossibleValue, T)> = all.into_iter().map(|one| (name(one).into(), one)).collect();
    PossibleValuesParser::new(named.iter().map(|(name, _)| name.clone())).try_map(move |typed| {
        named.iter().find(|(name, _)| name.matches(&typed, false)).map(|&(_, one)| one).ok_or("unknown")
    })
}

/// A table's name, with Go's word for it as an alias.
pub fn table_name(table: TableKind) -> PossibleValue {
    match table {
        TableKind::Spans => PossibleValue::new(table.name()).alias("regions"),
        TableKind::Threads => PossibleValue::new(table.name()).alias("goroutines"),
        _ => PossibleValue::new(table.name()),
    }
}
