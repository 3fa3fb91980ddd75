//! The real binary on a pseudo-terminal: signals, resizing, pipes and restoring the terminal.

use std::io::{Read, Write};
use std::num::NonZero;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tracedive::tui::terminal::Terminal;

use crate::binary::{DEMO, Scratch};

/// Only a broken viewer makes a test wait this long.
const TIMEOUT: Duration = Duration::from_secs(120);

fn cells(count: u16) -> NonZero<u16> {
    NonZero::new(count).unwrap()
}

/// A shell script on a terminal of 100x30. `$0` is the binary, and `orders.trace` is at hand.
struct Pty {
    shell: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    scratch: Scratch,
}

impl Pty {
    fn run(script: &str) -> Self {
        let scratch = Scratch::new();
        scratch.write("orders.trace", DEMO);
        let pair =
            native_pty_system().openpty(PtySize { rows: 30, cols: 100, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new("sh");
        command.args([
            "-c",
            &format!("{script}; echo \"ended with $?\"; stty -a; read -r _"),
            env!("CARGO_BIN_EXE_tracedive"),
        ]);
        command.cwd(scratch.path(""));
        command.env("TERM", "xterm-256color");
        command.env("LC_ALL", "C.UTF-8");
        command.env_remove("NO_COLOR");
        let shell = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        let keyboard = pair.master.take_writer().unwrap();
        Self {
            shell,
            master: pair.master,
            keyboard,
            output,
            parser: vt100::Parser::new(cells(30), cells(100), 0),
            scratch,
        }
    }

    fn send(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn until(&mut self, holds: impl Fn(&vt100::Screen) -> bool) {
        while !holds(self.parser.screen()) {
            let Ok(bytes) = self.output.recv_timeout(TIMEOUT) else {
                panic!("{}", self.parser.screen().contents())
            };
            self.parser.process(&bytes);
        }
    }

    #[track_caller]
    fn until_shown(&mut self, text: &str) {
        self.until(|screen| screen.contents().contains(text));
    }

    #[track_caller]
    fn until_restored(&mut self, status: u8) {
        self.until_shown(&format!("ended with {status}\n"));
        self.until_shown(" icanon ");
        self.until_shown(" echo ");
        let screen = self.parser.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

#[test]
fn it_follows_a_resize_and_the_mouse_and_restores_the_terminal() {
    let mut pty = Pty::run("$0 orders.trace --mouse");
    pty.until_shown("exact");
    pty.parser.screen_mut().set_size(cells(40), cells(150));
    pty.master.resize(PtySize { rows: 40, cols: 150, ..PtySize::default() }).unwrap();
    pty.until(|screen| screen.rows(0, 150).nth(39).unwrap().contains("batches"));
    pty.send("\x1b[<0;60;12M\x1b[<32;90;12M");
    pty.until_shown("marked");
    pty.send("q");
    pty.until_restored(0);
}

#[test]
fn a_narrow_window_has_lanes_before_the_index_and_keeps_its_place_after() {
    let mut pty = Pty::run("TRACEDIVE_HOLD_INDEX=1 TRACEDIVE_SLICE_BYTES=20000 $0 orders.trace");
    pty.until_shown("whole trace");
    pty.send("g2.5s..2.51s\r");
    pty.until_shown("provisional");
    pty.until_shown("Processors");
    pty.send("Jj");
    pty.until(|screen| screen.contents().contains("›  P") && !screen.contents().contains(" ... "));
    pty.send("\x0c");
    // A frame may arrive in pieces, so all of this is waited for at once.
    pty.until(|screen| {
        let text = screen.contents();
        ["! goes there", "exact", "›  P"].iter().all(|part| text.contains(part))
            && !text.contains("rovisional")
    });
    pty.send("q");
    pty.until_restored(0);
}

#[test]
fn it_opens_several_files_and_notices_a_change_to_any() {
    let mut pty = Pty::run("read -r _; $0 go.trace perf.txt");
    pty.scratch.write("go.trace", crate::joined::THUMBS);
    pty.scratch.write("perf.txt", crate::joined::THUMBS_PERF);
    pty.send("\n");
    pty.until_shown("indexer had it");
    std::fs::rename(pty.scratch.path("orders.trace"), pty.scratch.path("perf.txt")).unwrap();
    pty.send("j");
    pty.until_shown("was replaced");
    pty.send("r");
    pty.until(|screen| screen.contents().contains("perf.txt  Go 1."));
    pty.send("q");
    pty.until_restored(0);
}

#[test]
fn simple_terminals_get_what_they_can_show() {
    let is_basic = |color| matches!(color, vt100::Color::Default | vt100::Color::Idx(..16));
    for (setting, is_ascii) in
        [("TERM=xterm", false), ("TERM=screen", false), ("TERM=linux", true), ("TERM=xterm LC_ALL=C", true)]
    {
        let mut pty = Pty::run(&format!("COLORTERM= {setting} $0 --demo"));
        pty.until_shown("goes there");
        pty.until_shown("exact");
        let screen = pty.parser.screen();
        let cells = (0..30).flat_map(|row| (0..100).filter_map(move |column| screen.cell(row, column)));
        let colors: Vec<_> = cells.flat_map(|cell| [cell.fgcolor(), cell.bgcolor()]).collect();
        assert!(colors.iter().copied().all(is_basic) && colors.contains(&vt100::Color::Idx(2)), "{setting}");
        assert_eq!(screen.contents().is_ascii(), is_ascii, "{setting}");
        pty.send("q");
        pty.until_restored(0);
    }
}

#[test]
fn a_dumb_terminal_gets_the_summary() {
    let mut pty = Pty::run("TERM=dumb $0 --demo; read -r _");
    pty.until_shown("look at main.rebuildIndex");
    assert!(!pty.parser.screen().alternate_screen() && pty.parser.screen().contents().is_ascii());
}

#[test]
fn it_starts_in_a_single_cell_and_grows_from_there() {
    let mut pty = Pty::run("stty rows 1 cols 1; $0 --demo");
    pty.until(vt100::Screen::alternate_screen);
    pty.master.resize(PtySize { rows: 30, cols: 100, ..PtySize::default() }).unwrap();
    pty.until_shown("goes there");
    pty.send("q");
    pty.until_restored(0);
}

#[test]
fn sigterm_restores_the_terminal() {
    let mut pty = Pty::run(r#"sh -c 'echo $$ >pid; exec "$0" --demo' "$0""#);
    pty.until_shown("exact");
    let kill = Command::new("sh").args(["-c", "kill $(cat pid)"]).current_dir(pty.scratch.path("")).status();
    assert!(kill.unwrap().success());
    pty.until_restored(143);
}

/// Set for the copy of this test program that is to panic.
const PANICKING: &str = "TRACEDIVE_TEST_PANICS";

#[test]
fn a_panic_restores_the_terminal_and_stays_on_the_screen() {
    if std::env::var_os(PANICKING).is_some() {
        let (sender, events) = mpsc::channel();
        let terminal = Terminal::open(true, &sender).unwrap();
        std::thread::spawn(|| panic!("trouble in a job")).join().unwrap_err();
        terminal.send("waiting for a key").unwrap();
        events.recv().unwrap();
        panic!("trouble on the screen");
    }
    let (program, test) = (std::env::current_exe().unwrap(), "a_panic_restores_the_terminal");
    let program = program.to_str().unwrap().replace('\'', r"'\''");
    let mut pty = Pty::run(&format!("{PANICKING}=1 RUST_BACKTRACE=0 '{program}' --nocapture {test}"));
    pty.until_shown("waiting for a key");
    assert!(pty.parser.screen().alternate_screen() && !pty.parser.screen().contents().contains("trouble"));
    // Room for all that the test harness and `stty` have to say.
    pty.parser.screen_mut().set_size(cells(80), cells(100));
    pty.send("k");
    pty.until_restored(101);
    pty.until_shown("trouble on the screen");
    pty.until_shown("trouble in a job");
}

#[test]
fn a_change_to_the_file_is_noticed_without_a_key() {
    let mut pty = Pty::run("$0 orders.trace");
    pty.until_shown("exact");
    std::fs::write(pty.scratch.path("orders.trace"), &DEMO[..100_000]).unwrap();
    pty.until_shown("the file was truncated while it was open; r reads it again");
    pty.send("r");
    pty.until_shown("100 kB");
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_fg() {
    let mut pty = Pty::run("set -m; $0 --demo; echo in the shell; read -r _; fg");
    pty.until_shown("exact");
    pty.send("\x1a");
    pty.until_shown("in the shell");
    assert!(!pty.parser.screen().alternate_screen());
    pty.send("\n");
    pty.until_shown("exact");
    pty.send("q");
    pty.until_restored(0);
}

#[test]
fn an_open_pipe_is_drawn_stopped_by_a_key_and_saved() {
    let mut pty =
        Pty::run("mkfifo pipe; exec 3<>pipe; cat orders.trace >pipe & $0 - --save kept.trace <pipe");
    pty.until_shown("660 kB has arrived");
    pty.until_shown("Go 1.26, 3.00 s of it so far");
    pty.until_shown("runnable");
    pty.send("\r");
    pty.until_shown("exact");
    pty.send("q");
    pty.until_restored(0);
    assert!(std::fs::read(pty.scratch.path("kept.trace")).unwrap() == DEMO);
}

#[test]
fn a_capture_is_saved_whole_while_it_is_still_arriving() {
    let mut pty = Pty::run("mkfifo pipe; exec 3<>pipe; head -c 100000 orders.trace >pipe & $0 - <pipe");
    pty.until_shown("100 kB has arrived");
    pty.send("q");
    pty.until_shown("the capture is not saved");
    pty.send("\x13\r");
    pty.until_shown("saving to capture-001.trace");
    assert!(!pty.scratch.path("capture-001.trace").exists());
    std::fs::write(pty.scratch.path("pipe"), &DEMO[100_000..]).unwrap();
    pty.until_shown("660 kB has arrived");
    pty.send("q");
    pty.until_restored(0);
    assert_eq!(pty.scratch.names(), ["capture-001.trace", "orders.trace", "pipe"]);
    assert!(std::fs::read(pty.scratch.path("capture-001.trace")).unwrap() == DEMO);
}

#[test]
fn a_wrong_option_does_not_lose_a_capture() {
    let mut pty = Pty::run("cat orders.trace | $0 - --select nobody");
    pty.until_shown("the capture is not saved");
    pty.send("X\r");
    pty.until_shown("saved the capture as capture-001.trace");
    pty.send("q");
    pty.until_restored(2);
    assert!(std::fs::read(pty.scratch.path("capture-001.trace")).unwrap() == DEMO);
}

#[test]
fn a_file_that_is_no_trace_leaves_its_error_on_the_screen() {
    let mut pty = Pty::run("echo hello >notes.txt; $0 notes.txt");
    pty.until_restored(1);
    pty.until_shown("tracedive: notes.txt: ");
}
