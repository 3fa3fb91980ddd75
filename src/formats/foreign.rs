//! Saying what a file is when it is no trace that we read.

use super::Format;
use super::perfetto::Perfetto;
use super::protobuf::{Field, Fields};
use crate::model::{Error, text};

const HEAD_BYTES: usize = 4096;
const QUOTED_CHARACTERS: usize = 60;

const OPEN_IN_SYSPROF: &str =
    "open it with Sysprof; only the stream of the old kernel tracer of that name is read";
const UNPACK: &str = "unpack it, and name the trace inside";

/// Offset, magic number, what it is, and what to try.
const MAGIC_NUMBERS: &[(usize, &[u8], &str, &str)] = &[
    (0, b"SIMPLEPERF", "a simpleperf profile", "open it with Android Studio or ui.perfetto.dev"),
    (0, b"\x5e\x97\xca\xfd", "a Sysprof capture", OPEN_IN_SYSPROF),
    (0, b"\xfd\xca\x97\x5e", "a Sysprof capture", OPEN_IN_SYSPROF),
    (0, b"JAVA PROFILE ", "a Java heap dump", "open it with VisualVM or Eclipse Memory Analyzer"),
    (
        0,
        b"Nettrace",
        "a .NET nettrace file",
        "try `dotnet-trace convert --format Chromium`, and open the result",
    ),
    (0, b"\x7fELF", "a program or a core dump (ELF)", "name the trace that the program wrote"),
    (0, b"PK\x03\x04", "a zip archive", UNPACK),
    (0, b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", UNPACK),
    (257, b"ustar\0", "a tar archive", UNPACK),
    (257, b"ustar  \0", "a tar archive", UNPACK),
    (0, b"\xfd7zXZ\0", "an xz file", "try `xz -dc FILE | tracedive -`"),
    (4, b"1AY&SY", "a bzip2 file", "try `bzip2 -dc FILE | tracedive -`"),
    (0, b"\x04\x22\x4d\x18", "an LZ4 file", "try `lz4 -dc FILE | tracedive -`"),
];

/// The refusal of a known kind of file. Such a file may hold text that looks like a trace, so this
/// is asked before any format.
pub fn known_kind(bytes: &[u8]) -> Option<Error> {
    let has = |offset: usize, magic| bytes.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    let by_magic = MAGIC_NUMBERS.iter().find(|(offset, magic, ..)| has(*offset, *magic));
    let (kind, advice) =
        by_magic.map(|&(_, _, kind, advice)| (kind, advice)).or_else(|| pprof_kind(bytes))?;
    Some(Error::NotATrace(format!("this is {kind}, which tracedive does not read; {advice}")))
}

/// The refusal of a file that nothing recognises.
pub fn unknown_kind(bytes: &[u8]) -> Error {
    const READ: &str = "tracedive reads Go, Perfetto, perf, JFR, Android method, ftrace, sysprof and Trace Event JSON traces";
    let head = &bytes[..bytes.len().min(HEAD_BYTES)];
    let decoded = String::from_utf8_lossy(head);
    let first_line =
        decoded.trim_start_matches('\u{feff}').lines().map(str::trim).find(|line| !line.is_empty());
    Error::NotATrace(match first_line {
        _ if bytes.is_empty() => {
            "the file is empty; check that the recording was started, and stopped".into()
        }
        None => "the file begins with nothing but blank lines, and is not a trace".into(),
        Some(_) if is_json(&decoded) => {
            format!("this is JSON, but it has no trace events; {}", json_advice(&decoded).unwrap_or(READ))
        }
        Some(line) if is_text(head) => {
            let quoted: String = line.chars().take(QUOTED_CHARACTERS).collect();
            let more = if quoted.len() < line.len() { "..." } else { "" };
            format!(
                "this is plain text, not a trace: it begins \"{}{more}\"; {READ}",
                text::printable(&quoted)
            )
        }
        Some(_) => {
            let first: Vec<String> = head.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
            format!(
                "this is not a trace in a known format: it begins with the bytes {}; {READ}",
                first.join(" ")
            )
        }
    })
}

/// Whether the text is JSON objects or arrays, of which the last may be cut short.
fn is_json(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    text.starts_with(['{', '[']) && values.find_map(Result::err).is_none_or(|error| error.is_eof())
}

/// What to do with JSON that other profilers and tracers write.
fn json_advice(text: &str) -> Option<&'static str> {
    const ADVICE_BY_SUBSTRING: [(&str, &str); 4] = [
        ("\"callFrame\"", "it looks like a V8 profile, which Chrome's DevTools open"),
        ("speedscope.app", "it looks like a profile for speedscope"),
        ("\"preprocessedProfileVersion\"", "it looks like a profile for profiler.firefox.com"),
        ("\"resourceSpans\"", "it looks like OpenTelemetry spans, which Jaeger opens"),
    ];
    ADVICE_BY_SUBSTRING.iter().find(|(mark, _)| text.contains(mark)).map(|&(_, advice)| advice)
}

fn is_text(head: &[u8]) -> bool {
    head.iter().all(|byte| !matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1f))
}

/// A protocol buffer has no magic number, so a profile is told by the shape of its first fields.
fn pprof_kind(bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    const MAX_FIELDS: usize = 16;
    let mut walk = Fields(bytes);
    let fields: Vec<Field> = walk.by_ref().take(MAX_FIELDS).collect();
    let is_message = |body: &[u8]| {
        let mut walk = Fields(body);
        walk.by_ref().take(MAX_FIELDS).count() == MAX_FIELDS || walk.is_finished()
    };
    let is_of_profile = |field: &Field| match (field.number, field.has_length) {
        (1..=5 | 11, true) => is_message(field.bytes),
        (6, true) | (7..=10 | 12 | 14 | 15, false) | (13, _) => true,
        _ => false,
    };
    // A file that was cut, or the head of a stream, has to show one field more.
    let is_profile = fields.len() >= if walk.is_finished() { 3 } else { 4 }
        && fields.iter().all(is_of_profile)
        && !is_text(&bytes[..bytes.len().min(HEAD_BYTES)])
        && !Perfetto.recognise(bytes);
    let advice = "open it with `go tool pprof`; an execution trace comes from /debug/pprof/trace";
    is_profile.then_some(("a pprof profile", advice))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(bytes: &[u8]) -> String {
        known_kind(bytes).unwrap_or_else(|| unknown_kind(bytes)).to_string()
    }

    #[test]
    fn protocol_buffers_are_told_apart() {
        let packet = b"\x0a\x06\x40\x01\x50\x02\x18\x00";
        assert!(known_kind(&packet.repeat(40)).is_none());
        assert!(known_kind(&packet.repeat(9)[..70]).is_none());
        assert!(named(b"\x48\x90\x01\x0a\x04\x08\x01\x10\x02\x12\x02\x08\x01\x32\x03cpu").contains("pprof"));
        assert!(known_kind(b"\n\n[{\"ph\":\"X\"}]").is_none());
        assert!(named(&[0; 64]).contains("bytes 00 00"));
    }

    #[test]
    fn other_json_is_called_json() {
        let long = format!("[{}", "1,".repeat(HEAD_BYTES));
        for text in ["{}", "\u{feff}{\n \"a\": [1]\n}", "{\"a\":1}\n{\"a\":2}\n", &long] {
            assert!(named(text.as_bytes()).starts_with("this is JSON"), "{text}");
        }
        assert!(named(br#"{"nodes":[{"callFrame":{}}]}"#).contains("V8 profile"));
        assert!(named(b"[12.5] starting").contains("plain text"));
    }

    #[test]
    fn text_is_quoted_safely() {
        let refusal = named(b"\n404 \x1b[2Jpage not found\r\nmore");
        assert!(
            refusal.contains(r#"plain text, not a trace: it begins "404 \x1b[2Jpage not found""#),
            "{refusal}"
        );
    }
}
