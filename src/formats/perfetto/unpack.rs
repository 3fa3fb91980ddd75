//! Copies a file with each compressed packet replaced by the packets in it, so that an offset can
//! find any event.

use std::collections::VecDeque;
use std::io::{self, Read};

use rayon::prelude::*;

use super::packet::{Packet, Packets, kind};
use crate::formats::ScanContext;
use crate::model::{Result, Warnings};
use crate::source::Source;

/// What one packet may unpack to. Perfetto's own hold a few megabytes at most.
const MAX_UNPACKED_BYTES: u64 = 32 << 20;
/// Each worker unpacks this many packets in a round, or fewer if they take this many bytes.
const ROUND_PACKETS: usize = 4;
const ROUND_BYTES: usize = 256 << 10;

/// `compressed` has the offsets of the compressed packets.
pub fn unpack(context: &ScanContext, compressed: &[usize], warnings: &mut Warnings) -> Result<Source> {
    let length = context.source.bytes().len();
    context.progress.restart(length as u64);
    let mut stream = Unpacker { context, compressed, position: 0, ready: VecDeque::new(), warnings };
    let (source, failure) = Source::spool_unpacked(&mut stream, length)?;
    context.progress.check()?;
    if let Some(cause) = failure {
        warnings.note(format!("not all compressed packets could be unpacked: {cause}"));
    }
    Ok(source)
}

struct Unpacker<'a> {
    context: &'a ScanContext<'a>,
    /// Those that are still to be unpacked.
    compressed: &'a [usize],
    /// In the file.
    position: usize,
    /// The next ones in the file, each with what it unpacked to.
    ready: VecDeque<(Packet<'a>, io::Cursor<Vec<u8>>)>,
    warnings: &'a mut Warnings,
}

impl<'a> Unpacker<'a> {
    fn unpack_round(&mut self) {
        let (file, workers): (&'a [u8], _) = (self.context.source.bytes(), rayon::current_num_threads());
        let (mut round, mut bytes) = (Vec::new(), 0);
        while round.len() < ROUND_PACKETS * workers
            && bytes < ROUND_BYTES * workers
            && let Some(&offset) = self.compressed.split_off_first()
        {
            round.extend(Packet::at(file, offset).inspect(|packet| bytes += packet.body.len()));
        }
        let unpacked: Vec<_> = round.par_iter().map(unpack_packet).collect();
        for (packet, (contents, fault)) in round.into_iter().zip(unpacked) {
            if let Some(cause) = fault {
                self.warnings.at(packet.offset, cause);
            }
            self.ready.push_back((packet, io::Cursor::new(contents)));
        }
    }

    fn advance_to(&mut self, position: usize) {
        let bytes = position - std::mem::replace(&mut self.position, position);
        self.context.source.consumed(bytes);
        self.context.progress.advance(bytes as u64);
    }
}

impl Read for Unpacker<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = self.context.source.bytes();
        while !self.context.progress.is_cancelled() {
            if self.ready.is_empty() {
                self.unpack_round();
            }
            match self.ready.front_mut() {
                Some((packet, contents)) if packet.offset == self.position => {
                    if let count @ 1.. = contents.read(buffer)? {
                        return Ok(count);
                    }
                    let end = packet.end;
                    self.ready.pop_front();
                    self.advance_to(end);
                }
                next => {
                    let plain_end = next.map_or(file.len(), |(packet, _)| packet.offset);
                    let count = (&file[self.position..plain_end]).read(buffer)?;
                    self.advance_to(self.position + count);
                    return Ok(count);
                }
            }
        }
        Ok(0)
    }
}

/// Gives only whole packets, since a part of one would swallow those after it, and says what was lost.
fn unpack_packet(packet: &Packet) -> (Vec<u8>, Option<&'static str>) {
    let mut contents = Vec::new();
    let mut fill = |stream: &mut dyn Read| stream.take(MAX_UNPACKED_BYTES + 1).read_to_end(&mut contents);
    let result = match packet.kind {
        kind::ZLIB_PACKETS => fill(&mut flate2::bufread::ZlibDecoder::new(packet.body)),
        _ => zstd::Decoder::with_buffer(packet.body).and_then(|mut stream| fill(&mut stream)),
    };
    let whole = Packets::new(&contents, 0..contents.len()).flatten().last().map_or(0, |last| last.end);
    let fault = if contents.len() as u64 > MAX_UNPACKED_BYTES {
        Some("a compressed packet unpacks to over 32 MiB, and the rest of it was skipped")
    } else if result.is_err() || whole < contents.len() {
        Some("a compressed packet is damaged, and the rest of it was skipped")
    } else {
        None
    };
    contents.truncate(whole);
    (contents, fault)
}
