//! What the terminal can show, by the options and the environment.

use clap::ColorChoice;
use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthStr;

use super::theme::{MATCH, SELECTED, ascii, basic};

/// The colours that a terminal has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colors {
    None,
    /// The eight that every colour terminal has.
    Basic,
    Indexed,
}

/// What the terminal can show.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub colors: Colors,
    pub ascii: bool,
}

impl Look {
    /// Decides by `--color`, `--ascii` and the environment, which `variable` reads.
    pub fn detect(
        color: ColorChoice,
        ascii: bool,
        is_terminal: bool,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let set = |name| variable(name).filter(|value| !value.is_empty());
        let term = set("TERM").filter(|_| is_terminal).unwrap_or_default();
        // DEC's terminals are `vt100`, `vt220` and so on. `vte` is the modern one behind GNOME Terminal.
        let is_dec =
            term.strip_prefix("vt").is_some_and(|model| model.starts_with(|c: char| c.is_ascii_digit()));
        let is_primitive = term == "dumb" || is_dec;
        let is_basic = ["xterm", "xterm-color", "screen", "linux", "ansi", "rxvt"].contains(&&*term);
        let colors = match color {
            ColorChoice::Never => Colors::None,
            ColorChoice::Auto if !is_terminal || is_primitive || set("NO_COLOR").is_some() => Colors::None,
            _ if is_basic && set("COLORTERM").is_none() => Colors::Basic,
            _ => Colors::Indexed,
        };
        // Containers set no locale at all, and are nearly always watched from a UTF-8 terminal.
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set);
        let lacks_unicode =
            locale.is_some_and(|locale| !locale.to_lowercase().replace('-', "").contains("utf8"));
        // The Linux console's font has few of the block elements.
        Self { colors, ascii: ascii || lacks_unicode || is_primitive || term == "linux" }
    }

    /// Turns a screen drawn for a 256-colour Unicode terminal into what this one can show.
    pub fn adapt(self, buffer: &mut Buffer) {
        let mut is_behind_wide = false;
        for cell in &mut buffer.content {
            if std::mem::take(&mut is_behind_wide) {
                cell.set_char('?');
            } else if self.ascii && !cell.symbol().is_ascii() {
                is_behind_wide = cell.symbol().width() > 1;
                cell.set_char(cell.symbol().chars().next().filter(|_| !is_behind_wide).map_or('?', ascii));
            }
            match self.colors {
                Colors::Indexed => {}
                Colors::Basic => (cell.fg, cell.bg) = (basic(cell.fg), basic(cell.bg)),
                Colors::None => {
                    if Some(cell.bg) == SELECTED.bg || Some(cell.bg) == MATCH.bg {
                        cell.modifier |= Modifier::UNDERLINED;
                    }
                    if cell.bg != Color::Reset {
                        cell.modifier.toggle(Modifier::REVERSED);
                    }
                    (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_terminal(color: ColorChoice, environment: &[(&str, &str)]) -> (Colors, bool) {
        let variable = |name: &str| environment.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        let look = Look::detect(color, false, true, variable);
        (look.colors, look.ascii)
    }

    #[test]
    fn the_environment_decides_unless_told() {
        use ColorChoice::*;
        assert_eq!(
            on_terminal(Auto, &[("TERM", "tmux-256color"), ("LANG", "de_DE.utf8")]),
            (Colors::Indexed, false)
        );
        assert_eq!(on_terminal(Auto, &[("TERM", "screen"), ("LANG", "C")]), (Colors::Basic, true));
        assert_eq!(on_terminal(Auto, &[("TERM", "vte-256color")]), (Colors::Indexed, false));
        assert_eq!(on_terminal(Auto, &[("TERM", "vt220")]), (Colors::None, true));
        assert_eq!(on_terminal(Auto, &[("TERM", "dumb")]), (Colors::None, true));
        assert_eq!(
            on_terminal(Auto, &[("NO_COLOR", "1"), ("LC_ALL", "C.UTF-8"), ("LANG", "C")]),
            (Colors::None, false)
        );
        assert_eq!(on_terminal(Always, &[("NO_COLOR", "1")]), (Colors::Indexed, false));
        assert_eq!(on_terminal(Auto, &[("NO_COLOR", "")]), (Colors::Indexed, false));
    }
}
