//! A style as the escape sequence that turns it on.

use ratatui::style::{Color, Modifier, Style};

use super::{Colors, theme};

const MODIFIERS: [(Modifier, u8); 5] = [
    (Modifier::BOLD, 1),
    (Modifier::DIM, 2),
    (Modifier::ITALIC, 3),
    (Modifier::UNDERLINED, 4),
    (Modifier::REVERSED, 7),
];
const BASIC_COLORS: [Color; 8] = [
    Color::Black,
    Color::Red,
    Color::Green,
    Color::Yellow,
    Color::Blue,
    Color::Magenta,
    Color::Cyan,
    Color::Gray,
];

/// `None` for plain text. `\x1b[0m` turns it off.
pub fn escape_sequence(style: Style, colors: Colors) -> Option<String> {
    let modifiers = MODIFIERS.iter().filter(|(modifier, _)| style.add_modifier.contains(*modifier));
    let mut codes: Vec<String> = modifiers.map(|(_, code)| code.to_string()).collect();
    for (color, base) in [(style.fg, 30), (style.bg, 40)] {
        codes.extend(color.and_then(|color| {
            match (colors, color) {
                (Colors::None, _) => None,
                (Colors::Indexed, Color::Indexed(index)) => Some(format!("{};5;{index}", base + 8)),
                _ => BASIC_COLORS
                    .iter()
                    .position(|&basic| basic == theme::basic(color))
                    .map(|at| (base + at).to_string()),
            }
        }));
    }
    (!codes.is_empty()).then(|| format!("\x1b[{}m", codes.join(";")))
}
