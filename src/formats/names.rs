//! What the names of well-known functions and spans mean, whichever format recorded them.
//!
//! A Java method may come from an Android trace or a flight recording, and a Go function from Go's
//! tracer or from perf. So this knowledge belongs to no one reader.

use crate::model::Purpose;

/// Parts of whole names. These decide before a method's name does.
const BY_PART: &[(&str, Purpose)] = &[
    ("Choreographer#doFrame", Purpose::Frame),
    ("Choreographer.doFrame", Purpose::Frame),
    ("grpc.(*Server).processUnaryRPC", Purpose::Handler),
    ("grpc.(*Server).processStreamingRPC", Purpose::Stream),
    ("grpc.(*ClientConn).Invoke", Purpose::Call),
    ("runtime.ForwardResponseStream", Purpose::Stream),
    ("httputil.(*ReverseProxy).handleUpgradeResponse", Purpose::Stream),
    ("websocket.(*Conn).", Purpose::Stream),
    ("textproto.(*Reader).ReadMIMEHeader", Purpose::Call),
    ("database/sql.(*DB).conn", Purpose::Acquire),
    ("database/sql.", Purpose::Call),
    ("net.(*Dialer).Dial", Purpose::Call),
    ("net.(*Resolver).", Purpose::Call),
    ("rate.(*Limiter).", Purpose::Acquire),
    ("semaphore.(*Weighted).Acquire", Purpose::Acquire),
    ("concurrent.Semaphore.acquire", Purpose::Acquire),
    ("ReentrantLock.lock", Purpose::Lock),
    ("Lock$ReadLock.lock", Purpose::Lock),
    ("Lock$WriteLock.lock", Purpose::Lock),
    ("pthread_mutex_lock", Purpose::Lock),
    ("pthread_rwlock_rdlock", Purpose::Lock),
    ("pthread_rwlock_wrlock", Purpose::Lock),
    ("lll_lock_wait", Purpose::Lock),
    ("java.lang.Thread.run", Purpose::ThreadStart),
    ("java.lang.VirtualThread", Purpose::ThreadStart),
    ("__libc_start", Purpose::ThreadStart),
    ("Thread.join", Purpose::Wait),
    ("_thread.lock.acquire", Purpose::Wait),
    ("Queue.get", Purpose::Wait),
    ("Queue.take", Purpose::Wait),
    ("Future.result", Purpose::Wait),
    ("Selector.select", Purpose::Poll),
];

/// What a function or a span of this name is for.
pub fn purpose(name: &str) -> Purpose {
    let function = without_location(name);
    let known = BY_PART.iter().find(|(part, _)| function.contains(part));
    known.map_or_else(|| method_purpose(method(function)), |&(_, purpose)| purpose)
}

fn method_purpose(method: &str) -> Purpose {
    let words = words(method);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    match method {
        "ServeHTTP" | "ServeDNS" | "doFilter" => Purpose::Handler,
        "start_thread" | "_start" | "clone3" | "__clone" | "__clone3" => Purpose::ThreadStart,
        "Peek" => Purpose::Poll,
        "RoundTrip" => Purpose::Call,
        "DrawFrame" | "DrawFrames" => Purpose::Frame,
        "Read" | "ReadFull" | "ReadAtLeast" | "ReadByte" | "ReadLine" | "ReadSlice" | "ReadString"
        | "ReadBytes" | "ReadFrom" | "Scan" | "read" | "readLine" | "recv" | "recvfrom" | "recvmsg"
        | "socketRead" | "socketRead0" => Purpose::Read,
        "Write" | "WriteTo" | "Writev" | "writeBuffers" | "write" | "writev" | "sendto" | "sendmsg"
        | "socketWrite" | "socketWrite0" => Purpose::Write,
        _ if has(&["accept", "poll", "epoll", "ppoll", "kevent", "idle"]) => Purpose::Poll,
        _ if has(&["sleep", "nanosleep", "usleep"]) => Purpose::Sleep,
        _ if has(&["wait", "await", "waitable", "waitid", "waitpid", "park"]) => Purpose::Wait,
        _ => Purpose::Unknown,
    }
}

/// The words of `nativePollOnce` or `epoll_wait`, in lower case.
fn words(method: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut was_lower = false;
    for letter in method.chars() {
        if !letter.is_alphabetic() || (was_lower && letter.is_uppercase()) {
            words.push(String::new());
        }
        was_lower = letter.is_lowercase();
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphabetic()) {
            word.extend(letter.to_lowercase());
        }
    }
    words
}

/// Python's tracers write `handle (/src/app.py:9)`.
fn without_location(name: &str) -> &str {
    name.split_once(" (").map_or(name, |(function, _)| function)
}

fn method(function: &str) -> &str {
    without_final_number(function).rsplit(['.', ':', '#']).next().unwrap_or(function)
}

/// `Choreographer#doFrame` for `Choreographer#doFrame 81234`, and `ProfilerStep` for `ProfilerStep#4`.
fn without_final_number(name: &str) -> &str {
    let rest = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    rest.strip_suffix([' ', '#']).filter(|_| rest.len() < name.len()).unwrap_or(name)
}

/// A function without its import path or type arguments: `backend.(*backend).defrag`.
pub fn short(name: &str) -> &str {
    let (head, _) = name.split_at(name.find(['(', '[', ' ', '<']).unwrap_or(name.len()));
    let is_import_path =
        head.rsplit_once('/').is_some_and(|(path, last)| !path.is_empty() && last.contains('.'));
    if is_import_path && !name.contains(' ') {
        &name[head.rfind('/').map_or(0, |slash| slash + 1)..]
    } else {
        name
    }
}

/// As little as tells a function in a sentence: `backend.defrag`, `main.flush`, `Choreographer.doFrame`.
pub fn brief(name: &str) -> String {
    let short = short(without_location(name));
    // A Go closure goes by the function that it is written in.
    let is_closure =
        |(dot, _): &(usize, &str)| short[dot + 5..].starts_with(|letter: char| letter.is_ascii_digit());
    let short = short.match_indices(".func").find(is_closure).map_or(short, |(dot, _)| &short[..dot]);
    if let Some((_, method)) = short.split_once(".(*") {
        return method.replacen(')', "", 1);
    }
    let class = short.match_indices('.').find(|(dot, _)| short[dot + 1..].starts_with(char::is_uppercase));
    match class {
        Some((dot, _)) if short[..dot].contains('.') && short[dot + 1..].contains('.') => {
            short[dot + 1..].into()
        }
        _ => short.into(),
    }
}

/// The package, with its path: `go.etcd.io/bbolt`, `java.net`. Empty where names have none.
pub fn package(name: &str) -> &str {
    let path = &name[..name.len() - short(name).len()];
    let rest = &name[path.len()..];
    let is_type = |(dot, _): &(usize, &str)| !rest[dot + 1..].starts_with(char::is_lowercase);
    let end = match rest.match_indices('.').find(is_type) {
        Some((dot, _)) if path.is_empty() => Some(dot),
        _ => rest.find('.').or_else(|| rest.find("::")),
    };
    end.map_or("", |end| &name[..path.len() + end])
}

/// What people call the library that a function is in: `bbolt`, `grpc`, `net/http`.
pub fn library(name: &str) -> &str {
    let package = package(name);
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    // Go's own extensions are small packages with little in common.
    if package.starts_with("golang.org/x/") {
        return package.rsplit('/').next().unwrap_or(package);
    }
    go_module(name).and_then(|module| module.rsplit('/').find(|part| !is_version(part))).unwrap_or(package)
}

/// The module of a Go function whose import path starts with a host. The path does not say where the
/// module ends, so this goes by the custom of each host.
pub fn go_module(name: &str) -> Option<&str> {
    let package = package(name);
    let host = package.split_once('/').map(|(host, _)| host).filter(|host| host.contains('.'))?;
    let has_owner =
        ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "golang.org"].contains(&host);
    let end = package.match_indices('/').nth(if has_owner { 2 } else { 1 });
    Some(end.map_or(package, |(slash, _)| &package[..slash]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_purpose_goes_by_whole_words() {
        let known = [
            ("android.os.MessageQueue.nativePollOnce", Purpose::Poll),
            ("net.(*TCPListener).AcceptTCP", Purpose::Poll),
            ("Thread.join (/usr/lib/python3.11/threading.py:1087)", Purpose::Wait),
            ("Choreographer#doFrame 81234", Purpose::Frame),
            ("net/http.HandlerFunc.ServeHTTP", Purpose::Handler),
            ("ApolloQuery", Purpose::Unknown),
            ("str.join", Purpose::Unknown),
            ("nats/server.(*client).readLoop", Purpose::Unknown),
        ];
        for (name, expected) in known {
            assert_eq!(purpose(name), expected, "{name}");
        }
    }

    #[test]
    fn names_lose_their_import_paths_and_nothing_else() {
        let defrag = "go.etcd.io/etcd/mvcc/backend.(*backend).defrag";
        assert_eq!((short(defrag), &*brief(defrag)), ("backend.(*backend).defrag", "backend.defrag"));
        assert_eq!(brief("android.view.Choreographer.doFrame"), "Choreographer.doFrame");
        for name in ["main.flush", "GET /index.html", "fib (/src/vz.py:5)", "main.Map[a.b/c.D]"] {
            assert_eq!(short(name), name);
        }
    }

    #[test]
    fn a_library_is_its_module_or_else_its_package() {
        assert_eq!(library("go.etcd.io/bbolt.(*Tx).Commit"), "bbolt");
        assert_eq!(library("github.com/sirupsen/logrus/hooks.Fire"), "logrus");
        assert_eq!(library("net/http.(*Transport).RoundTrip"), "net/http");
        assert_eq!(library("java.net.Socket.connect"), "java.net");
    }
}
