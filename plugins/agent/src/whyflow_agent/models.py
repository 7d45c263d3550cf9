"""Connections to model servers. Nothing that was paid for is asked again here: retries are the engine's."""

from __future__ import annotations

import functools
import threading
from typing import Any, Literal

import attrs

import whyflow
from whyflow import Failure, Json
from whyflow_agent import openai_common
from whyflow_agent.addresses import origin, require_sendable
from whyflow_agent.background import Background
from whyflow_agent.keys import Rests
from whyflow_agent.messages import Broken, Reply, Request, Usage, parse_json
from whyflow_agent.prices import Prices, listed_price
from whyflow_agent.protocols import BASE_URLS, ModelProtocol, protocol_for
from whyflow_agent.provider_errors import broken_reply, shortened, status_failure

# Given no key, the SDKs would send one from the environment to whatever server this is.
_NO_KEY = "none"
# The SDKs import their parts on first use and in cycles, which is not safe from two threads at once.
_LOADING = threading.Lock()
_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError)
_SET_BY_THE_AGENT = frozenset({"model", "messages", "input", "system", "instructions", "tools", "stream"})


@attrs.frozen
class ModelConfig:
    """A server of language models."""

    base_url: str | None = whyflow.field(None, doc="By default, the provider's own API.")
    api_key: str | list[str] | None = whyflow.field(
        None, doc="A key, or a list: one rests while the next works.", credential=True
    )
    model: str | None = whyflow.field(None, doc="The model for steps that name none.")
    prices: Prices | None = whyflow.field(None, doc="Dollars per million tokens; by default, list prices.")
    max_tokens: int | None = whyflow.field(None, doc="The longest reply. For anthropic, 8192 by default.")
    timeout: whyflow.Duration = whyflow.field(600.0, doc="For one request; 10m by default.")
    headers: dict[str, str] = whyflow.field(attrs.Factory(dict), doc="Sent with each request.")
    options: dict[str, Json] = whyflow.field(
        attrs.Factory(dict), doc="More fields for each request's body, such as temperature."
    )
    protocol: Literal["responses", "chat_completions"] | None = whyflow.field(
        None, doc="For openai. By default, responses at OpenAI's own address and chat_completions elsewhere."
    )
    images: bool = whyflow.field(True, doc="Whether the model is shown the images that tools give.")

    def __attrs_post_init__(self) -> None:
        if self.max_tokens is not None and self.max_tokens < 1:
            raise ValueError("max_tokens must be at least 1.")
        if taken := sorted(self.options.keys() & _SET_BY_THE_AGENT):
            raise ValueError(f"options can't set {taken[0]}, which the agent sets itself.")


class ModelConnection(whyflow.Connection):
    def __init__(self, kind: str, rests: Rests, config: ModelConfig, around: whyflow.Surroundings) -> None:
        self._bounds = around.bounds
        self._kind = kind
        self._refusing_max_tokens: set[str] = set()
        self._background = Background()
        self._client: Any = None
        self.config = config
        self.rests = rests
        self.base_url = (BASE_URLS[kind] if config.base_url is None else config.base_url).strip()
        self.destination = self.base_url
        given = [config.api_key] if isinstance(config.api_key, str) else config.api_key or []
        self.keys = list(dict.fromkeys(key.strip() for key in given if key.strip())) or [_NO_KEY]

    def report_cost(self, model: str, usage: Usage | None, ctx: whyflow.Context) -> None:
        if usage is None:
            ctx.report_cost(None, model=model)
            return
        prices = self.config.prices
        usd = prices.of(usage) if prices else listed_price(model, self.base_url, usage)
        ctx.report_cost(usd, model=model, input=usage.input, output=usage.output, cached=usage.cached)

    def complete(self, request: Request, key: str, ctx: whyflow.Context) -> tuple[Reply, Usage | None]:
        """Ask for one turn. The usage is None if the server doesn't tell it."""
        require_sendable(self.name, self.base_url, [key, *self.config.headers, *self.config.headers.values()])
        protocol = self._protocol(request)
        if protocol.name == "chat_completions":
            self._require_few_tools(request)
        response = self._ask(protocol, request, key, ctx)
        try:
            body = parse_json(response.content)
            usage = _usage(protocol, body)
            if body.get("error"):
                raise Broken(body["error"])
            return attrs.evolve(protocol.reply(body), protocol=protocol.name), usage
        except Broken as broken:
            if usage:
                self.report_cost(request.model, usage, ctx)
            raise broken_reply(self._server, broken.args[0], response, ctx) from None
        except _WRONG_SHAPE:
            message = f"{self._server} gave an answer that is not a reply in the {protocol.name} protocol."
            raise Failure("llm_response_invalid", message, detail=shortened(response.text, ctx)) from None

    def close(self) -> None:
        self._background.close(lambda: self._client.close())

    @property
    def _server(self) -> str:
        return f"The model server of {self.name} ({origin(self.base_url)})"

    def _protocol(self, request: Request) -> ModelProtocol:
        """A conversation goes on in the protocol that it began in, since its replies go back in that form."""
        first = next((each for each in request.messages if isinstance(each, Reply)), None)
        chosen = self.config.protocol if first is None else first.protocol or "chat_completions"
        return protocol_for(self._kind, chosen, self.base_url)

    def _require_few_tools(self, request: Request) -> None:
        most, count = openai_common.MOST_TOOLS, len(request.offers)
        limited = openai_common.is_own_address(self.base_url) or openai_common.is_reasoning_model(
            request.model
        )
        if limited and count > most:
            message = f"The agent has {count} tools, its own included, and {request.model} takes {most}."
            fix = "Name the tools that it needs in place of CONNECTION.*, or share them among sub-agents."
            raise Failure("config_invalid", message, fix=fix, retry="never", field=("tools",))

    def _ask(self, protocol: ModelProtocol, request: Request, key: str, ctx: whyflow.Context) -> Any:
        """The server's response, if its status is a success."""
        body = protocol.body(request, self.config.max_tokens, self.base_url) | self.config.options
        body = {name: value for name, value in body.items() if value is not None}
        if request.model in self._refusing_max_tokens and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
        response = self._send(protocol, body, key, ctx)
        if response.is_success:
            return response
        # Behind a gateway a model can have any name, and only its refusal tells which key it wants.
        wants_newer_key = response.status_code == 400 and "max_completion_tokens" in response.text
        if wants_newer_key and protocol.name == "chat_completions" and "max_tokens" in body:
            self._refusing_max_tokens.add(request.model)
            return self._ask(protocol, request, key, ctx)
        raise status_failure(self._server, response, ctx)

    def _send(self, protocol: ModelProtocol, body: dict[str, Json], key: str, ctx: whyflow.Context) -> Any:
        with _LOADING:
            import httpx2

            sdk, client_class = protocol.load()
            self._client = self._client or self._new_client(sdk, client_class)
            client = self._without_environment(self._client.with_options(api_key=key))
        # The SDKs would round numbers. Text from outside can hold half a surrogate pair, which UTF-8 can't.
        content = whyflow.json_text(body).encode(errors="replace")
        remaining = ctx.remaining()
        try:
            return self._background.run(
                lambda: client.post(protocol.path, cast_to=httpx2.Response, content=content),
                min(remaining, self.config.timeout),
                ctx,
            )
        except sdk.APIStatusError as error:
            return error.response
        except sdk.APIConnectionError as error:
            if isinstance(error.__cause__, Failure):
                raise error.__cause__ from None
            reason = str(error.__cause__ or "") or type(error.__cause__ or error).__name__
            raise Failure("llm_unreachable", f"{self._server} gave no answer: {reason}") from None
        except TimeoutError:
            raise self._timed_out(step=remaining <= self.config.timeout) from None

    def _new_client(self, sdk: Any, client_class: Any) -> Any:
        from whyflow_agent.confinement import AccountTransport

        way = {"transport": AccountTransport(self._bounds, _tls())} if self._bounds else {}
        return client_class(
            api_key=_NO_KEY,
            base_url=self.base_url,
            max_retries=0,
            timeout=sdk.Timeout(None, connect=30.0),
            # A redirect would take the conversation and the headers to a server that nobody named.
            http_client=sdk.DefaultAsyncHttpxClient(follow_redirects=False, verify=_tls(), **way),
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


def _usage(protocol: ModelProtocol, body: Json) -> Usage | None:
    """Servers that don't count leave it out or give zeros. Their replies are good all the same."""
    try:
        usage = protocol.usage(body["usage"])
    except _WRONG_SHAPE:
        return None
    return usage if usage.input > 0 and min(attrs.astuple(usage)) >= 0 else None


@functools.cache
def _tls() -> Any:
    """Shared, since reading the trusted certificates is most of what a new client costs."""
    import httpx2

    return httpx2.create_ssl_context()
