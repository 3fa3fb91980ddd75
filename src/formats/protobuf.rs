//! Walks the fields of a protocol buffer in place, without a schema and without allocating.

use crate::model::unrolled;

/// One field of a message. The default stands for an absent one, and reads as zero or as empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Field<'a> {
    pub number: u32,
    /// Whether it is a text, a message or a packed list, and so has `bytes` in place of a `value`.
    pub has_length: bool,
    pub value: u64,
    pub bytes: &'a [u8],
}

impl<'a> Field<'a> {
    #[inline]
    pub fn is_present(&self) -> bool {
        self.number != 0
    }

    #[inline]
    pub fn optional(&self) -> Option<u64> {
        self.is_present().then_some(self.value)
    }

    #[inline]
    pub fn double(&self) -> f64 {
        f64::from_bits(self.value)
    }

    /// The numbers of a repeated field of varints, packed or not.
    #[inline]
    pub fn varints(self) -> impl Iterator<Item = u64> + use<'a> {
        self.unpacked().chain(Varints(self.bytes))
    }

    /// The same for a field of eight-byte numbers.
    #[inline]
    pub fn fixed64s(self) -> impl Iterator<Item = u64> + use<'a> {
        self.unpacked().chain(self.bytes.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)))
    }

    #[inline]
    fn unpacked(&self) -> std::option::IntoIter<u64> {
        self.optional().filter(|_| !self.has_length).into_iter()
    }
}

/// The fields of a message, up to its end or to the first that is malformed.
#[derive(Clone, Debug)]
pub struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    /// After the last field: whether the message ended there.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        let mut rest = self.0;
        let key = take_varint(&mut rest)?;
        let number = u32::try_from(key >> 3).ok().filter(|&number| number != 0)?;
        // A `match` on the wire type would be a jump through a table, which is far slower than these tests.
        let (has_length, is_fixed) = (key & 2 != 0, key & 5 != 0);
        let (value, bytes) = if is_fixed {
            (take_fixed(key & 7, &mut rest)?, &[][..])
        } else if has_length {
            (0, take_bytes(&mut rest)?)
        } else {
            (take_varint(&mut rest)?, &[][..])
        };
        self.0 = rest;
        Some(Field { number, has_length, value, bytes })
    }
}

/// The numbers of a packed list.
#[derive(Clone, Debug)]
pub struct Varints<'a>(pub &'a [u8]);

impl Iterator for Varints<'_> {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        take_varint(&mut self.0)
    }
}

/// The fields that have these numbers. Of a repeated one, the last.
#[inline(always)]
pub fn pick<const N: usize>(message: &[u8], numbers: [u32; N]) -> [Field<'_>; N] {
    const { assert!(N <= 8) };
    let mut picked = [Field::default(); N];
    for field in Fields(message) {
        unrolled!(for position in [0, 1, 2, 3, 4, 5, 6, 7] {
            if numbers.get(position) == Some(&field.number) {
                picked[position] = field;
            }
        });
    }
    picked
}

/// The field that has this number, or the last if it repeats.
#[inline(always)]
pub fn get(message: &[u8], number: u32) -> Field<'_> {
    pick(message, [number])[0]
}

/// Every field that has this number.
#[inline]
pub fn repeated(message: &[u8], number: u32) -> impl Iterator<Item = Field<'_>> {
    Fields(message).filter(move |field| field.number == number)
}

#[inline(always)]
fn take_fixed(wire_type: u64, rest: &mut &[u8]) -> Option<u64> {
    match wire_type {
        1 => Some(u64::from_le_bytes(*rest.split_off(..8)?.first_chunk()?)),
        5 => Some(u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?).into()),
        _ => None,
    }
}

/// Takes a length, and then that many bytes.
#[inline(always)]
pub fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    // Perfetto pads the length of a nested message to four bytes, and most of its messages are short.
    if let [short @ 0x80..=0xff, 0x80, 0x80, 0, after @ ..] = *rest {
        *rest = after;
        return rest.split_off(..usize::from(short & 0x7f));
    }
    let length = usize::try_from(take_varint(rest)?).ok()?;
    rest.split_off(..length)
}

/// Times take seven or eight bytes and padded lengths four, so those are decoded a word at a time.
#[inline(always)]
pub fn take_varint(rest: &mut &[u8]) -> Option<u64> {
    let (&first, after) = rest.split_first()?;
    if first < 0x80 {
        *rest = after;
        return Some(first.into());
    }
    if let Some((value, length)) = super::varint::read_word(rest) {
        *rest = &rest[length..];
        return Some(value);
    }
    let mut length = 0;
    let value = super::varint::read(rest, &mut length).ok()?;
    *rest = &rest[length..];
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_of_every_length_are_read_with_and_without_bytes_after_them() {
        for value in (0..64).flat_map(|bits| [1 << bits, u64::MAX >> bits, 0x5a5a_c3c3_9696_f00f >> bits]) {
            for after in [&[][..], &[0xff; 9]] {
                let mut bytes = Vec::new();
                prost::encoding::encode_varint(value, &mut bytes);
                bytes.extend(after);
                let mut rest = &bytes[..];
                assert_eq!((take_varint(&mut rest), rest), (Some(value), after));
            }
        }
        assert_eq!(take_varint(&mut &b"\x8b\x80\x80\x00 padded"[..]), Some(11));
    }

    #[test]
    fn a_padded_length_takes_the_same_bytes_as_a_plain_one() {
        let text = Vec::from_iter((0..200).map(|n| n as u8));
        for length in 0..300 {
            let padded = [&[length as u8 | 0x80, (length >> 7) as u8 | 0x80, 0x80, 0], &text[..]].concat();
            assert_eq!(take_bytes(&mut &padded[..]), text.get(..length));
        }
    }

    #[test]
    fn a_malformed_field_ends_the_walk_unfinished() {
        let mut fields = Fields(b"\x08\x05\x12\x02\x07\x09\x1a\x04ab");
        let numbers: Vec<u64> = fields.by_ref().flat_map(Field::varints).collect();
        assert_eq!((numbers, fields.is_finished()), (vec![5, 7, 9], false));
    }
}
