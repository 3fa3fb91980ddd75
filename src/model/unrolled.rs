//! Loops that are written out at compile time.

/// Runs `body` once for each value. The static binary is built for size, so the compiler unrolls no loop in
/// it, and the decoders take half as long again without this.
macro_rules! unrolled {
    (for $name:ident in [$($value:literal),*] $body:block) => {
        $({
            let $name: usize = $value;
            $body
        })*
    };
}

pub(crate) use unrolled;
