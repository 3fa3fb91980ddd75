//! A chunk's pools of constants, and the tracks, labels and stacks that they stand for.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::chunk::Record;
use super::cursor::{Cursor, Text};
use super::java::{self, Purpose};
use super::schema::{FieldType, Schema, Type};
use crate::model::{Frame, Label, StackId, Symbols, Track};

/// Twice the most that a JVM can be told to record.
const MAX_FRAMES: usize = 4096;
/// A constant's text is found at most this many constants away, as a class's is in its symbol.
const MAX_HOPS: usize = 4;

/// Set in the track ids of the JVM's own threads, which have only the kernel's id.
pub const NATIVE_THREAD: u64 = 1 << 46;
pub const VIRTUAL_THREAD: u64 = 1 << 45;

/// Where each constant's value lies in the file, by the position of its class and its key.
#[derive(Default)]
pub struct Pools {
    offsets: FxHashMap<(usize, u64), usize>,
    /// The offset of the first checkpoint that could not be read to its end.
    pub damage: Option<usize>,
}

impl Pools {
    pub fn read(file: &[u8], schema: &Schema, checkpoints: &[usize]) -> Self {
        let mut pools = Self::default();
        for &offset in checkpoints {
            if Record::at(file, offset).and_then(|record| pools.add(schema, record.body)).is_none() {
                pools.damage.get_or_insert(offset);
            }
        }
        pools
    }

    fn add(&mut self, schema: &Schema, mut cursor: Cursor) -> Option<()> {
        let [_start, _duration, _previous] = [cursor.number()?, cursor.number()?, cursor.number()?];
        let _kind = cursor.byte()?;
        for _ in 0..cursor.count()? {
            let class = schema.position(cursor.number()?)?;
            for _ in 0..cursor.count()? {
                let (key, offset) = (cursor.number()?, cursor.at);
                schema.read_value(schema.classes[class].value, &mut cursor, 0)?;
                self.offsets.entry((class, key)).or_insert(offset);
            }
        }
        Some(())
    }
}

/// A chunk's pools, with all that it takes to read them.
#[derive(Clone, Copy)]
pub struct Constants<'a> {
    pub file: &'a [u8],
    pub schema: &'a Schema,
    pub pools: &'a Pools,
}

/// A value of a class that has fields.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub class: usize,
    pub cursor: Cursor<'a>,
}

pub struct Thread {
    pub track: Track,
    pub name: String,
    pub os_id: Option<u32>,
}

impl<'a> Constants<'a> {
    /// `None` for null, which is any key that the pool lacks.
    pub fn get(&self, class: usize, key: u64) -> Option<Object<'a>> {
        let at = *self.pools.offsets.get(&(class, key))?;
        Some(Object { class, cursor: Cursor { bytes: self.file, at } })
    }

    /// The text of a string, or the name of a constant such as a class. `value` is from [`Schema::read`].
    pub fn text(&self, field: &FieldType, value: u64) -> Option<Cow<'a, str>> {
        self.text_within(MAX_HOPS, field.value, value).filter(|_| !field.is_array)
    }

    pub fn thread(&self, key: u64) -> Option<Thread> {
        let thread = self.get(self.schema.position_of_name("java.lang.Thread")?, key)?;
        let number =
            |name| self.field(thread, name).map(|(_, value)| value).filter(|&value| value as i64 > 0);
        let id = match (number("javaThreadId"), number("virtual")) {
            (Some(id), Some(_)) => VIRTUAL_THREAD | id,
            (Some(id), None) => id,
            (None, _) => NATIVE_THREAD | number("osThreadId")?,
        };
        let name = |field| self.text_of(thread, field).filter(|name| !name.is_empty());
        Some(Thread {
            track: Track::thread(id),
            name: name("javaName").or_else(|| name("osName")).unwrap_or_default().into(),
            os_id: number("osThreadId").and_then(|id| id.try_into().ok()),
        })
    }

    /// The frames of a stack trace, innermost first, without the glue that the JVM makes for lambdas.
    /// `methods` keeps those that were named before.
    pub fn frames(
        &self,
        key: u64,
        symbols: &Symbols,
        methods: &mut FxHashMap<u64, Method>,
    ) -> Option<Vec<Frame>> {
        let trace = self.get(self.schema.position_of_name("jdk.types.StackTrace")?, key)?;
        let (list, at) = self.field(trace, "frames").filter(|(list, _)| list.is_array)?;
        let Type::Struct(class) = list.value else { return None };
        let (mut cursor, mut frames) = (Cursor { bytes: self.file, at: at as usize }, Vec::new());
        for _ in 0..cursor.count()?.min(MAX_FRAMES) {
            let frame = Object { class, cursor };
            self.schema.read_value(list.value, &mut cursor, 0)?;
            let (field, key) = self.field(frame, "method")?;
            let method = *methods.entry(key).or_insert_with(|| self.method(field, key, symbols));
            let line = self.field(frame, "lineNumber").map_or(0, |(_, line)| (line as i32).max(0) as u32);
            frames.extend((frames.is_empty() || !method.is_hidden).then_some(Frame { line, ..method.frame }));
        }
        Some(frames)
    }

    pub fn stack(
        &self,
        key: u64,
        symbols: &Symbols,
        methods: &mut FxHashMap<u64, Method>,
    ) -> (StackId, Purpose) {
        let frames = self.frames(key, symbols, methods).unwrap_or_default();
        let in_jdk = frames.iter().take_while(|frame| !frame.role.is_user_code());
        let functions: Vec<_> = in_jdk.map(|frame| symbols.text(frame.function)).collect();
        (symbols.stack(&frames), Purpose::of(functions.iter().map(|function| &**function)))
    }

    fn method(&self, field: &FieldType, key: u64, symbols: &Symbols) -> Method {
        let method = if let Type::Constant(class) = field.value { self.get(class, key) } else { None };
        let text = |name| method.and_then(|method| self.text_of(method, name));
        let (class, name) = (text("type").unwrap_or_default(), text("name").unwrap_or("(unknown)".into()));
        let (function, file) = match java::is_native(&class) {
            true => (symbols.label(&name), Label::NONE),
            // A recording has no names of source files, and the outermost class is the nearest thing.
            false => (symbols.label(&format!("{class}.{name}")), symbols.label(java::outer_name(&class))),
        };
        let is_hidden =
            method.and_then(|method| self.field(method, "hidden")).is_some_and(|(_, set)| set != 0);
        Method {
            frame: Frame { function, file, role: java::frame_role(&class), ..Frame::default() },
            is_hidden,
        }
    }

    fn field(&self, mut object: Object<'a>, name: &str) -> Option<(&'a FieldType, u64)> {
        for field in &self.schema.classes[object.class].fields {
            let value = self.schema.read(field, &mut object.cursor)?;
            if field.name == name {
                return Some((field, value));
            }
        }
        None
    }

    fn text_of(&self, object: Object<'a>, name: &str) -> Option<Cow<'a, str>> {
        let (field, value) = self.field(object, name)?;
        self.text(field, value)
    }

    fn text_within(&self, hops: usize, kind: Type, value: u64) -> Option<Cow<'a, str>> {
        let hops = hops.checked_sub(1)?;
        let object = match kind {
            Type::Constant(class) => self.get(class, value)?,
            Type::String => match (Cursor { bytes: self.file, at: value as usize }).text()? {
                Text::Inline(text) => return Some(text),
                Text::Pooled(key) => self.get(self.schema.position_of_name("java.lang.String")?, key)?,
                Text::Null => return None,
            },
            _ => return None,
        };
        let class = &self.schema.classes[object.class];
        if class.value == Type::String {
            return self.text_within(hops, Type::String, object.cursor.at as u64);
        }
        let only_field = if let [only] = &class.fields[..] { &only.name } else { "name" };
        let (field, value) = self.field(object, only_field).filter(|(field, _)| !field.is_array)?;
        let text = self.text_within(hops, field.value, value)?;
        Some(if class.name == "java.lang.Class" { text.replace('/', ".").into() } else { text })
    }
}

/// A frame without its line.
#[derive(Clone, Copy)]
pub struct Method {
    frame: Frame,
    is_hidden: bool,
}
