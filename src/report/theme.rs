//! Colours and glyphs. Views draw for a 256-colour Unicode terminal, in middle tones that read on
//! dark and on light, and [`Look::adapt`](super::Look::adapt) then turns the whole screen into what this one can show.

use std::hash::BuildHasher;

use ratatui::style::{Color, Modifier, Style};
use rustc_hash::FxBuildHasher;

use crate::analysis::findings::Severity;
use crate::model::Kind;

const GREEN: Color = Color::Indexed(35);
const AMBER: Color = Color::Indexed(172);
const RED: Color = Color::Indexed(167);
const PINK: Color = Color::Indexed(169);
const VIOLET: Color = Color::Indexed(134);
const BLUE: Color = Color::Indexed(32);
const TEAL: Color = Color::Indexed(37);
const SLATE: Color = Color::Indexed(67);
const OLIVE: Color = Color::Indexed(136);
const GREY: Color = Color::Indexed(244);
const INK: Color = Color::Indexed(16);
/// Backgrounds for named spans, soft so that the states stand out beside them.
const NAME_COLORS: [u8; 10] = [110, 108, 144, 146, 109, 180, 139, 151, 181, 116];

/// The eight that every colour terminal has, in the order of their numbers.
pub(super) const BASIC_COLORS: [Color; 8] = {
    use Color::*;
    [Black, Red, Green, Yellow, Blue, Magenta, Cyan, Gray]
};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().add_modifier(Modifier::BOLD);
/// Units, rules, file names: what supports the text.
pub const DIM: Style = Style::new().fg(GREY);
/// Keys, headings and the cursor.
pub const ACCENT: Style = Style::new().fg(BLUE).add_modifier(Modifier::BOLD);
/// The selected row, cell or tab.
pub const SELECTED: Style =
    Style::new().fg(Color::Indexed(231)).bg(Color::Indexed(25)).add_modifier(Modifier::BOLD);
/// What matches a search, and the marked range.
pub const MATCH: Style = Style::new().fg(INK).bg(Color::Indexed(220));
/// The colour of [`MATCH`], for blocks.
pub const FOUND: Color = Color::Indexed(178);
pub const GOOD: Style = Style::new().fg(GREEN);
pub const WARNING: Style = Style::new().fg(AMBER);
pub const ALARM: Style = Style::new().fg(RED).add_modifier(Modifier::BOLD);

pub fn severity(severity: Severity) -> Style {
    match severity {
        Severity::High => ALARM,
        Severity::Medium => WARNING,
        Severity::Low => DIM,
    }
}

/// The colour of a kind. Each colour has one meaning in every view.
pub fn color(kind: Kind) -> Color {
    match kind {
        Kind::Running => GREEN,
        Kind::Runnable => AMBER,
        Kind::Syscall | Kind::KernelCall | Kind::Io => TEAL,
        Kind::WaitLock | Kind::WaitDisk | Kind::Pause | Kind::Gap => RED,
        Kind::WaitChannel | Kind::Interrupt => PINK,
        Kind::WaitNetwork | Kind::Counter => SLATE,
        Kind::WaitGc | Kind::GcCycle | Kind::Assist | Kind::Sweep => VIOLET,
        Kind::WaitSleep | Kind::WaitIdle | Kind::WaitOther | Kind::Annotation => GREY,
        Kind::Span | Kind::Task | Kind::LinkOut | Kind::LinkIn => BLUE,
        Kind::Instant | Kind::Log | Kind::Sample | Kind::Allocation => OLIVE,
    }
}

/// Text or glyphs in the colour of a kind.
pub fn of(kind: Kind) -> Style {
    Style::new().fg(color(kind))
}

/// A filled bar with text on it. Without colours it is shown in reverse, so begin it with [`BAR_EDGE`].
pub fn bar(color: Color) -> Style {
    Style::new().fg(INK).bg(color)
}

pub const BAR_EDGE: char = '▏';

/// The same colour for the same name, in every view and on every run.
pub fn color_of_name(name: &str) -> Color {
    Color::Indexed(NAME_COLORS[(FxBuildHasher.hash_one(name) >> 8) as usize % NAME_COLORS.len()])
}

/// What fills a cell that is all of one kind.
pub fn glyph(kind: Kind) -> char {
    match kind {
        Kind::Running | Kind::Span | Kind::Annotation | Kind::Task | Kind::Io | Kind::Counter => '█',
        Kind::Runnable => '▒',
        Kind::Syscall | Kind::KernelCall => '≡',
        Kind::WaitLock => '░',
        Kind::WaitChannel => '─',
        Kind::WaitNetwork => '~',
        Kind::WaitSleep | Kind::WaitIdle => '·',
        Kind::WaitOther => '╌',
        Kind::WaitGc | Kind::GcCycle | Kind::Assist | Kind::Sweep => '▚',
        Kind::WaitDisk => '▓',
        Kind::Pause | Kind::Interrupt => '┃',
        Kind::Gap => '╳',
        Kind::Instant => '◆',
        Kind::Log => '¶',
        Kind::Sample | Kind::Allocation => '•',
        Kind::LinkOut => '↗',
        Kind::LinkIn => '↘',
    }
}

/// A block as high as `share` of a cell. Anything above zero shows.
pub fn level(share: f64) -> char {
    let eighths = if share > 0.0 { (share * 8.0).round().clamp(1.0, 8.0) as usize } else { 0 };
    [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][eighths]
}

/// A bar `share` of `width` long, to half a cell.
pub fn share_bar(share: f64, width: usize) -> String {
    let halves = (share.clamp(0.0, 1.0) * width as f64 * 2.0).round() as usize;
    "█".repeat(halves / 2) + ["", "▌"][halves % 2]
}

/// The ASCII character that looks most like `glyph`, or `?`.
pub fn ascii(glyph: char) -> char {
    match glyph {
        '▁' | '▂' => '_',
        '▃' | '▄' | '•' => 'o',
        '▅' | '▆' => 'O',
        '▉' => ']',
        '▇' | '█' | '▊' | '▋' | '▌' => '#',
        '▒' => '+',
        '░' | '×' => 'x',
        '▓' => 'D',
        '▚' => '%',
        '≡' | '━' => '=',
        '╳' => 'X',
        '┃' | '⚠' => '!',
        '◆' | '●' => '*',
        '¶' => '"',
        '·' => '.',
        '╌' => ',',
        '…' => '~',
        'µ' => 'u',
        '─' | '–' | '—' | '−' => '-',
        '│' | '▏' | '▎' | '▍' | '▕' | '╷' | '┊' => '|',
        '→' | '▸' | '▶' | '›' | '≥' => '>',
        '←' | '◂' | '◀' | '‹' | '≤' => '<',
        '↓' | '▾' | '▼' => 'v',
        '↑' | '▴' | '▲' => '^',
        '↗' => '/',
        '↘' => '\\',
        '\u{2500}'..='\u{257f}' => '+',
        _ if glyph.is_ascii() => glyph,
        _ => '?',
    }
}

/// The basic colour that is nearest in hue. Grey becomes the terminal's own text colour.
pub fn basic(color: Color) -> Color {
    use Color::*;
    match color {
        INK => Black,
        AMBER | OLIVE => Yellow,
        Indexed(231) => Gray,
        Indexed(25) => Blue,
        Indexed(index @ 17..=230) => {
            let channels = [(index - 16) / 36, (index - 16) / 6 % 6, (index - 16) % 6];
            let strongest = channels.into_iter().max().unwrap_or(0);
            let bits = channels
                .iter()
                .rev()
                .fold(0, |bits, &level| bits * 2 + usize::from(level * 4 > strongest * 3));
            BASIC_COLORS[bits]
        }
        Indexed(_) => Reset,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_stay_apart_in_ascii() {
        let states = Kind::ALL.into_iter().filter(|&kind| kind.is_state() && kind != Kind::WaitIdle);
        let mut glyphs: Vec<char> = states.map(|kind| ascii(glyph(kind))).collect();
        glyphs.sort_unstable();
        assert!(glyphs.windows(2).all(|pair| pair[0] != pair[1]) && !glyphs.contains(&'?'), "{glyphs:?}");
    }

    #[test]
    fn basic_colours_keep_their_hue() {
        let expected = [Color::Green, Color::Red, Color::Blue, Color::Cyan, Color::Reset];
        assert_eq!([GREEN, RED, BLUE, TEAL, GREY].map(basic), expected);
    }
}
