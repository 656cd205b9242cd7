//! Counts a row's tokens as Hugging Face `transformers` does: in the tokenizer's own chat template.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use minijinja::value::{Kwargs, Value as Jinja};
use minijinja::{Environment, ErrorKind};
use regex::Regex;
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};
use serde_json::{Map, Serializer, Value};
use tokenizers::{EncodeOptions, Override};

use crate::error::{AtPath, Error, Result};

/// ChatML, for a tokenizer that comes with no template.
const PLAIN_TEMPLATE: &str = "{% if tools %}{{ tools | tojson }}\n{% endif %}{% for message in messages %}\
    <|im_start|>{{ message.role }}\n{{ message.reasoning_content }}{{ message.content }}\
    {% for call in message.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}<|im_end|>\n{% endfor %}";

pub struct Tokenizer {
    encoder: tokenizers::Tokenizer,
    templates: Environment<'static>,
    /// What a template calls `bos_token` and so on.
    special_tokens: Map<String, Value>,
    pub has_template: bool,
    /// Its template has rendered a row without the calls in it.
    pub has_dropped_calls: AtomicBool,
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Tokenizer").finish_non_exhaustive()
    }
}

impl Tokenizer {
    /// `path` is a `tokenizer.json`, or the folder that has it beside its config and its template.
    pub fn open(path: &Path) -> Result<Self> {
        let hint = "--tokenizer takes a tokenizer.json or its folder; \
                    `AutoTokenizer.from_pretrained(NAME).save_pretrained(FOLDER)` writes one";
        let file = if path.is_dir() { path.join("tokenizer.json") } else { path.to_owned() };
        file.metadata().at("read", &file).map_err(|error| error.with_hint(hint))?;
        let encoder = tokenizers::from_file(&file)
            .map_err(|error| Error::input(format!("{} is no tokenizer: {error}", file.display())).with_hint(hint))?;

        let beside = |name: &str| {
            let path = file.with_file_name(name);
            path.is_file().then(|| std::fs::read_to_string(&path).at("read", &path)).transpose()
        };
        let object = |name: &str| -> Result<Map<String, Value>> {
            serde_json::from_str(beside(name)?.as_deref().unwrap_or("{}")).map_err(|error| {
                Error::input(format!("{} is no JSON object: {error}", file.with_file_name(name).display()))
            })
        };
        let mut config = object("special_tokens_map.json")?;
        config.extend(object("chat_template.json")?.into_iter().chain(object("tokenizer_config.json")?));
        let mut named = templates_in(config.get("chat_template").unwrap_or(&Value::Null));
        named.extend(beside("chat_template.jinja")?.map(|source| ("default".into(), source)));
        named.extend(beside("additional_chat_templates/tool_use.jinja")?.map(|source| ("tool_use".into(), source)));

        let (mut templates, has_template) = (environment(), named.iter().any(|(name, _)| name == "default"));
        // These tags only mark what is trained on. A block that is always entered trims the same space.
        let marks = Regex::new(r"(\{%-?\s*)(end)?generation\b").expect("valid");
        for (name, source) in [("default".into(), PLAIN_TEMPLATE.into())].into_iter().chain(named) {
            let source = marks.replace_all(&source, "${1}${2}with").into_owned();
            templates.add_template_owned(name, source).map_err(|error| {
                Error::input(format!("cannot read the chat template beside {}: {error}", file.display()))
            })?;
        }
        let text_of = |token: &Value| Some(token.get("content").unwrap_or(token).as_str()?.into());
        let special = config.iter().filter(|(name, _)| name.ends_with("_token"));
        let special_tokens = special.filter_map(|(name, token)| Some((name.clone(), text_of(token)?))).collect();
        Ok(Self { encoder, templates, special_tokens, has_template, has_dropped_calls: false.into() })
    }

    /// An error is the template's reason for refusing the row.
    pub fn count(&self, messages: Vec<Value>, tools: Vec<Value>) -> Result<u64, String> {
        let for_tools = self.templates.get_template("tool_use").ok().filter(|_| !tools.is_empty());
        let template = for_tools.map_or_else(|| self.templates.get_template("default"), Ok);
        let ignores_calls = template.as_ref().is_ok_and(|it| !it.source().contains("tool_calls"));
        if ignores_calls && messages.iter().any(|message| message["tool_calls"].is_array()) {
            self.has_dropped_calls.store(true, Ordering::Relaxed);
        }
        let mut context = self.special_tokens.clone();
        context.insert("messages".into(), messages.into());
        context.insert("tools".into(), if tools.is_empty() { Value::Null } else { tools.into() });
        context.insert("add_generation_prompt".into(), false.into());
        let text = template.and_then(|template| template.render(&context)).map_err(|error| error.to_string())?;
        let mut options = EncodeOptions::default();
        (options.add_special_tokens, options.padding, options.truncation) = (false, Override::Off, Override::Off);
        let encodings = self.encoder.encode(text, &options).wait().map_err(|error| error.to_string())?;
        Ok(encodings.iter().map(|encoding| encoding.len() as u64).sum())
    }
}

/// A config has one template, or a list of them with their names.
fn templates_in(setting: &Value) -> Vec<(String, String)> {
    let named = |it: &Value| Some((it["name"].as_str()?.into(), it["template"].as_str()?.into()));
    let listed = setting.as_array().into_iter().flatten().filter_map(named);
    setting.as_str().map(|source| ("default".into(), source.into())).into_iter().chain(listed).collect()
}

/// Jinja as `transformers` sets it up.
fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    // In Python, none cannot be iterated over, and a text or a mapping is a sequence.
    environment.add_test("iterable", |value: Jinja| !value.is_none() && value.try_iter().is_ok());
    environment.add_test("sequence", |value: Jinja| value.len().is_some());
    environment.add_filter("tojson", to_json);
    environment.add_function("raise_exception", |message: String| -> Result<String, minijinja::Error> {
        Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    environment.add_function("strftime_now", |format: &str| {
        let (mut text, now) = (String::new(), chrono::DateTime::<chrono::Utc>::from(std::time::SystemTime::now()));
        now.format(format).write_to(&mut text).map(|()| text).unwrap_or_default()
    });
    environment
}

/// Python's `json.dumps`, which unlike Jinja's own filter escapes no HTML.
fn to_json(value: Jinja, options: Kwargs) -> Result<String, minijinja::Error> {
    let indent = options.get::<Option<usize>>("indent")?.map(|width| " ".repeat(width.min(16)));
    let is_compact = options.get::<Option<Vec<String>>>("separators")?.is_some_and(|it| it.concat() == ",:");
    let mut out = Vec::new();
    match &indent {
        Some(indent) => {
            value.serialize(&mut Serializer::with_formatter(&mut out, PrettyFormatter::with_indent(indent.as_bytes())))
        }
        None if is_compact => value.serialize(&mut Serializer::new(&mut out)),
        None => value.serialize(&mut Serializer::with_formatter(&mut out, Spaced)),
    }
    .map_err(|error| minijinja::Error::new(ErrorKind::BadSerialization, error.to_string()))?;
    Ok(String::from_utf8_lossy(&out).into_owned())
}

/// Puts a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + std::io::Write>(&mut self, out: &mut W, is_first: bool) -> std::io::Result<()> {
        out.write_all(if is_first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + std::io::Write>(&mut self, out: &mut W, is_first: bool) -> std::io::Result<()> {
        self.begin_array_value(out, is_first)
    }

    fn begin_object_value<W: ?Sized + std::io::Write>(&mut self, out: &mut W) -> std::io::Result<()> {
        out.write_all(b": ")
    }
}
