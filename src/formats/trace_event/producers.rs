//! What particular producers mean by their spans. No code above the readers knows a producer.

use super::event::{Event, Id};
use super::json;
use crate::formats::native;
use crate::model::Kind;

/// clang and lld add up each name's time, and put each sum on a thread of its own. Here the sums share this
/// one, or a build of thousands of files would have half a million threads.
pub const SUMS_THREAD: Id = Id(i64::MAX);

/// Other spans that are shown but are not work, by how their category and their name start.
const ANNOTATIONS: [(&str, &str); 5] = [
    // PyTorch wraps the recording, copies labels from the CPU to the GPU, and shows there who waits for it.
    ("Trace", "PyTorch Profiler"),
    ("gpu_user_annotation", ""),
    ("cuda_sync", ""),
    // Bazel repeats the actions of its critical path.
    ("critical path component", ""),
    // tracedive's own export of any of these.
    ("annotation only", ""),
];

/// Names that say little, the dotted key of the argument that says more, and what that holds.
const GENERIC_NAMES: &[(&[&str], &str, Content)] = &[
    // clang
    (&["Source", "OptModule"], "detail", Content::Path),
    (&["ParseClass", "ParseTemplate", "ParseFunctionDefinition"], "detail", Content::Text),
    (&["InstantiateClass", "InstantiateFunction", "DebugType"], "detail", Content::Text),
    (&["CodeGen Function", "OptFunction", "RunPass", "RunLoopPass"], "detail", Content::Text),
    // tsc
    (&["createSourceFile", "bindSourceFile", "checkSourceFile", "transformNodes"], "path", Content::Path),
    (&["findSourceFile"], "fileName", Content::Path),
    (&["emitJsFileOrBundle"], "jsFilePath", Content::Path),
    (&["emitDeclarationFileOrBundle"], "declarationFilePath", Content::Path),
    // CMake
    (&["include", "add_subdirectory"], "functionArgs", Content::Path),
    (&["find_package"], "functionArgs", Content::Text),
    // Node.js
    (&["open", "stat", "lstat", "scandir", "mkdir", "unlink"], "path", Content::Path),
    (&["http.server.request"], "data.url", Content::Text),
    (&["http.client.request"], "data.path", Content::Text),
    (&["lookup"], "hostname", Content::Text),
    // Chrome
    (&["FunctionCall"], "data.functionName", Content::Text),
    (&["EventDispatch"], "data.type", Content::Text),
    (&["EvaluateScript", "v8.compile"], "data.url", Content::Path),
    (&["ThreadControllerImpl::RunTask", "MessageLoop::RunTask"], "src_func", Content::Text),
];

/// Files that go by their folder too, since many folders have one.
const COMMON_FILE_NAMES: [&str; 2] = ["index.", "CMakeLists."];

#[derive(Clone, Copy)]
enum Content {
    /// Shown without its folders.
    Path,
    /// Demangled if it is a symbol.
    Text,
}

#[inline(always)]
pub fn is_sum(event: &Event) -> bool {
    event.name.starts_with(b"Total ") && event.phase == b'X' && json::member(event.args, "avg ms").is_some()
}

/// The kind of an `X` event's span.
#[inline(always)]
pub fn kind_of(event: &Event) -> Kind {
    let is_listed = |(category, name): &(&str, &str)| {
        event.categories.starts_with(category.as_bytes()) && event.name.starts_with(name.as_bytes())
    };
    if event.tid == SUMS_THREAD || ANNOTATIONS.iter().any(is_listed) { Kind::Annotation } else { Kind::Span }
}

pub fn is_generic(name: &str) -> bool {
    GENERIC_NAMES.iter().any(|(names, ..)| names.contains(&name))
}

/// What tells a span of this name from the others, if this event of it says.
pub fn telling_argument(name: &str, event: &Event) -> Option<String> {
    let (_, key, content) = GENERIC_NAMES.iter().find(|(names, ..)| names.contains(&name))?;
    let value = key.split('.').try_fold(event.args, json::member).filter(|value| value.starts_with(b"\""))?;
    let text = json::text(json::unquoted(value));
    Some(match content {
        Content::Path => file_name(&text).into(),
        Content::Text => native::demangle(&text).into(),
    })
}

fn file_name(path: &str) -> &str {
    let path = path.trim_end_matches(['/', '\\']);
    let mut starts = path.rmatch_indices(['/', '\\']).map(|(slash, _)| slash + 1);
    let name = &path[starts.next().unwrap_or(0)..];
    let is_common = COMMON_FILE_NAMES.iter().any(|common| name.starts_with(common));
    if is_common { &path[starts.next().unwrap_or(0)..] } else { name }
}
