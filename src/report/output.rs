//! Buffered output that suits the terminal, if it goes to one.

use std::io::{self, BufWriter, Write};

use super::ansi::escape_sequence;
use super::look::{Colors, Look};
use super::table::Table;
use super::text::{LongWords, Text};
use super::{json, theme};

/// Prose is wrapped to this at most, however wide the terminal.
const READABLE_WIDTH: usize = 110;

/// Where a command prints. Call `flush` at the end, or a failed write goes unseen.
pub struct Output {
    writer: BufWriter<Box<dyn Write>>,
    look: Look,
    /// `None` when it is no terminal, so that nothing is wrapped or shortened for a script.
    width: Option<usize>,
}

impl Output {
    pub fn new(writer: impl Write + 'static, look: Look, width: Option<usize>) -> Self {
        Self { writer: BufWriter::with_capacity(64 << 10, Box::new(writer)), look, width }
    }

    pub fn width(&self) -> Option<usize> {
        self.width
    }

    /// One line, made printable.
    pub fn line(&mut self, text: impl Into<Text>) -> io::Result<()> {
        let text = text.into().printable(self.look.ascii);
        self.write_line(&text)
    }

    pub fn blank(&mut self) -> io::Result<()> {
        self.writer.write_all(b"\n")
    }

    pub fn heading(&mut self, title: &str) -> io::Result<()> {
        self.line(Text::styled(title, theme::ACCENT))
    }

    /// `lead`, then `text` wrapped to the terminal, with its later lines hanging under its first.
    pub fn paragraph(&mut self, lead: impl Into<Text>, text: impl Into<Text>) -> io::Result<()> {
        let mut lead = lead.into().printable(self.look.ascii);
        let indent = lead.width();
        let room = self.width.map_or(usize::MAX, |width| width.min(READABLE_WIDTH).saturating_sub(indent));
        for line in text.into().printable(self.look.ascii).wrapped(room, LongWords::Keep) {
            self.write_line(&std::mem::replace(&mut lead, " ".repeat(indent).into()).then(line))?;
        }
        Ok(())
    }

    /// A sentence, if there is one, on why the figures may mislead.
    pub fn caveat(&mut self, sentence: Option<String>) -> io::Result<()> {
        sentence.map_or(Ok(()), |sentence| self.paragraph("", Text::styled(sentence, theme::WARNING)))
    }

    pub fn table(&mut self, table: Table) -> io::Result<()> {
        table.lines(self.look.ascii, self.width).try_for_each(|line| self.write_line(&line))
    }

    /// One line of JSON, in which nothing that a terminal would act on stands unescaped.
    pub fn json(&mut self, value: &impl serde::Serialize) -> io::Result<()> {
        json::write(&mut self.writer, value, self.look.ascii)?;
        self.blank()
    }

    fn write_line(&mut self, printable: &Text) -> io::Result<()> {
        for (piece, style) in printable.pieces() {
            match escape_sequence(*style, self.look.colors) {
                Some(sequence) if self.look.colors != Colors::None => {
                    write!(self.writer, "{sequence}{piece}{}", anstyle::Reset)?
                }
                _ => self.writer.write_all(piece.as_bytes())?,
            }
        }
        self.blank()
    }
}

/// Bytes as they are, for formats with their own escaping.
impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
