//! What a typed filter goes through before it takes effect. All of it reads the trace, so it is done in jobs.

use std::sync::Arc;

use super::action::Action;
use super::context::Context;
use super::jobs::Job;
use super::scope::{self, Scope};
use crate::analysis::sums::Owner;
use crate::query::{self, Field, Query};

/// A filter that has been checked.
pub enum Checked {
    Scope(Scope),
    /// For the view whose prompt it was typed at.
    ForView(Action, Query),
    /// The message to show.
    Refused(String),
}

/// The filter that is being checked, and the words that the prompt completes.
#[derive(Default)]
pub struct Filtering {
    pub check: Job<(), Checked>,
    /// Whether that filter is for the view in front, and not for the scope.
    is_for_view: bool,
    fields: Job<(), Vec<String>>,
}

impl Filtering {
    /// Refuses a key that no span has, which would otherwise look like a true answer of nothing.
    pub fn submit(&mut self, action: Action, query: Query, context: &Context) {
        let trace = Arc::clone(&context.trace);
        self.is_for_view = action != Action::SetScope;
        self.check.start(&context.jobs, "checking the filter", (), move |progress| {
            let unknown = query::check_query(&trace, &query, progress)?;
            Ok(match unknown {
                Some(unknown) => Checked::Refused(unknown.to_string()),
                None if action == Action::SetScope => Checked::Scope(Scope::new(&trace, query)),
                None => Checked::ForView(action, query),
            })
        });
    }

    /// Adds a thread or a group to the scope's filter.
    pub fn narrow_to(&mut self, owner: Owner, context: &Context) {
        let (trace, before) = (Arc::clone(&context.trace), context.scope.query.clone());
        self.is_for_view = false;
        self.check.start(&context.jobs, "narrowing", (), move |_| {
            Ok(match scope::query_for(&trace, owner) {
                None => Checked::Refused("select a thread or a group first".into()),
                Some(term) if before.and(&term) == before => Checked::Refused(format!(
                    "the scope has {term} already; {} clears it",
                    Action::Escape.key()
                )),
                Some(term) => Checked::Scope(Scope::new(&trace, before.and(&term))),
            })
        });
    }

    /// Drops a filter that was typed in the view which is being left.
    pub fn forget_view(&mut self) {
        if self.is_for_view {
            self.check.cancel();
        }
    }

    /// The fields and the usual argument keys. It is empty until a job has looked for them.
    pub fn fields(&mut self, context: &Context) -> &[String] {
        let trace = Arc::clone(&context.trace);
        self.fields.request(&context.jobs, "listing the keys", (), move |_| {
            let keys = query::sampled_keys(&trace).into_iter().map(|key| Field::Argument(key).to_string());
            let keys = keys.filter(|key| !Field::WORDS.contains(&&**key));
            Ok(Field::WORDS.into_iter().map(String::from).chain(keys).collect())
        });
        self.fields.latest().map_or(&[], Vec::as_slice)
    }
}
