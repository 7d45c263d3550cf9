"""The exit codes by which curl says that it doesn't know what became of a request."""

from __future__ import annotations

import re

# A timeout (28), an empty reply (52), and a transfer that broke off, in each version of HTTP.
_NO_ANSWER = (16, 18, 28, 52, 55, 56, 92, 95)
_NEVER_LEFT = re.compile("Failed to connect|Connection time|Resolving timed out")
# With --fail, curl exits with 22 for any bad status. These come from a gateway that gave up.
_GATEWAY_LOST_IT = re.compile(r"returned error: (?:499|502|504|520|522|524|527|598|599)\b")


def lost_its_answer(code: int, script: str, stderr: str) -> bool:
    """With -s curl prints nothing, and then only the script's text shows that the code is curl's."""
    complaints = re.findall(rf"curl: \({code}\) (.*)", stderr)
    if code == 22:
        return any(map(_GATEWAY_LOST_IT.search, complaints))
    if code not in _NO_ANSWER:
        return False
    return not all(map(_NEVER_LEFT.match, complaints)) if complaints else bool(re.search(r"\bcurl\b", script))
