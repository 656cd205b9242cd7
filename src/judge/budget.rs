//! What requests cost, and a cap that holds even if every request in flight costs the most that it can.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::options::JudgeOptions;
use super::reply::Reply;
use super::request::Request;
use crate::analysis::behaviour::prices::{self, Pricer, Prices};
use crate::error::{Error, Result};
use crate::model::Event;

pub struct Budget<'a> {
    options: &'a JudgeOptions,
    pricer: Mutex<Pricer>,
    account: Mutex<Account>,
    settled: Condvar,
}

#[derive(Default)]
struct Account {
    spent: f64,
    /// The most that each request in flight can cost.
    in_flight: Vec<f64>,
}

impl<'a> Budget<'a> {
    pub fn new(options: &'a JudgeOptions, prices: Prices) -> Result<Self> {
        let (account, settled) = Default::default();
        let budget = Self { options, pricer: Pricer::new(prices.into()).into(), account, settled };
        if options.max_cost.is_some() && budget.price(1, 1).is_none() {
            return Err(Error::usage(format!("--max-cost needs a price, and there is none for {}", options.model))
                .with_hint("give one with --prices FILE, or leave out --max-cost"));
        }
        Ok(budget)
    }

    /// The list price of one request, if the model has one.
    pub fn price(&self, input_tokens: u64, output_tokens: u64) -> Option<f64> {
        let [input_tokens, output_tokens] = [input_tokens, output_tokens].map(|tokens| i64::try_from(tokens).ok());
        let usage = Event { model: Some(&self.options.model), input_tokens, output_tokens, ..Event::default() };
        self.pricer.lock().unwrap_or_else(PoisonError::into_inner).price(&prices::Request::of(&usage, None))
    }

    pub fn most_for(&self, request: &Request) -> f64 {
        self.price(request.most_tokens(), self.options.most_answer_tokens()).unwrap_or(0.0)
    }

    /// What the server does not count is taken to be the most that it could be.
    pub fn cost_of(&self, request: &Request, reply: &Reply) -> f64 {
        let output_tokens = reply.output_tokens.filter(|_| reply.input_tokens.is_some());
        let output_tokens = output_tokens.unwrap_or(self.options.most_answer_tokens());
        self.price(reply.input_tokens.unwrap_or(request.most_tokens()), output_tokens).unwrap_or(0.0)
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sets an amount aside, and waits for those in flight if it must. False if the cap has no room for it.
    pub fn reserve(&self, amount: f64) -> bool {
        let cap = self.options.max_cost.unwrap_or(f64::INFINITY);
        let fits = |account: &Account| account.spent + account.in_flight.iter().sum::<f64>() + amount <= cap;
        let waited = self.settled.wait_while(self.account(), |account| !fits(account) && !account.in_flight.is_empty());
        let mut account = waited.unwrap_or_else(PoisonError::into_inner);
        let has_room = fits(&account);
        account.in_flight.extend(has_room.then_some(amount));
        has_room
    }

    /// Replaces what was set aside by what it cost.
    pub fn settle(&self, reserved: f64, cost: f64) {
        let mut account = self.account();
        if let Some(place) = account.in_flight.iter().position(|amount| *amount == reserved) {
            account.in_flight.swap_remove(place);
        }
        account.spent += cost;
        self.settled.notify_all();
    }

    pub fn spent(&self) -> Option<f64> {
        self.price(1, 1).map(|_| self.account().spent)
    }
}
