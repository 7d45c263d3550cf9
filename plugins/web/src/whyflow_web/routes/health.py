"""For load balancers and Prometheus."""

from __future__ import annotations

from collections.abc import Iterator
from typing import get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from whyflow_web.answers import answer
from whyflow_web.routes.bodies import Status
from whyflow_web.visit import Visit, Visiting

router = APIRouter(include_in_schema=False)


@router.api_route("/healthz", methods=["GET", "HEAD"])
def health(request: Request) -> Response:
    """Whether the database answers."""
    request.app.state.engine.record("web-health", "")
    return answer({"status": "ok"})


@router.get("/metrics")
def metrics(visit: Visiting) -> Response:
    return Response(generate_latest(_Gauges(visit)), media_type=CONTENT_TYPE_LATEST)


class _Gauges(Collector):
    """Read from the database, so every server gives the same figures, for the caller's projects."""

    def __init__(self, visit: Visit) -> None:
        self._engine, self._projects = visit.engine, visit.caller.projects

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield self._runs()
        pending = self._engine.pending(self._projects)
        yield GaugeMetricFamily("whyflow_pending", "Requests and writes that need a person.", len(pending))
        status = self._engine.status()
        yield GaugeMetricFamily("whyflow_workers", "Workers that are alive.", status["workers"])
        yield GaugeMetricFamily(
            "whyflow_scheduler_up", "1 if a scheduler is alive.", int(status["scheduler"])
        )

    def _runs(self) -> GaugeMetricFamily:
        runs = GaugeMetricFamily("whyflow_runs", "Stored live runs.", labels=["workflow", "status"])
        for workflow in self._engine.workflows(self._projects):
            counts = self._engine.count_runs(workflow=workflow["name"], mode="live", projects=self._projects)
            for status in get_args(Status):
                runs.add_metric([workflow["name"], status], counts.get(status, 0))
        return runs
