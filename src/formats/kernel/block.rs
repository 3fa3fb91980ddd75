//! Requests to block devices, as `block_rq_issue`, `block_rq_requeue` and `block_rq_complete` tell of them.

use super::scanner::Scanner;
use super::{event, tracks};
use crate::model::{Field, Value};

/// The fields that the events of one request have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    /// The kernel's `dev_t`.
    pub device: u32,
    pub sector: u64,
    pub sectors: u64,
    /// The kernel's letters for the operation and its flags, such as `WS`.
    pub rwbs: &'a [u8],
}

impl Request<'_> {
    /// An `F` before the operation's own letter asks for a flush first.
    pub fn operation(&self) -> &'static str {
        match self.rwbs {
            [b'F', ..] if self.sectors == 0 => "flush",
            [b'R', ..] | [b'F', b'R', ..] => "read",
            [b'W', ..] | [b'F', b'W', ..] => "write",
            [b'D', ..] | [b'F', b'D', ..] => "discard",
            _ => "other",
        }
    }

    /// What pairs its events, since they carry no id. A request without data has no sector, and the
    /// kernel writes 0 for that in one event and -1 in another.
    pub fn key(&self) -> u64 {
        tracks::hash((self.device, self.operation(), (self.sectors > 0).then_some(self.sector)))
    }
}

/// An event as the kernel prints it: `8,0 WS 4096 () 2048 + 8 [jbd2]`, or `8,0 WS () 2048 + 8 [0]`.
pub struct PrintedRequest<'a> {
    pub request: Request<'a>,
    /// Only an issue has it.
    bytes: Option<u64>,
    command: &'a [u8],
    /// What is in brackets: the task's name in an issue, and else the error.
    last: &'a [u8],
}

impl<'a> PrintedRequest<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let mut rest = Scanner(text);
        let major: u32 = rest.number()?;
        rest.take(b",")?;
        let device = major.checked_mul(1 << tracks::MINOR_BITS)? | rest.number::<u32>()?;
        rest.spaces()?;
        let rwbs = rest.take_while(|byte| byte != b' ');
        rest.spaces()?;
        let bytes = rest.number();
        let _ = rest.spaces();
        rest.take(b"(")?;
        let command = rest.take_while(|byte| byte != b')');
        rest.take(b") ")?;
        let sector = rest.number()?;
        rest.take(b" + ")?;
        let sectors = rest.number()?;
        // Newer kernels print the request's priority here.
        rest.take_while(|byte| byte != b'[');
        rest.take(b"[")?;
        let last = rest.0.trim_ascii_end().strip_suffix(b"]")?;
        Some(Self { request: Request { device, sector, sectors, rwbs }, bytes, command, last })
    }

    /// Named as in the binary event.
    pub fn fields(&self) -> Vec<Field<'a>> {
        let text = |bytes: &'a [u8]| Value::Text(String::from_utf8_lossy(bytes));
        let error = || str::from_utf8(self.last).ok()?.parse().ok().map(Value::Signed);
        let fields = [
            ("dev", Some(event::device_number(self.request.device.into()))),
            ("sector", Some(Value::Unsigned(self.request.sector))),
            ("nr_sector", Some(Value::Unsigned(self.request.sectors))),
            ("bytes", self.bytes.map(Value::Unsigned)),
            ("rwbs", Some(text(self.request.rwbs))),
            if self.bytes.is_some() { ("comm", Some(text(self.last))) } else { ("error", error()) },
            ("cmd", Some(text(self.command))),
        ];
        fields.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
    }
}
