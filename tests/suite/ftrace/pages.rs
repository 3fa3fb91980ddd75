//! HTML pages from systrace and trace2html.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use tracedive::model::Kind;

use super::pasted::assert_means_the_same;
use super::{machine, text};
use crate::support::{open, spans_of, try_open};

const MARKERS: &str =
    "a-1 [000] 5.000100: tracing_mark_write: B|1|knead\na-1 [000] 5.000500: tracing_mark_write: E\n";
const PAINT: &str = r#"{"traceEvents":[{"name":"paint","ph":"X","ts":5000200,"dur":50,"pid":9,"tid":9}]}"#;

fn page(scripts: &[String]) -> String {
    let viewer = r#"<script>const tag = '<script class="trace-data">';</script>"#;
    format!("<!DOCTYPE html>\n{viewer}\n{}\n</html>\n", scripts.join("\n"))
}

fn block(contents: &str) -> String {
    format!("<script class=\"trace-data\" type=\"application/text\">\n{contents}  </script>")
}

fn packed_block(contents: &str) -> String {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let packed = encoder.write_all(contents.as_bytes()).and_then(|()| encoder.finish()).unwrap();
    format!("<script id=\"viewer-data\" type=\"text/plain\">\n{}\n</script>", BASE64_STANDARD.encode(packed))
}

#[test]
fn every_ftrace_block_is_read() {
    let events = machine().events;
    let [first, second] = [&events[..100], &events[100..200]].map(text::kernel);
    let plain = first.clone() + &second;
    let sync =
        r#"{"traceEvents":[{"name":"clock_sync","ph":"c","ts":9,"pid":1,"tid":1,"args":{"sync_id":"a"}}]}"#;
    let last_line = r#"   dummy-0000  [000] 0.0: 0: trace_event_clock_sync: parent_ts=0.0\n";"#;
    let forms = [
        page(&[block("PROCESS DUMP\nUSER PID\n"), block(&plain), block(sync)]),
        page(&[block(&first), packed_block(&second)]),
        format!(
            "<html>\n<script>\n var linuxPerfData = \"\\\n{}{last_line}\n</script>",
            plain.replace('\n', "\\n\\\n")
        ),
    ];
    for form in forms {
        assert_means_the_same(form.as_bytes(), &plain);
        let trace = open(form.as_bytes());
        assert_eq!((trace.inputs.list().len(), &*trace.meta().title), (1, "systrace"));
    }
}

#[test]
fn a_json_block_is_lined_up_with_the_text() {
    for json in [block(PAINT), packed_block(PAINT)] {
        let trace = open(page(&[json, block(MARKERS)]).as_bytes());
        let spans: Vec<_> =
            spans_of(&trace, Kind::Span).into_iter().map(|it| (it.label, it.start, it.end)).collect();
        assert_eq!(spans, [("knead".into(), 0, 400_000), ("paint".into(), 100_000, 150_000)]);
        assert_eq!(trace.inputs.format(), "ftrace");
    }
    assert_eq!(open(page(&[packed_block(PAINT)]).as_bytes()).inputs.format(), "trace-event");
}

#[test]
fn a_page_that_is_cut_or_empty_says_so() {
    let whole = page(&[block(MARKERS)]);
    let cut = &whole[..whole.rfind("a-1").unwrap()];
    let warning = format!("the page is cut short, so later events are missing (at byte {})", cut.len());
    assert_eq!(open(cut.as_bytes()).warnings.sentences(), [warning]);
    let refusal = try_open(page(&[packed_block("hello")]).as_bytes(), None).err().unwrap().to_string();
    assert!(refusal.contains("this page has no") && refusal.contains("neither"), "{refusal}");
}
