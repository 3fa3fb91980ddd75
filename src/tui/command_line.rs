//! The command that reopens a view, safe to paste into a shell.

use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::context::Context;
use crate::engine::Alignment;
use crate::model::{Nanos, TimeRange, Track, text};
use crate::query::when;

/// The command that opens the same files in the same places, with the same range, scope and lane. The demo has
/// no `paths`.
pub fn of_view(paths: &[PathBuf], Context { viewport, trace, scope, track, .. }: &Context) -> String {
    let range = Some(viewport.range()).filter(|range| *range != trace.extent());
    let name = if *track == Track::NONE { Default::default() } else { trace.track_name(*track) };
    let select = if name.id.is_empty() { &name.name } else { &name.id };
    command(paths, range, &scope.query.to_string(), select) + &placing(&trace.inputs.options.alignment)
}

/// A length of time as `--shift` takes it.
pub fn signed(time: Nanos) -> String {
    format!("{}{}", if time < 0 { "-" } else { "" }, when::exact(time.saturating_abs()))
}

fn placing(Alignment { by_start, shifts }: &Alignment) -> String {
    let shift = |(file, by): &(String, Nanos)| {
        let joint = if file.starts_with('-') { '=' } else { ' ' };
        format!(" --shift{joint}{}={}", quoted(file.as_bytes()), signed(*by))
    };
    by_start.then(|| " --align start".to_string()).into_iter().chain(shifts.iter().map(shift)).collect()
}

fn command(paths: &[PathBuf], range: Option<TimeRange>, filter: &str, select: &str) -> String {
    let mut line = String::from(if paths.is_empty() { "tracedive --demo" } else { "tracedive" });
    for path in paths {
        // A bare word could be taken for an option or a command.
        let is_plain = path == Path::new("-") || looks_like_a_path(path);
        let path = if is_plain { path.clone() } else { Path::new(".").join(path) };
        let _ = write!(line, " {}", quoted(path.as_os_str().as_bytes()));
    }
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
        Ok(text) if !text.chars().any(text::needs_escape) => format!("'{}'", text.replace('\'', r"'\''")),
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
        let line = |file: &str, select| command(&[file.into()], None, "", select);
        assert_eq!(line("a.trace", "g41"), "tracedive a.trace --select g41");
        assert_eq!(line("it's $(id).json", "-x y"), r"tracedive 'it'\''s $(id).json' --select='-x y'");
        assert_eq!(line("-a.b", "a\n'b"), r"tracedive ./-a.b --select $'a\012\047b'");
        assert_eq!(line("top", ""), "tracedive ./top");
        assert_eq!(
            command(&[], Some(TimeRange::new(0, 1500)), "", ""),
            "tracedive --demo --from 0ns --to 1.5us"
        );
    }
}
