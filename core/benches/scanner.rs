//! The scanner beside serde_json and simd-json, on what a reader does: check a record, and take a few fields of it.

use divan::Bencher;
use divan::counter::BytesCount;
use serde::Deserialize;
use serde_json::json;
use simd_json::prelude::*;

use sessift_core::json::{Fields, json_record};

/// How many lines of source code a record holds, twice, as a tool's output.
const LINES: [usize; 3] = [0, 20, 500];

fn main() {
    divan::main();
}

fn record(lines: usize) -> String {
    let output = "    let total = cart.items.iter().map(price).sum(); // \"rounded\" later\n".repeat(lines);
    let result = json!({"type": "tool_result", "tool_use_id": "toolu_0123456789", "content": output});
    json!({
        "parentUuid": "11111111-aaaa-4aaa-8aaa-000000000001", "isSidechain": false, "cwd": "/demo/shop",
        "sessionId": "11111111-aaaa-4aaa-8aaa-000000000002", "message": {"role": "user", "content": [result]},
        "timestamp": "2026-01-05T09:00:00.000Z", "toolUseResult": {"stdout": output}, "type": "user",
    })
    .to_string()
}

#[divan::bench(args = LINES)]
fn scanner(bencher: Bencher, lines: usize) {
    json_record!(Head { cwd, timestamp });
    let text = record(lines);
    bencher.counter(BytesCount::of_str(&text)).bench(|| {
        Head::parse(divan::black_box(&text), 128).map(|head| head.cwd.tag().len() + head.timestamp.tag().len())
    });
}

#[divan::bench(args = LINES)]
fn serde_json(bencher: Bencher, lines: usize) {
    #[derive(Deserialize)]
    struct Head<'a> {
        cwd: &'a str,
        timestamp: &'a str,
    }
    let text = record(lines);
    bencher.counter(BytesCount::of_str(&text)).bench(|| {
        serde_json::from_str::<Head>(divan::black_box(&text)).map(|head| head.cwd.len() + head.timestamp.len())
    });
}

/// It writes over its input. The copy is not timed, and its buffers are reused.
#[divan::bench(args = LINES)]
fn simd_json(bencher: Bencher, lines: usize) {
    let (text, mut buffers) = (record(lines), simd_json::Buffers::default());
    bencher.counter(BytesCount::of_str(&text)).with_inputs(|| text.clone().into_bytes()).bench_local_refs(|bytes| {
        let tape = simd_json::to_tape_with_buffers(bytes, &mut buffers).ok()?;
        let head = tape.as_value();
        Some(head.get("cwd")?.as_str()?.len() + head.get("timestamp")?.as_str()?.len())
    });
}
