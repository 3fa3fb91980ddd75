//! One finding for one cause, across a runtime's input and the kernel's that it is joined to.

use std::collections::BTreeMap;

use super::culprit::Culprit;
use super::draft::{Depth, Draft};
use super::finding::FindingKind;
use super::no_cpu;
use crate::engine::Trace;
use crate::model::{InputId, Progress, Result, TimeRange, Track};

/// Puts the drafts of each input into the sets within which one may explain another. A joined runtime's go
/// with those of its kernel that are about its threads. All others stay with their own input.
pub fn related(
    trace: &Trace,
    mut by_input: BTreeMap<InputId, Vec<Draft>>,
    range: TimeRange,
    progress: &Progress,
) -> Result<Vec<Vec<Draft>>> {
    let mut sets = Vec::new();
    for &(runtime, kernel) in trace.joins.inputs() {
        let Some(mut set) = by_input.remove(&runtime) else { continue };
        let no_cpu = no_cpu::find(trace, runtime, range, progress)?;
        let is_own =
            |track: &Track| trace.joins.runtime_thread(*track).is_some_and(|own| own.input() == runtime);
        let is_rival = |track: &Track| no_cpu.as_ref().is_some_and(|draft| draft.tracks.contains(track));
        let is_related = |draft: &mut Draft| {
            draft.tracks.iter().any(is_own) || draft.span.is_some_and(|span| is_rival(&span.track))
        };
        let mut of_kernel: Vec<Draft> =
            by_input.entry(kernel).or_default().extract_if(.., is_related).collect();
        of_kernel.retain(|draft| !is_repeated(draft, &set, is_own));
        set.append(&mut of_kernel);
        if let Some(no_cpu) = no_cpu {
            // What one input alone put down to the host is now explained.
            let is_during =
                |draft: &Draft| no_cpu.episodes.iter().any(|episode| episode.overlaps(draft.worst()));
            for draft in set.iter_mut().filter(|draft| draft.depth == Depth::Host && is_during(draft)) {
                draft.depth = no_cpu.depth.max(Depth::Cause);
            }
            set.push(no_cpu);
        }
        sets.push(set);
    }
    sets.extend(by_input.into_values());
    Ok(sets)
}

/// Whether the kernel only sees a thread of the program compute or block, where the runtime's own finding
/// tells which code did.
fn is_repeated(of_kernel: &Draft, of_runtime: &[Draft], is_own: impl Fn(&Track) -> bool) -> bool {
    let tells_more = |draft: &Draft| {
        draft.severity >= of_kernel.severity
            && draft.culprit.is_some()
            && draft.range.overlaps(of_kernel.worst())
    };
    let blames_own_thread = match of_kernel.culprit {
        Some(Culprit::Thread(thread)) => is_own(&thread),
        _ => of_kernel.kind == FindingKind::Hog && of_kernel.tracks.iter().all(&is_own),
    };
    blames_own_thread && of_runtime.iter().any(tells_more)
}
