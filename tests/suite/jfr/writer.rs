//! Writes JFR chunks with a few of the JDK's classes.

/// A tick is half a nanosecond, so that a reader which takes ticks for nanoseconds fails.
const TICKS_PER_NANO: u64 = 2;
const START_TICKS: u64 = 7_000_000;
pub const START_TIME: u64 = 1_800_000_000_000_000_000;

const EVENT: &str =
    "startTime:long duration:ticks eventThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace";

/// Each with its fields. `*` marks a key in a pool, `[` an array, and `..` stands for [`EVENT`].
const CLASSES: [(&str, &str); 22] = [
    ("long", ""),
    ("int", ""),
    ("boolean", ""),
    ("java.lang.String", ""),
    ("jdk.jfr.Timespan", ""),
    ("java.lang.Thread", "osThreadId:long javaName:java.lang.String javaThreadId:long virtual:boolean"),
    ("jdk.types.Symbol", "string:java.lang.String"),
    ("java.lang.Class", "name:*jdk.types.Symbol"),
    ("jdk.types.Method", "type:*java.lang.Class name:*jdk.types.Symbol hidden:boolean"),
    ("jdk.types.StackFrame", "method:*jdk.types.Method lineNumber:int"),
    ("jdk.types.StackTrace", "truncated:boolean frames:[jdk.types.StackFrame"),
    ("jdk.JavaMonitorEnter", ".. monitorClass:*java.lang.Class previousOwner:*java.lang.Thread"),
    ("jdk.ThreadPark", ".. parkedClass:*java.lang.Class"),
    (
        "jdk.SocketRead",
        "startTime:long duration:ticks eventThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace host:java.lang.String port:int",
    ),
    (
        "jdk.ExecutionSample",
        "startTime:long sampledThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace",
    ),
    ("jdk.ObjectAllocationSample", ".. objectClass:*java.lang.Class weight:long"),
    ("jdk.GCPhasePause", ".. name:java.lang.String"),
    ("jdk.ExecuteVMOperation", ".. operation:java.lang.String safepoint:boolean"),
    ("jdk.GCHeapSummary", "startTime:long heapUsed:long"),
    ("jdk.InitialEnvironmentVariable", "startTime:long key:java.lang.String value:java.lang.String"),
    ("shop.Order", ".. customer:java.lang.String"),
    ("shop.Reserve", ".."),
];

#[derive(Clone, Debug)]
pub enum Value {
    Number(u64),
    Text(&'static str),
    /// A class, by its name with slashes.
    Class(&'static str),
}

/// An event with all the common fields, of which its class takes those that it has.
#[derive(Clone, Debug)]
pub struct Event {
    pub class: &'static str,
    pub start: u64,
    pub length: u64,
    /// Thread `n` is called `worker-n`, and from 100 on is virtual.
    pub thread: u64,
    /// Methods such as `shop/Stock.reserve`, innermost first. The one at position `n` is at line `n + 10`.
    pub stack: Vec<&'static str>,
    pub rest: Vec<Value>,
}

fn number(out: &mut Vec<u8>, mut value: u64) {
    for _ in 0..8 {
        if value < 0x80 {
            break;
        }
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn numbers(values: &[u64]) -> Vec<u8> {
    let mut out = Vec::new();
    values.iter().for_each(|&value| number(&mut out, value));
    out
}

/// ASCII as UTF-8, and all else as UTF-16, as the JDK's Java side writes it.
fn text(value: &str) -> Vec<u8> {
    let units: Vec<u64> = value.encode_utf16().map(u64::from).collect();
    [numbers(&[if value.is_ascii() { 3 } else { 4 }, units.len() as u64]), numbers(&units)].concat()
}

/// With its size padded to four bytes.
fn record(type_id: u64, body: &[u8]) -> Vec<u8> {
    let rest = [&numbers(&[type_id]), body].concat();
    let size = rest.len() + 4;
    let padded = [0, 7, 14, 21].map(|shift| (size >> shift) as u8 & 0x7f | if shift < 21 { 0x80 } else { 0 });
    [&padded[..], &rest].concat()
}

fn position<T: PartialEq>(list: &mut Vec<T>, item: T) -> u64 {
    let known = list.iter().position(|known| *known == item);
    known.unwrap_or_else(|| (list.len(), list.push(item)).0) as u64
}

/// Ids and keys count from `first_id`, since they hold only within a chunk.
#[derive(Default)]
struct Chunk {
    first_id: u64,
    strings: Vec<String>,
    symbols: Vec<&'static str>,
    methods: Vec<&'static str>,
    stacks: Vec<Vec<&'static str>>,
}

impl Chunk {
    fn id(&self, class: &str) -> u64 {
        self.first_id + CLASSES.iter().position(|(name, _)| *name == class).unwrap() as u64
    }

    /// A class has the key of its name.
    fn symbol(&mut self, name: &'static str) -> u64 {
        self.first_id + position(&mut self.symbols, name)
    }

    fn element(&mut self, name: &str, attributes: &[(&str, &str)], children: &[Vec<u8>]) -> Vec<u8> {
        let mut string = |text: &str| position(&mut self.strings, text.into());
        let mut fields = vec![string(name), attributes.len() as u64];
        fields.extend(attributes.iter().flat_map(|(key, value)| [string(key), string(value)]));
        fields.push(children.len() as u64);
        [numbers(&fields), children.concat()].concat()
    }

    fn field(&mut self, field: &str) -> Vec<u8> {
        let (name, kind) = field.split_once(':').unwrap();
        let class = self.id(&kind.trim_start_matches(['*', '[']).replace("ticks", "long")).to_string();
        let mut attributes = vec![("name", name), ("class", &class)];
        attributes.extend(kind.starts_with('*').then_some(("constantPool", "true")));
        attributes.extend(kind.starts_with('[').then_some(("dimension", "1")));
        let timespan = self.id("jdk.jfr.Timespan").to_string();
        let unit = (kind == "ticks")
            .then(|| self.element("annotation", &[("class", &timespan), ("value", "TICKS")], &[]));
        self.element("field", &attributes, unit.as_slice())
    }

    fn metadata(&mut self) -> Vec<u8> {
        let classes = CLASSES.map(|(name, fields)| {
            let (id, fields) = (self.id(name).to_string(), fields.replace("..", EVENT));
            let parent = if fields.starts_with("startTime") { "jdk.jfr.Event" } else { "" };
            let fields: Vec<_> = fields.split_whitespace().map(|field| self.field(field)).collect();
            self.element("class", &[("name", name), ("id", &id), ("superType", parent)], &fields)
        });
        let metadata = self.element("metadata", &[], &classes);
        let root = self.element("root", &[], &[metadata]);
        let strings: Vec<_> = self.strings.iter().map(|string| text(string)).collect();
        record(0, &[numbers(&[0, 0, 1, strings.len() as u64]), strings.concat(), root].concat())
    }

    fn event(&mut self, event: &Event) -> Vec<u8> {
        let fields = CLASSES.iter().find(|(name, _)| *name == event.class).unwrap().1.replace("..", EVENT);
        let mut body = numbers(&[START_TICKS + event.start * TICKS_PER_NANO]);
        if fields.contains("duration") {
            number(&mut body, event.length * TICKS_PER_NANO);
        }
        if fields.contains("stackTrace") {
            let stack = self.first_id + position(&mut self.stacks, event.stack.clone());
            body.extend(numbers(&[event.thread, stack]));
        }
        for value in &event.rest {
            body.extend(match *value {
                Value::Number(value) => numbers(&[value]),
                Value::Text(value) => text(value),
                Value::Class(name) => numbers(&[self.symbol(name)]),
            });
        }
        record(self.id(event.class), &body)
    }

    fn checkpoint(&mut self) -> Vec<u8> {
        let first = self.first_id;
        let thread = |id: u64| {
            [numbers(&[id, 4000 + id]), text(&format!("worker-{id}")), numbers(&[id, (id >= 100).into()])]
        };
        let threads: Vec<_> = (1..8).chain(100..104).map(|id| thread(id).concat()).collect();
        let mut stacks = Vec::new();
        for (stack, key) in self.stacks.iter().zip(first..) {
            let frames = stack
                .iter()
                .zip(10..)
                .flat_map(|(name, line)| [first + position(&mut self.methods, name), line]);
            stacks.push(numbers(&[key, 0, stack.len() as u64].into_iter().chain(frames).collect::<Vec<_>>()));
        }
        let mut methods = Vec::new();
        for (method, key) in self.methods.clone().into_iter().zip(first..) {
            let (class, name) = method.rsplit_once('.').unwrap();
            methods.push(numbers(&[
                key,
                self.symbol(class),
                self.symbol(name),
                class.contains("$$Lambda").into(),
            ]));
        }
        let keyed = || self.symbols.iter().zip(first..);
        let pools = [
            ("java.lang.Thread", threads),
            ("jdk.types.StackTrace", stacks),
            ("jdk.types.Method", methods),
            ("java.lang.Class", keyed().map(|(_, key)| numbers(&[key, key])).collect()),
            ("jdk.types.Symbol", keyed().map(|(name, key)| [numbers(&[key]), text(name)].concat()).collect()),
        ];
        let pools = pools.map(|(class, entries)| {
            [numbers(&[self.id(class), entries.len() as u64]), entries.concat()].concat()
        });
        record(1, &[numbers(&[0, 0, 0, 0, pools.len() as u64]), pools.concat()].concat())
    }
}

/// A finished chunk: the metadata, the events, and then the constants that they use.
pub fn chunk(events: &[Event], first_id: u64) -> Vec<u8> {
    let mut chunk = Chunk { first_id, ..Chunk::default() };
    let records =
        [chunk.metadata(), events.iter().flat_map(|event| chunk.event(event)).collect(), chunk.checkpoint()];
    let size = 68 + records.concat().len();
    let header = [size, size - records[2].len(), 68].map(|offset| offset as u64);
    let clock = [START_TIME, 1_000_000_000, START_TICKS, 1_000_000_000 * TICKS_PER_NANO];
    let numbers: Vec<u8> = header.into_iter().chain(clock).flat_map(u64::to_be_bytes).collect();
    [b"FLR\0\0\x02\0\x01", &numbers[..], &[0, 0, 0, 1], &records.concat()].concat()
}
