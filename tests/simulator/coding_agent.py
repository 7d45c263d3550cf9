"""The programs that a `coder` step starts: an agent that speaks its protocol over a real socket, and git."""

import json
import re
from pathlib import Path

_ACTION_SECONDS = 0.04
_OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]


class Exit(Exception):
    """Ends a program where it is."""


def git(process):
    """A repository is empty, and a patch is the list of the files that were added."""
    own, folder = Path(process.env["OWN"]), process.folder
    process.pass_point("git")
    process.sleep(_ACTION_SECONDS)
    if "SOURCE" in process.env:
        for name in (own / "changes.patch").read_text().split():
            (folder / name).touch()
        (own / "base.txt").write_text("base")
    else:
        names = sorted(each.name for each in folder.iterdir())
        (own / "changes.patch").write_text(" ".join(names))
        (own / "changes.txt").write_text("".join(f"{name}\0" for name in names))
    process.pass_point("git")


class Agent:
    """It asks before each action, each of which adds a file, and keeps its sessions in its home folder.

    Its commands are all alike, so that one approval would fit the next. One that `wavers` comes back with
    another command than the one that was held up. One that `loads` replays a history as it resumes.
    """

    def __init__(self, process, manner):
        self._process, self._manner = process, manner
        self._session = {}
        self._unread = b""

    def serve(self):
        while True:
            message = self._receive()
            if "id" in message and "method" in message:
                answer = getattr(self, "_" + message["method"].removeprefix("session/"))(message["params"])
                self._send(id=message["id"], **answer)

    def _receive(self):
        while b"\n" not in self._unread:
            self._unread += self._process.read()
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)

    def _send(self, **message):
        self._process.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def _tell(self, kind, /, **update):
        params = {"sessionId": self._session["id"], "update": {"sessionUpdate": kind, **update}}
        self._send(method="session/update", params=params)

    def _file(self, session):
        return Path(self._process.env["HOME"], session)

    def _save(self, **changes):
        self._session |= changes
        self._file(self._session["id"]).write_text(json.dumps(self._session))

    # The protocol's methods

    def _initialize(self, _):
        able = {"loadSession": True} if "loads" in self._manner else {"sessionCapabilities": {"resume": {}}}
        return {"result": {"protocolVersion": 1, "agentCapabilities": able}}

    def _new(self, _):
        self._save(id=f"session{self._process.number}", done={}, held=None)
        return {"result": {"sessionId": self._session["id"]}}

    def _resume(self, params):
        file = self._file(params["sessionId"])
        if self._process.pass_point("resume"):
            file.unlink(missing_ok=True)
        if not file.exists():
            return {"error": {"code": -32002, "message": "There is no such session."}}
        self._session = json.loads(file.read_text())
        return {"result": {}}

    def _load(self, params):
        answer = self._resume(params)
        if self._session:
            self._tell("tool_call", toolCallId="old", title="old", kind="execute", status="completed")
        return answer

    def _prompt(self, params):
        if tasks := re.findall(r"TASK (.+)", params["prompt"][0]["text"]):
            self._save(task=json.loads(tasks[-1]))
        task = self._session["task"]
        self._process.note("prompted", session=self._session["id"], task=task["path"])
        for number in range(self._session["done"].get(task["path"], 0), len(task["actions"])):
            if answer := self._suffer() or self._act(task["path"], number, task["actions"][number]):
                return answer
            self._save(done=self._session["done"] | {task["path"]: number + 1})
            if answer := self._suffer():
                return answer
        self._tell("agent_message_chunk", content={"type": "text", "text": "Done."})
        return {"result": {"stopReason": "end_turn"}}

    def _suffer(self):
        fault = self._process.pass_point("agent")
        if fault == "agent_exit":
            raise Exit
        if fault == "agent_hang":
            self._process.sleep(None)
        return {"error": {"code": -32603, "message": "The model is away."}} if fault else None

    def _act(self, path, number, kind):
        """Gives the answer to the prompt, if the action is held up."""
        wavered = "wavers" in self._manner and self._session["held"] == [path, number]
        action = {"kind": kind, "title": path, "input": {"force": wavered}}
        call = {"toolCallId": f"call{number}", "kind": kind, "title": path, "rawInput": action["input"]}
        self._tell("tool_call", **call, status="pending")
        self._process.note("asked", action=action)
        params = {"sessionId": self._session["id"], "toolCall": call, "options": _OPTIONS}
        self._send(id=f"ask{number}", method="session/request_permission", params=params)
        while "result" not in (reply := self._receive()):
            pass
        choice = reply["result"]["outcome"].get("optionId")
        if choice is None:
            self._save(held=[path, number])
            return {"result": {"stopReason": "cancelled"}}
        if choice == "allow_once":
            name = re.sub(r"\W", "_", f"{path}.{number}")
            (self._process.folder / name).touch()
            self._process.note("did", action=action, file=name)
            self._process.sleep(_ACTION_SECONDS)
        status = "completed" if choice == "allow_once" else "failed"
        self._tell("tool_call_update", toolCallId=call["toolCallId"], status=status)
        return None
