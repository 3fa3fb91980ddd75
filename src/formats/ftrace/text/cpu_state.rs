//! What a CPU's lines depend on that lies outside their slice: the running task, interrupts and losses.

use crate::formats::kernel::event::{Irq, Role};
use crate::model::CompactSort;

/// Where an event is in the text and on the trace's own clock, and which task it is about.
#[derive(Clone, Copy, Debug)]
pub struct EventPosition {
    pub offset: usize,
    pub time: u64,
    pub pid: u32,
}

/// Whether a CPU is in a hard and in a soft interrupt, for lines without flags. `None` is unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct IrqContext([Option<bool>; 2]);

impl IrqContext {
    #[inline]
    pub fn update(&mut self, role: Role) {
        match role {
            Role::IrqEntry(irq) => self.0[usize::from(irq == Irq::Soft)] = Some(true),
            Role::IrqExit(irq) => self.0[usize::from(irq == Irq::Soft)] = Some(false),
            Role::Switch | Role::SyscallExit => self.0 = [Some(false); 2],
            _ => {}
        }
    }

    #[inline]
    pub fn in_interrupt(self) -> bool {
        self.0.contains(&Some(true))
    }

    /// The context after a later stretch of lines, which overrides what it knows.
    pub fn then(self, later: Self) -> Self {
        Self([later.0[0].or(self.0[0]), later.0[1].or(self.0[1])])
    }
}

/// Where one CPU's events begin, or begin again after a loss.
#[derive(Clone, Copy, Debug)]
pub struct Break {
    pub cpu: u16,
    pub before: Option<EventPosition>,
    pub after: Option<EventPosition>,
    /// The offset of the line that tells of the loss, and the count.
    pub lost: Option<(usize, u64)>,
}

/// What a slice does to one CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuChange {
    /// The slice's last switch, with the pid that it switched to.
    pub switch: Option<EventPosition>,
    pub irq: IrqContext,
}

/// The last event before a [`Break`], or the first after it.
#[derive(Clone, Copy, Debug)]
pub struct BreakEdge {
    pub position: EventPosition,
    /// Whether the break comes after this event.
    pub is_after: bool,
    pub gap: Break,
}

/// What a slice inherits on one CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuState {
    /// The event that showed the running task, and that task's pid.
    pub running: Option<EventPosition>,
    pub irq: IrqContext,
}

/// Both edges of every break, in the order in which a replay meets them.
pub fn edges(breaks: &[Break]) -> Vec<BreakEdge> {
    let ends = |&gap: &Break| {
        [(gap.before, true), (gap.after, false)]
            .map(|(at, is_after)| Some(BreakEdge { position: at?, is_after, gap }))
    };
    let mut edges: Vec<BreakEdge> = breaks.iter().flat_map(ends).flatten().collect();
    edges.compact_sort_by_key(|edge| (edge.position.offset, edge.is_after));
    edges
}
