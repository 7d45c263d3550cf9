"""What the command line may ask of a server: one function for each method of its `Client`.

A call is `POST /api/cli/NAME`. Its body is one line of JSON, followed by the bytes of any files. This is
private to one release of whyflow: programs use `/api/v1`.
"""

from whyflow_web.cli_calls import acting, operating, reading
from whyflow_web.cli_calls.dispatch import CALLS, router

__all__ = ["CALLS", "acting", "operating", "reading", "router"]
