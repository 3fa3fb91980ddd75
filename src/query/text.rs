//! Matching typed text against text from a trace.

/// Text to find in other text, in any case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Needle(String);

impl Needle {
    pub fn new(typed: &str) -> Self {
        Self(typed.to_lowercase())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.is_empty() || text.to_lowercase().contains(&self.0)
    }

    pub fn is_all_of(&self, text: &str) -> bool {
        text.to_lowercase() == self.0
    }
}

/// Whether `pattern` is the whole of `text`, where `*` stands for anything. It never backtracks.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let Some((first, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_anything() {
        let matching =
            [("a", "a"), ("*", ""), ("a*", "ab"), ("*/x.h", "/usr/x.h"), ("a*b*c", "abbc"), ("a**a", "aa")];
        assert!(matching.iter().all(|(pattern, text)| glob_matches(pattern, text)));
        let others = [("a", "ab"), ("a*a", "a"), ("*b*b*", "ab"), ("a*", "Ab")];
        assert!(!others.iter().any(|(pattern, text)| glob_matches(pattern, text)));
    }
}
