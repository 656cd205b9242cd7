//! Writes Polly stores, in its first schema or its current one.

use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{EPOCH_SECONDS, Sandbox, at, with};

pub const ROOT: u8 = 1;
pub const WORKER: u8 = 2;

const FIRST_SCHEMA: &str = "
    CREATE TABLE sessions (id BLOB PRIMARY KEY, name TEXT UNIQUE, retention TEXT, created_ns INTEGER, updated_ns INTEGER,
        ttl_ns INTEGER, ttl_explicit INTEGER, settings_json BLOB, next_sequence INTEGER, has_turn INTEGER) STRICT;
    CREATE TABLE messages (session_id BLOB, sequence INTEGER, payload_json BLOB, PRIMARY KEY (session_id, sequence)) STRICT;
    CREATE TABLE session_leases (session_id BLOB PRIMARY KEY, owner_token BLOB, heartbeat_ns INTEGER, expires_ns INTEGER) STRICT;
    CREATE TABLE artifact_blobs (digest BLOB PRIMARY KEY, byte_count INTEGER, chunk_count INTEGER, created_ns INTEGER) STRICT;
    CREATE TABLE artifact_chunks (digest BLOB, chunk_index INTEGER, data BLOB, PRIMARY KEY (digest, chunk_index)) STRICT;
    CREATE TABLE session_artifacts (session_id BLOB, digest BLOB, PRIMARY KEY (session_id, digest)) STRICT;
    PRAGMA user_version = 1;";
const LATER_ADDITIONS: &str = "
    ALTER TABLE sessions ADD COLUMN parent_id BLOB;
    ALTER TABLE sessions ADD COLUMN transcript_epoch INTEGER;
    CREATE TABLE swarm_records (parent_id BLOB, kind TEXT, id TEXT, payload_json BLOB, PRIMARY KEY (parent_id, kind, id)) STRICT;
    CREATE TABLE swarm_members (parent_id BLOB, member_id BLOB, PRIMARY KEY (parent_id, member_id)) STRICT;
    CREATE TABLE swarm_artifacts (parent_id BLOB, digest BLOB, PRIMARY KEY (parent_id, digest)) STRICT;
    PRAGMA user_version = 10;";

pub fn id(session: u8) -> String {
    hex::encode([session; 16])
}

pub fn nanos(second: i64) -> i64 {
    (EPOCH_SECONDS + second) * 1_000_000_000
}

pub struct Store(pub Connection);

impl Store {
    pub fn early(path: &Path) -> Self {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let connection = Connection::open(path).unwrap();
        connection
            .execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {FIRST_SCHEMA}"))
            .unwrap();
        Self(connection)
    }

    /// A root that spawned a worker, got its result, and accepted it in a turn that completed.
    pub fn healthy(sandbox: &Sandbox) -> Self {
        let store = Self::early(&sandbox.path("polly.db"));
        store.sql(LATER_ADDITIONS).session(ROOT, "main", 0, 100).worker(WORKER, 10, 50);
        store.say(
            ROOT,
            json!({"role": "user", "content": "Fix it", "metadata": {"turn_id": "turn1", "turn_started_at": at(0)}}),
        );
        store.exchange(ROOT, "spawn_agent", json!({"task_name": "fix"}), "{}", json!({}));
        store.say(WORKER, json!({"role": "user", "content": "Fix a.go"})).edit(WORKER, "a.go").shell(
            WORKER,
            "go test ./...",
            0,
        );
        store.say(WORKER, json!({"role": "assistant", "content": "Fixed", "reasoning": "a private thought"}));
        store.say(
            ROOT,
            json!({"role": "user", "content": "<peer_messages>Fixed", "metadata": {"swarm_messages": ["m1"]}}),
        );
        store.review("t1", 2, true).say(ROOT, json!({"role": "assistant", "content": "All done"})).audit(json!({}));
        store.record("format", "swarm", json!({"version": 2})).record("run", "r1", json!({"status": "completed"}));
        store.task("t1", json!({"status": "done", "requirement": "reviewed", "revision": 2, "acceptedRevision": 2}));
        store.mail("m1", json!({"task": "t1", "execution": "x-t1", "delivered": true}));
        store
    }

    pub fn sql(&self, statements: &str) -> &Self {
        self.0.execute_batch(statements).unwrap();
        self
    }

    pub fn session(&self, session: u8, name: &str, created: i64, updated: i64) -> &Self {
        let sql = "INSERT INTO sessions (id, name, created_ns, updated_ns, settings_json, next_sequence) VALUES (?, ?, ?, ?, ?, 0)";
        let settings = json!({"title": format!("Title of {name}"), "model": "demo/large"}).to_string().into_bytes();
        self.0.execute(sql, ([session; 16], name, nanos(created), nanos(updated), settings)).unwrap();
        self
    }

    pub fn worker(&self, session: u8, created: i64, updated: i64) -> &Self {
        let (root, worker) = (id(ROOT), id(session));
        self.session(session, &format!("worker{session}"), created, updated).record("member", &worker, json!({}));
        self.sql(&format!("UPDATE sessions SET parent_id = x'{root}' WHERE id = x'{worker}'; INSERT INTO swarm_members VALUES (x'{root}', x'{worker}')"))
    }

    pub fn say(&self, session: u8, message: Value) -> &Self {
        self.say_raw(session, &message.to_string())
    }

    pub fn say_raw(&self, session: u8, payload: &str) -> &Self {
        let insert = "INSERT INTO messages SELECT id, next_sequence, ? FROM sessions WHERE id = ?";
        self.sql("BEGIN").0.execute(insert, (payload.as_bytes(), [session; 16])).unwrap();
        self.sql(&format!(
            "UPDATE sessions SET next_sequence = next_sequence + 1 WHERE id = x'{}'; COMMIT",
            id(session)
        ))
    }

    /// Every call has the provider id `c`, as ids do repeat.
    pub fn call(&self, session: u8, tool: &str, arguments: Value) -> &Self {
        let calls = json!([{"id": "c", "name": tool, "arguments": arguments.to_string()}]);
        self.say(
            session,
            json!({"role": "assistant", "tool_calls": calls, "metadata": {"input_tokens": 100, "output_tokens": 10}}),
        )
    }

    pub fn result(&self, session: u8, content: &str, metadata: Value) -> &Self {
        let metadata = with(json!({"tool_succeeded": true, "tool_ms": 2000}), metadata);
        self.say(session, json!({"role": "tool", "tool_call_id": "c", "content": content, "metadata": metadata}))
    }

    pub fn exchange(&self, session: u8, tool: &str, arguments: Value, content: &str, metadata: Value) -> &Self {
        self.call(session, tool, arguments).result(session, content, metadata)
    }

    pub fn shell(&self, session: u8, command: &str, exit: i64) -> &Self {
        let metadata = json!({"tool_succeeded": exit == 0, "tool_data": {"exitCode": exit}});
        self.exchange(session, "bash", json!({"command": command}), "output", metadata)
    }

    pub fn edit(&self, session: u8, path: &str) -> &Self {
        self.exchange(session, "edit_file", json!({}), "ok", json!({"tool_data": {"changes": [{"path": path}]}}))
    }

    pub fn review(&self, task: &str, revision: i64, accept: bool) -> &Self {
        self.exchange(
            ROOT,
            "swarm_review",
            json!({"task": task, "revision": revision, "accept": accept}),
            "{}",
            json!({}),
        )
    }

    pub fn audit(&self, audit: Value) -> &Self {
        let base = json!({"id": "audit1", "input_turn_id": "turn1", "status": "completed", "started_at": at(0), "run_finished_at": at(90)});
        self.say(ROOT, json!({"role": "internal", "metadata": {"turn_audit": with(base, audit)}}))
    }

    pub fn record(&self, kind: &str, key: &str, payload: Value) -> &Self {
        let payload = with(json!({"id": key}), payload).to_string().into_bytes();
        self.0
            .execute("INSERT OR REPLACE INTO swarm_records VALUES (?, ?, ?, ?)", ([ROOT; 16], kind, key, payload))
            .unwrap();
        self
    }

    /// A task with a completed execution, `x-<task>`.
    pub fn task(&self, task: &str, fields: Value) -> &Self {
        let execution = format!("x-{task}");
        self.record("task", task, with(json!({"run": "r1", "owner": id(WORKER), "execution": execution}), fields));
        self.execution(&execution, task, json!({}))
    }

    pub fn execution(&self, key: &str, task: &str, fields: Value) -> &Self {
        self.record(
            "execution",
            key,
            with(json!({"member": id(WORKER), "status": "completed", "request": {"taskID": task}}), fields),
        )
    }

    /// From the worker to the root, unless `fields` says otherwise.
    pub fn mail(&self, key: &str, fields: Value) -> &Self {
        let base = json!({"from": id(WORKER), "to": id(ROOT), "kind": "info", "text": "hello", "posted": at(50), "delivered": false});
        self.record("mail", key, with(base, fields))
    }

    /// Stores bytes that the root owns and refers to, and returns their id.
    pub fn artifact(&self, bytes: &[u8]) -> String {
        let digest = Sha256::digest(bytes).to_vec();
        let chunks = bytes.chunks(1 << 20);
        self.0
            .execute(
                "INSERT INTO artifact_blobs VALUES (?, ?, ?, 0)",
                (&digest, bytes.len() as i64, chunks.len() as i64),
            )
            .unwrap();
        for (index, chunk) in (0..).zip(chunks) {
            self.0.execute("INSERT INTO artifact_chunks VALUES (?, ?, ?)", (&digest, index, chunk)).unwrap();
        }
        self.0.execute("INSERT INTO session_artifacts VALUES (?, ?)", ([ROOT; 16], &digest)).unwrap();
        let id = format!("sha256:{}", hex::encode(digest));
        self.say(ROOT, json!({"role": "assistant", "content": "See", "parts": [{"type": "artifact", "artifact": {"id": id, "bytes": bytes.len()}}]}));
        id
    }

    pub fn lease(&self, expires: i64) -> &Self {
        self.sql(&format!(
            "INSERT INTO session_leases VALUES (x'{}', x'00', {}, {})",
            id(ROOT),
            nanos(expires - 20),
            nanos(expires)
        ))
    }
}
