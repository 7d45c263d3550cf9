"""A scripted model server that speaks both protocols, and refuses a history that the real ones would."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Say:
    """A reply. Each call is (name, arguments); arguments given as text are sent as they stand."""

    text: str = ""
    calls: list = field(default_factory=list)
    ending: str = "whole"
    tokens: tuple | None = (100, 10)
    cached: int = 0
    thought: str = ""
    call_id: str | None = None


@dataclass
class Status:
    code: int
    headers: dict = field(default_factory=dict)
    body: object = field(default_factory=lambda: {"error": {"message": "scripted fault"}})


def call(name, **arguments):
    return Say(calls=[(name, arguments)])


class Seen:
    """A request, in terms that are the same for both protocols."""

    def __init__(self, path, headers, body):
        self.path, self.headers, self.body = path, headers, body
        self.openai = path.endswith("/chat/completions")
        self.key = headers.get("X-Api-Key") or headers.get("Authorization", "").removeprefix("Bearer ")
        tools = [tool.get("function", tool) for tool in body.get("tools", [])]
        self.tools = {tool["name"]: tool.get("parameters") or tool.get("input_schema") for tool in tools}
        self.turn = 1 + sum(message["role"] == "assistant" for message in body["messages"])
        self.asked, self.answered, self.results, self.texts = [], [], [], []
        for message in body["messages"]:
            (self._read_openai if self.openai else self._read_anthropic)(message)

    def _read_openai(self, message):
        for each in message.get("tool_calls", []):
            assert isinstance(json.loads(each["function"]["arguments"]), dict)
            self.asked.append(each["id"])
        if message["role"] == "tool":
            self.answered.append(message["tool_call_id"])
            self.results.append(message["content"])
        elif message["role"] == "user":
            self.texts.append(message["content"])

    def _read_anthropic(self, message):
        assert message["content"]
        for block in message["content"]:
            if block["type"] == "tool_use":
                assert isinstance(block["input"], dict)
                self.asked.append(block["id"])
            elif block["type"] == "tool_result":
                self.answered.append(block["tool_use_id"])
                self.results.append(block["content"])
            elif block["type"] == "text":
                assert block["text"].strip()
                self.texts += [block["text"]] if message["role"] == "user" else []

    def check(self):
        assert sorted(self.asked) == sorted(set(self.answered)), "every call needs its own id and one result"
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in self.tools)
        assert all(schema["type"] == "object" for schema in self.tools.values())

    @property
    def result(self):
        return json.loads(self.results[-1])


class ModelServer:
    """`script` has an entry for each request, and its last one repeats. An entry may be a function of it."""

    def __init__(self):
        self.script, self.seen = [], []
        self.arrived, self.hung_up = threading.Event(), threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def plays(self, *script):
        self.script = list(script)

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def next(self, seen):
        self.seen.append(seen)
        self.arrived.set()
        entry = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        entry = entry(seen) if callable(entry) else entry
        return Say(entry) if isinstance(entry, str) else entry


HANG, DROP = object(), object()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        try:
            seen = Seen(
                self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            )
            seen.check()
            entry = model.next(seen)
        except Exception as error:
            entry = Status(400, body={"error": {"message": repr(error)}})
        if entry is HANG:
            self.rfile.read(1)
            model.hung_up.set()
        elif isinstance(entry, Say):
            self._send(Status(200, body=(_openai if seen.openai else _anthropic)(entry, seen.turn)))
        elif entry is not DROP:
            self._send(entry)

    def _send(self, status):
        data = (status.body if isinstance(status.body, str) else json.dumps(status.body)).encode()
        self.send_response(status.code)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **status.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _calls(say, turn):
    for number, (name, arguments) in enumerate(say.calls):
        yield f"c{turn}x{number}" if say.call_id is None else say.call_id, name, arguments


def _openai(say, turn):
    refused = say.ending == "refused"
    message = {
        "role": "assistant",
        "content": None if refused else say.text,
        "reasoning_content": say.thought,
    }
    message["refusal"] = say.text if refused else None
    message["tool_calls"] = [
        {
            "id": id,
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for id, name, a in _calls(say, turn)
    ]
    finish = "length" if say.ending == "cut" else "tool_calls" if say.calls else "stop"
    usage = say.tokens and {
        "prompt_tokens": say.tokens[0],
        "completion_tokens": say.tokens[1],
        "prompt_tokens_details": {"cached_tokens": say.cached},
    }
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}


def _anthropic(say, turn):
    blocks = [{"type": "thinking", "thinking": say.thought, "signature": "sig"}] if say.thought else []
    blocks += [{"type": "text", "text": say.text}] if say.text else []
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": a} for id, name, a in _calls(say, turn)]
    stop = {"cut": "max_tokens", "refused": "refusal"}.get(
        say.ending, "tool_use" if say.calls else "end_turn"
    )
    usage = say.tokens and {
        "input_tokens": say.tokens[0] - say.cached,
        "output_tokens": say.tokens[1],
        "cache_read_input_tokens": say.cached,
    }
    return {"type": "message", "role": "assistant", "content": blocks, "stop_reason": stop, "usage": usage}
