//! Sends many requests at once: with retries, within the budget, and no longer than there is any point.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::sync_channel;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::endpoint::{Client, Response};
use super::reply::NoAnswer;
use super::request::Request;
use super::store::Store;
use crate::error::{Error, Result};
use crate::ingest::options::Observer;

const MOST_TRIES: u32 = 6;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// So many failures with no reply between them are the server's fault, and not the requests'.
const MOST_FAILURES_IN_A_ROW: usize = 8;

/// Why no more is sent.
pub enum Stop {
    AtCap,
    Failed(Error),
}

pub struct Sender<'a> {
    client: Client<'a>,
    store: &'a Store,
    budget: &'a Budget<'a>,
    pub stop: OnceLock<Stop>,
    pub replies: AtomicUsize,
    failures_in_a_row: AtomicUsize,
    /// When a server asks one request to wait, all do.
    not_before: Mutex<Instant>,
}

impl<'a> Sender<'a> {
    pub fn new(client: Client<'a>, store: &'a Store, budget: &'a Budget<'a>) -> Self {
        let (stop, replies, failures_in_a_row) = Default::default();
        Self { client, store, budget, stop, replies, failures_in_a_row, not_before: Instant::now().into() }
    }

    /// Sends the requests that `produce` hands over, and returns once each has ended.
    pub fn send_all(
        &self,
        concurrency: usize,
        observer: &dyn Observer,
        produce: impl FnOnce(&mut dyn FnMut(Request)) -> Result<()>,
    ) -> Result<()> {
        let (queue, waiting) = sync_channel(concurrency);
        let waiting = Mutex::new(waiting);
        let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        std::thread::scope(|scope| {
            for _ in 0..concurrency {
                scope.spawn(|| {
                    for request in std::iter::from_fn(next) {
                        if let Err(stop) = self.send(&request) {
                            self.stop.get_or_init(|| stop);
                        }
                        observer.advanced(1);
                    }
                });
            }
            produce(&mut move |request| drop(queue.send(request)))
        })
    }

    fn send(&self, request: &Request) -> Result<(), Stop> {
        let mut failure = NoAnswer::NotAsked;
        for tries in 0..MOST_TRIES {
            // If the cap stops the next try, the earlier failure is why there is no answer.
            let tried = self.try_once(request).inspect_err(|_| self.store.add_failure(&request.id, failure.clone()));
            let Some(response) = tried? else { return Ok(()) };
            let is_last = tries + 1 == MOST_TRIES;
            let backoff = if is_last { Duration::ZERO } else { FIRST_WAIT * 2_u32.pow(tries) };
            match response {
                Response::Replied(reply) => {
                    self.failures_in_a_row.store(0, Ordering::Relaxed);
                    self.replies.fetch_add(1, Ordering::Relaxed);
                    return self.store.add(reply).map_err(Stop::Failed);
                }
                Response::Fatal(error) => return Err(Stop::Failed(error)),
                Response::Rejected(why) | Response::Garbled(why) => return self.give_up(request, why),
                Response::Unreachable(cause) if is_last => return Err(self.failed(format!("cannot connect: {cause}"))),
                Response::Busy(_, Some(wait)) if wait > LONGEST_WAIT => {
                    return Err(self.failed(format!("it asks for a wait of {} minutes", wait.as_secs() / 60)));
                }
                Response::Busy(why, Some(wait)) => {
                    let mut not_before = self.not_before.lock().unwrap_or_else(PoisonError::into_inner);
                    (*not_before, failure) = ((Instant::now() + wait).max(*not_before), why);
                    continue;
                }
                Response::Busy(why, None) => failure = why,
                Response::Unreachable(cause) | Response::Lost(cause) => failure = NoAnswer::RequestFailed(cause),
            }
            std::thread::sleep(backoff);
        }
        self.give_up(request, failure)
    }

    /// Nothing if all sending has stopped meanwhile.
    fn try_once(&self, request: &Request) -> Result<Option<Response>, Stop> {
        let left_to_wait =
            || self.not_before.lock().unwrap_or_else(PoisonError::into_inner).checked_duration_since(Instant::now());
        while let Some(wait) = left_to_wait().filter(|_| self.stop.get().is_none()) {
            std::thread::sleep(wait.min(FIRST_WAIT));
        }
        let most = self.budget.most_for(request);
        if !self.budget.reserve(most) {
            return Err(Stop::AtCap);
        }
        let response = self.stop.get().is_none().then(|| self.client.send(request));
        let cost = match &response {
            Some(Response::Replied(reply)) => self.budget.cost_of(request, reply),
            Some(Response::Lost(_) | Response::Garbled(_)) => most,
            _ => 0.0,
        };
        self.budget.settle(most, cost);
        Ok(response)
    }

    fn give_up(&self, request: &Request, why: NoAnswer) -> Result<(), Stop> {
        self.store.add_failure(&request.id, why.clone());
        let is_own_fault = why == NoAnswer::PromptTooLong;
        if !is_own_fault && self.failures_in_a_row.fetch_add(1, Ordering::Relaxed) + 1 >= MOST_FAILURES_IN_A_ROW {
            return Err(self.failed(format!("{MOST_FAILURES_IN_A_ROW} requests in a row got no reply; {why}")));
        }
        Ok(())
    }

    fn failed(&self, what: String) -> Stop {
        let error = Error::input(format!("{}: {what}", self.client.endpoint.host()));
        Stop::Failed(error.with_hint("the replies so far are kept, and the same command goes on from there"))
    }
}
