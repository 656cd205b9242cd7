//! Finds the private reasoning that a server left in a reply's text, between tags such as `<think>` and `</think>`.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// A reply's text in its two parts. Either may be empty.
#[derive(Debug, PartialEq)]
pub struct Split {
    pub reasoning: String,
    pub text: String,
    /// Its first tag closes a thought, so the prompt had opened that.
    pub was_opened_by_prompt: bool,
}

/// Nothing if the reply holds no reasoning, though it may talk about the tags.
///
/// A tag may be missing: the prompt held the first, or a limit cut off the second.
#[inline(always)]
pub fn split_reasoning(reply: &str) -> Option<Split> {
    // Most replies have no first byte of a tag, which is far quicker to see.
    memchr::memchr3(b'<', b'[', 0xe2, reply.as_bytes())?;
    split_at_tags(reply)
}

fn split_at_tags(reply: &str) -> Option<Split> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let of_gpt_oss =
            r"<\|channel\|>analysis<\|message\|>|<\|end\|><\|start\|>assistant<\|channel\|>final<\|message\|>";
        let of_others = r"\[/?THINK\]|◁/?think▷|<\|(?:begin|end)_of_thought\|>|<\|channel>thought|<channel\|>";
        Regex::new(&format!(r"</?(?:seed:)?think>|{of_others}|{of_gpt_oss}")).expect("valid")
    });
    let (mut thoughts, mut said) = (Vec::new(), Vec::new());
    let (mut done, mut is_open, mut is_in_mention) = (0, false, false);
    let mut was_opened_by_prompt = false;
    let fences = std::cell::LazyCell::new(|| fences_in(reply));
    for tag in TAG.find_iter(reply) {
        let (closes, between) = (is_closing(tag.as_str()), &reply[done..tag.start()]);
        let is_mention = match (is_open, closes) {
            (true, false) => true,
            (true, true) => is_quoted(reply, tag.range()),
            (false, _) => is_fenced(&fences, done..tag.start()) || is_in_a_sentence(reply, tag.range()),
        };
        // The tag that closes a mentioned one is part of that mention.
        let ends_mention = closes && is_in_mention && !is_alone_on_its_line(reply, tag.range());
        is_in_mention = is_mention && !closes && !is_open;
        if !is_mention && !ends_mention {
            if closes { &mut thoughts } else { &mut said }.push(between);
            was_opened_by_prompt |= closes && done == 0;
            (done, is_open) = (tag.end(), !closes);
        }
    }
    if is_open { &mut thoughts } else { &mut said }.push(&reply[done..]);
    let joined = |parts: Vec<&str>| parts.into_iter().map(str::trim).filter(|part| !part.is_empty()).join("\n\n");
    // Only the space beside a tag goes, so the end of the text stays as it was.
    let ending = if is_open || reply[done..].trim().is_empty() { "" } else { &reply[reply.trim_end().len()..] };
    (done > 0).then(|| Split { reasoning: joined(thoughts), text: joined(said) + ending, was_opened_by_prompt })
}

fn is_closing(tag: &str) -> bool {
    tag.contains('/') || tag.starts_with("<|end") || tag == "<channel|>"
}

/// Where each line starts that opens or closes a block of code.
fn fences_in(reply: &str) -> Vec<usize> {
    let starts_its_line =
        |at: &usize| reply[..*at].trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|last| last == '\n');
    memchr::memmem::find_iter(reply.as_bytes(), "```").filter(starts_its_line).collect()
}

/// True if a block opens in `before` and closes after it. Reasoning can leave one open, and then none is left over.
fn is_fenced(fences: &[usize], before: Range<usize>) -> bool {
    let [start, end] = [before.start, before.end].map(|place| fences.partition_point(|fence| *fence < place));
    (end - start) % 2 == 1 && (fences.len() - end) % 2 == 1
}

const QUOTES: [char; 3] = ['`', '"', '\''];

fn is_quoted(reply: &str, tag: Range<usize>) -> bool {
    let (before, after) = (&reply[..tag.start], reply[tag.end..].trim_start_matches('\\'));
    before.ends_with(QUOTES) && !ends_a_quotation(before) && after.starts_with(QUOTES)
}

fn ends_a_quotation(text: &str) -> bool {
    text.strip_suffix(QUOTES).is_some_and(|quoted| quoted.ends_with(char::is_alphanumeric))
}

fn is_alone_on_its_line(reply: &str, tag: Range<usize>) -> bool {
    reply[..tag.start].ends_with('\n') && reply[tag.end..].chars().next().is_none_or(|next| next == '\n')
}

/// True for a tag that is a word of a sentence or of a line of code, and no boundary between two texts.
fn is_in_a_sentence(reply: &str, tag: Range<usize>) -> bool {
    let (before, after) = (&reply[..tag.start], &reply[tag.end..]);
    let Some(last) = before.trim_end_matches([' ', '\t']).chars().next_back().filter(|last| *last != '\n') else {
        // An indented line is an example, and a tag that a sentence goes on from is its subject.
        let is_subject = after.strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_lowercase));
        let opens_in_the_middle = !before.trim().is_empty() && !is_closing(&reply[tag]);
        return before.ends_with("\n    ") || before.ends_with("\n\t") || is_subject && opens_in_the_middle;
    };
    let is_spaced = before.ends_with([' ', '\t']);
    let ends_line = after.trim_start_matches([' ', '\t']).chars().next().is_none_or(|next| "\r\n".contains(next));
    let is_indented =
        || before.rsplit_once('\n').is_some_and(|(_, line)| line.starts_with("    ") || line.starts_with('\t'));
    let ends_sentence = ".!?。>]▷".contains(last) || is_closing(&reply[tag.clone()]) && ends_a_quotation(before);
    match is_closing(&reply[tag.clone()]) {
        _ if is_quoted(reply, tag) => true,
        true if is_spaced && is_indented() => true,
        true => !ends_sentence && !ends_line && (is_spaced || after.starts_with(['`', '"', '\'', '\\', ')', ','])),
        false => !ends_sentence || after.starts_with([' ', '`']),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_found_in_every_form() {
        for (reply, reasoning, text) in [
            ("<think>a</think>\n<think>b</think>\nFour.\n", "a\n\nb", "Four.\n"),
            ("Let me see.\n<think>a</think>\nEight.", "a", "Let me see.\n\nEight."),
            ("Let me see. <think>a</think> Eight.", "a", "Let me see.\n\nEight."),
            ("Try:\n```py\nx\n```\n</think>\n\nDone.", "Try:\n```py\nx\n```", "Done."),
            ("Try:\n```py\nx\n</think>\n```sh\nls\n```", "Try:\n```py\nx", "```sh\nls\n```"),
            ("so it is 4</think>Four.", "so it is 4", "Four."),
            ("He said \"go\"</think>\nGone.", "He said \"go\"", "Gone."),
            ("<think>It ends at `</think>`, so</think>Yes.", "It ends at `</think>`, so", "Yes."),
            ("I saw <think> there.\n</think>\nYes.", "I saw <think> there.", "Yes."),
            ("<think>cut off", "cut off", ""),
            ("<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b", "a", "b"),
            ("[THINK]a[/THINK]b", "a", "b"),
            ("<|channel>thought\na<channel|>b", "a", "b"),
            ("I will say \"hi\"</think>\"hi\"", "I will say \"hi\"", "\"hi\""),
        ] {
            let split = split_reasoning(reply).expect(reply);
            assert_eq!([split.reasoning, split.text], [reasoning, text], "{reply}");
            assert_eq!(split_reasoning(text), None, "{text}");
        }
    }

    #[test]
    fn a_mention_is_no_reasoning() {
        for reply in [
            "They close it with </think> and then answer.",
            "Use `<think>` and `</think>`.",
            "Wrap it in <think>...</think> tags.",
            "It is written as <think>some text</think>",
            "Like so:\n```\n<think>\nhm\n</think>\n```",
            r#"{"keystrokes": "sed 's/<think>.*<\/think>//' | grep \"</think>\"\n"}"#,
            "Use this format:\n\n    <think>your steps</think>",
            "The code:\n\n    text = text.split(TAG)[1]  # after </think>\n    print(text)",
            "The tags are:\n\n<think> opens the block\n</think> closes it",
            "a < b, and [1] → 2",
        ] {
            assert_eq!(split_reasoning(reply), None, "{reply}");
        }
    }
}
