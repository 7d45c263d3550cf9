"""Ids that are easy to read out and type."""

import os

# No i, l, o or u, which are misread; and so no id can begin with `last`.
_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_LETTER_OF_BYTE = _ALPHABET.encode() * 8
_LENGTH = 10


def new_id() -> str:
    return os.urandom(_LENGTH).translate(_LETTER_OF_BYTE).decode()


def is_id(text: str) -> bool:
    return len(text) == _LENGTH and could_be_id(text)


def could_be_id(text: str) -> bool:
    return bool(text) and not text.strip(_ALPHABET)
