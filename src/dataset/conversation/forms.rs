//! The forms in which a harness asks for actions as text, and how to write a reply in each.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};

use super::turn::{Call, Reply};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    TerminusJson,
    TerminusXml,
    /// One block of code in this language, as in mini-swe-agent and SWE-agent.
    Fenced(&'static str),
    /// `<function=NAME>`, as OpenHands asks of a model that cannot call tools.
    FunctionTags,
    /// `<execute_bash>` and its like, as in early OpenHands.
    CodeAct,
}

impl Form {
    /// The form that the text before a session's first reply demands.
    pub fn asked_in(prompt: &str) -> Option<Self> {
        static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(concat!(
                r#""keystrokes":|<keystrokes|```mswea_bash_command|exactly ONE bash code block"#,
                r"|_one_ discussion and _one_ command|<function=example_function_name>|<execute_bash>",
            ))
            .expect("valid")
        });
        let forms = SIGNS.find_iter(prompt).filter_map(|sign| match sign.as_str() {
            "\"keystrokes\":" => prompt.contains("\"analysis\":").then_some(Self::TerminusJson),
            "<keystrokes" => prompt.contains("<response>").then_some(Self::TerminusXml),
            "<function=example_function_name>" => Some(Self::FunctionTags),
            "<execute_bash>" => Some(Self::CodeAct),
            _ if prompt.contains("```mswea_bash_command") => Some(Self::Fenced("mswea_bash_command")),
            "exactly ONE bash code block" => Some(Self::Fenced("bash")),
            _ => Some(Self::Fenced("")),
        });
        forms.into_iter().next()
    }

    pub fn is_terminus(self) -> bool {
        matches!(self, Self::TerminusJson | Self::TerminusXml)
    }

    /// The reply as its model would have written it. Nothing if this form cannot say one of its calls.
    pub fn rebuild(self, reply: &Reply) -> Option<String> {
        let action = match (self, &reply.calls[..]) {
            (Self::TerminusJson | Self::TerminusXml, _) => return self.rebuild_terminus(reply),
            (Self::Fenced(language), [call]) => {
                let command = ["input", "command", "cmd"].iter().find_map(|key| call.arguments[key].as_str())?.trim();
                // Some converters leave the block in the text, beside the call.
                if reply.text.contains("```") && reply.text.contains(command) {
                    return Some(reply.text.clone());
                }
                format!("```{language}\n{command}\n```")
            }
            (Self::Fenced(_), _) => return None,
            (Self::FunctionTags, _) if reply.text.contains("<function=") => return Some(reply.text.clone()),
            (Self::FunctionTags, calls) => calls.iter().map(in_function_tags).join("\n"),
            (Self::CodeAct, calls) => calls.iter().map(in_code_act).collect::<Option<Vec<_>>>()?.join("\n"),
        };
        Some(format!("{}\n\n{action}", reply.text.trim_end()).trim_start().into())
    }

    /// Terminus keeps a reply's two texts as one message, and each of its commands as a call.
    fn rebuild_terminus(self, reply: &Reply) -> Option<String> {
        let parts = reply.text.rsplit_once("\nPlan: ").or_else(|| Some(("", reply.text.strip_prefix("Plan: ")?)));
        let (analysis, plan) = parts.unwrap_or((&reply.text, ""));
        let analysis = analysis.strip_prefix("Analysis: ").unwrap_or(analysis);
        let (ends, commands): (Vec<&Call>, Vec<&Call>) =
            reply.calls.iter().partition(|call| call.tool == "mark_task_complete");
        let command = |call: &Call| Some((call.arguments["keystrokes"].as_str()?.to_owned(), duration_of(call)));
        let (commands, is_complete) =
            (commands.into_iter().map(command).collect::<Option<Vec<_>>>()?, !ends.is_empty());
        if self == Self::TerminusJson {
            let commands =
                commands.iter().map(|(keys, wait)| json!({"keystrokes": keys, "duration": wait})).collect_vec();
            let object =
                json!({"analysis": analysis, "plan": plan, "commands": commands, "task_complete": is_complete});
            return serde_json::to_string_pretty(&object).ok();
        }
        let commands =
            commands.iter().map(|(keys, wait)| format!("<keystrokes duration=\"{wait}\">{keys}</keystrokes>\n"));
        Some(format!(
            "<response>\n<analysis>\n{analysis}\n</analysis>\n<plan>\n{plan}\n</plan>\n<commands>\n{}</commands>\n\
             <task_complete>{is_complete}</task_complete>\n</response>",
            commands.collect::<String>()
        ))
    }
}

fn duration_of(call: &Call) -> Value {
    Some(&call.arguments["duration"]).filter(|seconds| seconds.is_number()).map_or(json!(1.0), Value::clone)
}

fn in_function_tags(call: &Call) -> String {
    let parameters = call.arguments.as_object().into_iter().flatten().map(|(name, value)| {
        format!("<parameter={name}>{}</parameter>\n", value.as_str().map_or_else(|| value.to_string(), Into::into))
    });
    format!("<function={}>\n{}</function>", call.tool, parameters.collect::<String>())
}

fn in_code_act(call: &Call) -> Option<String> {
    if call.tool == "finish" {
        return Some("<execute_bash> exit </execute_bash>".into());
    }
    let tags = [("command", "execute_bash"), ("code", "execute_ipython"), ("browser_actions", "execute_browse")];
    let written = |(key, tag): (&str, &str)| Some(format!("<{tag}>\n{}\n</{tag}>", call.arguments[key].as_str()?));
    tags.into_iter().find_map(written).filter(|_| call.arguments.get("path").is_none())
}
