"""An attempt's dealings with the files of its project and the scripts that it names."""

from __future__ import annotations

import re
from pathlib import Path

from whyflow.failures import Failure
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.attempts.resources import unpacked
from whyflow.runtime.scripts import scripts_of

_REFUSAL = re.compile(
    r"read-only file system|permission denied|readonly database|EROFS|EACCES", re.IGNORECASE
)
# Not the name of the program that a line starts with, nor the part of a URL.
_ABSOLUTE = re.compile(r"""(?<=[\s'"‘`])/[^\s'"’`:]*""")
_ADVICE = (
    "A published project runs in a read-only copy of its files, and it seems that this step wrote there. "
    "Write a result into $WHYFLOW_ARTIFACTS, where it is kept as an artifact. For files that should last, "
    "set cwd to a folder of their own, or write into $WHYFLOW_DATA."
)


def prepare(attempt: Attempt) -> None:
    """Unpack the copy before anything can be sent, and note which scripts are about to run."""
    workflow, redactor = attempt.writer.state.workflow, attempt.writer.run_tree.redactor
    attempt.read_only = unpacked(workflow)
    if attempt.node.starts_processes and attempt.received:
        found = scripts_of(workflow, attempt.received.shown, attempt.resources.account)
        attempt.scripts = {path: each for path, each in found.items() if redactor.text(path) == path} or None


def advise(failure: Failure, copy: Path) -> None:
    """Programs only print such an error, so it is known by its words. The failure's own fix follows."""
    lines = [line for line in f"{failure.message}\n{failure.detail}".split("\n") if _REFUSAL.search(line)]
    for line in lines:
        paths = _ABSOLUTE.findall(line.strip()[:2000])
        if "publickey" not in line and (not paths or any(path.startswith(str(copy)) for path in paths)):
            failure.fix = f"{_ADVICE} {failure.fix}".strip()
            return
