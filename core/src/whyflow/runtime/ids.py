"""Ids that are easy to read out and type."""

import os

# No i, l, o or u, which are misread; and so no id can begin with `last`.
_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"


def new_id() -> str:
    return "".join(_ALPHABET[byte % 32] for byte in os.urandom(10))


def could_be_id(text: str) -> bool:
    return bool(text) and not text.strip(_ALPHABET)
