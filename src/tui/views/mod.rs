//! The tabs, and the overlay that says why a span was slow.
//!
//! - `names`, `arguments`, `widgets` and `picker` word and draw what several views have in common.
//! - `timeline`, `findings`, `top`, `flame` and `events` are the tabs, in order.
//! - `why` is the overlay.
//!
//! No view calls another. They share the range, the scope, the selected span and jumps through the `Context`.

mod arguments;
mod events;
mod findings;
mod flame;
mod names;
mod picker;
pub mod timeline;
mod top;
pub mod why;
mod widgets;

use super::view::Tab;

/// The tabs after the timeline.
pub fn tabs() -> Vec<Box<dyn Tab>> {
    vec![
        Box::<findings::Findings>::default(),
        Box::<top::Top>::default(),
        Box::<flame::FlameView>::default(),
        Box::<events::Events>::default(),
    ]
}
