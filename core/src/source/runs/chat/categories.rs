//! Tells whether the column that is taken for the task is only a category, such as `math` or `default`.
//!
//! The attempts at one task are asked the same thing, and the rows of a category are not.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;

use crate::model::identity;
use crate::source::runs::dialects::{Conversation, Role};

/// With so many prompts for each value, it does not matter how little they differ.
const MANY_PROMPTS: usize = 10;

static CATEGORY: LazyLock<Regex> = LazyLock::new(|| {
    let words = "default|general|other|none|unknown|train|test|eval|chat|qa|maths?|cod(e|ing)|reasoning|science|\
                 writing|summari[sz]ation|translation|classification|aime|gsm8k";
    Regex::new(&format!(r"(?i)^({words})([-_ ]?(\d\d\d\d)|500|2\d)?$")).expect("valid")
});
/// Such as `17`, `t3` or `airline/3`. A simulated user may open each attempt at one in other words.
static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d$|^.{0,2}$").expect("valid"));
/// Numbers and ids, such as a container's host name.
static NOISE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9a-f]*[0-9][0-9a-f]*").expect("valid"));

#[derive(Default)]
pub struct Categories {
    column: Option<String>,
    values: HashSet<i64>,
    has_other_name: bool,
    /// Each value with each prompt that it has come with, as written and without its noise.
    prompts: [HashSet<i64>; 2],
}

impl Categories {
    /// Takes one of the first rows. Returns false once the column is known to name tasks.
    pub fn add<'a>(
        &mut self,
        column: &str,
        value: &str,
        conversation: impl FnOnce() -> Option<Conversation<'a>>,
    ) -> bool {
        let is_usual_name = CATEGORY.is_match(value);
        if self.column.is_none() && !is_usual_name && ID.is_match(value) {
            return false;
        }
        let conversation = conversation().unwrap_or_default();
        if let Some(prompt) = conversation.iter().flat_map(|(_, message)| message).find(|it| it.role == Role::User) {
            self.column.get_or_insert_with(|| column.into());
            self.has_other_name |= !is_usual_name;
            self.values.insert(identity(&[value]));
            self.prompts[0].insert(identity(&[value, &prompt.text]));
            self.prompts[1].insert(identity(&[value, &NOISE.replace_all(&prompt.text, "")]));
        }
        true
    }

    /// The column, if it is one. A column that is called an id is one only if it is constant.
    pub fn column(&self) -> Option<&str> {
        let (values, [written, without_noise]) = (self.values.len(), self.prompts.each_ref().map(|all| all.len()));
        let is_one = match self.has_other_name {
            false => 2 * written >= 3 * values,
            true => {
                without_noise > 2 && 2 * without_noise >= 3 * values || values <= 3 && written >= MANY_PROMPTS * values
            }
        };
        self.column.as_deref().filter(|name| is_one && (values == 1 || !name.ends_with("_id")))
    }
}
