//! A style as the escape sequence that turns it on.

use anstyle::{Ansi256Color, AnsiColor, Effects};
use ratatui::style::{Color, Modifier, Style};

use super::look::Colors;
use super::theme;

const EFFECTS: [(Modifier, Effects); 3] = [
    (Modifier::BOLD, Effects::BOLD),
    (Modifier::UNDERLINED, Effects::UNDERLINE),
    (Modifier::REVERSED, Effects::INVERT),
];

/// `None` for plain text. [`anstyle::Reset`] turns it off.
pub fn escape_sequence(style: Style, colors: Colors) -> Option<String> {
    let effects = EFFECTS.into_iter().filter(|(modifier, _)| style.add_modifier.contains(*modifier));
    let [fg, bg] = [style.fg, style.bg].map(|color| ansi_color(color?, colors));
    let style =
        effects.fold(anstyle::Style::new().fg_color(fg).bg_color(bg), |style, (_, effect)| style | effect);
    (!style.is_plain()).then(|| style.render().to_string())
}

fn ansi_color(color: Color, colors: Colors) -> Option<anstyle::Color> {
    let basic = match (colors, color) {
        (Colors::None, _) => return None,
        (Colors::Indexed, Color::Indexed(index)) => return Some(Ansi256Color(index).into()),
        _ => theme::BASIC_COLORS.iter().position(|&basic| basic == theme::basic(color))?,
    };
    Ansi256Color(basic as u8).into_ansi().map(AnsiColor::into)
}
