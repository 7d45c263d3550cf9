"""Connections to model servers. One request here is one request on the wire: retries are the engine's."""

from __future__ import annotations

import functools
import json
import math
import threading
import time
from collections.abc import Mapping
from typing import Any, Protocol

import attrs

import whyflow
from whyflow import Failure, Json
from whyflow_agent.addresses import origin, require_sendable
from whyflow_agent.anthropic_protocol import Anthropic
from whyflow_agent.background import Background
from whyflow_agent.keys import Rests
from whyflow_agent.messages import Reply, Request, Usage, json_or_text, parse_json
from whyflow_agent.openai_protocol import OpenAI
from whyflow_agent.prices import Prices, listed_price

_LONGEST_REST = 3600.0
# Given no key, the SDKs would send one from the environment to whatever server this is.
_NO_KEY = "none"
# The SDKs import their parts on first use and in cycles, which is not safe from two threads at once.
_LOADING = threading.Lock()


class ModelProtocol(Protocol):
    """`reply` and `usage` may raise anything on an answer of the wrong shape."""

    base_url: str

    def load(self) -> tuple[Any, Any]:
        """The SDK's module and its async client class."""

    def create(self, client: Any) -> Any:
        """The client's method that asks for a turn and gives the raw response."""

    def body(self, request: Request, max_tokens: int | None, base_url: str) -> dict[str, Json]: ...

    def reply(self, body: Json) -> Reply: ...

    def usage(self, usage: Json) -> Usage: ...


PROTOCOLS: dict[str, ModelProtocol] = {"openai": OpenAI(), "anthropic": Anthropic()}


@attrs.frozen
class ModelConfig:
    """A server of language models."""

    base_url: str | None = whyflow.field(None, doc="By default, the provider's own API.")
    api_key: str | list[str] | None = whyflow.field(
        None, doc="A key, or a list: one rests while the next works."
    )
    model: str | None = whyflow.field(None, doc="The model for steps that name none.")
    prices: Prices | None = whyflow.field(None, doc="Dollars per million tokens; by default, list prices.")
    max_tokens: int | None = whyflow.field(None, doc="The longest reply. For anthropic, 8192 by default.")
    timeout: whyflow.Duration = whyflow.field(600.0, doc="For one request; 10m by default.")
    headers: dict[str, str] = whyflow.field(attrs.Factory(dict), doc="Sent with each request.")
    options: dict[str, Json] = whyflow.field(
        attrs.Factory(dict), doc="More fields for each request's body, such as temperature."
    )

    def __attrs_post_init__(self) -> None:
        if self.max_tokens is not None and self.max_tokens < 1:
            raise ValueError("max_tokens must be at least 1.")
        if taken := sorted(self.options.keys() & {"model", "messages", "system", "tools", "stream"}):
            raise ValueError(f"options can't set {taken[0]}, which the agent sets itself.")


class ModelConnection(whyflow.Connection):
    def __init__(self, protocol: str, rests: Rests, config: ModelConfig, _: whyflow.Surroundings) -> None:
        self._protocol = PROTOCOLS[protocol]
        self._background = Background()
        self._client: Any = None
        self.config = config
        self.rests = rests
        self.base_url = (self._protocol.base_url if config.base_url is None else config.base_url).strip()
        given = [config.api_key] if isinstance(config.api_key, str) else config.api_key or []
        self.keys = list(dict.fromkeys(key.strip() for key in given if key.strip())) or [_NO_KEY]

    def price(self, model: str, usage: Usage) -> float | None:
        prices = self.config.prices
        return prices.of(usage) if prices else listed_price(model, self.base_url, usage)

    def complete(self, request: Request, key: str, ctx: whyflow.Context) -> tuple[Reply, Usage | None]:
        """Ask for one turn. The usage is None if the server doesn't tell it."""
        require_sendable(self.name, self.base_url, [key, *self.config.headers, *self.config.headers.values()])
        text = self._send(self._protocol.body(request, self.config.max_tokens, self.base_url), key, ctx)
        try:
            body = parse_json(text)
            return self._protocol.reply(body), self._usage(body)
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"{self._server} gave an answer that is not a reply in the {self.type} protocol."
            raise Failure("llm_response_invalid", message, detail=_shortened(text, ctx)) from None

    def close(self) -> None:
        self._background.close(lambda: self._client.close())

    @property
    def _server(self) -> str:
        return f"The model server of {self.name} ({origin(self.base_url)})"

    def _usage(self, body: Json) -> Usage | None:
        """Servers that don't count leave it out or give zeros. Their replies are good all the same."""
        try:
            usage = self._protocol.usage(body["usage"])
        except (ValueError, LookupError, TypeError, AttributeError):
            return None
        return usage if usage.input > 0 and min(attrs.astuple(usage)) >= 0 else None

    def _send(self, body: dict[str, Json], key: str, ctx: whyflow.Context) -> str:
        with _LOADING:
            sdk, client_class = self._protocol.load()
            self._client = self._client or self._new_client(sdk, client_class)
            create = self._protocol.create(self._without_environment(self._client.with_options(api_key=key)))
        # Text from outside can hold half a surrogate pair, which UTF-8 can't.
        body = json.loads(whyflow.to_text(body).encode(errors="replace"))
        remaining = ctx.remaining()
        try:
            response = self._background.run(
                lambda: create(**body, extra_body=self.config.options),
                min(remaining, self.config.timeout),
                ctx,
            )
        except sdk.APIStatusError as error:
            raise self._status_failure(error.response, ctx) from None
        except sdk.APIConnectionError as error:
            reason = str(error.__cause__ or "") or type(error.__cause__ or error).__name__
            raise Failure("llm_unreachable", f"{self._server} gave no answer: {reason}") from None
        except TimeoutError:
            raise self._timed_out(step=remaining <= self.config.timeout) from None
        return str(response.http_response.text)

    def _new_client(self, sdk: Any, client_class: Any) -> Any:
        return client_class(
            api_key=_NO_KEY,
            base_url=self.base_url,
            max_retries=0,
            timeout=sdk.Timeout(None, connect=30.0),
            # A redirect would take the conversation and the headers to a server that nobody named.
            http_client=sdk.DefaultAsyncHttpxClient(follow_redirects=False, verify=_tls()),
        )

    def _without_environment(self, client: Any) -> Any:
        """The SDKs take headers from the environment, meant for another server, and have no option not to."""
        client._custom_headers = dict(self.config.headers)
        client.organization = client.project = None
        return client

    def _timed_out(self, step: bool) -> Failure:
        if step:
            return Failure(
                "timeout", "The step's timeout passed while it waited for the model.", retry="never"
            )
        waited = whyflow.duration_text(self.config.timeout)
        return Failure("llm_timeout", f"{self._server} did not answer within {waited}.")

    def _status_failure(self, response: Any, ctx: whyflow.Context) -> Failure:
        status, body = response.status_code, json_or_text(response.text)
        error = body.get("error", body) if isinstance(body, dict) else {}
        said = error.get("message") if isinstance(error, dict) else error
        message = f"{self._server} answered {status}" + (f": {_shortened(str(said), ctx)}" if said else ".")
        failure = Failure("llm_provider_error", message, detail=_shortened(response.text, ctx))
        failure.retry_after = _retry_after(response.headers)
        if status == 402 or (status == 429 and "insufficient_quota" in response.text):
            failure.code, failure.retry = "llm_quota_exhausted", "never"
        elif status == 429:
            failure.code = "llm_rate_limited"
        elif status == 401:
            failure.code = "llm_auth_failed"
        elif status < 500 and status not in (408, 409):
            failure.code, failure.retry = "llm_request_rejected", "never"
        return failure


@functools.cache
def _tls() -> Any:
    """Shared, since reading the trusted certificates is most of what a new client costs."""
    import httpx2

    return httpx2.create_ssl_context()


def _shortened(text: str, ctx: whyflow.Context) -> str:
    """Masked first, since a cut could leave a part of a secret that nothing would know."""
    shown = whyflow.to_text(ctx.mask(json_or_text(text)))
    return shown if len(shown) <= 2000 else f"{shown[:2000]}…"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    given = headers.get("retry-after", "")
    try:
        seconds = float(headers["retry-after-ms"]) / 1000 if "retry-after-ms" in headers else float(given)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(given).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return None if math.isnan(seconds) else min(max(seconds, 0.0), _LONGEST_REST)
