//! Writes `tests/data/feed-scroll.trace`: a made-up app that scrolls a list of pictures, and once
//! decodes one on its main thread. `UPDATE_DATA=1` writes the file again.

use crate::art::{ENTRY, EXIT, Layout, Recording, UNWIND};
use crate::calls::{Random, calls_of};
use crate::support::open;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/feed-scroll.trace");
const FRAME_MICROS: u64 = 16_667;
const FRAMES: u64 = 90;
const SLOW_FRAME: u64 = 52;

// Outlines of calls: depth by indentation, the method, and about how many microseconds of its own
// it takes. A method that ends in `!` throws.
const IDLE: &str = "android.os.MessageQueue.nativePollOnce 0";
const FRAME: &str = "
android.view.Choreographer.doFrame 90
 android.view.ViewRootImpl.deliverInputEvent 160
  androidx.recyclerview.widget.RecyclerView.scrollByInternal 420
   NEW_ROW
 android.view.ViewRootImpl.performTraversals 240
  android.view.View.measure 500
  android.view.ThreadedRenderer.draw 900
   com.example.feed.PostView.onDraw 260
   com.example.feed.PostView.onDraw 260
   com.example.feed.PostView.onDraw 260
   android.graphics.HardwareRenderer.syncAndDrawFrame 1300";
const NEW_ROW: &str = "com.example.feed.FeedAdapter.onBindViewHolder 180
    com.example.feed.PostFormatter.format 350
     java.text.SimpleDateFormat.format 420
    android.widget.TextView.setText 800
    com.example.feed.ImageLoader.load 120";
const DECODE_IN_PLACE: &str = "
     com.example.feed.DiskCache.get 200
      java.io.FileInputStream.read 21000
     android.graphics.BitmapFactory.decodeByteArray 96000
     android.graphics.Bitmap.createScaledBitmap 28000";
const FETCH: &str = "
java.util.concurrent.LinkedBlockingQueue.take 90000
com.example.feed.FeedRepository.fetchPage 400
 okhttp3.RealCall.execute 2500
  java.net.SocketInputStream.read 140000
 com.example.feed.PostParser.parse 9000
  org.json.JSONObject.getString! 300
 com.example.feed.PostDao.insertAll 1500
  android.database.sqlite.SQLiteStatement.executeInsert 24000";
const DECODE: &str = "
java.util.concurrent.LinkedBlockingQueue.take 70000
com.example.feed.ImageLoader.decode 300
 com.example.feed.DiskCache.get 200
  java.io.FileInputStream.read 6000
 android.graphics.BitmapFactory.decodeByteArray 38000";

struct Script {
    recording: Recording,
    random: Random,
    time: u64,
}

impl Script {
    fn record(&mut self, thread: u64, method: &str, action: u64) {
        let (class, name) = method.trim_end_matches('!').rsplit_once('.').unwrap();
        let line = format!("{class}\t{name}\t()V\t{}.java", class.rsplit('.').next().unwrap());
        let methods = &mut self.recording.methods;
        let place = methods.iter().position(|known| *known == line).unwrap_or_else(|| {
            methods.push(line);
            methods.len() - 1
        });
        self.recording.records.push((thread, place as u64, action, self.time));
    }

    /// The last call lasts at least until `until`.
    fn play(&mut self, thread: u64, outline: &str, until: u64) {
        let mut open: Vec<&str> = Vec::new();
        for line in outline.lines().filter(|line| !line.trim().is_empty()) {
            self.leave(thread, &mut open, line.len() - line.trim_start().len());
            let (method, micros) = line.trim().split_once(' ').unwrap();
            self.record(thread, method, ENTRY);
            open.push(method);
            self.time += micros.parse::<u64>().unwrap() * (60 + self.random.below(80)) / 100;
        }
        self.time = self.time.max(until);
        self.leave(thread, &mut open, 0);
    }

    fn leave(&mut self, thread: u64, open: &mut Vec<&str>, depth: usize) {
        for method in open.drain(depth..).rev() {
            self.record(thread, method, if method.ends_with('!') { UNWIND } else { EXIT });
            self.time += 5 + self.random.below(20);
        }
    }
}

fn scenario() -> Vec<u8> {
    let threads =
        [(8120, "main"), (8163, "feed-network"), (8171, "image-decode-1"), (8172, "image-decode-2")];
    let recording = Recording {
        properties: "data-file-overflow=false\nclock=wall\nvm=art\npid=8120\n".into(),
        threads: threads.map(|(id, name)| (id, name.into())).into(),
        ..Recording::default()
    };
    let mut script = Script { recording, random: Random(1), time: 0 };
    for frame in 0..FRAMES {
        let row = match frame {
            SLOW_FRAME => format!("{NEW_ROW}{DECODE_IN_PLACE}"),
            _ if frame % 4 == 0 => NEW_ROW.into(),
            _ => String::new(),
        };
        script.play(8120, &FRAME.replace("NEW_ROW", &row), 0);
        script.play(8120, IDLE, script.time.next_multiple_of(FRAME_MICROS));
    }
    let end = script.time;
    for (thread, outline) in [(8163, FETCH), (8171, DECODE), (8172, DECODE)] {
        script.time = 0;
        while script.time < end {
            script.play(thread, outline, 0);
        }
    }
    script.recording.records.retain(|&(.., time)| time < end);
    script.recording.records.sort_by_key(|&(.., time)| time);
    script.recording.write(Layout::Classic(2))
}

#[test]
fn the_stored_trace_is_the_scenario_and_has_its_slow_frame() {
    let bytes = scenario();
    if std::env::var_os("UPDATE_DATA").is_some() {
        std::fs::write(PATH, &bytes).unwrap();
    }
    assert!(std::fs::read(PATH).unwrap() == bytes, "run this test with UPDATE_DATA=1");
    let frames = calls_of(&open(&bytes)).into_iter().filter(|(_, name, ..)| name.ends_with("doFrame"));
    assert_eq!(frames.filter(|(_, _, start, end, _)| end - start > 16_667_000).count(), 1);
}
