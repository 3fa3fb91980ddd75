//! What a thread waits for, by the functions of the kernel and the standard libraries on its stack.

use crate::model::Kind::{self, WaitChannel, WaitDisk, WaitLock, WaitNetwork, WaitOther, WaitSleep};
use crate::model::WaitReason::{self, Condition, Join, Mutex, Receive, Send, Unknown};

pub struct Wait {
    pub kind: Kind,
    pub reason: WaitReason,
    pub label: &'static str,
    /// Their names, with spaces between. A `*` stands for any text.
    functions: &'static str,
}

const fn wait(kind: Kind, reason: WaitReason, label: &'static str, functions: &'static str) -> Wait {
    Wait { kind, reason, label, functions }
}

#[rustfmt::skip]
const WAITS: &[Wait] = &[
    wait(WaitLock, Mutex, "mutex", "lll_lock_wait* pthread_mutex_* pthread_rwlock_* futex_lock_pi mutex_lock"),
    wait(WaitLock, Mutex, "mutex", "rwsem_down_* std::*_contended *Mutex::LockSlow parking_lot::*::lock_*slow"),
    wait(WaitLock, Condition, "condition", "pthread_cond_* std::condition_variable::* *Condvar::wait*"),
    wait(WaitLock, Condition, "semaphore", "sem_wait* sem_timedwait sem_clockwait"),
    wait(WaitLock, Join, "join", "pthread_*join* pthread_barrier_wait std::thread::join do_wait wait4 waitpid"),
    wait(WaitChannel, Receive, "channel receive", "std::sync::mp*::recv* crossbeam_channel::*::recv*"),
    wait(WaitChannel, Send, "channel send", "std::sync::mp*::send* crossbeam_channel::*::send*"),
    wait(WaitChannel, Receive, "pipe read", "pipe_read anon_pipe_read"),
    wait(WaitChannel, Send, "pipe write", "pipe_write anon_pipe_write"),
    wait(WaitSleep, Unknown, "sleep", "do_nanosleep nanosleep clock_nanosleep"),
    wait(WaitNetwork, Unknown, "poll", "ep_poll do_epoll_wait do_sys_poll do_select"),
    wait(WaitNetwork, Unknown, "poll", "epoll_wait epoll_pwait poll ppoll select pselect"),
    wait(WaitNetwork, Unknown, "socket", "inet_csk_accept unix_accept inet_stream_connect sk_wait_data"),
    wait(WaitNetwork, Unknown, "socket", "sk_stream_wait_memory skb_wait_for_more_packets unix_stream_read_*"),
    wait(WaitNetwork, Unknown, "socket", "accept accept4 connect recv recvfrom recvmsg"),
    wait(WaitDisk, Unknown, "uninterruptible", "io_schedule io_schedule_timeout"),
];

/// Locks, conditions and much else are built on it, so any other function says more.
const FUTEX: Wait = wait(WaitOther, Unknown, "futex", "futex_wait* futex_abstimed_wait*");

/// `functions` has the innermost first.
pub fn wait_in<'a>(functions: impl Iterator<Item = &'a str>) -> Option<&'static Wait> {
    let names: Vec<String> = functions.map(plain_name).collect();
    let is_in = |wait: &Wait, name: &str| wait.functions.split(' ').any(|pattern| matches(pattern, name));
    let exact = names.iter().find_map(|name| WAITS.iter().find(|wait| is_in(wait, name)));
    exact.or_else(|| names.iter().any(|name| is_in(&FUTEX, name)).then_some(&FUTEX))
}

/// Takes off what linkers and compilers add, as in `__GI___poll`, `poll@GLIBC_2.2` and `<Mutex>::lock`.
fn plain_name(function: &str) -> String {
    let mut name = function.split(['@', '.', '(']).next().unwrap_or_default().trim_start_matches('_');
    for prefix in ["GI_", "libc_", "new_"] {
        name = name.strip_prefix(prefix).unwrap_or(name).trim_start_matches('_');
    }
    name.replace(['<', '>'], "")
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    name.strip_prefix(start).and_then(|name| name.strip_suffix(end)).is_some_and(|name| name.contains(middle))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_function_that_says_more_than_futex_counts() {
        let cases: [(&[&str], _); 8] = [
            (&["futex_wait", "__GI___lll_lock_wait", "pthread_cond_wait@@GLIBC_2.3.2"], Some("mutex")),
            (&["syscall", "<std::sys::sync::mutex::futex::Mutex>::lock_contended"], Some("mutex")),
            (&["parking_lot::raw_rwlock::RawRwLock::lock_shared_slow"], Some("mutex")),
            (&["__new_sem_wait_slow64.constprop.0"], Some("semaphore")),
            (&["std::sync::mpmc::list::Channel<T>::recv::{{closure}}"], Some("channel receive")),
            (&["__futex_wait", "price"], Some("futex")),
            (&["__poll"], Some("poll")),
            (&["poll_orders", "<shop::Order as core::future::Future>::poll"], None),
        ];
        for (stack, label) in cases {
            assert_eq!(wait_in(stack.iter().copied()).map(|wait| wait.label), label, "{stack:?}");
        }
    }
}
