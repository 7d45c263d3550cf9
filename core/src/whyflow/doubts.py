"""The answers after which nobody knows whether a write was made. Every node type is to judge them alike."""

from __future__ import annotations

import re

# A gateway gave up on the server behind it, and doesn't know what that did. 520 to 527 are Cloudflare's;
# 499, 598 and 599 are how other proxies report a request that was cut short.
_GATEWAY_LOST_IT = (499, 502, 504, 520, 522, 524, 527, 598, 599)
# The 5xx that say that the request was never acted on.
_NOT_TAKEN = (501, 505, 510, 511, 521, 523, 525, 526, 530)
# A timeout (28), an empty reply (52), and a transfer that broke off, in each version of HTTP.
_NO_ANSWER = (16, 18, 28, 52, 55, 56, 92, 95)
_BAD_STATUS = 22  # With --fail.
_NEVER_LEFT = ("Failed to connect", "Connection time", "Resolving timed out")


def status_leaves_doubt(status: int, *, business_key: bool = False) -> bool:
    """Whether a write that got this HTTP status may have been made all the same.

    With a `business_key`, a failure would free it for other runs, so a server's own error counts too.
    """
    return status in _GATEWAY_LOST_IT or (business_key and 500 <= status < 600 and status not in _NOT_TAKEN)


def curl_leaves_doubt(code: int, command: str, stderr: str, *, business_key: bool = False) -> bool:
    """Whether a command's exit code is that of a curl which doesn't know what became of its request."""
    complaints = re.findall(rf"curl: \({code}\) (.*)", stderr)
    if code == _BAD_STATUS:
        statuses = re.findall(r"returned error: (\d{3})\b", "\n".join(complaints))
        return any(status_leaves_doubt(int(each), business_key=business_key) for each in statuses)
    if code not in _NO_ANSWER:
        return False
    if complaints:
        return not all(each.startswith(_NEVER_LEFT) for each in complaints)
    # With -s curl prints nothing, and then only the command's text shows that the code is curl's.
    return re.search(r"\bcurl\b", command) is not None
