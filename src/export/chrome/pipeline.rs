//! Two stages of work side by side, each of which has to go in order.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use crate::model::{Error, Result};

/// The most items in a batch.
pub const BATCH_ITEMS: usize = 16384;
/// With some batches waiting, neither stage stops whenever the other is slow for a moment.
const WAITING_BATCHES: usize = 4;

/// Takes what the first stage makes.
pub struct Sender<T> {
    batch: Vec<T>,
    channel: SyncSender<Vec<T>>,
}

impl<T> Sender<T> {
    /// Fails only once the second stage has, and that error is the one reported.
    #[inline(always)]
    pub fn send(&mut self, item: T) -> Result<()> {
        self.batch.push(item);
        if self.batch.len() == BATCH_ITEMS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let batch = std::mem::replace(&mut self.batch, Vec::with_capacity(BATCH_ITEMS));
        self.channel.send(batch).map_err(|_| Error::Cancelled)
    }
}

/// Runs `produce` on a thread of its own, and gives `consume` what it sends.
pub fn run<T: Send>(
    produce: &mut (dyn FnMut(&mut Sender<T>) -> Result<()> + Send),
    consume: &mut dyn FnMut(&[T]) -> Result<()>,
) -> Result<()> {
    let (channel, batches) = mpsc::sync_channel(WAITING_BATCHES);
    let mut sender = Sender { batch: Vec::new(), channel };
    thread::scope(|scope| {
        let producing = scope.spawn(move || produce(&mut sender).and_then(|()| sender.flush()));
        batches.into_iter().try_for_each(|batch| consume(&batch))?;
        producing.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_keep_their_order_and_a_failure_stops_the_first_stage() {
        let mut taken = Vec::new();
        let mut take = |batch: &[u32]| {
            taken.extend_from_slice(batch);
            Ok(())
        };
        run(&mut |sender| (0..100_000).try_for_each(|n| sender.send(n)), &mut take).unwrap();
        assert!(taken.into_iter().eq(0..100_000));
        let mut refuse = |_: &[u32]| Err(Error::LimitExceeded("full".into()));
        let failed = run(&mut |sender| (0..).try_for_each(|n| sender.send(n)), &mut refuse);
        assert!(matches!(failed, Err(Error::LimitExceeded(_))));
    }
}
