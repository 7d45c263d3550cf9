"""This process's environment, for code that looks at it for every run or step."""

import os


def raw() -> dict[bytes, bytes]:
    """The dict behind `os.environb`, only to be read. Going through that takes 50 times as long."""
    return getattr(os.environb, "_data", None) or dict(os.environb)
