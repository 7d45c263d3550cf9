"""An agent that speaks the protocol and follows a script, with the standard library alone.

$SCRIPT is a JSON list of moves. Its session remembers how many are made, so it goes on only if it is resumed.
$RESUMES is `resume`, `load`, `no`, `error` or `crash`. Each prompt is added to ~/prompts.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HOME, RESUMES = Path.home(), os.environ.get("RESUMES", "resume")
MOVES = json.loads(os.environ["SCRIPT"])
LOGIN = HOME / ".codex/auth.json"


class Stop(Exception):
    pass


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def once(name):
    is_first = not (HOME / name).exists()
    (HOME / name).touch()
    return is_first


class Session:
    def __init__(self, id):
        self.id, self.file = id, HOME / f"session-{id}"
        self.state = json.loads(self.file.read_text()) if self.file.exists() else {"at": 0, "told": []}

    def save(self):
        (HOME / "draft").write_text(json.dumps(self.state))
        (HOME / "draft").replace(self.file)

    def tell(self, kind, /, **update):
        self.state["told"].append(update := {"sessionUpdate": kind, **update})
        send(method="session/update", params={"sessionId": self.id, "update": update})

    def prompt(self, text):
        with (HOME / "prompts").open("a") as file:
            print(json.dumps([self.id, text]), file=file)
        while self.state["at"] < len(MOVES):
            name, *arguments = MOVES[self.state["at"]]
            reason = getattr(self, name)(*arguments)
            self.state["at"] += 1
            self.save()
            if reason:
                return reason
        return "end_turn"

    def say(self, text, kind="agent_message_chunk"):
        for part in (text[: len(text) // 2], text[len(text) // 2 :]):
            self.tell(kind, content={"type": "text", "text": part})

    def think(self, text):
        self.say(text, "agent_thought_chunk")

    def end(self, reason="end_turn"):
        return reason

    def cost(self, amount, currency="USD"):
        self.tell("usage_update", used=1, size=9, cost={"amount": amount, "currency": currency})

    def run(self, command, asks=True, kind="execute"):
        id = os.urandom(4).hex()
        self.tell("tool_call", toolCallId=id, kind=kind, title=command, rawInput={"command": command})
        if asks and not self.may(id):
            self.tell("tool_call_update", toolCallId=id, status="failed")
            return
        said = subprocess.run(command, shell=True, text=True, stdin=subprocess.DEVNULL, capture_output=True)
        content = [{"type": "content", "content": {"type": "text", "text": said.stdout + said.stderr}}]
        self.tell("tool_call_update", toolCallId=id, status="completed", content=content)

    def waver(self, first, later):
        self.run(first if once("wavered") else later)

    def may(self, id):
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [{"optionId": each, "name": each, "kind": each} for each in kinds]
        params = {"sessionId": self.id, "toolCall": {"toolCallId": id}, "options": options}
        send(id=id, method="session/request_permission", params=params)
        outcome = next(each for each in map(json.loads, sys.stdin) if each.get("id") == id)["result"][
            "outcome"
        ]
        if outcome["outcome"] == "cancelled":
            raise Stop({"result": {"stopReason": "cancelled"}})
        assert outcome["optionId"] != "allow_always"
        return outcome["optionId"] == "allow_once"

    def crash(self, name="crashed"):
        if once(name):
            sys.exit("It fell over.")

    def hang(self, always=False):
        if always or once("hung"):
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            time.sleep(600)

    def flood(self, size):
        print("x" * size, flush=True)

    def fail_with(self, credential, code, message="No.", data=None):
        if credential in (os.environ.get("KEY"), LOGIN.exists() and json.loads(LOGIN.read_text())["token"]):
            raise Stop({"error": {"code": code, "message": message, "data": data}})

    def refresh(self, token, then_fail=False):
        if once("refreshed"):
            LOGIN.write_text(json.dumps({"token": token}))
            self.fail_with(then_fail and token, -32000)


def answer(method, params):
    if method == "initialize":
        resumes = {} if RESUMES in ("load", "no") else {"resume": {}}
        able = {"loadSession": RESUMES == "load", "sessionCapabilities": resumes}
        return {"protocolVersion": 1, "agentCapabilities": able}
    if method == "session/new":
        return {"sessionId": os.urandom(4).hex()}
    session = Session(params["sessionId"])
    if method == "session/prompt":
        return {"stopReason": session.prompt(params["prompt"][0]["text"])}
    if method == "session/set_config_option":
        (HOME / params["configId"]).write_text(params["value"])
    elif RESUMES == "error":
        raise Stop({"error": {"code": -32002, "message": "No such session."}})
    elif RESUMES == "crash":
        sys.exit(1)
    for update in session.state["told"] if method == "session/load" else ():
        send(method="session/update", params={"sessionId": session.id, "update": update})
    return {}


print("Welcome! This line is not in the protocol.", flush=True)
for request in map(json.loads, sys.stdin):
    try:
        if "id" in request:
            send(id=request["id"], result=answer(request["method"], request["params"]))
    except Stop as stop:
        send(id=request["id"], **stop.args[0])
