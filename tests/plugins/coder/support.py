"""A kit with a git repository, and workflows for the scripted agent."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from whyflow.testing import Kit

PYTHON = Path(sys.executable).resolve()


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit_all(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Begin")


class Shop(Kit):
    def __init__(self, folder):
        super().__init__(folder)
        self.repository = self.write("one\n", "repo/a.txt").parent
        commit_all(self.repository)
        shutil.copy(Path(__file__).with_name("scripted_agent.py"), folder)

    def connection(self, moves, env=(), **keys):
        return {
            "type": "acp",
            "command": [str(PYTHON), "-IS", str(self.folder / "scripted_agent.py")],
            "read": [sys.base_prefix],
            "env": {"SCRIPT": json.dumps(moves), **dict(env)},
            **keys,
        }

    def file(self, moves, *later, connection=(), step=(), top=(), **config):
        config = {"connection": "agent", "repository": "repo", "prompt": "Mend it.", **config}
        workflow = {
            "name": "mend",
            "connections": {"agent": self.connection(moves, **dict(connection))},
            "steps": [{"id": "fix", "coder": config, **dict(step)}, *later],
            "output": "${{ steps.fix.output }}",
            **dict(top),
        }
        return self.write(json.dumps(workflow), "mend.json")

    def code(self, *arguments, **keys):
        return self.run(self.file(*arguments, **keys))

    def prompts(self, run, step="fix"):
        lines = (self.workspace(run, step).private / "home/prompts").read_text().splitlines()
        return [tuple(json.loads(line)) for line in lines]

    def sessions(self, run, step="fix"):
        return len({session for session, _ in self.prompts(run, step)})

    def text(self, run, name="a.txt", step="fix"):
        return (self.workspace(run, step).folder / name).read_text()

    def remarks(self, run, step="fix"):
        notes = self.engine.step_report(run.id, step)["notes"]
        return " ".join(each["data"] for each in notes if each["kind"] == "remark")

    def attempts(self, run, step="fix"):
        attempts = self.engine.step_report(run.id, step)["attempts"]
        return [each["failure"]["code"] if each["failure"] else each["status"] for each in attempts]

    def messages(self, run, step="fix"):
        return self.engine.conversation(run.id, step)["messages"]
