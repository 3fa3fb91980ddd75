//! What the frames of compiled code mean: their readable names, and whose code they are.

use std::borrow::Cow;

use cpp_demangle::DemangleOptions;

use crate::model::FrameRole;

/// Longer names are left as they are. A demangled name can be far longer than its source.
const MAX_MANGLED_BYTES: usize = 4096;
const MAX_DEMANGLED_BYTES: usize = 16 << 10;

/// The files of the C library and of the languages' runtimes, up to the `.so` or `-2.31.so`.
const STANDARD_LIBRARIES: &[&str] = &[
    "ld",
    "libc",
    "libm",
    "libdl",
    "librt",
    "libpthread",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libstd",
    "libjvm",
];
const LIBRARY_FOLDERS: &[&str] =
    &["/lib", "/usr/lib", "/usr/local/lib", "/nix/store/", "/system/", "/apex/", "/vendor/"];
const STANDARD_SOURCES: &[&str] = &["/rustc/", "/include/c++/", "/sysdeps/"];
const DEPENDENCY_SOURCES: &[&str] = &["/.cargo/registry/", "/.cargo/git/", "/pkg/mod/", "/usr/include/"];
/// How the names of a standard library start when it is linked into the program.
const STANDARD_FUNCTIONS: &[&str] = &[
    "std::", "core::", "alloc::", "__", "_IO_", "_int_", "_dl_", "pthread_", "runtime.", "java.", "jdk.",
    "Ljava/", "Ljdk/",
];
const STANDARD_ENTRIES: &[&str] = &[
    "_start",
    "start_thread",
    "clone",
    "clone3",
    "syscall",
    "malloc",
    "free",
    "memcpy",
    "memmove",
    "memset",
];

/// The name as its language writes it, without parameters or Rust's hash. Other names stay as they are.
pub fn demangle(name: &str) -> Cow<'_, str> {
    let rust = || Some(format!("{:#}", rustc_demangle::try_demangle(name).ok()?));
    let cpp = || {
        let mut text = BoundedText::default();
        let options = DemangleOptions::new().no_params().no_return_type();
        cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut text, &options).ok()?;
        Some(text.0)
    };
    let is_mangled = name.len() <= MAX_MANGLED_BYTES && (name.starts_with("_Z") || name.starts_with("_R"));
    is_mangled.then(|| rust().or_else(cpp)).flatten().map_or(name.into(), Cow::Owned)
}

#[derive(Default)]
struct BoundedText(String);

impl std::fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// What to call code that has no symbol: `libc.so.6+0x891f5`.
pub fn file_offset_name(path: &str, offset: u64) -> String {
    format!("{}+{offset:#x}", base_name(path))
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Whose code a function is, by its demangled name, the program or library that holds it, and its
/// source file. Any of them may be empty.
pub fn frame_role(function: &str, library: &str, source: &str) -> FrameRole {
    let (name, function) = (base_name(library), function.trim_start_matches(['<', '&']));
    let is_shared = name.contains(".so");
    let stem = name.split(['.', '-']).next().unwrap_or_default();
    let is_in = |folders: &[&str]| folders.iter().any(|folder| source.contains(folder));
    if is_kernel(library) {
        FrameRole::Runtime
    } else if (is_shared && STANDARD_LIBRARIES.contains(&stem))
        || name == "[vdso]"
        || STANDARD_FUNCTIONS.iter().any(|prefix| function.starts_with(prefix))
        || STANDARD_ENTRIES.contains(&function)
        || is_in(STANDARD_SOURCES)
    {
        FrameRole::StandardLibrary
    } else if (is_shared && LIBRARY_FOLDERS.iter().any(|folder| library.starts_with(folder)))
        || is_in(DEPENDENCY_SOURCES)
    {
        FrameRole::Dependency
    } else {
        FrameRole::Own
    }
}

/// Whether a path is the kernel's image or one of its modules.
fn is_kernel(path: &str) -> bool {
    let name = base_name(path);
    let is_module = name.split('.').skip(1).any(|extension| extension == "ko");
    is_module || name.starts_with("[kernel") || name.starts_with("[guest") || name.starts_with("vmlinux")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_demangled_without_parameters_or_hashes() {
        let names = [
            "_ZN4shop5Order5priceEid",
            "_ZN4shop5price17h0123456789abcdefE",
            "_RNvCs1_4shop5price",
            "_Zx",
            "main",
        ];
        assert_eq!(names.map(demangle), ["shop::Order::price", "shop::price", "shop::price", "_Zx", "main"]);
    }

    #[test]
    fn a_frame_is_the_programs_own_unless_something_says_otherwise() {
        use FrameRole::*;
        let cases = [
            ("price", "/usr/lib/postgresql/bin/postgres", "", Own),
            ("price", "/opt/shop/libcart.so.1", "", Own),
            ("deflate", "/usr/lib/libz.so.1", "", Dependency),
            ("serde::de", "/srv/shop", "/home/a/.cargo/registry/src/de.rs", Dependency),
            ("write", "/opt/sysroot/libc-2.31.so", "", StandardLibrary),
            ("<std::fs::File as std::io::Read>::read", "/srv/shop", "", StandardLibrary),
            ("ext4_sync_file", "/lib/modules/6.1/ext4.ko.xz", "", Runtime),
        ];
        for (function, library, source, role) in cases {
            assert_eq!(frame_role(function, library, source), role, "{function} in {library}");
        }
    }
}
