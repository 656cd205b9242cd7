//! Finds PEM private keys, also where each line has a number, a file's name or a quote, or one end is cut off.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const BEGIN: &str = "-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----";
const END: &str = "-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----";
/// The most bytes between two lines of one key: a short last line, and what a tool puts before each line.
const WIDEST_GAP: usize = 160;

/// Markers and long lines of base64 that follow one another closely.
#[derive(Default)]
struct Chain {
    span: Range<usize>,
    has_marker: bool,
    has_body: bool,
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("{BEGIN}|{END}|[A-Za-z0-9+/=]{{32,}}")).expect("valid"));
    static SHORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"{BEGIN}\s+(?:[A-Za-z0-9+/=\s]{{8,}}{END}|(?:MI|MH|MC4|b3Bl)[A-Za-z0-9+/=]+)"))
            .expect("valid")
    });
    // Code that handles keys has the markers too, and no body.
    if !text.contains("PRIVATE KEY") {
        return Vec::new();
    }
    let mut chains: Vec<Chain> = Vec::new();
    let mut has_ended = true;
    for piece in PIECE.find_iter(text) {
        let is_marker = piece.as_str().starts_with('-');
        let is_random = [char::is_lowercase, char::is_uppercase].iter().all(|case| piece.as_str().contains(case));
        if !is_marker && !is_random {
            continue;
        }
        let is_near = chains.last().is_some_and(|chain| piece.start() - chain.span.end <= WIDEST_GAP);
        if has_ended || !is_near || piece.as_str().starts_with("-----BEGIN") {
            chains.push(Chain { span: piece.range(), ..Chain::default() });
        }
        if let Some(chain) = chains.last_mut() {
            chain.span.end = piece.end();
            chain.has_marker |= is_marker;
            chain.has_body |= !is_marker;
        }
        has_ended = piece.as_str().starts_with("-----END");
    }
    let keys = chains.into_iter().filter(|chain| chain.has_marker && chain.has_body).map(|chain| chain.span);
    keys.chain(SHORT.find_iter(text).map(|key| key.range())).collect()
}
