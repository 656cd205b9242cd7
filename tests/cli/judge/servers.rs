//! How real servers fail.

use std::time::Duration;

use super::*;
use crate::support::model_server::*;

#[test]
fn a_bad_reply_is_null_with_its_reason_and_never_no() {
    let sandbox = numbered(11);
    let server = ModelServer::start(|request, _| {
        let good = json!({"reason": "Because.", "quotes": [], "answer": true});
        let with = |message: Value, finish: &str| (200, "", completion(request, message, finish));
        match (0..11).find(|number| prompt_of(request).contains(&format!("Reply {number}."))).unwrap() {
            // OpenAI, whose model refuses, or reasons until its allowance is spent.
            0 => with(json!({"content": null, "refusal": "I can't."}), "stop"),
            1 => with(json!({"content": ""}), "length"),
            // llama.cpp, whose grammar fails open.
            2 => saying(request, "No."),
            3 => answering(request, "no"),
            4 => saying(request, json!({"answer": false})),
            // Ollama.
            5 => (200, "", crate::support::with(saying(request, good).2, json!({"usage": {"prompt_tokens": 40}}))),
            // Anthropic's layer, which ignores the schema.
            6 => saying(request, format!("Here it is:\n```json\n{good}\n```")),
            7 => saying(request, format!("<think>{{\"answer\": false}}?</think>{good}")),
            // OpenAI, llama.cpp and vLLM, for a prompt that is too long.
            8 => (400, "", json!({"error": {"code": "context_length_exceeded"}})),
            9 => (400, "", json!({"error": {"type": "exceed_context_size_error"}})),
            _ => (400, "", json!({"message": "This model's maximum context length is 4096 tokens."})),
        }
    });
    sandbox.ok(&asking(&server));
    let expected = json!([
        [null, "refused"],
        [null, "cut_off"],
        [null, "unparsable"],
        [null, "off_schema"],
        [null, "off_schema"],
        [null, "prompt_cut"],
        [true, null],
        [true, null],
        [null, "prompt_too_long"],
        [null, "prompt_too_long"],
        [null, "prompt_too_long"],
    ]);
    assert_eq!(labels(&sandbox, "label_odd label_odd_error"), expected);

    // What was paid for is asked again only on request.
    sandbox.ok(&asking(&server));
    assert_eq!(server.asked().len(), 11 + 3);
    sandbox.ok(&format!("{} --retry-null", asking(&server)));
    assert_eq!(server.asked().len(), 14 + 9);
}

#[test]
fn a_request_suits_a_strict_reasoning_model() {
    let server = ModelServer::start(|request, _| answering(request, true));
    numbered(1).ok(&asking(&server));
    let Asked { headers, body, .. } = &server.asked()[0];
    assert!(headers.starts_with("POST /v1/chat/completions ") && !headers.contains("authorization"));
    assert!(body.get("max_tokens").is_none() && body.get("temperature").is_none());
    let schema = &body["response_format"]["json_schema"]["schema"];
    assert_eq!(pluck(schema, "required additionalProperties"), json!([["reason", "quotes", "answer"], false]));
}

#[test]
fn an_overloaded_server_is_tried_again_when_it_says() {
    let server = ModelServer::start(|request, number| match number {
        0 => (429, "retry-after-ms: 700\r\nRetry-After: 900\r\n", json!({})),
        1 => (503, "Retry-After: 1\r\n", json!({})),
        2 => (408, "Retry-After: Thu, 01 Jan 2026 00:00:00 GMT\r\n", json!({})),
        3 => (409, "retry-after-ms: 1\r\n", json!({})),
        _ => answering(request, true),
    });
    let sandbox = numbered(1);
    sandbox.ok(&asking(&server));
    let asked = server.asked();
    assert!(
        asked[1].at - asked[0].at >= Duration::from_millis(700) && asked[2].at - asked[1].at >= Duration::from_secs(1)
    );
    assert_eq!((asked.len(), labels(&sandbox, "label_odd")), (5, json!([true])));
}

#[test]
fn what_waiting_cannot_mend_stops_at_once_and_the_key_goes_nowhere_else() {
    const KEY: &str = "plain-words-for-a-key";
    let elsewhere = ModelServer::start(|request, _| answering(request, true));
    let redirect: &str = format!("Location: {}/chat/completions\r\n", elsewhere.url).leak();
    for (response, words) in [
        ((429, "", json!({"error": {"code": "insufficient_quota"}})), "no quota left"),
        ((401, "", json!({"error": {"message": format!("Wrong key: {KEY}")}})), "SESSIFT_API_KEY"),
        ((307, redirect, json!({})), "redirect is not followed"),
        ((429, "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT\r\n", json!({})), "asks for a wait"),
    ] {
        let (sandbox, server) = (numbered(3), ModelServer::start(move |_, _| response.clone()));
        let run = finish(sandbox.command(&format!("{} --concurrency 1", asking(&server))).env("OPENAI_API_KEY", KEY));
        assert!(!run.says(1, &[words]).err.contains(KEY));
        assert_eq!(server.asked().len(), 1);
        assert_has(&server.asked()[0].headers, &[&format!("authorization: Bearer {KEY}")]);
        assert!(sandbox.tree("").values().all(|bytes| !String::from_utf8_lossy(bytes).contains(KEY)));
    }
    assert!(elsewhere.asked().is_empty());
}

#[test]
fn a_server_that_queues_without_bound_gets_only_a_few_at_a_time() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    static IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    // No request is answered until three are there.
    static THREE: std::sync::Barrier = std::sync::Barrier::new(3);
    let server = ModelServer::start(|request, _| {
        MOST.fetch_max(IN_FLIGHT.fetch_add(1, SeqCst) + 1, SeqCst);
        THREE.wait();
        IN_FLIGHT.fetch_sub(1, SeqCst);
        answering(request, true)
    });
    numbered(12).ok(&format!("{} --concurrency 3", asking(&server)));
    assert_eq!(MOST.load(SeqCst), 3);
}
