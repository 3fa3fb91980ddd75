//! A tracepoint's binary fields, as trace.dat and perf.data both hold them.

use super::block::Request;
use super::bytes::{Endian, signed};
use super::event::{self, Event, Irq, Role, Switch, Task, TaskState};
use super::format::EventLayout;
use super::interpret::Interpreter;
use crate::model::{Kind, Label, MAX_TIME, Nanos};

/// The bits of `common_flags` for a hard interrupt, a soft one and a non-maskable one.
const IN_INTERRUPT: u8 = 0x08 | 0x10 | 0x40;

/// What every payload starts with.
#[derive(Clone, Copy, Debug)]
pub struct Common {
    pub id: u16,
    pub pid: u32,
    pub in_interrupt: bool,
}

impl Common {
    #[inline(always)]
    pub fn of(payload: &[u8], endian: Endian) -> Self {
        Self {
            id: endian.number(payload, 0, 2).unwrap_or(0) as u16,
            pid: endian.u32(payload, 4).unwrap_or(0),
            in_interrupt: payload.get(2).is_some_and(|flags| flags & IN_INTERRUPT != 0),
        }
    }
}

/// The bytes of one event, and how to read them. Each method gives `None` if they are too few.
#[derive(Clone, Copy)]
pub struct Payload<'layout, 'a> {
    pub layout: &'layout EventLayout,
    pub bytes: &'a [u8],
    pub endian: Endian,
}

impl<'a> Payload<'_, 'a> {
    /// The number in this one of the layout's `role_fields`.
    #[inline(always)]
    pub fn number(self, field: usize) -> Option<u64> {
        self.layout.role_fields[field].number(self.bytes, self.endian)
    }

    #[inline(always)]
    pub fn text(self, field: usize) -> Option<&'a [u8]> {
        self.layout.role_fields[field].text(self.bytes, self.endian)
    }

    /// How long the call that a `funcgraph_exit` ends took, on the trace's own clock.
    #[inline(always)]
    pub fn call_ticks(self) -> Option<u64> {
        Some(self.number(2)?.saturating_sub(self.number(1)?))
    }

    /// The task whose pid is in this one of the layout's `role_fields`, and whose name is in the next.
    #[inline(always)]
    pub fn task(self, field: usize) -> Option<Task<'a>> {
        let pid = self.number(field)? as u32;
        Some(Task { pid, name: self.text(field + 1)? })
    }

    #[inline(always)]
    pub fn switch(self) -> Option<Switch<'a>> {
        let bits = self.number(4)?;
        let state = TaskState::from_bits(bits, &self.layout.state_letters);
        Some(Switch { prev: self.task(0)?, state, next: self.task(2)? })
    }

    fn block_request(self) -> Option<Request<'a>> {
        let (device, sector, sectors) = (self.number(0)? as u32, self.number(1)?, self.number(2)?);
        Some(Request { device, sector, sectors, rwbs: self.text(3)? })
    }

    /// `function` names a kernel address, and `nanos` converts a length in the trace's own clock.
    #[inline(always)]
    pub fn interpret(
        self,
        to: &mut Interpreter,
        event: &Event,
        function: impl FnOnce(u64) -> Label,
        nanos: impl FnOnce(u64) -> u64,
    ) -> Option<()> {
        let (layout, label) = (self.layout, self.layout.label);
        match layout.role {
            Role::Switch => to.switch(event, &self.switch()?),
            Role::Wake => to.wake(event, self.task(0)?),
            Role::NewTask | Role::Rename => to.rename(event, self.task(0), label),
            Role::IrqEntry(Irq::Handler) => to.named_irq_entry(event, Irq::Handler, self.text(0)?),
            Role::IrqEntry(Irq::Soft) => {
                to.named_irq_entry(event, Irq::Soft, event::softirq_name(self.number(0)?))
            }
            Role::IrqEntry(Irq::Vector) => to.irq_entry(event, Irq::Vector, label),
            Role::IrqExit(irq) => to.irq_exit(event, irq),
            Role::SyscallEntry => to.syscall_entry(event, label),
            Role::NumberedSyscallEntry => {
                to.numbered_syscall_entry(event, signed(self.number(0)?, layout.role_fields[0].size))
            }
            Role::SyscallExit => to.syscall_exit(event),
            Role::Marker => to.marker(event, self.text(0)?, label),
            Role::Message => to.moment(event, Kind::Log, label),
            Role::Frequency => to.frequency(event, self.number(0)?, self.number(1)?),
            Role::Idle => to.idle(event, self.number(0)?, self.number(1)?),
            Role::CallEntry | Role::CallExit | Role::Function => {
                let duration = self.call_ticks().map(nanos);
                let function = function(self.number(0)?);
                to.call(event, layout.role, function, duration.map(|it| it.min(MAX_TIME as u64) as Nanos));
            }
            Role::Stack => {}
            Role::Block(stage) if to.pairs_block_requests() => {
                to.block(event, stage, self.block_request()?, label)
            }
            Role::Block(_) | Role::Other => to.moment(event, Kind::Instant, label),
        }
        Some(())
    }
}
