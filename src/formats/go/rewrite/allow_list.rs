//! What is public in a trace, because it comes from Go itself.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// Each package of the standard library, with the first release that has it. In the file, the packages
/// after `1.N` came with that release, or were internal to some.
static PACKAGES: LazyLock<FxHashMap<&str, u32>> = LazyLock::new(|| {
    let (mut packages, mut since) = (FxHashMap::default(), 0);
    for word in include_str!("packages.txt").split_whitespace() {
        match word.strip_prefix("1.").and_then(|release| release.parse().ok()) {
            Some(release) => since = release,
            None => drop(packages.insert(word, since)),
        }
    }
    packages
});

/// Why a goroutine blocks or stops, why the world stops, and the labels of the collector's workers.
pub const RUNTIME_TEXTS: &[&str] = &[
    "unspecified",
    "forever",
    "network",
    "select",
    "sync.(*Cond).Wait",
    "sync",
    "chan send",
    "chan receive",
    "GC mark assist wait for work",
    "GC background sweeper wait",
    "system goroutine wait",
    "preempted",
    "wait for debug call",
    "wait until GC ends",
    "sleep",
    "GC weak to strong wait",
    "synctest",
    "runtime.Gosched",
    "unknown",
    "GC mark termination",
    "GC sweep termination",
    "write heap dump",
    "goroutine profile",
    "goroutine profile cleanup",
    "all goroutines stack trace",
    "read mem stats",
    "AllThreadsSyscall",
    "GOMAXPROCS",
    "start trace",
    "stop trace",
    "GC (dedicated)",
    "GC (fractional)",
    "GC (idle)",
];

pub fn runtime_text(text: &[u8]) -> Option<&'static str> {
    RUNTIME_TEXTS.iter().copied().find(|known| known.as_bytes() == text)
}

/// The standard library of the toolchain that built the traced program.
pub struct StandardLibrary {
    /// The oldest release that writes this version of the format.
    release: u32,
    /// For each folder that may be the root, how many of the runtime's frames lie under it.
    votes: BTreeMap<String, u64>,
    /// `GOROOT/src/`, or the empty string for a program that was built with `-trimpath`.
    root: Option<String>,
}

impl StandardLibrary {
    pub fn new(release: u32) -> Self {
        Self { release, votes: BTreeMap::new(), root: None }
    }

    /// Takes note of a frame. The root is the folder that most of the runtime's own frames lie under.
    pub fn learn(&mut self, function: &[u8], file: &[u8]) {
        let (Ok(function), Ok(file)) = (str::from_utf8(function), str::from_utf8(file)) else { return };
        let Some((package @ ("runtime" | "runtime/trace"), _)) = function.split_once('.') else { return };
        let root = file.rsplit_once('/').and_then(|(folder, _)| folder.strip_suffix(package));
        let Some(root) = root.filter(|root| root.is_empty() || root.ends_with("/src/")) else { return };
        let leading = self.root.as_ref().map_or(0, |root| self.votes[root]);
        let votes = self.votes.entry(root.into()).or_default();
        *votes += 1;
        if *votes > leading {
            self.root = Some(root.into());
        }
    }

    /// If the frame is the library's, returns its function without type arguments and its file without the
    /// root.
    pub fn frame<'a>(&self, function: &[u8], file: &'a [u8]) -> Option<(String, &'a str)> {
        let file = str::from_utf8(file).ok()?.strip_prefix(self.root.as_ref()?)?;
        let (folder, name) = file.rsplit_once('/').filter(|(folder, _)| self.has(folder))?;
        let (_, extension) = name.split_once('.').filter(|(stem, _)| is_identifier(stem))?;
        let function = without_type_arguments(str::from_utf8(function).ok()?)?;
        let is_public = match (function.split_once('.'), extension) {
            (Some((package, names)), "go" | "s") => {
                // The runtime defines some functions for other packages, and the reverse.
                let is_home =
                    folder == package || matches!(folder.split('/').next(), Some("runtime" | "internal"));
                self.has(package) && is_home && is_one_function(names)
            }
            (None, "s") => is_identifier(&function),
            _ => false,
        };
        is_public.then_some((function, file))
    }

    /// Whether the package is the library's. After `-trimpath`, a module of the user's could have the name
    /// of a package from a later release, so those do not count.
    fn has(&self, package: &str) -> bool {
        let is_trimmed = self.root.as_ref().is_none_or(String::is_empty);
        PACKAGES.get(package).is_some_and(|&since| since <= self.release || !is_trimmed)
    }
}

fn is_identifier(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn without_type_arguments(function: &str) -> Option<String> {
    let Some((before, rest)) = function.split_once('[') else { return Some(function.into()) };
    Some(format!("{before}[...]{}", rest.rsplit_once(']')?.1))
}

/// Whether `names` are of one function or method, or of a closure in one. A closure's name lists each
/// function that it was inlined through, so the middle of a longer chain could be the user's.
fn is_one_function(names: &str) -> bool {
    let is_closure = |name: &str| {
        matches!(
            name.trim_end_matches(|last: char| last.is_ascii_digit()),
            "" | "func" | "gowrap" | "deferwrap" | "range"
        )
    };
    let names = names.replace("[...]", "").replace("(*", "").replace(')', "");
    let named = || names.split(['.', '-']).filter(|name| !is_closure(name));
    named().count() <= 2 && named().all(is_identifier)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(root: &str, release: u32, function: &str, file: &str) -> Option<String> {
        let mut library = StandardLibrary::new(release);
        library.learn(b"runtime.hook", b"/home/me/src/runtime/hook.go");
        for _ in 0..2 {
            library.learn(b"runtime.gopark", format!("{root}runtime/proc.go").as_bytes());
        }
        library
            .frame(function.as_bytes(), file.as_bytes())
            .map(|(function, file)| format!("{function} {file}"))
    }

    #[test]
    fn the_library_is_kept_without_its_root_and_type_arguments() {
        for (function, file, name) in [
            ("net/http.(*conn).serve.func1", "net/http/server.go", None),
            ("sync.runtime_Semacquire", "runtime/sema.go", None),
            ("aeshashbody", "runtime/asm_amd64.s", None),
            (
                "slices.Sort[[]corp/pay.Card,go.shape.int].func2",
                "slices/sort.go",
                Some("slices.Sort[...].func2"),
            ),
            (
                "sync/atomic.(*Pointer[main.Key]).Load",
                "sync/atomic/type.go",
                Some("sync/atomic.(*Pointer[...]).Load"),
            ),
        ] {
            for root in ["/home/me/go/src/", ""] {
                let expected = format!("{} {file}", name.unwrap_or(function));
                assert_eq!(kept(root, 22, function, &format!("{root}{file}")), Some(expected));
            }
        }
    }

    #[test]
    fn what_only_looks_like_the_library_is_not_kept() {
        for (root, function, file) in [
            ("/go/src/", "payroll.Run", "/go/src/payroll/run.go"),
            ("/go/src/", "log/audit.Write", "/go/src/log/audit/write.go"),
            ("/go/src/", "runtime.hook", "/home/me/src/runtime/hook.go"),
            ("/go/src/", "unique.Payroll", "/home/me/src/unique/payroll.go"),
            ("/go/src/", "main.Pay.OnceFunc.func1", "/go/src/sync/oncefunc.go"),
            ("/go/src/", "net/http.serve.Payroll.StripPrefix.func1", "/go/src/net/http/server.go"),
            ("/go/src/", "type:.eq.main.Card", "<autogenerated>"),
            ("/go/src/", "slices.Sort[main.Card", "/go/src/slices/sort.go"),
            ("/go/src/", "os.Open secret text", "/go/src/os/file.go"),
            ("/go/src/", "os.Open", "/go/src/os/secret text.go"),
            ("", "unique.Payroll", "unique/payroll.go"),
            ("", "log.Payroll", "log@v1.2.0/payroll.go"),
        ] {
            assert_eq!(kept(root, 22, function, file), None, "{function}");
        }
        assert!(kept("", 23, "unique.Make[...]", "unique/handle.go").is_some());
    }
}
