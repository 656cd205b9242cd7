//! τ²-bench's simulations. The simulated user has calls and tokens of its own, which are kept apart.

use std::path::Path;

use super::{SECOND, task_of};
use crate::json::{Json, json_record};
use crate::model::vocabulary::{SESSION_CREATED, USER_TOOL_CALL, USER_TOOL_RESULT, status};
use crate::model::{Address, Details, Event, Given, identity};
use crate::source::record::{Malformed, Record};
use crate::source::runs::attempt::addresses::{self, session_id};
use crate::source::runs::attempt::labels::{describe, score_of};
use crate::source::runs::attempt::{Attempt, Ending};
use crate::source::runs::dialects::{self, Message, Role, Usage, owned, time_of};
use crate::source::{Input, Sink};

json_record!(Simulation {
    id,
    task_id,
    trial,
    reward_info,
    termination_reason,
    start_time,
    end_time,
    agent_cost,
    user_cost,
    messages,
    policy,
});

/// The run of the file at `named`. A voice run has a file for each simulation, in a folder `simulations`.
pub fn run_of(named: &Path, is_one_of_many: bool) -> Address {
    named.parent().filter(|_| is_one_of_many).map_or_else(|| addresses::of_file(named), addresses::of_folder)
}

pub struct Run {
    address: Address,
    details: Details,
    domain: Option<String>,
    /// The rules that the agent was given.
    policy: Option<String>,
}

impl Run {
    pub fn new(info: Json, input: &Input, is_one_of_many: bool) -> Self {
        let [agent, model] = info.get("agent_info").pick(["implementation", "llm"]).map(owned);
        let mut details = Details { given: Given::agent(agent, None), model, ..Details::default() };
        describe(&mut details, "user_model", info.at("user_info.llm"));
        let [domain, policy] = info.get("environment_info").pick(["domain_name", "policy"]).map(owned);
        Self { address: run_of(input.named_path(), is_one_of_many), details, domain, policy }
    }

    pub fn read(&self, sink: &mut Sink, record: &mut Record, json: Json) -> Result<(), Malformed> {
        let simulation = Simulation::from(json);
        let task: String =
            owned(simulation.task_id).ok_or_else(|| Malformed::shape("it is not a simulation: it has no `task_id`"))?;
        let task = self.domain.as_ref().map_or(task.clone(), |domain| format!("{domain}/{task}"));
        let (number, reason) = (simulation.trial.amount().map(|trial| trial + 1), simulation.termination_reason.tag());
        let name = format!("{task}/{}", number.unwrap_or(1));
        let address =
            Address { key: Some(name.as_str().into()), local_task: task_of(SECOND, &task), ..self.address.clone() };
        let mut details = Details {
            address: Some(address),
            task: Some(task.into()),
            // The benchmark's own figures leave these out.
            score: score_of(simulation.reward_info.get("reward")).filter(|_| reason != "infrastructure_error"),
            ..self.details.clone()
        };
        details.given.attempt = number;
        describe(&mut details, "termination_reason", simulation.termination_reason);
        describe(&mut details, "user_cost", simulation.user_cost);
        describe_reward(&mut details, simulation.reward_info);
        let start = [details.model.as_deref().unwrap_or_default(), simulation.start_time.tag()];
        let id = owned(simulation.id).unwrap_or_else(|| session_id(&name, identity(&start)));
        let mut attempt = Attempt::open(sink, &id, None, details);
        let own_policy = simulation.policy.text();
        let text = own_policy.as_deref().or(self.policy.as_deref());
        attempt.emit(sink, record, Event { text, ..Event::of(SESSION_CREATED, time_of(simulation.start_time)) });
        sink.fragment(attempt.session).name = Some(name.into());

        let mut users = Usage::default();
        for (index, item) in simulation.messages.items().into_iter().enumerate() {
            let several = item.get("tool_messages");
            for item in if several.is_array() { several.items() } else { vec![item] } {
                record.inside(format_args!(".messages[{index}]"), |record| {
                    users = users.plus(read_message(sink, record, &mut attempt, item))
                });
            }
        }
        let [input, output, ..] = users.tokens;
        attempt.details(sink).set_attribute("user_input_tokens", input);
        attempt.details(sink).set_attribute("user_output_tokens", output);
        attempt.spend_up_to(sink, record, Usage::default().costing(simulation.agent_cost));
        let ending = match reason {
            "" => Ending::default(),
            "user_stop" | "agent_stop" => Ending::COMPLETED,
            reason => Ending::after_error(reason, ""),
        };
        attempt.end(sink, record, ending, time_of(simulation.end_time));
        Ok(())
    }
}

/// The parts that the reward is the product of, and how many of the checks of each kind were met.
fn describe_reward(details: &mut Details, reward: Json) {
    reward.get("reward_breakdown").for_each_member(|part, value| describe(details, &format!("reward_{part}"), value));
    describe(details, "db_match", reward.at("db_check.db_match"));
    for kind in ["action_checks", "env_assertions", "nl_assertions", "communicate_checks"] {
        let checks = reward.get(kind).items();
        if !checks.is_empty() {
            let met = checks.iter().filter(|check| check.get("met").or(check.get("action_match")).is_true());
            details.set_attribute(&format!("{kind}_met"), met.count());
            details.set_attribute(kind, checks.len());
        }
    }
}

/// Returns what the simulated user spent on it.
fn read_message(sink: &mut Sink, record: &mut Record, attempt: &mut Attempt, item: Json) -> Usage {
    let Some(mut message) = dialects::message(item) else { return Usage::default() };
    let [id, error, requestor, cost] = item.pick(["id", "error", "requestor", "cost"]);
    message.usage = message.usage.costing(cost).into();
    for answer in &mut message.results {
        (answer.call_id, answer.is_error) = (owned(id), Some(error.is_true()));
    }
    if message.role != Role::User && requestor.tag() != "user" {
        attempt.say(sink, record, &message);
        return Usage::default();
    }
    if !message.text.is_empty() {
        attempt.say(sink, record, &Message { time: message.time, ..Message::new(Role::User, &*message.text) });
    }
    for call in &message.calls {
        let (call_id, tool, text) = (call.id.as_deref(), Some(&*call.tool), Some(&*call.arguments));
        attempt.emit(sink, record, Event { call_id, tool, text, ..Event::of(USER_TOOL_CALL, message.time) });
    }
    for answer in &message.results {
        let (call_id, status) =
            (answer.call_id.as_deref(), Some(if error.is_true() { status::ERROR } else { status::OK }));
        attempt.emit(
            sink,
            record,
            Event { call_id, status, text: Some(&answer.text), ..Event::of(USER_TOOL_RESULT, message.time) },
        );
    }
    *message.usage
}
