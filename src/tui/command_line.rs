//! The command that reopens a view, safe to paste into a shell.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::context::Context;
use crate::analysis::when;
use crate::model::{TimeRange, Track, text};

/// The command that opens the same range, scope and lane. `file` is `None` for the demo.
pub fn of_view(file: Option<&Path>, Context { viewport, trace, scope, track, .. }: &Context) -> String {
    let range = Some(viewport.range()).filter(|range| *range != trace.extent());
    let name = if *track == Track::NONE { Default::default() } else { trace.track_name(*track) };
    command(file, range, &scope.query.to_string(), if name.id.is_empty() { &name.name } else { &name.id })
}

fn command(file: Option<&Path>, range: Option<TimeRange>, filter: &str, select: &str) -> String {
    let mut line = match file {
        // A bare word could be taken for an option or a command.
        Some(file) if file != Path::new("-") && !looks_like_a_path(file) => {
            format!("tracedive {}", quoted(Path::new(".").join(file).as_os_str().as_bytes()))
        }
        Some(file) => format!("tracedive {}", quoted(file.as_os_str().as_bytes())),
        None => "tracedive --demo".into(),
    };
    if let Some(range) = range {
        let _ = write!(line, " --from {} --to {}", when::exact(range.start), when::exact(range.end));
    }
    for (option, value) in [("where", filter), ("select", select)] {
        if !value.is_empty() {
            let joint = if value.starts_with('-') { '=' } else { ' ' };
            let _ = write!(line, " --{option}{joint}{}", quoted(value.as_bytes()));
        }
    }
    line
}

fn looks_like_a_path(file: &Path) -> bool {
    let name = file.as_os_str().as_bytes();
    !name.starts_with(b"-") && name.iter().any(|byte| b"./".contains(byte))
}

/// Quotes one word for a shell. Unprintable bytes go in `$'..'`, which bash, zsh, ksh and POSIX 2024 read.
fn quoted(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./:@,+".contains(byte);
    match str::from_utf8(word) {
        Ok(text) if word.iter().all(is_plain) => text.into(),
        Ok(text) if !text.chars().any(text::is_active) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => {
            let escape =
                |byte: &u8| if is_plain(byte) { char::from(*byte).into() } else { format!("\\{byte:03o}") };
            format!("$'{}'", word.iter().map(escape).collect::<String>())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_reach_the_shell_as_one_inert_word() {
        let line = |file: &str, select| command(Some(Path::new(file)), None, "", select);
        assert_eq!(line("a.trace", "g41"), "tracedive a.trace --select g41");
        assert_eq!(line("it's $(id).json", "-x y"), r"tracedive 'it'\''s $(id).json' --select='-x y'");
        assert_eq!(line("-a.b", "a\n'b"), r"tracedive ./-a.b --select $'a\012\047b'");
        assert_eq!(line("top", ""), "tracedive ./top");
        assert_eq!(
            command(None, Some(TimeRange::new(0, 1500)), "", ""),
            "tracedive --demo --from 0ns --to 1.5us"
        );
    }
}
