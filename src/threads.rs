//! Shares a list of jobs among threads of its own, for work that waits and so must stay off rayon's.
//!
//! The calling thread is one of them, and a panic in any other goes on in it.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The results of `work` on at most `threads` threads, in the order of the items.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let Ok(results) = try_map(items, threads, |item| Ok::<R, Infallible>(work(item)));
    results
}

/// Like [`map`], but no item is begun after an error. Of several errors, the earliest item's is returned.
pub(crate) fn try_map<T: Sync, R: Send, E: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            let result = work(item);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let mut done = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads.min(items.len())).map(|_| scope.spawn(take_turns)).collect();
        let mut done = take_turns();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_the_order_of_the_items() {
        for (count, threads) in [(0, 4), (3, 0), (3, 1), (3, 32), (500, 4)] {
            let items: Vec<usize> = (0..count).collect();
            assert_eq!(map(&items, threads, |item| *item), items, "{count} items on {threads} threads");
        }
    }

    #[test]
    fn the_earliest_error_ends_the_work() {
        let items: Vec<usize> = (0..100).collect();
        for threads in [1, 4] {
            let begun = AtomicUsize::new(0);
            let result = try_map(&items, threads, |&item| {
                begun.fetch_add(1, Ordering::Relaxed);
                if item < 10 { Ok(item) } else { Err(item) }
            });
            assert_eq!(result, Err(10));
            assert!(begun.into_inner() <= 10 + threads);
        }
    }
}
