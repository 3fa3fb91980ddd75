//! What the terminal can show, by the options and the environment.

use clap::ColorChoice;

use crate::tui::theme::{Colors, Look};

/// `variable` reads the environment.
pub fn look(
    color: ColorChoice,
    ascii: bool,
    is_terminal: bool,
    variable: impl Fn(&str) -> Option<String>,
) -> Look {
    let set = |name| variable(name).filter(|value| !value.is_empty());
    let term = set("TERM").filter(|_| is_terminal).unwrap_or_default();
    let is_primitive = term == "dumb" || term.starts_with("vt");
    let is_basic = ["xterm", "xterm-color", "screen", "linux", "ansi", "rxvt"].contains(&&*term);
    let colors = match color {
        ColorChoice::Never => Colors::None,
        ColorChoice::Auto if !is_terminal || is_primitive || set("NO_COLOR").is_some() => Colors::None,
        _ if is_basic && set("COLORTERM").is_none() => Colors::Basic,
        _ => Colors::Indexed,
    };
    // Containers set no locale at all, and are nearly always watched from a UTF-8 terminal.
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set);
    let lacks_unicode = locale.is_some_and(|locale| !locale.to_lowercase().replace('-', "").contains("utf8"));
    // The Linux console's font has few of the block elements.
    Look { colors, ascii: ascii || lacks_unicode || is_primitive || term == "linux" }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_terminal(color: ColorChoice, environment: &[(&str, &str)]) -> (Colors, bool) {
        let variable = |name: &str| environment.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        let look = look(color, false, true, variable);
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
        assert_eq!(on_terminal(Auto, &[("TERM", "dumb")]), (Colors::None, true));
        assert_eq!(
            on_terminal(Auto, &[("NO_COLOR", "1"), ("LC_ALL", "C.UTF-8"), ("LANG", "C")]),
            (Colors::None, false)
        );
        assert_eq!(on_terminal(Always, &[("NO_COLOR", "1")]), (Colors::Indexed, false));
        assert_eq!(on_terminal(Auto, &[("NO_COLOR", "")]), (Colors::Indexed, false));
    }
}
