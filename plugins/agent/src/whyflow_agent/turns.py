"""Getting one turn from the model: the choice of key, what it cost, and which setbacks cost a retry."""

from __future__ import annotations

import attrs

import whyflow
from whyflow import Failure
from whyflow_agent.config import Agent
from whyflow_agent.messages import Reply, Request, Usage
from whyflow_agent.models import ModelConnection

_LONGEST_WAIT = 60.0
_SHORTEST_REST = 0.1
# Free attempts in a row, with no turn gained, after which each costs a retry again.
_FREE_WAITS = 10
_FREE_REFRESHES = 2


@attrs.frozen
class Setback:
    """What a failed attempt leaves for the next: its kind, how many came in a row, and when to go on."""

    kind: str = ""
    in_a_row: int = 0
    wait_until: float | None = None


def keep_budget(config: Agent, ctx: whyflow.Context) -> None:
    """Raises unless there is money for more work. Call it inside an operation: a replay has spent more."""
    spent, budget = ctx.spent, config.budget_usd
    if budget is None or (spent is not None and spent < budget):
        return
    if spent is None:
        code = "price_unknown"
        message = "The budget can't be kept: a server reported no token counts, or a sub-agent has no price."
    else:
        code = "budget_exceeded"
        message = f"It has spent ${spent:,.4g} of its budget of ${budget:,g}, and is not finished."
    raise Failure(code, message, retry="never", field=("budget_usd",))


class Turns:
    """Making one may wait, if the attempt before this one found every key resting."""

    def __init__(self, config: Agent, ctx: whyflow.Context) -> None:
        self._connection = config.connection
        self._config = config
        self._ctx = ctx
        self._refused: dict[str, Failure] = {}
        self._before = (
            Setback(**ctx.remember(f"setback {ctx.attempt - 1}", dict)) if ctx.attempt > 1 else Setback()
        )
        if self._before.wait_until is not None:
            ctx.sleep_until(f"rest {ctx.attempt - 1}", self._before.wait_until)

    def take(self, request: Request) -> tuple[Reply, Usage | None]:
        keep_budget(self._config, self._ctx)
        with self._ctx.take_turn(self._connection):
            reply, usage = self._with_any_key(request)
        answered = reply.text.strip() or reply.calls or reply.ending == "refused" or (usage and usage.output)
        if answered or usage:
            self._connection.report_cost(request.model, usage, self._ctx)
        if not answered:
            message = f"{request.model} answered with no text, no tool call and no generated token."
            raise Failure("llm_empty_answer", message)
        self._before = Setback(self._before.kind)
        return reply, usage

    def _with_any_key(self, request: Request) -> tuple[Reply, Usage | None]:
        limited: Failure | None = None
        for key in self._connection.keys:
            if key in self._refused or self._rest_left(key):
                continue
            try:
                return self._connection.complete(request, key, self._ctx)
            except Failure as failure:
                if failure.code == "llm_auth_failed":
                    self._key_refused(key, failure)
                elif failure.code == "llm_rate_limited":
                    self._rest(key, limited := failure)
                else:
                    raise
        usable = [key for key in self._connection.keys if key not in self._refused]
        if not usable:
            raise self._refused[self._connection.keys[-1]]
        raise self._all_resting(min(map(self._rest_left, usable)), limited)

    def _key_refused(self, key: str, failure: Failure) -> None:
        """If the secret has changed, end the attempt: the next reads it. Otherwise set the key aside."""
        fresh = self._ctx.connection(self._connection.name)
        if isinstance(fresh, ModelConnection) and fresh.config != self._connection.config:
            in_a_row = self._in_a_row("refreshed")
            failure.retry = "free" if in_a_row <= _FREE_REFRESHES else "yes"
            self._leave(Setback("refreshed", in_a_row))
            raise failure
        self._refused[key] = failure
        if len(keys := self._connection.keys) > 1:
            number = keys.index(key) + 1
            remark = f"The server refused key {number} of the connection {self._connection.name}."
            self._ctx.note(f"refused {self._ctx.attempt}.{number}", "remark", remark)

    def _rest_left(self, key: str) -> float:
        return self._connection.rests.left(self._connection.base_url, key, self._ctx.now())

    def _rest(self, key: str, failure: Failure) -> None:
        unasked = min(2.0 ** self._in_a_row("limited"), _LONGEST_WAIT)
        seconds = unasked if failure.retry_after is None else max(failure.retry_after, _SHORTEST_REST)
        self._connection.rests.begin(self._connection.base_url, key, self._ctx.now(), seconds)

    def _all_resting(self, seconds: float, limited: Failure | None) -> Failure:
        message = f"Every key of the connection {self._connection.name} is resting after a rate limit."
        failure = limited or Failure("llm_rate_limited", message)
        failure.retry_after, failure.too_fast = min(seconds, _LONGEST_WAIT), limited is not None
        in_a_row = self._in_a_row("limited")
        if self._before.kind == "limited" and in_a_row <= 1 + _FREE_WAITS:
            # The engine starts a free attempt at once, so that attempt does the waiting.
            failure.retry = "free"
            self._leave(Setback("limited", in_a_row, self._ctx.now() + failure.retry_after))
        else:
            self._leave(Setback("limited", in_a_row))
        return failure

    def _in_a_row(self, kind: str) -> int:
        return self._before.in_a_row + 1 if self._before.kind == kind else 1

    def _leave(self, setback: Setback) -> None:
        self._ctx.remember(f"setback {self._ctx.attempt}", lambda: attrs.asdict(setback))
