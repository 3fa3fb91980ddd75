//! The argument keys that a trace's spans have, and the check of typed words against those.

use std::collections::BTreeSet;

use super::field::{self, Field};
use super::filter::kinds_passing;
use super::syntax::{Query, Test};
use crate::engine::Trace;
use crate::model::{CompactSort, Kind, Progress, Result, Span, TimeRange, Value};

/// How many spans' arguments are decoded to learn the usual keys.
const SAMPLED_SPANS: usize = 4096;
/// Some writers use data for keys, so there is no bound on their number.
const MAX_KEYS: usize = 4096;
const MAX_NESTING: usize = 4;
const SUGGESTIONS: usize = 5;

/// A word that would make a filter or a grouping match nothing, which would look like a true answer.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnknownWord {
    #[error("no span has a field or an argument called `{key}`; the nearest are {}", nearest.join(", "))]
    Field { key: String, nearest: Vec<String> },
    #[error("there is no kind `{name}`; the nearest are {}", nearest.join(", "))]
    Kind { name: String, nearest: Vec<String> },
}

/// The keys of these spans' arguments, with dots where they are nested.
pub fn keys_of<'a>(trace: &Trace, spans: impl IntoIterator<Item = &'a Span>) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    spans.into_iter().for_each(|span| add_keys(&trace.arguments(span), &mut keys));
    keys
}

/// The keys of the longest spans of each name. It reads no slice, and may miss a rare key.
pub fn sampled_keys(trace: &Trace) -> BTreeSet<String> {
    keys_of(trace, sample(trace).iter())
}

/// Finds a kind that does not exist, or else a field that no span has.
pub fn check_query(trace: &Trace, query: &Query, progress: &Progress) -> Result<Option<UnknownWord>> {
    let comparisons = query.comparisons();
    for &(field, test) in &comparisons {
        if let (Field::Kind, Test::Glob(name)) = (field, test)
            && kinds_passing(trace, test).is_empty()
        {
            let kinds = Kind::ALL.map(|kind| kind.name().into()).into();
            return Ok(Some(UnknownWord::Kind { name: name.clone(), nearest: nearest(name, kinds) }));
        }
    }
    check_fields(trace, comparisons.into_iter().map(|(field, _)| field), progress)
}

/// Finds the first of `fields` that no span has. A key that is not in a sample costs a pass over the trace.
pub fn check_fields<'a>(
    trace: &Trace,
    fields: impl IntoIterator<Item = &'a Field>,
    progress: &Progress,
) -> Result<Option<UnknownWord>> {
    let trace = trace.unfiltered();
    for field in fields {
        let Field::Argument(key) = field else { continue };
        if !sample(trace).iter().any(|span| field::argument(&trace.inputs, span, key).is_some())
            && let Some(others) = keys_unless_found(trace, key, progress)?
        {
            return Ok(Some(UnknownWord::Field {
                key: key.clone(),
                nearest: nearest(key, field_names(others)),
            }));
        }
    }
    Ok(None)
}

fn sample(trace: &Trace) -> Vec<Span> {
    let step = trace.tally.key_count() / SAMPLED_SPANS + 1;
    trace
        .tally
        .iter()
        .step_by(step)
        .flat_map(|(_, stats)| stats.worst().to_vec())
        .take(8 * SAMPLED_SPANS)
        .collect()
}

/// All keys of the trace, or `None` as soon as a span has `wanted`.
fn keys_unless_found(trace: &Trace, wanted: &str, progress: &Progress) -> Result<Option<BTreeSet<String>>> {
    let visit = |keys: &mut Option<BTreeSet<String>>, part| {
        if keys.is_none() {
            return Ok(());
        }
        trace.read(part, TimeRange::ALL, &mut |spans| {
            for arguments in spans.iter().map(|span| trace.arguments(span)) {
                keys.take_if(|_| field::find_argument(&arguments, wanted).is_some());
                keys.iter_mut().for_each(|keys| add_keys(&arguments, keys));
            }
        })
    };
    let merge = |keys: &mut Option<BTreeSet<String>>, more: Option<BTreeSet<String>>| {
        *keys = keys.take().zip(more).map(|(keys, more)| &keys | &more);
    };
    trace.for_parts(&trace.parts(TimeRange::ALL), progress, || Some(BTreeSet::new()), visit, merge)
}

fn add_keys(arguments: &[crate::model::Field], keys: &mut BTreeSet<String>) {
    for (key, value) in arguments {
        add_key(key, if let Value::Json(json) = value { json.as_object() } else { None }, 0, keys);
    }
}

fn add_key(
    key: &str,
    members: Option<&serde_json::Map<String, serde_json::Value>>,
    depth: usize,
    keys: &mut BTreeSet<String>,
) {
    match members.filter(|members| depth < MAX_NESTING && !members.is_empty()) {
        Some(members) => members
            .iter()
            .for_each(|(name, value)| add_key(&format!("{key}.{name}"), value.as_object(), depth + 1, keys)),
        None if keys.len() < MAX_KEYS && !keys.contains(key) => drop(keys.insert(key.into())),
        None => {}
    }
}

fn field_names(keys: BTreeSet<String>) -> Vec<String> {
    let keys = keys.into_iter().map(|key| Field::Argument(key).to_string());
    let fields = Field::WORDS.into_iter().filter(|word| !matches!(Field::new(word), Field::Argument(_)));
    keys.chain(fields.map(Into::into)).collect()
}

fn nearest(wanted: &str, mut names: Vec<String>) -> Vec<String> {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&name, &wanted) + f64::from(name.contains(&wanted))
    };
    names.compact_sort_by(|one, other| likeness(other).total_cmp(&likeness(one)));
    names.into_iter().take(SUGGESTIONS).map(|name| format!("`{name}`")).collect()
}
