//! Copies a file with each compressed packet replaced by the packets in it, so that an offset can
//! find any event.

use std::borrow::Cow;
use std::io::Read;

use super::packet::{Packet, Packets, kind};
use crate::formats::{ScanContext, unpack};
use crate::model::{Result, Warnings, parallel};
use crate::source::Source;

/// What one packet may unpack to. Perfetto's own hold a few megabytes at most.
const MAX_UNPACKED_BYTES: u64 = 32 << 20;
/// Each worker unpacks this many packets in a round, or fewer if they take this many bytes.
const ROUND_PACKETS: usize = 4;
const ROUND_BYTES: usize = 256 << 10;
/// Plain packets are copied in pieces, so that their pages can be released on the way.
const PLAIN_BYTES: usize = 1 << 20;

/// `compressed` has the offsets of the compressed packets.
pub fn unpack(context: &ScanContext, mut compressed: &[usize], warnings: &mut Warnings) -> Result<Source> {
    let (file, mut faults) = (context.source.bytes(), Warnings::default());
    context.progress.restart(file.len() as u64);
    let passed = |bytes: usize| {
        context.source.consumed(bytes);
        context.progress.advance(bytes as u64);
    };
    let rounds = std::iter::from_fn(|| next_round(file, &mut compressed));
    let unpacked = rounds
        .flat_map(|round| parallel::map(round, |packet| (packet.offset..packet.end, unpack_packet(&packet))));
    // An empty one at the end brings in the plain packets after the last.
    let (last, mut position) = ((file.len()..file.len(), Default::default()), 0);
    let pieces = unpacked.chain([last]).flat_map(|(place, (contents, fault))| {
        fault.into_iter().for_each(|cause| faults.at(place.start, cause));
        passed(place.len());
        let plain = file[std::mem::replace(&mut position, place.end)..place.start].chunks(PLAIN_BYTES);
        plain.inspect(|piece| passed(piece.len())).map(Cow::Borrowed).chain([Cow::Owned(contents)])
    });
    let pieces = pieces.take_while(|_| !context.progress.is_cancelled()).map(Ok);
    let source = unpack::stream(&mut unpack::joined(pieces), file.len(), warnings)?;
    warnings.merge(faults);
    context.progress.check().map(|()| source)
}

/// Takes the packets that are to be unpacked side by side.
fn next_round<'a>(file: &'a [u8], compressed: &mut &[usize]) -> Option<Vec<Packet<'a>>> {
    let (mut round, mut bytes, workers) = (Vec::new(), 0, rayon::current_num_threads());
    while round.len() < ROUND_PACKETS * workers
        && bytes < ROUND_BYTES * workers
        && let Some(&offset) = compressed.split_off_first()
    {
        round.extend(Packet::at(file, offset).inspect(|packet| bytes += packet.body.len()));
    }
    (!round.is_empty()).then_some(round)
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
