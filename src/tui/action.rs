//! The table of what each key does. The keymap, the help, the hints and docs/keys.md are all made from it.

use std::sync::LazyLock;

use super::keys::{self, Key};

/// What a key asks for. A view ignores the actions that it has no use for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
    Left,
    Right,
    Enter,
    Back,
    Escape,
    Search,
    NextMatch,
    PreviousMatch,
    SetScope,
    ScopeToThread,
    MarkSpan,
    ShowView(usize),
    NextView,
    PreviousView,
    Why,
    CopyCommand,
    Export,
    Save,
    Reload,
    About,
    Help,
    Redraw,
    Suspend,
    Quit,

    ZoomIn,
    ZoomOut,
    PanLeft,
    PanRight,
    FarLeft,
    FarRight,
    PreviousSpan,
    NextSpan,
    LongestSpan,
    FitSelection,
    FitAll,
    GoTo,
    Mark,
    FollowBack,
    GoToThread,
    FollowForward,
    Fold,
    FoldAll,
    PreviousGroup,
    NextGroup,
    Pin,
    ShiftEarlier,
    ShiftLater,
    Filter,
    ToggleClock,
    ToggleDetails,
    GoToFinding,

    PreviousProfile,
    NextProfile,
    NextSort,
    PreviousSort,
    ReverseSort,
    SplitRow,
    GroupRows,
    ListRow,
    FunctionsProfile,
    ToggleCallers,
}

/// Where a key applies. A view's own keys win over those that apply everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum KeyScope {
    Everywhere,
    Timeline,
    Findings,
    Top,
    Flame,
    Events,
}

/// An action, its keys as [`keys::parse`] reads them, and what it does.
pub type Binding = (Action, &'static str, &'static str);

/// Actions whose keys the status line shows, and a word for them.
pub type Hint = (&'static [Action], &'static str);

/// The bindings under one heading of the help.
pub struct Section {
    pub title: &'static str,
    pub scope: KeyScope,
    pub bindings: &'static [Binding],
}

pub const SECTIONS: &[Section] = {
    use Action::*;
    &[
        Section {
            title: "Timeline: time",
            scope: KeyScope::Timeline,
            bindings: &[
                (ZoomIn, "w+=", "Zoom in at the cursor"),
                (ZoomOut, "s-", "Zoom out"),
                (PanLeft, "a", "Pan left"),
                (PanRight, "d", "Pan right"),
                (FarLeft, "H", "Move the cursor ten cells left"),
                (FarRight, "L", "Move the cursor ten cells right"),
                (FitSelection, "f", "Fit the marked range, or the selected span"),
                (FitAll, "0", "Fit the whole trace"),
                (GoTo, "g", "Go to a time or a range: 1.5s, 17s..17001ms"),
                (Mark, "m", "Mark a start, then an end, then clear the mark"),
                (ToggleClock, "c", "Show the time of day, or time since the start"),
            ],
        },
        Section {
            title: "Timeline: spans",
            scope: KeyScope::Timeline,
            bindings: &[
                (PreviousSpan, ",", "Previous span in the lane"),
                (NextSpan, ".", "Next span in the lane"),
                (LongestSpan, "b", "Biggest span of the lane in view"),
                (FollowBack, "u", "Follow the waker, or the link that leads here"),
                (FollowForward, "U", "Follow to whom this woke, or the link out"),
                (GoToThread, "o", "Go to the selected span in its own thread's lane"),
                (GoToFinding, "!", "Go to what stands out most"),
                (ToggleDetails, "v", "Hide or show the detail pane"),
            ],
        },
        Section {
            title: "Timeline: lanes",
            scope: KeyScope::Timeline,
            bindings: &[
                (Fold, "<Space>", "Fold or unfold a group; more or fewer rows of a lane"),
                (FoldAll, "z", "Fold or unfold every group"),
                (PreviousGroup, "K[", "Previous group"),
                (NextGroup, "J]", "Next group"),
                (Pin, "p", "Pin the lane to the top, or unpin it"),
                (ShiftEarlier, "{", "Of several files, shift this one a cell earlier"),
                (ShiftLater, "}", "Shift it a cell later"),
                (Filter, "F", "Show only the lanes of some name, or with some spans"),
            ],
        },
        Section {
            title: "Top",
            scope: KeyScope::Top,
            bindings: &[
                (Left, "h<Left>[", "Previous table"),
                (Right, "l<Right>]", "Next table"),
                (NextSort, "s", "Sort by the next column"),
                (PreviousSort, "S", "Sort by the previous column"),
                (ReverseSort, "o", "Turn the order round"),
                (Search, "/", "Keep the rows with some text, or filter their spans"),
                (SplitRow, "b", "Split the row by an argument or a field"),
                (GroupRows, "B", "Group all rows by an argument or a field"),
                (Enter, "<Enter>", "Go to the row's worst instance"),
                (ListRow, "e", "List the row's instances in Events"),
                (FunctionsProfile, "p", "Next profile, in the table of functions"),
                (Escape, "<Esc>", "Undo a filter or a grouping; then clear the scope"),
                (FitAll, "0", "Take the whole trace as the range"),
            ],
        },
        Section {
            title: "Flame graph",
            scope: KeyScope::Flame,
            bindings: &[
                (PreviousProfile, "[", "Previous profile"),
                (NextProfile, "]", "Next profile: on CPU, off CPU, and so on"),
                (ZoomIn, "w+=", "Zoom in on the frame"),
                (ZoomOut, "s-", "Zoom out"),
                (Search, "/", "Mark the frames with some text, or filter the spans"),
                (ToggleCallers, "c", "Show or hide the function's callers and callees"),
                (FitAll, "0", "Zoom out fully; again, take the whole trace as the range"),
            ],
        },
        Section {
            title: "Events",
            scope: KeyScope::Events,
            bindings: &[
                (Left, "h<Left>[", "Previous kind of event"),
                (Right, "l<Right>]", "Next kind: logs, spans, waits, and so on"),
                (Search, "/", "Keep the events that match a filter"),
                (NextSort, "s", "Sort by length, or by start"),
                (GoTo, "g", "Go to a time or a range"),
                (FitAll, "0", "Take the whole trace as the range"),
            ],
        },
        Section {
            title: "Everywhere",
            scope: KeyScope::Everywhere,
            bindings: &[
                (Left, "h<Left>", "Left"),
                (Right, "l<Right>", "Right"),
                (Up, "k<Up>", "Up"),
                (Down, "j<Down>", "Down"),
                (PageUp, "<PgUp><C-b>", "A page up"),
                (PageDown, "<PgDn><C-f>", "A page down"),
                (First, "<Home>", "To the top"),
                (Last, "<End>G", "To the bottom"),
                (Enter, "<Enter>", "Details, or from a row to the timeline"),
                (Back, "<Backspace>", "Go back to where you jumped from"),
                (Escape, "<Esc>", "Close an overlay; clear a mark, search or the scope"),
                (Search, "/", "Search with a filter: lock >10ms, name=read size>0"),
                (NextMatch, "n", "Next match"),
                (PreviousMatch, "N", "Previous match"),
                (SetScope, "&", "Set the scope: a filter for all views and exports"),
                (ScopeToThread, "t", "Narrow the scope to the selected thread or group"),
                (MarkSpan, "M", "Mark the selected span's time as the range"),
                (ShowView(0), "1", "Timeline"),
                (ShowView(1), "2", "Findings"),
                (ShowView(2), "3", "Top"),
                (ShowView(3), "4", "Flame graph"),
                (ShowView(4), "5", "Events"),
                (NextView, "<Tab>", "Next view"),
                (PreviousView, "<S-Tab>", "Previous view"),
                (Why, "W", "Why was the selected span or row slow?"),
                (CopyCommand, "y", "Copy the command line that reopens this view"),
                (Export, "x", "Export the marked or visible range for Perfetto"),
                (Save, "<C-s>X", "Save a trace that came through a pipe"),
                (Reload, "r", "Read the file again, keeping the view"),
                (About, "i", "About the file, and its warnings"),
                (Help, "?", "Keys, and what the colours mean"),
                (Redraw, "<C-l>", "Redraw the screen"),
                (Suspend, "<C-z>", "Suspend"),
                (Quit, "q<C-c>", "Quit"),
            ],
        },
    ]
};

static KEYMAP: LazyLock<Vec<(KeyScope, Key, Action)>> = LazyLock::new(|| {
    let bindings =
        SECTIONS.iter().flat_map(|section| section.bindings.iter().map(|row| (section.scope, row)));
    let each_key = |(scope, &(action, keys, _)): (KeyScope, &Binding)| {
        keys::parse(keys).unwrap_or_default().into_iter().map(move |key| (scope, key, action))
    };
    bindings.flat_map(each_key).collect()
});

impl Action {
    pub fn of(key: Key, scope: KeyScope) -> Option<Self> {
        let within = |scope| KEYMAP.iter().find(|bound| (bound.0, bound.1) == (scope, key));
        within(scope).or_else(|| within(KeyScope::Everywhere)).map(|bound| bound.2)
    }

    /// The name of the first key that is bound to this action.
    pub fn key(self) -> String {
        KEYMAP.iter().find(|bound| bound.2 == self).map(|bound| bound.1.to_string()).unwrap_or_default()
    }

    /// Whether what is typed at its prompt is in the filter language.
    pub fn takes_filter(self) -> bool {
        matches!(self, Self::Search | Self::Filter | Self::SetScope)
    }
}

/// The names of a binding's keys.
pub fn key_names(keys: &str) -> Vec<String> {
    keys::parse(keys).unwrap_or_default().iter().map(Key::to_string).collect()
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    fn manual_page() -> String {
        let mut page = String::from(
            "# Keys\n\n`?` shows these in the viewer. [The timeline](timeline.md) says how to read the screen.\n\n\
             <!-- Made from src/tui/action.rs by `UPDATE_DOCS=1 cargo test --lib action`. -->\n",
        );
        for section in SECTIONS {
            write!(page, "\n## {}\n\n| Keys | Action |\n|---|---|\n", section.title).unwrap();
            for (_, keys, help) in section.bindings {
                writeln!(page, "| `{}` | {help} |", key_names(keys).join("` `")).unwrap();
            }
        }
        page
    }

    #[test]
    fn the_manual_page_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, manual_page()).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap() == manual_page();
        assert!(is_current, "run `UPDATE_DOCS=1 cargo test --lib action`");
    }

    #[test]
    fn every_key_parses_and_has_one_meaning_in_its_scope() {
        for section in SECTIONS {
            for &(action, keys, _) in section.bindings {
                for key in keys::parse(keys).unwrap() {
                    assert_eq!(Action::of(key, section.scope), Some(action), "{key}");
                }
            }
        }
    }
}
