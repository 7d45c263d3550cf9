"""Shell code that runs ahead of a script, so that a slip stops it and a kill shows in its exit code.

It is one line of builtins: it starts no process, and bash counts lines as the author does.
"""

from __future__ import annotations

import re
import signal

# bash has had inherit_errexit since 4.4. -u is set this late to spare the system's BASH_ENV file.
_OPTIONS = "set -u; shopt -s inherit_errexit 2>/dev/null || :; "

# pipefail reports a pipeline's last failure. In `pay | grep -q ok` that is grep's, even if pay was killed.
_REPORT_KILLS = (
    'trap \'{ for _code in "${PIPESTATUS[@]}"; do '
    "if [[ $- == *e* ]] && "
    f"((_code == 124 || _code > 128 && _code < {128 + signal.NSIG} && _code != {128 + signal.SIGPIPE})); "
    'then exit "$_code"; fi; done; } 2>/dev/null\' ERR; '
)
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_MAY_SET_TRAP = re.compile(r"\b(?:ERR|err|source)\b|(?:^|[;&({]|\b(?:then|do|else)\b)[ \t]*\.[ \t]", re.M)


def strictness(script: str) -> str:
    # With a trap set, bash forks for a script's last command too. One without a pipeline is spared that.
    if not _PIPE.search(script):
        return _OPTIONS
    # -E carries the trap into functions and subshells, where one of the script's own would then run twice.
    return _OPTIONS + _REPORT_KILLS + ("" if _MAY_SET_TRAP.search(script) else "set -E; ")
