"""What an agent has cost. It reports totals for its session, of which the step records each rise once."""

from __future__ import annotations

import os

from acp import schema

import whyflow
from whyflow import Failure
from whyflow_coder.config import Coder
from whyflow_coder.notebook import Notebook


class Meter:
    """unpriced: the agent has worked since it last gave a price."""

    def __init__(self, config: Coder, notebook: Notebook, ctx: whyflow.Context) -> None:
        self._config, self._notebook, self._ctx = config, notebook, ctx
        self.unpriced = False
        self._record_charge()

    @property
    def _session(self) -> whyflow.Json:
        return self._notebook.sessions[self._config.connection.name]

    @property
    def is_over_budget(self) -> bool:
        return self._config.budget_usd is not None and self._spent >= self._config.budget_usd

    @property
    def _spent(self) -> float:
        return self._notebook.spent.get(self._ctx.run_id, 0.0)

    def read(self, update: schema.UsageUpdate) -> None:
        # An agent that doesn't know its model's price says 0.
        if not (update.cost and update.cost.currency.upper() == "USD" and 0 < update.cost.amount < 1e9):
            return
        total, before, notebook = update.cost.amount, self._session["cost"], self._notebook
        if total != before:
            # A lower total comes from an agent that counts anew in each process.
            usd = round(total - before if total > before else total, 9)
            self._session["cost"], self.unpriced = total, False
            notebook.spent[self._ctx.run_id] = self._spent + usd
            notebook.charge = {"id": os.urandom(6).hex(), "run": self._ctx.run_id, "usd": usd}
            notebook.charge |= {"task": notebook.task}
            notebook.save()
            self._record_charge()

    def _record_charge(self) -> None:
        charge = self._notebook.charge
        if not charge or (charge["run"], charge["task"]) != (self._ctx.run_id, self._notebook.task):
            return
        spent = self._ctx.spent
        try:
            self._ctx.remember(f"cost {charge['id']}", lambda: self._ctx.report_cost(charge["usd"]))
        except BaseException:
            # A run that is stopping begins no operation, but the money is spent.
            if self._ctx.spent == spent:
                self._ctx.report_cost(charge["usd"])
                self._notebook.charge = None
                self._notebook.save()
            raise

    def close(self) -> bool:
        """As a turn ends or fails. Whether the cost of the step has become unknown."""
        is_unknown = self.unpriced and not self._spent
        if is_unknown:
            self._ctx.report_cost(None)
            self.unpriced = False
        return is_unknown

    def keep_budget(self) -> None:
        if self.is_over_budget:
            budget = self._config.budget_usd
            message = f"It has spent ${self._spent:,.4g} of its budget of ${budget:,g}, and is not finished."
            fix = "Raise budget_usd, or retry the run, which goes on with a fresh budget."
            raise Failure("budget_exceeded", message, fix=fix, retry="never", field=("budget_usd",))
