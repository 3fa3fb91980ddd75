//! The classes that a chunk's metadata record describes. Their ids and the order of their fields
//! differ between producers and versions, so everything is found by name.

use super::cursor::{Cursor, Text};
use crate::model::FastMap;

/// How deep the metadata's elements, and the structs of a value, may nest. Real ones reach 5.
const MAX_DEPTH: usize = 16;

/// How a value is encoded. A number is a class's position in [`Schema::classes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Byte,
    /// Signed, and this many bits wide.
    Integer(u32),
    Char,
    Float,
    Double,
    String,
    /// A key in the pool of that class.
    Constant(usize),
    /// The fields of that class, one after another.
    Struct(usize),
    /// Of a class that the metadata does not describe.
    Unknown,
}

pub struct FieldType {
    pub name: String,
    pub value: Type,
    pub is_array: bool,
    /// Whether it is a length of time in ticks of the chunk's clock.
    pub is_ticks: bool,
}

impl FieldType {
    /// Whether it is stored as one varint.
    #[inline]
    pub fn is_number(&self) -> bool {
        matches!(self.value, Type::Integer(_) | Type::Constant(_)) && !self.is_array
    }
}

pub struct Class {
    pub name: String,
    pub is_event: bool,
    /// How a value of this class is encoded where it is not a key.
    pub value: Type,
    pub fields: Vec<FieldType>,
}

#[derive(Default)]
pub struct Schema {
    pub classes: Vec<Class>,
    positions: FastMap<u64, usize>,
}

impl Schema {
    /// `cursor` is at the record's table of strings.
    pub fn parse(mut cursor: Cursor) -> Option<Self> {
        let string = |cursor: &mut Cursor| match cursor.text()? {
            Text::Inline(text) => Some(text.into_owned()),
            Text::Null | Text::Pooled(_) => Some(String::new()),
        };
        let strings: Vec<String> =
            (0..cursor.count()?).map(|_| string(&mut cursor)).collect::<Option<_>>()?;
        let root = Element::parse(&mut cursor, &strings, 0)?;
        let elements: Vec<_> =
            root.children("metadata").flat_map(|metadata| metadata.children("class")).collect();
        let mut positions = FastMap::default();
        for (position, class) in elements.iter().enumerate() {
            class.get("id").parse().into_iter().for_each(|id| *positions.entry(id) = position);
        }
        let mut schema = Self { classes: Vec::new(), positions };
        schema.classes =
            elements.iter().enumerate().map(|(position, class)| class.as_class(position)).collect();
        for (position, class) in elements.iter().enumerate() {
            schema.classes[position].fields =
                class.children("field").map(|field| schema.field(field)).collect();
        }
        Some(schema)
    }

    /// Where the class with this id is among `classes`.
    #[inline]
    pub fn position(&self, id: u64) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub fn position_of_name(&self, name: &str) -> Option<usize> {
        self.classes.iter().position(|class| class.name == name)
    }

    /// Moves past a field, and returns it as a number if it is one. A key is a number, and so are the
    /// bits of a fraction as an `f64`. For anything else, returns the offset that it starts at.
    #[inline(always)]
    pub fn read(&self, field: &FieldType, cursor: &mut Cursor) -> Option<u64> {
        if field.is_number() { cursor.number() } else { self.read_any(field, cursor, 0) }
    }

    pub fn read_value(&self, value: Type, cursor: &mut Cursor, depth: usize) -> Option<u64> {
        let start = cursor.at as u64;
        match value {
            Type::Boolean | Type::Byte => cursor.byte().map(u64::from),
            Type::Integer(_) | Type::Char | Type::Constant(_) => cursor.number(),
            Type::Float => cursor.array().map(|bytes| f64::from(f32::from_be_bytes(bytes)).to_bits()),
            Type::Double => cursor.array().map(u64::from_be_bytes),
            Type::String => cursor.skip_text().map(|()| start),
            Type::Struct(class) if depth < MAX_DEPTH => {
                let mut fields = self.classes[class].fields.iter();
                fields.try_for_each(|field| self.read_any(field, cursor, depth + 1).map(drop))?;
                // Structs of no size could be nested into any amount of work.
                Some(start).filter(|&start| start < cursor.at as u64)
            }
            Type::Struct(_) | Type::Unknown => None,
        }
    }

    fn read_any(&self, field: &FieldType, cursor: &mut Cursor, depth: usize) -> Option<u64> {
        if !field.is_array {
            return self.read_value(field.value, cursor, depth);
        }
        let start = cursor.at as u64;
        (0..cursor.count()?).try_for_each(|_| self.read_value(field.value, cursor, depth).map(drop))?;
        Some(start)
    }

    fn field(&self, field: &Element) -> FieldType {
        let class_of = |element: &Element| self.position(element.get("class").parse().ok()?);
        let value = match class_of(field) {
            Some(class) if field.get("constantPool") == "true" => Type::Constant(class),
            Some(class) => self.classes[class].value,
            None => Type::Unknown,
        };
        let is_ticks = field.children("annotation").any(|annotation| {
            let is_timespan =
                class_of(annotation).is_some_and(|class| self.classes[class].name == "jdk.jfr.Timespan");
            is_timespan && annotation.get("value") == "TICKS"
        });
        FieldType { name: field.get("name").into(), value, is_array: field.get("dimension") == "1", is_ticks }
    }
}

/// A node of the metadata, which is a tree like XML's.
struct Element<'a> {
    name: &'a str,
    attributes: Vec<(&'a str, &'a str)>,
    children: Vec<Element<'a>>,
}

impl<'a> Element<'a> {
    fn parse(cursor: &mut Cursor, strings: &'a [String], depth: usize) -> Option<Self> {
        let string =
            |cursor: &mut Cursor| strings.get(usize::try_from(cursor.number()?).ok()?).map(String::as_str);
        let name = string(cursor).filter(|_| depth < MAX_DEPTH)?;
        let attributes = (0..cursor.count()?).map(|_| Some((string(cursor)?, string(cursor)?)));
        let attributes = attributes.collect::<Option<_>>()?;
        let children = (0..cursor.count()?).map(|_| Self::parse(cursor, strings, depth + 1));
        Some(Self { name, attributes, children: children.collect::<Option<_>>()? })
    }

    /// Empty if it has no such attribute.
    fn get(&self, wanted: &str) -> &'a str {
        self.attributes.iter().find(|(key, _)| *key == wanted).map_or("", |(_, value)| value)
    }

    fn children(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// Without its fields, which need all other classes to be known.
    fn as_class(&self, position: usize) -> Class {
        let value = match self.get("name") {
            "boolean" => Type::Boolean,
            "byte" => Type::Byte,
            "short" => Type::Integer(16),
            "int" => Type::Integer(32),
            "long" => Type::Integer(64),
            "char" => Type::Char,
            "float" => Type::Float,
            "double" => Type::Double,
            "java.lang.String" => Type::String,
            _ => Type::Struct(position),
        };
        let is_event = self.get("superType") == "jdk.jfr.Event";
        Class { name: self.get("name").into(), is_event, value, fields: Vec::new() }
    }
}
