"""Titles for the failures of a call, and a fix for those that came without one of their own."""

from __future__ import annotations

from whyflow import Explanation, FailureRecord

_WORDS = {
    "unreachable": (
        "The server could not be reached, or hung up",
        "Check the address, and that the server is running and reachable from this machine.",
    ),
    "auth_failed": (
        "The API did not accept the credentials",
        "Check the connection's auth, and that its secret is current and allows this request.",
    ),
    "rate_limited": (
        "The API is limiting requests",
        "Check the account's quota. Use a connection with a rate, or give the retry more attempts.",
    ),
    "api_rejected": (
        "The API refused the request",
        "Correct the request as the answer says. If this status is expected, list it under ok_status.",
    ),
    "api_error": (
        "The API failed on its side",
        "Try again once it has recovered. To ride out longer outages, give the step's retry more attempts.",
    ),
    "response_invalid": (
        "The API's answer can't be read",
        "Check that the address is the API's own, and not that of a proxy or a login page.",
    ),
    "redirect_refused": (
        "A redirect was not safe to follow",
        "Send the request to the final address, or list the status under ok_status to read the redirect.",
    ),
}


def explain(failure: FailureRecord) -> Explanation | None:
    if failure.code not in _WORDS:
        return None
    title, fix = _WORDS[failure.code]
    return Explanation(title, failure.fix or fix)
