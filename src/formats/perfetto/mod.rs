//! Perfetto's protobuf traces, as Android, Chrome and the Perfetto SDK write them.
//!
//! The file is a list of packets from many writers, in no order of time, and a packet can be read
//! only with the state that its writer's earlier packets built up. So the scan cuts the file into
//! batches, each with a checkpoint of that state, and then learns the time that each covers. A slice
//! is a range of time: its replay decodes the batches that reach it, and sorts their events.
//!
//! | Files | Hold |
//! |---|---|
//! | `packet`, `unpack` | Finding the packets, past damage and inside compressed ones |
//! | `sequence`, `clocks`, `interned`, `tracks`, `system` | What packets say about other packets |
//! | `index`, `cursor` | The first pass, which collects that, and decoding from its checkpoints |
//! | `bundle`, `ftrace_types` | Kernel events |
//! | `symbols`, `translate` | All other events, as steps |
//! | `survey`, `loss`, `plan` | The second pass: times, flows and losses, and from those the slices |
//! | `replay_kernel`, `replay_steps` | One slice into the sink |
//! | `listing`, `schema`, `annotations`, `fields` | Events with their fields spelt out |
//! | `reader` | The scanned file |
//!
//! The invariant: decoding a batch from its checkpoint gives what one pass over the file would, and
//! events of one time keep the file's order, so no result depends on where batches or slices end.

mod annotations;
mod bundle;
mod clocks;
mod cursor;
mod fields;
mod ftrace_types;
mod index;
mod interned;
mod listing;
mod loss;
mod packet;
mod plan;
mod reader;
mod replay_kernel;
mod replay_steps;
mod schema;
mod sequence;
mod survey;
mod symbols;
mod system;
mod tracks;
mod translate;
mod unpack;

use std::sync::Arc;

use index::Index;
use plan::Plan;
use reader::PerfettoReader;
use survey::Survey;

use super::{Format, Input, ScanContext, terminal};
use crate::model::{Result, Warnings};

const SLICE_BYTES: usize = 2 << 20;

pub struct Perfetto;

impl Format for Perfetto {
    fn name(&self) -> &'static str {
        "perfetto"
    }

    fn recognise(&self, bytes: &[u8]) -> bool {
        packet::is_trace(bytes) || went_through_terminal(bytes)
    }

    fn scan(&self, context: &ScanContext) -> Result<Vec<Input>> {
        if went_through_terminal(context.source.bytes()) {
            return Err(terminal::refusal("Perfetto trace"));
        }
        let (mut context, mut warnings) = (context.clone(), Warnings::default());
        let slice_bytes = context.slice_bytes.unwrap_or(SLICE_BYTES);
        let mut index = Index::build(&context, slice_bytes)?;
        if !index.compressed.is_empty() {
            let compressed = std::mem::take(&mut index.compressed);
            drop(index);
            context.source = Arc::new(unpack::unpack(&context, &compressed, &mut warnings)?);
            index = Index::build(&context, slice_bytes)?;
        }
        let (survey, flows) = Survey::take(&context, &mut index)?;
        let plan = Plan::make(&context, &index, &survey, flows, slice_bytes)?;
        let reader = PerfettoReader::new(index, survey, plan);
        Ok(vec![context.input(reader.meta(warnings), reader)])
    }
}

/// Every packet starts with the byte of a line feed, so a terminal damages the very first.
fn went_through_terminal(bytes: &[u8]) -> bool {
    let restored = || {
        let head = &bytes[..bytes.len().min(packet::RECOGNISED_BYTES)];
        head.windows(2).filter(|pair| pair != b"\r\n").map(|pair| pair[0]).collect::<Vec<u8>>()
    };
    bytes.starts_with(b"\r\n") && terminal::has_only_crlf(bytes) && packet::is_trace(&restored())
}
