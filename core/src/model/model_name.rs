//! What a model's name tells: which other spellings mean the same model, and whether it runs on the user's own machine.

use std::sync::LazyLock;

use regex::Regex;

/// The providers that serve a model from the user's own hardware, as harnesses and LiteLLM call them, in lower case
/// and without punctuation.
#[rustfmt::skip]
const LOCAL_PROVIDERS: &[&str] = &[
    "ollama", "ollamachat", "vllm", "hostedvllm", "sglang", "lmstudio", "llamacpp", "llamacpppython", "llamafile",
    "local", "localai", "localhost", "oss", "hf", "mlx", "tgi", "koboldcpp", "oobabooga", "xinference", "lemonade",
    "dockermodelrunner", "transformerlens", "nnterp",
];

/// The name without its provider.
pub fn bare(model: &str) -> &str {
    model.rsplit('/').next().unwrap_or(model)
}

/// The name without its provider, its date or a mark such as `[1m]`.
pub fn stem(model: &str) -> &str {
    static RELEASE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([-@]\d{4}-?\d\d-?\d\d|\[\w+\])+$").expect("valid"));
    let bare = bare(model);
    RELEASE.find(bare).map_or(bare, |release| &bare[..release.start()])
}

/// True if two names differ only in a provider, or in a date or mark that one of them leaves out.
pub fn is_same_model(a: Option<&str>, b: Option<&str>) -> bool {
    let (Some(a), Some(b)) = (a, b) else { return a == b };
    if a == b {
        return true;
    }
    let [a, b] = [a, b].map(without_host);
    [(a, b), (a, stem(b)), (stem(a), b)].into_iter().any(|(a, b)| a.eq_ignore_ascii_case(b))
}

/// The bare name without what a cloud or a gateway wraps it in, as in `us.anthropic.NAME-v1:0` or `anthropic--NAME`.
fn without_host(model: &str) -> &str {
    static WRAPPED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:[a-z]+(?:\.|--))*(.+?)(?:-v\d+:\d+)?$").expect("valid"));
    let bare = bare(model);
    WRAPPED.captures(bare).and_then(|parts| parts.get(1)).map_or(bare, |name| name.as_str())
}

pub fn is_local_provider(provider: &str) -> bool {
    let letters = || provider.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase());
    LOCAL_PROVIDERS.iter().any(|local| local.chars().eq(letters()))
}

/// True for a name with a local provider, a path to weights, or one of Ollama's tags, such as `:8b`.
pub fn is_local(model: &str) -> bool {
    static WEIGHTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^[/.~]|[-.](gguf|awq|gptq|mlx)\b|:(latest$|q\d|(\d+x|e)?[\d.]+[bm]\b)").expect("valid")
    });
    model.rsplit('/').skip(1).any(is_local_provider) || WEIGHTS.is_match(model)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_or_a_missing_date_makes_no_other_model() {
        let is_same = |a, b| is_same_model(Some(a), Some(b));
        assert!(is_same("openai/gpt-4o", "gpt-4o-2024-08-06") && is_same("claude-opus-4-8[1m]", "claude-opus-4-8"));
        assert!(is_same("eu.anthropic.claude-x-20250929-v1:0", "claude-x") && is_same("acme--x-4.5", "x-4.5-20250101"));
        assert!(!is_same("gpt-4o-2024-05-13", "gpt-4o-2024-08-06") && !is_same("gpt-4o", "gpt-4o-mini"));
    }

    #[test]
    fn local_names_are_told_from_hosted_ones() {
        for local in ["ollama_chat/x", "openai-api/lm-studio/x", "openai/gpt-oss:20b", "/models/x", "x-Q4_K_M.gguf"] {
            assert!(is_local(local), "{local}");
        }
        for hosted in ["groq/llama-3.3-70b", "us.anthropic.claude-v1:0", "qwen/qwen3-32b:free", "local"] {
            assert!(!is_local(hosted), "{hosted}");
        }
    }
}
