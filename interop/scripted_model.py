"""Runs a command beside a stand-in for OpenAI's chat API, which answers from the file `script.json`.

Usage: scripted_model.py COMMAND...
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def reply_to(last_message, tool_names):
    """The script is a list of [words, reply]. The first whose words are in the last message gives the reply."""
    reply = next(reply for words, reply in json.loads(Path("script.json").read_text()) if words in last_message)
    if tool_names:
        assert {call["name"] for call in reply["calls"]} <= set(tool_names)
    with open("tools_seen.jsonl", "a") as seen:
        print(json.dumps(tool_names), file=seen)
    return reply


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        tool_names = [tool["function"]["name"] for tool in request.get("tools", [])]
        reply = reply_to(request["messages"][-1]["content"], tool_names)
        calls = [
            {"id": "x", "type": "function", "function": {**call, "arguments": json.dumps(call["arguments"])}}
            for call in reply["calls"]
        ]
        self.send_response(200)
        self.end_headers()
        message = {"content": reply["text"] or None, "tool_calls": calls or None}
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    model = {"EVAL_MODEL": "scripted", "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1"}
    sys.exit(subprocess.run(sys.argv[1:], env={**os.environ, **model}).returncode)
