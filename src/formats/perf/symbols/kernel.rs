//! Names for the kernel's addresses, from a kallsyms list that is known to be of the same kernel.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::search::build_id_cache;
use crate::formats::kernel::kallsyms::KernelSymbols;
use crate::model::Result;
use crate::source::Source;

/// The name of the map of the kernel's image. The name of a symbol follows, and the map's offset is its address.
pub const IMAGE: &str = "[kernel.kallsyms]";

/// What a recording says of its kernel.
#[derive(Default)]
pub struct Image {
    pub build_id: Vec<u8>,
    /// A symbol such as `_text`, and its address. Each boot puts the kernel somewhere else.
    pub anchor: Option<(String, u64)>,
}

/// A list of symbols that may fit.
pub enum Kallsyms {
    /// The user's choice.
    Given(Arc<KernelSymbols>),
    /// The running kernel's, if that has the same release as the recorded one.
    SameRelease(Option<Arc<KernelSymbols>>),
}

impl Kallsyms {
    /// The kernel takes tens of milliseconds to print its list, so this runs beside the scan.
    pub fn read(given: Option<&Path>, is_same_release: bool) -> Result<Self> {
        Ok(match given {
            Some(path) => Self::Given(KernelSymbols::read(path)?.into()),
            None => Self::SameRelease(is_same_release.then(running_symbols).flatten()),
        })
    }
}

/// All files of a folder share one list.
fn running_symbols() -> Option<Arc<KernelSymbols>> {
    static RUNNING: OnceLock<Option<Arc<KernelSymbols>>> = OnceLock::new();
    RUNNING.get_or_init(|| KernelSymbols::read(Path::new("/proc/kallsyms")).ok().map(Arc::new)).clone()
}

fn is_running(build_id: &[u8]) -> bool {
    std::fs::read("/sys/kernel/notes").is_ok_and(|notes| memchr::memmem::find(&notes, build_id).is_some())
}

#[derive(Default)]
pub struct Kernel {
    symbols: Option<Arc<KernelSymbols>>,
    /// What to add to a recorded address in the image to get the list's.
    shift: u64,
}

impl Kernel {
    pub fn new(image: &Image, kallsyms: Kallsyms) -> Self {
        let with = |symbols: Arc<KernelSymbols>| {
            let shift = |(name, address): &(String, u64)| {
                Some(symbols.iter().find(|it| it.1 == name)?.0.wrapping_sub(*address))
            };
            Self { shift: image.anchor.as_ref().and_then(shift).unwrap_or(0), symbols: Some(symbols) }
        };
        let saved = || {
            let file = Source::map_regular(&build_id_cache(&image.build_id)?.join("kallsyms")).ok()?;
            Some(KernelSymbols::parse(file.bytes()).into())
        };
        let kernel = match (kallsyms, &image.build_id[..]) {
            (Kallsyms::Given(symbols), _) => Some(with(symbols)),
            // Without a build id, only the same address shows that it is the same kernel.
            (Kallsyms::SameRelease(symbols), []) => symbols.map(with).filter(|kernel| kernel.shift == 0),
            (Kallsyms::SameRelease(symbols), id) if is_running(id) => {
                symbols.or_else(running_symbols).or_else(saved).map(with)
            }
            _ => saved().map(with),
        };
        kernel.unwrap_or_default()
    }

    pub fn is_known(&self) -> bool {
        self.symbols.is_some()
    }

    /// Modules are placed anew at each boot, so only a list from the same boot names theirs.
    pub fn function(&self, address: u64, is_in_image: bool) -> Option<&str> {
        self.symbols
            .as_ref()
            .filter(|_| is_in_image || self.shift == 0)?
            .find(address.wrapping_add(self.shift))
    }
}
