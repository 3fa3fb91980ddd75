//! Sizes as people type them.

const MIN_MEMORY: u64 = 1 << 20;

/// `512M` and `512MiB` count in 1024s, `512MB` in 1000s, and a bare number is bytes.
pub fn bytes(typed: &str) -> Result<u64, String> {
    let parse = || {
        let typed = typed.trim().to_ascii_lowercase();
        let (number, unit) = typed.split_at(typed.find(char::is_alphabetic).unwrap_or(typed.len()));
        let power = unit.chars().next().and_then(|prefix| "kmgt".find(prefix));
        let scale = match (power, unit.get(power.map_or(0, |_| 1)..)?) {
            (None, "" | "b") => 1.0,
            (Some(power), "" | "i" | "ib") => 1024f64.powi(power as i32 + 1),
            (Some(power), "b") => 1000f64.powi(power as i32 + 1),
            _ => return None,
        };
        let bytes = number.trim().parse::<f64>().ok()? * scale;
        (1.0..1e18).contains(&bytes).then_some(bytes as u64)
    };
    parse().ok_or_else(|| "not a size; try 64M, 512MiB or 1.5G".into())
}

pub fn memory(typed: &str) -> Result<u64, String> {
    match bytes(typed)? {
        ..MIN_MEMORY => Err("too little to work in; give a unit, as in 64M".into()),
        enough => Ok(enough),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_binary_unless_they_say_otherwise() {
        let sizes = ["64M", "64 MiB", "64mb", "1.5G", "900", "2k"].map(|typed| bytes(typed).unwrap());
        assert_eq!(sizes, [64 << 20, 64 << 20, 64_000_000, 3 << 29, 900, 2048]);
        assert!(
            ["", "M", "-1G", "0", "1e3", "nan", "5é", "1kk", "9999999T"]
                .iter()
                .all(|typed| bytes(typed).is_err())
        );
        assert!(memory("150").is_err());
    }
}
