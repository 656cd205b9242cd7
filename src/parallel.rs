//! Shares work between threads.

use std::sync::Mutex;
use std::sync::mpsc::sync_channel;

use crate::error::{Error, Result};

/// Each thread holds a shard's buffers, so this bounds memory on large machines.
const MOST_THREADS: usize = 8;

/// How many threads each of so many items can have to itself.
pub fn threads_for_each(items: usize) -> usize {
    (rayon::current_num_threads().min(MOST_THREADS) / items.max(1)).max(1)
}

/// A few items all start at once. The system then shares the cores among them, and none idles while the last is done.
fn threads_for(items: usize) -> usize {
    let allowed = rayon::current_num_threads();
    let has_every_core = || std::thread::available_parallelism().is_ok_and(|cores| cores.get() == allowed);
    let starts_all = allowed > 1 && (allowed + 1..=2 * allowed).contains(&items) && has_every_core();
    if starts_all { items } else { allowed.min(items) }.min(MOST_THREADS)
}

/// Maps in parallel and keeps the order. These are plain threads because the work calls polars, and a
/// rayon worker that waits on polars' pool would start further shards meanwhile.
pub fn in_parallel<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> Result<R> + Sync) -> Result<Vec<R>> {
    let threads = threads_for(items.len());
    let mut results: Vec<Option<Result<R>>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let drain = || {
        while let Some((item, slot)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            if slot.insert(work(item)).is_err() {
                queue.lock().into_iter().for_each(|mut queue| queue.by_ref().for_each(drop));
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If no thread can be started, this one does all the work.
            let _ = std::thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    drop(queue);
    results.into_iter().flatten().collect()
}

/// Visits `items` in order, while another thread makes the next one.
pub fn for_each_made_ahead<T: Send>(
    mut items: impl Iterator<Item = T> + Send,
    visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    if items.size_hint().1.is_some_and(|most| most <= 1) {
        return items.try_for_each(visit);
    }
    let (sender, made) = sync_channel(0);
    std::thread::scope(|scope| {
        // A send fails once the visits have ended, which ends the thread too.
        std::thread::Builder::new()
            .spawn_scoped(scope, move || items.try_for_each(|item| sender.send(item)).is_ok())
            .map_err(|error| Error::from(error).during("cannot start a thread"))?;
        made.into_iter().try_for_each(visit)
    })
}
