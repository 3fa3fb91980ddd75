//! Reading a line of the kernel's text from left to right.

use super::event::MAX_CPUS;
use super::marker::number;

/// The part of a line that is still to be read.
pub struct Scanner<'a>(pub &'a [u8]);

impl<'a> Scanner<'a> {
    #[inline]
    pub fn take(&mut self, text: &[u8]) -> Option<()> {
        self.0 = self.0.strip_prefix(text)?;
        Some(())
    }

    #[inline]
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) =
            self.0.split_at(self.0.iter().position(|&byte| !wanted(byte)).unwrap_or(self.0.len()));
        taken
    }

    /// Skips one or more spaces.
    #[inline]
    pub fn spaces(&mut self) -> Option<()> {
        (!self.take_while(|byte| byte == b' ' || byte == b'\t').is_empty()).then_some(())
    }

    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        number(self.take_while(|byte| byte.is_ascii_digit()))
    }

    /// A decimal number, or a hexadecimal one after `0x`.
    #[inline]
    pub fn integer<T: TryFrom<u64>>(&mut self) -> Option<T> {
        if self.take(b"0x").is_none() {
            return self.number();
        }
        let digits = str::from_utf8(self.take_while(|byte| byte.is_ascii_hexdigit())).ok()?;
        u64::from_str_radix(digits, 16).ok()?.try_into().ok()
    }

    #[inline]
    pub fn cpu(&mut self) -> Option<u16> {
        self.number().filter(|&cpu| cpu < MAX_CPUS)
    }

    /// Reads the TGID column, `(  123) ` or `(-----) `, if it comes next. The outer `None` means that it is malformed.
    #[inline]
    pub fn process(&mut self) -> Option<Option<u32>> {
        if self.take(b"(").is_none() {
            return Some(None);
        }
        let _ = self.spaces();
        let process = self.number();
        self.take_while(|byte| byte == b'-');
        self.take(b")")?;
        self.spaces().map(|()| process)
    }

    /// Reads `1.5` or `1,5` as that times ten to the `places`, with true. A number without a
    /// point is returned as it is, with false.
    #[inline]
    pub fn decimal(&mut self, places: usize) -> Option<(u64, bool)> {
        let whole: u64 = self.number()?;
        if self.take(b".").or_else(|| self.take(b",")).is_none() {
            return Some((whole, false));
        }
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let digits = &digits[..digits.len().min(places)];
        let fraction = number::<u64>(digits)? * 10u64.pow((places - digits.len()) as u32);
        Some((whole.checked_mul(10u64.pow(places as u32))?.checked_add(fraction)?, true))
    }
}
