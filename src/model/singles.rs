//! The spans whose names occur only once, in half of their size. A trace with a million names has mostly such.

use super::{Key, Kind, Label, Nanos, PositionIndex, Span};

/// One long vector would leave as much again behind as it grew.
const CHUNK_SPANS: usize = 2048;
/// The `end_step` of a span whose `end_value` is zero.
const NO_END_VALUE: i32 = i32::MIN;
/// The `shape` of a span that has been taken out.
const TAKEN: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Single {
    start: Nanos,
    value: u64,
    duration: u32,
    /// From `value` to `end_value`.
    end_step: i32,
    label: Label,
    /// Where its other fields are in `Singles::shapes`.
    shape: u32,
}

/// At most one span for each label.
#[derive(Clone, Debug, Default)]
pub struct Singles {
    /// All but the last are full.
    chunks: Vec<Vec<Single>>,
    inserted: usize,
    taken: usize,
    /// By label, one more than the position of its span, or zero.
    positions: Vec<u32>,
    /// Spans without times, values or label. Many spans share each.
    shapes: Vec<Span>,
    shape_positions: PositionIndex,
    /// Bit `kind as u32` is set for the kind of each shape.
    kinds: u32,
}

impl Singles {
    /// Returns false, and changes nothing, if the label has had a span or this one does not fit.
    pub fn try_insert(&mut self, span: &Span) -> bool {
        let Span { start, value, end_value, label, .. } = *span;
        let step =
            i32::try_from(end_value.wrapping_sub(value) as i64).ok().filter(|&step| step != NO_END_VALUE);
        let end_step = if end_value == 0 { Some(NO_END_VALUE) } else { step };
        let (Ok(duration), Some(end_step), None) =
            (u32::try_from(span.duration()), end_step, self.position(label))
        else {
            return false;
        };
        let shape = Span { start: 0, end: 0, value: 0, end_value: 0, label: Label::NONE, ..*span };
        let shape = self.shape_positions.find(&shape, |at| &self.shapes[at]).unwrap_or_else(|| {
            self.kinds |= 1 << shape.kind as u32;
            self.shapes.push(shape);
            self.shape_positions.push(|at| &self.shapes[at])
        });
        if self.inserted.is_multiple_of(CHUNK_SPANS) {
            self.chunks.push(Vec::with_capacity(CHUNK_SPANS));
        }
        self.chunks[self.inserted / CHUNK_SPANS].push(Single {
            start,
            value,
            duration,
            end_step,
            label,
            shape: shape as u32,
        });
        self.inserted += 1;
        self.positions.resize(self.positions.len().max(label.0 as usize + 1), 0);
        self.positions[label.0 as usize] = self.inserted as u32;
        true
    }

    pub fn get(&self, key: Key) -> Option<Span> {
        let position = self.position(key.label)?;
        self.unpack(&self.chunks[position / CHUNK_SPANS][position % CHUNK_SPANS])
            .filter(|span| Key::of(span) == key)
    }

    pub fn take(&mut self, key: Key) -> Option<Span> {
        let (span, position) = (self.get(key)?, self.position(key.label)?);
        self.chunks[position / CHUNK_SPANS][position % CHUNK_SPANS].shape = TAKEN;
        self.taken += 1;
        Some(span)
    }

    pub fn count(&self) -> usize {
        self.inserted - self.taken
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        self.inserted * size_of::<Single>() + size_of_val(&self.positions[..]) + size_of_val(&self.shapes[..])
    }

    /// Those of the `wanted` kinds.
    pub fn iter<W: Fn(Kind) -> bool>(&self, wanted: W) -> impl Iterator<Item = Span> + use<'_, W> {
        let wanted = Kind::ALL.into_iter().filter(|&kind| wanted(kind));
        let kinds = self.kinds & wanted.fold(0, |kinds, kind| kinds | 1 << kind as u32);
        let chunks = if kinds == 0 { &[] } else { &self.chunks[..] };
        let spans = chunks.iter().flatten().filter_map(|single| self.unpack(single));
        spans.filter(move |span| kinds & 1 << span.kind as u32 != 0)
    }

    fn position(&self, label: Label) -> Option<usize> {
        (*self.positions.get(label.0 as usize)? as usize).checked_sub(1)
    }

    #[inline]
    fn unpack(&self, &Single { start, value, duration, end_step, label, shape }: &Single) -> Option<Span> {
        let end_value = if end_step == NO_END_VALUE { 0 } else { value.wrapping_add_signed(end_step.into()) };
        let end = start + Nanos::from(duration);
        Some(Span { start, end, value, end_value, label, ..*self.shapes.get(shape as usize)? })
    }
}
