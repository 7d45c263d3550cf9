"""Resolve secrets, hide them and masked values from people, and seal the true values."""

from whyflow.secrets.providers import from_dotenv, from_environment
from whyflow.secrets.redactor import Redactor
from whyflow.secrets.stream import RedactingStream
from whyflow.secrets.vault import KeyUnavailable, Vault

__all__ = ["KeyUnavailable", "RedactingStream", "Redactor", "Vault", "from_dotenv", "from_environment"]
