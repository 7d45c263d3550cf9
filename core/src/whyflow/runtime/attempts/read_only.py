"""The advice for a step that has tried to write in the read-only copy of its project."""

from __future__ import annotations

import re

from whyflow.failures import Failure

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


def advise(failure: Failure, copy: str) -> None:
    """Programs only print such an error, so it is known by its words. The failure's own fix follows."""
    lines = [line for line in f"{failure.message}\n{failure.detail}".split("\n") if _REFUSAL.search(line)]
    for line in lines:
        paths = _ABSOLUTE.findall(line.strip()[:2000])
        if "publickey" not in line and (not paths or any(path.startswith(copy) for path in paths)):
            failure.fix = f"{_ADVICE} {failure.fix}".strip()
            return
