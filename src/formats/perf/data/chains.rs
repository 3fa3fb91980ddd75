//! Turns a sample's call chain of addresses into a stack of named frames.

use super::maps::{AddressSpaces, LayerId};
use super::tasks::KERNEL;
use crate::formats::kernel::bytes::Endian;
use crate::formats::perf::stacks::{self, Memo, StackCache};
use crate::formats::perf::symbols::Files;
use crate::model::{Frame, StackId, Symbols};

/// Values from here up are no addresses, but say whose the addresses after them are.
const FIRST_MARKER: u64 = -4095i64 as u64;
const KERNEL_MARKER: u64 = -128i64 as u64;
const USER_MARKER: u64 = -512i64 as u64;
/// A cookie follows, which a later record with the user's addresses repeats.
const DEFERRED_MARKER: u64 = -640i64 as u64;

/// Whose addresses a part of a chain has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Kernel,
    User,
    /// A hypervisor's or a guest's.
    Other,
}

impl Side {
    /// From the `misc` of a sample's header.
    #[inline]
    pub fn of(misc: u16) -> Self {
        match misc & 7 {
            1 => Self::Kernel,
            0 | 2 => Self::User,
            _ => Self::Other,
        }
    }
}

/// What a stack is made from.
#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub layer: LayerId,
    /// The sample's own address, for when it has no others.
    pub ip: Option<(Side, u64)>,
    pub entries: &'a [u8],
    /// The user's addresses, if they came in a record of their own.
    pub deferred: &'a [u8],
}

/// Takes the marker of a deferred part off the end of a chain, and returns its cookie.
#[inline]
pub fn take_cookie(entries: &mut &[u8], endian: Endian) -> Option<u64> {
    let (before, end) = entries.split_last_chunk::<16>()?;
    if endian.number(end, 0, 8)? != DEFERRED_MARKER {
        return None;
    }
    *entries = before;
    endian.number(end, 8, 8)
}

pub struct Resolver<'a> {
    pub spaces: &'a AddressSpaces,
    pub files: &'a Files,
    pub symbols: &'a Symbols,
    pub endian: Endian,
}

impl Resolver<'_> {
    #[inline]
    pub fn stack(&self, chain: Chain, cache: &mut StackCache) -> StackId {
        let StackCache { stacks, frames, key, .. } = cache;
        let (side, ip) = chain.ip.unwrap_or((Side::Other, 0));
        key.clear();
        key.extend_from_slice(&address_key(chain.layer, side, ip));
        key.extend_from_slice(chain.entries);
        if !chain.deferred.is_empty() {
            key.extend_from_slice(&USER_MARKER.to_ne_bytes());
            key.extend_from_slice(chain.deferred);
        }
        stacks.get_or_make(key, || self.resolve(chain, frames))
    }

    fn resolve(&self, chain: Chain, known: &mut Memo<Frame>) -> StackId {
        let numbers =
            |bytes| <[u8]>::chunks_exact(bytes, 8).filter_map(|entry| self.endian.number(entry, 0, 8));
        let mut frame = |side, address| {
            let layer = if side == Side::User { chain.layer } else { LayerId::default() };
            known.get_or_make(&address_key(layer, side, address), || self.frame(layer, side, address))
        };
        let (mut side, mut is_first) = (chain.ip.map_or(Side::User, |(side, _)| side), true);
        let mut frames = Vec::with_capacity((chain.entries.len() + chain.deferred.len()) / 8);
        for entry in numbers(chain.entries).chain([USER_MARKER]).chain(numbers(chain.deferred)) {
            match entry {
                KERNEL_MARKER => side = Side::Kernel,
                USER_MARKER => side = Side::User,
                FIRST_MARKER.. => side = Side::Other,
                // A return address is that of the instruction after the call, perhaps in the next function.
                address => frames.push(frame(side, address.wrapping_sub((!is_first).into()))),
            }
            is_first = entry >= FIRST_MARKER;
        }
        if frames.is_empty() {
            frames.extend(chain.ip.map(|(side, ip)| frame(side, ip)));
        }
        stacks::stack(self.symbols, &mut frames)
    }

    fn frame(&self, layer: LayerId, side: Side, address: u64) -> Frame {
        let layer = if side == Side::Kernel { self.spaces.layer(KERNEL, u64::MAX) } else { layer };
        let place = self.spaces.find(layer, address).map(|map| (map.file, address.wrapping_sub(map.bias)));
        match (side, place) {
            (Side::Kernel, _) => self.files.kernel_frame(address, place),
            (Side::User, Some((file, offset))) => self.files.user_frame(file, offset),
            _ => stacks::unknown_frame(self.symbols),
        }
    }
}

#[inline]
fn address_key(layer: LayerId, side: Side, address: u64) -> [u8; 16] {
    (u128::from(address) << 64 | u128::from(layer.0) << 8 | side as u128).to_ne_bytes()
}
