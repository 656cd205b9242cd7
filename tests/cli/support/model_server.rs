//! A scripted OpenAI-compatible server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Asked {
    pub headers: String,
    pub body: Value,
    pub at: Instant,
}

pub fn prompt_of(body: &Value) -> &str {
    body["messages"][1]["content"].as_str().unwrap()
}

/// A status, any further headers with their line ends, and a body.
pub type Scripted = (u16, &'static str, Value);

pub struct ModelServer {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl ModelServer {
    /// `script` gets each request's body, and how many came before it.
    pub fn start(script: impl Fn(&Value, usize) -> Scripted + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), asked: Arc::default() };
        let (script, asked) = (Arc::new(script), server.asked.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (script, asked) = (script.clone(), asked.clone());
                std::thread::spawn(move || {
                    let (request, mut all) = (read_request(&stream), asked.lock().unwrap());
                    let number = all.len();
                    all.push(request.clone());
                    drop(all);
                    let (status, headers, body) = script(&request.body, number);
                    let (length, close) = (body.to_string().len(), "Connection: close");
                    // A client that was killed is no fault of the server's.
                    let _ = write!(
                        stream,
                        "HTTP/1.1 {status} X\r\n{headers}{close}\r\nContent-Length: {length}\r\n\r\n{body}"
                    );
                });
            }
        });
        server
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Asked {
    let (mut reader, mut headers) = (BufReader::new(stream), String::new());
    while !headers.ends_with("\r\n\r\n") {
        assert_ne!(reader.read_line(&mut headers).unwrap(), 0);
    }
    let length = headers.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    Asked { headers, body: serde_json::from_slice(&body).unwrap(), at: Instant::now() }
}

/// A completion with this message, which counts a token for every four bytes of the request's messages.
pub fn completion(request: &Value, message: Value, finish_reason: &str) -> Value {
    let usage = json!({"prompt_tokens": request["messages"].to_string().len() / 4, "completion_tokens": 50});
    json!({"model": "judge-2", "choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage})
}

pub fn saying(request: &Value, content: impl ToString) -> Scripted {
    (200, "", completion(request, json!({"content": content.to_string()}), "stop"))
}

pub fn answering(request: &Value, answer: impl Into<Value>) -> Scripted {
    saying(request, json!({"reason": "Because.", "quotes": [], "answer": answer.into()}))
}
