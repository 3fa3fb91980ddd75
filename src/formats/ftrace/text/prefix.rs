//! What stands before a line's own columns: a time from dmesg, a pod's name, `> `, a line number.

/// The kernel and trace-cmd pad a task's name, which has at most 15 bytes, to this width.
const NAME_WIDTH: usize = 16;
/// A longer prefix is still skipped before an event, but not before a header or a frame.
const MAX_PREFIX_BYTES: usize = 512;

/// Splits all that stands before `-pid` into the name of an instance, if there is one, and the task's.
#[inline]
pub fn instance_and_task(head: &[u8]) -> (&[u8], &[u8]) {
    if head.len() <= NAME_WIDTH && head.first() == Some(&b' ') {
        return (&[], head);
    }
    let (prefix, task) = head.split_at(task_start(head));
    (instance(prefix, head.len()).unwrap_or_default(), task)
}

fn task_start(head: &[u8]) -> usize {
    let column = head.len().saturating_sub(NAME_WIDTH);
    let padding = head[column..].windows(2).rposition(|pair| pair == b"  ").map(|at| column + at + 2);
    // A prefix may have padding of its own, as in `[  812.005000] ` and `web-1  | `.
    let is_within_prefix = |start: usize| {
        head[..start].trim_ascii_end().ends_with(b"[") || matches!(head[start..], [b'|' | b'>', b' ', ..])
    };
    if let Some(start) = padding.filter(|&start| !is_within_prefix(start)) {
        return start;
    }
    let is_full_column = matches!(head[column.saturating_sub(1)..], [b' ' | b':', b' ', ..]) && column > 0;
    let is_bare_name = head.len() < NAME_WIDTH && !matches!(head.first(), Some(b'[' | b'>' | b'0'..=b'9'));
    if is_full_column || is_bare_name {
        return column;
    }
    // The padding was lost, so the name is whatever follows the last word that looks like a prefix.
    prefix_ends(head)
        .filter(|&end| end < head.len() && (head[end] == b' ' || is_line_number(&head[..end])))
        .last()
        .unwrap_or(0)
}

fn is_line_number(prefix: &[u8]) -> bool {
    prefix.strip_suffix(b":").is_some_and(|digits| digits.iter().all(u8::is_ascii_digit))
}

/// trace-cmd prints `name: ` before the lines of an instance.
fn instance(prefix: &[u8], head_length: usize) -> Option<&[u8]> {
    let name = prefix.trim_ascii().strip_suffix(b":")?;
    let is_word = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
    // grep puts no space between a file's name and the line.
    let is_from_grep = prefix.trim_ascii_end().len() + NAME_WIDTH == head_length;
    (is_word && !name.first()?.is_ascii_digit() && !is_from_grep).then_some(name)
}

/// Each offset at which a prefix of the line may end: after a colon, after a word such as `[12.5]`, `>`
/// or `|`, or after a time of day.
pub fn prefix_ends(line: &[u8]) -> impl Iterator<Item = usize> {
    let mut word_start = 0;
    (1..=line.len().min(MAX_PREFIX_BYTES)).filter(move |&end| {
        let last = line[end - 1];
        if last.is_ascii_whitespace() {
            word_start = end;
            return false;
        }
        let word = &line[word_start..end];
        let is_time =
            || word[0].is_ascii_digit() && word.windows(2).any(|pair| matches!(pair, [b':', b'0'..=b'9']));
        last == b':'
            || (line.get(end).is_none_or(u8::is_ascii_whitespace) && (b"]>|".contains(&last) || is_time()))
    })
}
