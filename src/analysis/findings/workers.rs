//! Finds the worker that a spawn started.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::json::Json;
use crate::model::{Event, identity};

/// A family's sessions, by each thing that a spawn can know of its worker.
#[derive(Default)]
pub struct Workers<'a> {
    ids: Vec<&'a str>,
    /// Places in `ids`, in order.
    by_clue: HashMap<i64, VecDeque<usize>>,
}

fn clue(kind: &str, value: Option<&str>) -> Option<i64> {
    Some(identity(&[kind, value?]))
}

impl<'a> Workers<'a> {
    pub fn add(&mut self, id: &'a str, spawn_call_id: Option<&str>, first: Option<&Event>, takes_tasks: bool) {
        let (prompt, task) = first.map_or((None, None), |first| (first.text, first.task_id.filter(|_| takes_tasks)));
        let clues = [clue("id", Some(id)), clue("call", spawn_call_id), clue("prompt", prompt), clue("task", task)];
        for clue in clues.into_iter().flatten() {
            self.by_clue.entry(clue).or_default().push_back(self.ids.len());
        }
        self.ids.push(id);
    }

    /// The first that is not `taken`. A spawn names its worker, or shares a call id, a task or a prompt with it.
    pub fn of(&mut self, spawn: &Event, arguments: Option<&str>, taken: &HashSet<&str>) -> Option<&'a str> {
        let prompt = arguments.and_then(|text| Json::embedded(text).get("prompt").filled());
        let clues = match spawn.peer_id {
            Some(_) => vec![clue("id", spawn.peer_id)],
            None => vec![clue("call", spawn.call_id), clue("prompt", prompt.as_deref()), clue("task", spawn.task_id)],
        };
        let first_free = |clue: Option<i64>| {
            let places = self.by_clue.get_mut(&clue?)?;
            while places.front().is_some_and(|place| taken.contains(self.ids[*place])) {
                places.pop_front();
            }
            places.front().copied()
        };
        clues.into_iter().filter_map(first_free).min().map(|place| self.ids[place])
    }
}
