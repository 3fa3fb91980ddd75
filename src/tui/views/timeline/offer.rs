//! The worst finding, above the minimap. Its culprit gets a line of its own rather than be cut off.

use crate::report::theme;
use crate::tui::action::Action;
use crate::tui::canvas::{self, Canvas, Size};
use crate::tui::context::Offer;

/// A lower screen has no line to spare.
const MIN_HEIGHT: usize = 16;

pub fn height(offer: &Offer, size: Size) -> usize {
    let fits = 1 + canvas::width(&in_one_line(offer)) + invitation(offer).len() <= size.width;
    if fits || offer.culprit.is_none() || size.height < MIN_HEIGHT { 1 } else { 2 }
}

pub fn draw(canvas: &mut Canvas, offer: &Offer) {
    let (y, last) = match &offer.culprit {
        Some(culprit) if canvas.height() > 1 => {
            canvas.text(1, 0, &offer.text, offer.style);
            (1, format!("look at {culprit}"))
        }
        _ => (0, in_one_line(offer)),
    };
    let invitation = invitation(offer);
    let room = canvas.width().saturating_sub(invitation.len());
    let end = canvas.part(0, y, room, 1).text(1, 0, &last, offer.style);
    canvas.text(end, y, &invitation, theme::ACCENT);
}

fn in_one_line(Offer { text, culprit, .. }: &Offer) -> String {
    culprit.as_ref().map_or_else(|| text.clone(), |culprit| format!("{text} · {culprit}"))
}

fn invitation(offer: &Offer) -> String {
    if offer.jump.is_some() { format!("  {} goes there ", Action::TakeOffer.key()) } else { String::new() }
}
