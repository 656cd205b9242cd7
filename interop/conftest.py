"""Runs the binary with a cleared environment, and other tools with no network."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import fsspec
import pytest
from moto.server import ThreadedMotoServer
from playwright.sync_api import sync_playwright

REPOSITORY = Path(__file__).parent.parent
SAMPLES = REPOSITORY / "data-samples"
HOSTILE_TEXTS = ["file://x.py", "{{ 7*7 }}", "{% if %} {{ env.HOME }}\n"]


def sessift(*arguments):
    command = [os.environ["SESSIFT"], *map(str, arguments)]
    return subprocess.run(command, env={}, check=True, stdout=subprocess.PIPE, text=True).stdout


def sessift_json(*arguments):
    return json.loads(sessift(*arguments, "--format", "json"))


def offline(command, folder, **environment):
    """Runs a command in an empty network namespace that has only a loopback interface."""
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **environment}
    return subprocess.run([*isolated, *map(str, command)], cwd=folder, env=environment, check=True, timeout=900)


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def spawn_line(session, second, payload):
    head = {"session_id": session, "epic_id": session, "timestamp": f"2026-01-01T00:00:{second:02}.000Z"}
    return {**head, "event_type": "DECISION", "decision_type": "worker_spawned", "payload": payload}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])


@pytest.fixture
def hostile(tmp_path):
    """A conversation and a swarm whose text, and one of whose ids, a careless runner would execute."""
    messages = [
        {"type": "user", "uuid": f"u{index}", "sessionId": "hostile", "message": {"content": text}}
        for index, text in enumerate(HOSTILE_TEXTS)
    ]
    write_lines(tmp_path / "hostile/hostile.jsonl", messages)
    write_lines(tmp_path / "hostile/swarm.jsonl", [spawn_line("file://x.py", 0, text) for text in HOSTILE_TEXTS])
    return tmp_path / "hostile"


@pytest.fixture(scope="session")
def s3():
    """An S3 server on loopback with the bucket `runs`, as the options that fsspec needs to reach it."""
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    options = {"endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}", "key": "test", "secret": "test"}
    fsspec.filesystem("s3", **options).mkdir("runs")
    yield options
    server.stop()
