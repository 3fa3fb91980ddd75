//! What the user asks for: which times and which spans, grouped by what. Every view and command goes by these rules.
//!
//! | File | Job |
//! |---|---|
//! | `text` | Matching text in any case, and with `*` |
//! | `when` | Times as people type them, and as they are shown back |
//! | `field` | The values that a span has for a [`Field`] such as `thread` or an argument |
//! | `syntax`, `parse` | The filter language: from typed text to a [`Query`] |
//! | `filter` | A query compiled for one trace: a [`Filter`] |
//! | `keys` | The argument keys that a trace has, for completion and for errors |
//! | `group` | A [`Grouping`], which names the row that a span belongs to |
//!
//! [`Filter::apply`] gives a trace that has only the matching spans, so that whatever reads a trace
//! needs to know nothing of filters. Arguments are in the file, and are decoded only for spans that
//! the cheaper terms leave undecided.

mod field;
mod filter;
mod group;
mod keys;
mod parse;
mod syntax;
mod text;
pub mod when;

pub use field::{Field, arguments_text, line_of};
pub use filter::Filter;
pub use group::{GroupKey, Grouping};
pub use keys::{UnknownWord, check_fields, check_query, keys_of, sampled_keys};
pub use parse::SyntaxError;
pub use syntax::Query;
pub use text::Needle;
