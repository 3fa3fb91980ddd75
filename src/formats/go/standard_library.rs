//! Telling the user's code from Go's own, and from its dependencies, by a function's name and file.

use crate::model::FrameRole;

/// The first element of every import path in the standard library.
const ROOTS: &[&str] = &[
    "archive",
    "bufio",
    "bytes",
    "cmp",
    "compress",
    "container",
    "context",
    "crypto",
    "database",
    "debug",
    "embed",
    "encoding",
    "errors",
    "expvar",
    "flag",
    "fmt",
    "go",
    "hash",
    "html",
    "image",
    "index",
    "internal",
    "io",
    "iter",
    "log",
    "maps",
    "math",
    "mime",
    "net",
    "os",
    "path",
    "plugin",
    "reflect",
    "regexp",
    "runtime",
    "simd",
    "slices",
    "sort",
    "strconv",
    "strings",
    "structs",
    "sync",
    "syscall",
    "testing",
    "text",
    "time",
    "unicode",
    "unique",
    "unsafe",
    "vendor",
    "weak",
];

pub fn frame_role(function: &str, file: &str) -> FrameRole {
    let name = function.split('[').next().unwrap_or(function);
    // A module's path starts with a host, which has a dot of its own: `go.uber.org/zap.New`.
    let root = match (name.split_once('/'), name.split_once('.')) {
        (Some((root, _)), _) | (None, Some((root, _))) => root,
        // Assembly routines such as `gogo` have no package.
        (None, None) => return FrameRole::Runtime,
    };
    // Stacks differ in these frames according to how they were taken.
    let is_plumbing = root == "internal" || name.starts_with("sync.runtime_");
    if root == "runtime" || root.starts_with("type:") || is_plumbing {
        FrameRole::Runtime
    } else if ROOTS.binary_search(&root).is_ok() {
        FrameRole::StandardLibrary
    } else if root != "main"
        && (file.contains("@v") || file.contains("/vendor/") || file.starts_with("vendor/"))
    {
        FrameRole::Dependency
    } else {
        FrameRole::Own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modules_named_like_the_standard_library_are_the_users() {
        assert!(ROOTS.is_sorted());
        for function in
            ["main.serve", "go.uber.org/zap.New", "shop/net.Dial", "main.Map[go.shape.*net/http.Request]"]
        {
            assert!(frame_role(function, "").is_user_code(), "{function}");
        }
        for function in
            ["runtime.gopark", "net/http.(*conn).serve", "slices.Sort[go.shape.[]a.b/c.D]", "gogo", ""]
        {
            assert!(!frame_role(function, "").is_user_code(), "{function}");
        }
    }
}
