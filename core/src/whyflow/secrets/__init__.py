"""Secrets: their sources, the hiding of them and of masked values, and the sealing of true values."""

from typing import TYPE_CHECKING

from whyflow import lazy

if TYPE_CHECKING:
    from whyflow.secrets.inherited import inherited_now
    from whyflow.secrets.providers import from_dotenv, from_environment
    from whyflow.secrets.redactor import Redactor
    from whyflow.secrets.stream import RedactingStream
    from whyflow.secrets.vault import KeyUnavailable, Vault
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "inherited": "inherited_now",
            "providers": "from_dotenv from_environment",
            "redactor": "Redactor",
            "stream": "RedactingStream",
            "vault": "KeyUnavailable Vault",
        },
    )

__all__ = [
    "KeyUnavailable",
    "RedactingStream",
    "Redactor",
    "Vault",
    "from_dotenv",
    "from_environment",
    "inherited_now",
]
