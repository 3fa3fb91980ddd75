//! Names for addresses: from ELF files that are written here, from JIT maps and from kallsyms.

use std::path::Path;
use std::sync::Arc;

use tracedive::engine::{Inputs, Options, Trace};
use tracedive::formats;
use tracedive::model::{Progress, TimeRange, Track};
use tracedive::source::Capture;

use super::data::Style;
use super::program::{Event, PID, What};
use super::stacks;
use crate::support::window;

/// Where a process maps the start of the file.
const BASE: u64 = 0x5500_0000;
/// The address that the file itself gives its start.
const LINKED_AT: u64 = 0x40_0000;

/// Function number `n` of `names` is the 16 bytes from offset `16 * (n + 1)`, and line 41 + n of `shop.c`.
fn elf(build_id: &[u8; 4], names: &[&str]) -> Vec<u8> {
    let numbers = |numbers: &[(u64, usize)]| {
        numbers.iter().flat_map(|&(it, size)| it.to_le_bytes()[..size].to_vec()).collect::<Vec<u8>>()
    };
    let (mut symbols, mut strings) = (vec![0; 24], vec![0]);
    for (number, name) in (1..).zip(names) {
        symbols.extend(numbers(&[
            (strings.len() as u64, 4),
            (0x12, 2),
            (1, 2),
            (LINKED_AT + 16 * number, 8),
            (16, 8),
        ]));
        strings.extend(name.bytes().chain([0]));
    }
    let with_length = |body: Vec<u8>| [numbers(&[(body.len() as u64, 4)]), body].concat();
    let unit = with_length(numbers(&[(4, 2), (0, 4), (8, 1), (1, 1), (0, 4), (LINKED_AT, 8), (0x100, 8)]));
    let line_header =
        with_length(b"\x01\x01\x01\x00\x01\x0a\0\x01\x01\x01\x01\0\0\0\x01\0shop.c\0\0\0\0\0".into());
    let rows = [
        b"\0\x09\x02".into(),
        numbers(&[(LINKED_AT + 16, 8)]),
        b"\x03\x28".into(),
        b"\x01\x02\x10\x03\x01".repeat(names.len()),
    ];
    let lines = with_length([numbers(&[(4, 2)]), line_header, rows.concat(), b"\0\x01\x01".into()].concat());
    let note = [numbers(&[(4, 4), (4, 4), (3, 4)]), b"GNU\0".into(), build_id.into()].concat();
    let section_names = "\0.names\0.note\0.strtab\0.symtab\0.debug_info\0.debug_abbrev\0.debug_line\0";
    let sections: [(&str, u64, Vec<u8>); 7] = [
        (".names", 3, section_names.into()),
        (".note", 7, note),
        (".strtab", 3, strings),
        (".symtab", if names.is_empty() { 1 } else { 2 }, symbols),
        (".debug_info", 1, unit),
        (".debug_abbrev", 1, b"\x01\x11\0\x10\x17\x11\x01\x12\x07\0\0\0".into()),
        (".debug_line", 1, lines),
    ];
    let (mut file, mut headers) = (vec![0; 0x100], vec![0; 64]);
    for (name, kind, bytes) in sections {
        let (name, offset, size) =
            (section_names.find(name).unwrap() as u64, file.len() as u64, bytes.len() as u64);
        headers.extend(numbers(&[
            (name, 4),
            (kind, 4),
            (0, 8),
            (0, 8),
            (offset, 8),
            (size, 8),
            (3, 8),
            (4, 8),
            (24, 8),
        ]));
        file.extend(bytes);
        file.resize(file.len().next_multiple_of(8), 0);
    }
    let start = [
        (3, 2),
        (62, 2),
        (1, 4),
        (0, 8),
        (64, 8),
        (file.len() as u64, 8),
        (0, 4),
        (64, 2),
        (56, 2),
        (1, 2),
        (64, 2),
        (8, 2),
        (1, 2),
    ];
    let segment = [(1, 4), (5, 4), (0, 8), (LINKED_AT, 8), (0, 8), (0x100, 8), (0x100, 8), (16, 8)];
    file.splice(
        ..120,
        [b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".into(), numbers(&start), numbers(&segment)].concat(),
    );
    [file, headers].concat()
}

/// Opens `path` as the program would.
fn open_path(path: &Path, options: &Options) -> Trace {
    let (source, progress) = (formats::open(path, &Capture::new(None)).unwrap(), Progress::default());
    Inputs::scan(Arc::new(source), options, &progress).unwrap().replay(&progress).unwrap()
}

/// Records `events` in a folder with these other files.
fn open_beside(files: &[(&str, Vec<u8>)], style: Style, events: &[Event]) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files.iter().chain([&("perf.data", style.write(events))]) {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let kernel_symbols = Some(folder.path().join("kallsyms")).filter(|path| path.exists());
    open_path(&folder.path().join("perf.data"), &Options { kernel_symbols, ..Options::default() })
}

#[test]
fn a_program_beside_the_recording_gives_demangled_names_and_lines() {
    let shop = elf(b"shop", &["_ZN4shop5priceEi", "main"]);
    // The call is the last instruction of `main`, which so returns to an address past its end.
    let events = [
        Event::map(0, BASE, "/srv/shop (deleted)", b"shop"),
        Event::sample(1, &[BASE + 16, BASE + 47, BASE + 0x80]),
    ];
    for is_pipe in [false, true] {
        let trace = open_beside(&[("shop", shop.clone())], Style { is_pipe, ..Style::plain() }, &events);
        let frames = trace.symbols().frames(window(&trace, TimeRange::ALL, |_| true)[0].stack);
        let frames: Vec<_> = frames.iter().map(|&frame| trace.symbols().frame_text(frame)).collect();
        assert_eq!(frames, ["shop::price shop.c:41", "main shop.c:42", "shop+0x80 shop"]);
        assert!(trace.warnings.is_empty());
    }
}

#[test]
fn one_warning_names_the_files_that_gave_no_symbols() {
    let files = [("shop", elf(b"else", &["wrong"])), ("tool", elf(b"tool", &[]))];
    let paths =
        [("/srv/shop", b"shop"), ("/srv/tool", b"tool"), ("/dev/tty", b"none"), ("/srv/unused", b"none")];
    let maps = (0..).zip(paths).map(|(number, (path, id))| Event::map(0, BASE + (number << 20), path, id));
    let sample = Event::sample(1, &[BASE + 16, BASE + (1 << 20) + 16, BASE + (2 << 20) + 16]);
    let trace = open_beside(&files, Style::plain(), &maps.chain([sample]).collect::<Vec<_>>());
    assert_eq!(stacks(&trace), ["shop+0x10 tool+0x10 tty+0x10"]);
    let [warning] = &trace.warnings.sentences()[..] else { panic!("{:?}", trace.warnings) };
    assert!(
        warning.contains("shop (another build), tool (stripped), tty (not found); put the files"),
        "{warning}"
    );
}

#[test]
fn another_machines_path_is_believed_only_with_its_build_id() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), elf(b"shop", &["price"])).unwrap();
    let name_with = |build_id: &[u8]| {
        let events =
            [Event::map(0, BASE, file.path().to_str().unwrap(), build_id), Event::sample(1, &[BASE + 16])];
        stacks(&open_beside(&[], Style::plain(), &events)).remove(0)
    };
    assert_eq!(name_with(b"shop"), "price");
    assert!(name_with(b"").ends_with("+0x10"));
}

#[test]
fn a_child_has_its_parents_maps_and_name_until_it_runs_another_program() {
    let files = [("shop", elf(b"shop", &["price"])), ("tool", elf(b"tool", &["convert"]))];
    let in_child = |event| Event { pid: 200, tid: 200, cpu: 0, ..event };
    // The child's records come first in the file, since they are from the first CPU.
    let in_parent = |event| Event { cpu: 1, ..event };
    let events = [
        in_parent(Event::at(0, PID, What::Name { name: "shop", is_exec: true })),
        in_parent(Event::map(1, BASE, "/srv/shop", b"shop")),
        in_parent(Event::at(2, PID, What::Fork { pid: 200, tid: 200 })),
        in_parent(Event::at(2, PID, What::Fork { pid: PID, tid: 101 })),
        in_child(Event::sample(3, &[BASE + 16])),
        in_child(Event::at(4, PID, What::Name { name: "tool", is_exec: true })),
        in_child(Event::sample(5, &[BASE + 16])),
        in_child(Event::map(6, BASE, "/srv/tool", b"tool")),
        in_child(Event::sample(7, &[BASE + 16])),
        in_parent(Event { tid: 101, ..Event::sample(8, &[BASE + 16]) }),
    ];
    let trace = open_beside(&files, Style::plain(), &events);
    assert_eq!(stacks(&trace), ["price", "[unknown]", "convert", "price"]);
    let names: Vec<_> =
        trace.tracks.iter(Track::ALL).map(|info| trace.track_name(info.track).to_string()).collect();
    assert_eq!(names, ["shop 101", "tool 200"]);
}

#[test]
fn compiled_code_is_named_by_its_runtimes_map() {
    let map = format!("{BASE:x} 20 old\n{BASE:#x} 0x20 JS:*price shop.js:4\njunk\n");
    let events =
        [Event::map(0, BASE, "//anon", b""), Event::sample(1, &[BASE + 16]), Event::sample(2, &[BASE + 32])];
    let trace = open_beside(&[("perf-100.map", map.into())], Style::plain(), &events);
    assert_eq!(stacks(&trace), ["JS:*price shop.js:4", "perf-100.map+0x55000020"]);
}

#[test]
fn kernel_symbols_from_another_boot_are_moved_to_the_recorded_address() {
    let text = 0xffff_ffff_9000_0000;
    let image =
        What::Map { start: text, offset: text, path: "[kernel.kallsyms]_text".into(), build_id: Vec::new() };
    let events = [Event { pid: u32::MAX, ..Event::at(0, 0, image) }, Event::sample(1, &[text + 0x104])];
    let kallsyms = b"ffffffff81000000 T _text\nffffffff81000100 T vfs_read\n";
    assert_eq!(stacks(&open_beside(&[("kallsyms", kallsyms.into())], Style::plain(), &events)), ["vfs_read"]);
    let without = open_beside(&[], Style::plain(), &events);
    assert_eq!(stacks(&without), ["[kernel.kallsyms]+0x104"]);
    assert!(without.warnings.sentences()[0].contains("the kernel; give --symbols"));
}

#[test]
fn a_folder_of_parts_is_one_recording() {
    let events = [
        Event::map(0, BASE, "/srv/shop", b"shop"),
        Event::sample(2, &[BASE + 16]),
        Event::sample(1, &[BASE + 32]),
    ];
    let (folder, style) = (tempfile::tempdir().unwrap(), Style { zstd: 81, ..Style::plain() });
    std::fs::create_dir(folder.path().join("perf.data")).unwrap();
    let files = [
        ("shop", elf(b"shop", &["price", "main"])),
        ("perf.data/data", style.write_main_file(&events)),
        ("perf.data/data.0", style.records(&events[..2])),
        ("perf.data/data.1", style.records(&events[2..])),
    ];
    files.into_iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    assert_eq!(stacks(&open_path(&folder.path().join("perf.data"), &Options::default())), ["main", "price"]);
}
