"""A model on loopback that speaks Anthropic's Messages protocol, and has an agent run two commands.

It knows only what each request tells it, so it gets past the first command only if the agent remembers that.
"""

import http.server
import json
import os
import threading

FIRST, SECOND = "echo two >> a.txt", "echo three >> a.txt"


class MockModel(http.server.ThreadingHTTPServer):
    """Until `go_on` is set, it keeps the agent waiting after the first command, and sets `stalled`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.stalled, self.go_on = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reply(self, request):
        shell = next(
            (each["name"] for each in request.get("tools", ()) if each["name"].lower() == "bash"), None
        )
        if shell is None:
            return {"type": "text", "text": "A title"}
        blocks = [
            block
            for each in request["messages"]
            if isinstance(each["content"], list)
            for block in each["content"]
        ]
        done = {
            each["tool_use_id"]
            for each in blocks
            if each["type"] == "tool_result" and not each.get("is_error")
        }
        ran = {
            each["input"].get("command")
            for each in blocks
            if each["type"] == "tool_use" and each["id"] in done
        }
        if FIRST in ran:
            self.stalled.set()
            self.go_on.wait()
        if command := next((each for each in (FIRST, SECOND) if each not in ran), None):
            arguments = {"command": command, "description": "Add a line"}
            return {"type": "tool_use", "id": f"toolu_{len(blocks)}", "name": shell, "input": arguments}
        return {"type": "text", "text": "Both lines are there."}

    def handle_error(self, *_):
        pass  # A killed agent hangs up.

    def close(self):
        self.go_on.set()
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.partition("?")[0].endswith("/messages"):
            self.send_error(404)
            return
        events = _events(request["model"], self.server.reply(request))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, data in events:
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n".encode())

    def log_message(self, *_):
        pass


def _events(model, block):
    if is_text := block["type"] == "text":
        start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        start, delta = (
            block | {"input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
        )
    usage = {"input_tokens": 1000, "output_tokens": 100}
    message = {"id": f"msg_{os.urandom(6).hex()}", "type": "message", "role": "assistant", "model": model}
    return [
        ("message_start", {"message": message | {"content": [], "usage": usage}}),
        ("content_block_start", {"index": 0, "content_block": start}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": "end_turn" if is_text else "tool_use"}, "usage": usage}),
        ("message_stop", {}),
    ]
