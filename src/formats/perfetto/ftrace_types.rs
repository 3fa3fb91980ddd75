//! The types of kernel event. The file does not name them: each is a field's number in Perfetto's
//! schema, which has some 600.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::bundle::KernelEvent;
use super::packet::{describe_kind, kind};
use crate::formats::kernel::event::BlockStage;
use crate::formats::kernel::tracks::{MINOR_BITS, hash};
use crate::model::EventType;

pub const PRINT: u32 = 3;
pub const SCHED_SWITCH: u32 = 4;
pub const CPU_FREQUENCY: u32 = 11;
pub const CPU_IDLE: u32 = 13;
pub const SCHED_WAKEUP: u32 = 17;
pub const SCHED_WAKING: u32 = 20;
pub const IPI_ENTRY: u32 = 21;
pub const IPI_EXIT: u32 = 22;
pub const SOFTIRQ_ENTRY: u32 = 24;
pub const SOFTIRQ_EXIT: u32 = 25;
pub const IRQ_HANDLER_ENTRY: u32 = 36;
pub const IRQ_HANDLER_EXIT: u32 = 37;
pub const BLOCK_RQ_ISSUE: u32 = 45;
pub const MDSS_MARKER: u32 = 80;
pub const SCHED_WAKEUP_NEW: u32 = 114;
pub const BLOCK_RQ_COMPLETE: u32 = 125;
pub const BLOCK_RQ_REQUEUE: u32 = 129;
pub const TASK_NEWTASK: u32 = 235;
pub const TASK_RENAME: u32 = 236;
/// Any type that the schema lacks. The event has its name, and those of its fields.
pub const GENERIC: u32 = 327;
pub const SYS_ENTER: u32 = 329;
pub const SYS_EXIT: u32 = 330;
/// The markers of Pixel kernels, whose type is called `0`.
pub const ZERO: u32 = 331;
pub const SDE_MARKER: u32 = 333;
pub const DPU_MARKER: u32 = 348;
pub const G2D_MARKER: u32 = 349;
pub const MALI_MARKER: u32 = 350;
pub const LWIS_MARKER: u32 = 467;
pub const SAMSUNG_MARKER: u32 = 484;

/// Types of event are numbered: kinds of packet, then the schema's kernel events, then the rest.
const FIRST_KERNEL_TYPE: u32 = kind::LAST + 1;
const SCHEMA_NUMBERS: u32 = 1024;
const FIRST_EXTRA_TYPE: u32 = FIRST_KERNEL_TYPE + SCHEMA_NUMBERS;
/// Further ones are all counted as `generic`.
const MAX_EXTRA_TYPES: usize = 4096;

/// The name of a type, and of its fields as `schema` lists them.
pub fn lookup(number: u32) -> Option<(&'static str, &'static str)> {
    const WAKE: &str = "comm pid prio success target_cpu";
    const CLOCK: &str = "name state cpu_id";
    const FENCE: &str = "context driver seqno timeline";
    Some(match number {
        PRINT => ("print", "#ip buf"),
        SCHED_SWITCH => {
            ("sched_switch", "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio")
        }
        CPU_FREQUENCY => ("cpu_frequency", "state cpu_id"),
        12 => ("cpu_frequency_limits", "min_freq max_freq cpu_id"),
        CPU_IDLE => ("cpu_idle", "state cpu_id"),
        14 => ("clock_enable", CLOCK),
        15 => ("clock_disable", CLOCK),
        16 => ("clock_set_rate", CLOCK),
        SCHED_WAKEUP => ("sched_wakeup", WAKE),
        18 => ("sched_blocked_reason", "pid @caller io_wait"),
        19 => ("sched_cpu_hotplug", "affected_cpu error status"),
        SCHED_WAKING => ("sched_waking", WAKE),
        IPI_ENTRY => ("ipi_entry", "reason"),
        IPI_EXIT => ("ipi_exit", "reason"),
        23 => ("ipi_raise", "target_cpus reason"),
        SOFTIRQ_ENTRY => ("softirq_entry", "vec"),
        SOFTIRQ_EXIT => ("softirq_exit", "vec"),
        26 => ("softirq_raise", "vec"),
        35 => ("lowmemory_kill", "comm pid pagecache_size pagecache_limit free"),
        IRQ_HANDLER_ENTRY => ("irq_handler_entry", "irq name #handler"),
        IRQ_HANDLER_EXIT => ("irq_handler_exit", "irq ret"),
        BLOCK_RQ_ISSUE => ("block_rq_issue", "dev sector nr_sector bytes rwbs comm cmd"),
        46 => ("mm_vmscan_direct_reclaim_begin", "order may_writepage #gfp_flags"),
        47 => ("mm_vmscan_direct_reclaim_end", "nr_reclaimed"),
        48 => ("mm_vmscan_kswapd_wake", "nid order zid"),
        49 => ("mm_vmscan_kswapd_sleep", "nid"),
        50 => ("binder_transaction", "debug_id target_node to_proc to_thread reply code #flags"),
        51 => ("binder_transaction_received", "debug_id"),
        52 => ("binder_set_priority", "proc thread old_prio new_prio desired_prio"),
        53 => ("binder_lock", "tag"),
        54 => ("binder_locked", "tag"),
        55 => ("binder_unlock", "tag"),
        56 => ("workqueue_activate_work", "#work @function"),
        57 => ("workqueue_execute_end", "#work @function"),
        58 => ("workqueue_execute_start", "#work @function"),
        59 => ("workqueue_queue_work", "#work @function _ req_cpu cpu workqueue"),
        67 => ("cgroup_attach_task", "dst_root dst_id pid comm cname dst_level dst_path"),
        MDSS_MARKER => ("tracing_mark_write", "pid trace_name trace_begin"),
        97 => ("mm_filemap_add_to_page_cache", "pfn i_ino index s_dev #page"),
        113 => ("suspend_resume", "action val start"),
        SCHED_WAKEUP_NEW => ("sched_wakeup_new", WAKE),
        BLOCK_RQ_COMPLETE => ("block_rq_complete", "dev sector nr_sector errors rwbs cmd error"),
        BLOCK_RQ_REQUEUE => ("block_rq_requeue", "dev sector nr_sector errors rwbs cmd"),
        TASK_NEWTASK => ("task_newtask", "pid comm #clone_flags oom_score_adj"),
        TASK_RENAME => ("task_rename", "pid oldcomm newcomm oom_score_adj"),
        237 => ("sched_process_exec", "filename pid old_pid"),
        238 => ("sched_process_exit", "comm pid tgid prio"),
        239 => ("sched_process_fork", "parent_comm parent_pid child_comm child_pid"),
        240 => ("sched_process_free", "comm pid prio"),
        241 => ("sched_process_hang", "comm pid"),
        242 => ("sched_process_wait", "comm pid prio"),
        313 => ("rss_stat", "member size curr mm_id"),
        320 => ("clk_enable", "name"),
        321 => ("clk_disable", "name"),
        322 => ("clk_set_rate", "name rate"),
        323 => ("binder_transaction_alloc_buf", "data_size debug_id offsets_size extra_buffers_size"),
        324 => ("signal_deliver", "code #sa_flags sig"),
        325 => ("signal_generate", "code comm group pid result sig"),
        326 => ("oom_score_adj_update", "comm oom_score_adj pid"),
        GENERIC => ("generic", ""),
        328 => ("mm_event_record", "avg_lat count max_lat type"),
        SYS_ENTER => ("sys_enter", "id #args"),
        SYS_EXIT => ("sys_exit", "id ret"),
        ZERO => ("zero", "flag name pid value"),
        332 => ("gpu_frequency", "gpu_id state"),
        SDE_MARKER => ("sde_tracing_mark_write", "pid trace_name trace_type value trace_begin"),
        334 => ("mark_victim", "pid"),
        335 => ("ion_stat", "buffer_id len total_allocated"),
        340 => ("gpu_mem_total", "gpu_id pid size"),
        341 => ("thermal_temperature", "id temp temp_prev thermal_zone"),
        342 => ("cdev_update", "target type"),
        DPU_MARKER => ("dpu_tracing_mark_write", "pid trace_name trace_begin name type value"),
        G2D_MARKER => ("g2d_tracing_mark_write", "pid _ _ name type value"),
        MALI_MARKER => ("mali_tracing_mark_write", "name pid type value"),
        351 => ("dma_heap_stat", "inode len total_allocated"),
        353 => ("sched_pi_setprio", "comm newprio oldprio pid"),
        359 => ("rss_stat_throttled", "curr member mm_id size"),
        414 => ("dma_fence_init", FENCE),
        415 => ("dma_fence_emit", FENCE),
        416 => ("dma_fence_signaled", FENCE),
        417 => ("dma_fence_wait_start", FENCE),
        418 => ("dma_fence_wait_end", FENCE),
        437 => ("funcgraph_entry", "depth @func"),
        438 => ("funcgraph_exit", "calltime depth @func overrun rettime"),
        LWIS_MARKER => ("lwis_tracing_mark_write", "lwis_name type pid func_name value"),
        SAMSUNG_MARKER => ("samsung_tracing_mark_write", "pid trace_name trace_begin trace_type value"),
        491 => ("sched_migrate_task", "comm pid prio orig_cpu dest_cpu running load"),
        _ => return None,
    })
}

#[inline]
pub fn block_stage(number: u32) -> Option<BlockStage> {
    match number {
        BLOCK_RQ_ISSUE => Some(BlockStage::Issue),
        BLOCK_RQ_REQUEUE => Some(BlockStage::Requeue),
        BLOCK_RQ_COMPLETE => Some(BlockStage::Complete),
        _ => None,
    }
}

/// Perfetto records a `dev_t` as user space has it, with the major number in the middle of the minor.
pub fn kernel_device(device: u64) -> u32 {
    let (major, minor) = (device >> 8 & 0xfff, device & 0xff | device >> 12 & 0xf_ff00);
    (major << MINOR_BITS | minor) as u32
}

/// Numbers the types that only the file names: generic ones, and those that a bundle describes.
#[derive(Default)]
pub struct EventTypes {
    positions: FxHashMap<u64, u32>,
    names: Vec<String>,
}

impl EventTypes {
    /// What tells an event's type from others, if the schema does not have it.
    #[inline(always)]
    pub fn extra_key(event: &KernelEvent, file: &[u8]) -> Option<u64> {
        match event.number {
            GENERIC => event.generic_name(file).map(hash),
            number => (number >= SCHEMA_NUMBERS).then_some(number.into()),
        }
    }

    /// A type keeps the first name that it is given.
    pub fn add(&mut self, key: u64, name: String) {
        if self.names.len() < MAX_EXTRA_TYPES && !self.positions.contains_key(&key) {
            self.positions.insert(key, self.names.len() as u32);
            self.names.push(name);
        }
    }

    #[inline]
    pub fn of(&self, event: &KernelEvent, file: &[u8]) -> EventType {
        let extra =
            |key| self.positions.get(&key).map_or(FIRST_KERNEL_TYPE + GENERIC, |at| FIRST_EXTRA_TYPE + at);
        EventType(Self::extra_key(event, file).map_or_else(|| FIRST_KERNEL_TYPE + event.number, extra))
    }

    pub fn name(&self, EventType(event): EventType) -> Cow<'_, str> {
        match event {
            ..FIRST_KERNEL_TYPE => describe_kind(event).0,
            FIRST_KERNEL_TYPE..FIRST_EXTRA_TYPE => schema_name(event - FIRST_KERNEL_TYPE),
            _ => self.names.get((event - FIRST_EXTRA_TYPE) as usize).map_or("", String::as_str).into(),
        }
    }
}

pub fn schema_name(number: u32) -> Cow<'static, str> {
    lookup(number).map_or_else(|| format!("ftrace_{number}").into(), |(name, _)| name.into())
}
