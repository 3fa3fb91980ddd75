//! The detectors, one to a file. docs/findings.md gives each one's thresholds in words.

mod calls;
mod cpu;
mod gc;
mod hog;
mod hole;
mod interrupts;
mod latency;
mod leak;
mod lost;
mod pause;
mod slow;
mod waits;

use std::cmp::Reverse;

use super::case::Case;
use super::evidence::Lead;
use crate::model::{Progress, Result};

/// How many leads of one rule are examined.
const MAX_LEADS: usize = 12;

/// The most promising first.
pub fn leads<'a>(case: &'a Case, progress: &Progress) -> Result<Vec<Lead<'a>>> {
    let by_rule = [
        waits::leads(case),
        cpu::leads(case),
        gc::leads(case),
        pause::leads(case),
        calls::leads(case),
        hog::leads(case),
        latency::leads(case),
        interrupts::leads(case),
        slow::leads(case),
        hole::leads(case),
        leak::leads(case, progress)?,
        lost::leads(case),
    ];
    // Each rule's best lead comes before any rule's second, so that no rule uses up the windows.
    let mut ranked = Vec::new();
    for mut leads in by_rule {
        leads.sort_by_key(|lead| (Reverse((lead.severity, lead.focus.duration())), lead.focus.start));
        ranked.extend(leads.into_iter().take(MAX_LEADS).enumerate());
    }
    ranked.sort_by_key(|(rank, lead)| (Reverse(lead.severity), *rank));
    Ok(ranked.into_iter().map(|(_, lead)| lead).collect())
}
