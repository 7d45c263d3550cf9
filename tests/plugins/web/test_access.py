"""Every route, tried with no token, with each role, and from another project."""

import json
import re

import jsonschema_rs
import pytest

from tests.plugins.web.world import CUSTOMER, EMAIL, LARGE, SMALL
from tests.report_types import all_faults, faults
from whyflow import reports
from whyflow.access import ROLES, Caller, Lens

# The route, the least role, what that role gets, and the query or body. {run} has failed in the project shop.
# A 409 shows that the engine itself was asked, and leaves the run as it was for the next row.
ROUTES = [
    ("GET me", "approver", 200, None),
    ("GET openapi.json", "viewer", 200, None),
    ("GET /metrics", "viewer", 200, None),
    ("GET runs", "viewer", 200, None),
    ("GET counts", "viewer", 200, None),
    ("GET causes", "viewer", 200, None),
    ("GET pending", "approver", 200, None),
    ("GET calls", "viewer", 200, None),
    ("GET audit", "admin", 200, None),
    ("GET workflows", "viewer", 200, None),
    ("GET runs/{run}", "viewer", 200, None),
    ("GET runs/{run}/version", "viewer", 200, None),
    ("GET runs/{run}/why", "viewer", 200, None),
    ("GET runs/{run}/steps/{step}", "viewer", 200, None),
    ("GET runs/{run}/steps/{step}/items", "viewer", 200, None),
    ("GET runs/{run}/steps/{step}/conversation", "admin", 200, None),
    ("GET runs/{run}/steps/{step}/source", "operator", 200, "?path=@"),
    ("GET runs/{run}/timeline", "viewer", 200, None),
    ("GET runs/{run}/logs", "operator", 200, None),
    ("GET runs/{run}/artifacts", "operator", 200, None),
    ("GET runs/{run}/effects", "viewer", 200, None),
    ("GET runs/{run}/compare", "viewer", 200, None),
    ("GET calls/{call}", "viewer", 200, None),
    ("GET workflows/{name}", "viewer", 200, None),
    ("GET workflows/{name}/versions", "viewer", 200, None),
    ("GET workflows/{name}/versions/{version}", "viewer", 200, None),
    ("GET workflows/{name}/diff", "viewer", 200, "?a=1&b=1"),
    ("GET workflows/{name}/triggers", "viewer", 200, None),
    ("GET workflows/{name}/troubles", "viewer", 200, None),
    ("GET activity", "viewer", 200, None),
    ("GET services", "viewer", 200, None),
    ("GET runs/{run}/rerun-inputs", "operator", 200, None),
    ("GET undelivered", "viewer", 200, None),
    ("POST runs/{run}/approve", "operator", 409, {}),
    ("POST runs/{run}/reject", "operator", 409, {}),
    ("POST runs/{run}/answer", "operator", 409, {"value": 1}),
    ("POST runs/{run}/resolve", "operator", 409, {"choice": "done"}),
    ("POST events", "operator", 200, {"key": "paid:1"}),
    ("POST runs/{run}/cancel", "operator", 409, None),
    ("POST runs/{run}/kill", "operator", 409, None),
    ("POST runs/{run}/resume", "operator", 200, None),
    ("POST causes/{cause}/retry-plan", "publisher", 200, {}),
    ("POST causes/{cause}/retry", "publisher", 200, {"consent": True}),
    ("POST runs/{run}/retry-plan", "publisher", 200, {}),
    ("POST runs/{run}/retry", "publisher", 201, {"consent": True}),
    ("POST runs/{run}/undo-plan", "publisher", 409, {"pending": True}),
    ("POST runs/{run}/undo", "publisher", 409, {"pending": True}),
    ("POST runs/{run}/rerun-plan", "publisher", 200, {}),
    ("POST runs/{run}/rerun-plan", "operator", 200, {"mode": "test"}),
    ("POST runs/{run}/rerun-plan", "admin", 200, {"mode": "test", "version": "latest"}),
    ("POST runs/{run}/rerun", "publisher", 201, {"consent": True}),
    ("POST runs/{run}/rerun", "operator", 201, {"mode": "test"}),
    ("POST workflows/{name}/runs", "publisher", 201, {"inputs": {"invoice": "INV-GUEST"}}),
    ("POST workflows/{name}/runs", "operator", 201, {"inputs": {"invoice": "INV-GUEST"}, "mode": "test"}),
    ("POST workflows/{name}/backtest", "operator", 200, {"version": 1}),
    ("POST workflows/{name}/backtest", "admin", 200, {"text": "name: refund\nsteps: [{id: a, set: 1}]"}),
    ("POST workflows/{name}/check", "admin", 200, {"text": "name: refund"}),
    ("POST workflows/{name}/test", "admin", 422, {"text": "name: refund"}),
    ("POST workflows/{name}/versions", "admin", 422, {"text": "name: refund"}),
    (
        "POST runs/{run}/evaluate-at",
        "operator",
        200,
        {"text": "output: ${{ run.id }}", "line": 1, "column": 12},
    ),
    ("POST workflows/{name}/backfill-plan", "publisher", 200, {"from": "2999-01-01", "to": "2999-01-01"}),
    ("POST workflows/{name}/backfill", "publisher", 201, {"from": "2999-01-01", "to": "2999-01-01"}),
    ("POST workflows/{name}/publish", "publisher", 200, {"version": 1}),
    ("POST workflows/{name}/disable", "publisher", 200, None),
    ("POST workflows/{name}/enable", "publisher", 200, None),
    ("DELETE runs/{run}", "admin", 200, None),
    ("DELETE workflows/{name}", "admin", 200, None),
]
VALUES = [
    CUSTOMER,
    EMAIL,
    str(SMALL),
    str(LARGE),
    "INV-",
    "orders.csv",
    "islands",
    "in confidence",
    "by cheque",
]


@pytest.fixture(scope="module")
def runs(world):
    runs = {
        "paid": world.run("refund", invoice="INV-1"),
        "failed": world.run("refund", invoice="INV-GUEST"),
        "waiting": world.run("refund", invoice="INV-LARGE"),
        "rejected": world.run("refund", invoice="INV-LARGE"),
        "doubt": world.run("refund", invoice="INV-DROP"),
        "asking": world.run("release"),
        "agent": world.run("triage"),
        "loop": world.run("import"),
        "failed parent": world.run("nightly", invoice="INV-GUEST"),
        "waiting parent": world.run("nightly", invoice="INV-LARGE"),
    }
    world.engine.reject(runs["rejected"], comment="Settled by cheque")
    world.ask("a-shared-secret", "POST", "/hooks/refund", {"action": "INV-closed"})
    return runs


@pytest.fixture(scope="module")
def outsider(world):
    return world.token("outsider", "admin", "data")


def test_the_table_has_every_route(world):
    paths = world.get("viewer", "openapi.json")["paths"]
    documented = {
        f"{method.upper()} {path.removeprefix('/api/v1/')}" for path in paths for method in paths[path]
    }
    # These take or give files, name a request or are about accounts, and have tests of their own.
    apart = {
        "GET accounts",
        "POST accounts",
        *(f"POST accounts/{{project}}/{each}" for each in ("grants", "disable", "enable")),
        "POST /hooks/{name}",
        "GET runs/{run}/requests/{request}",
        "POST /callbacks/{token}",
        "POST workflows/{name}/runs/form",
        "GET runs/{run}/artifacts/{step}/{name}",
    }
    assert documented - {route for route, *_ in ROUTES} == apart


def test_an_approver_is_refused_every_route_but_its_own(world, runs):
    """It goes by the server's own list, so it covers the routes that the table leaves out too."""
    paths = world.get("viewer", "openapi.json")["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path] if path.startswith("/api/")]
    names = {"run": runs["waiting"], "name": "refund", "step": "pay", "call": f"{runs['waiting']}-1"}
    answered = {}
    for method, template in routes:
        path = re.sub(r"{(\w+)}", lambda found: names.get(found[1], "1"), template)
        response = world.ask("approver", method, path, {"value": 1} if path.endswith("answer") else None)
        if not re.search("There is no such page|takes the role viewer", response.text):
            answered[template.removeprefix("/api/v1/")] = response.status_code
    deciding = {f"runs/{{run}}/{each}": 404 for each in ("approve", "reject", "answer")}
    assert answered == {"me": 200, "pending": 200, "runs/{run}/requests/{request}": 404, **deciding}
    assert world.get("approver", "pending") == []


@pytest.mark.parametrize(("route", "least", "status", "given"), ROUTES)
def test_who_may_use_a_route(world, runs, outsider, route, least, status, given):
    method, template = route.split()
    run, name = runs["failed"], "refund"
    if method == "DELETE":
        name = "doomed"
        world.publish(name, "name: doomed\nproject: shop\nsteps: [{id: a, set: 1}]")
        run = world.run(name)
    cause = "{cause}" in template and world.engine.runs_by_cause(workflow=name)[0]["id"]
    path = template.format(cause=cause, run=run, name=name, step="pay", call=f"{run}-1", version=1)
    path, body = (path + given, None) if isinstance(given, str) else (path, given)
    expected = {None: 401, "wf_unknown": 401} | ({outsider: 404} if "{" in template else {})
    refusal = 404 if method == "GET" else 403
    expected |= {role: status if Caller("", role).holds(least) else refusal for role in ROLES}
    if template.endswith(("/approve", "/reject", "/answer")):
        # It may decide, but this run has no request that is addressed to it.
        expected["approver"] = 404
    assert {who: world.ask(who, method, path, body).status_code for who in expected} == expected


@pytest.mark.parametrize("path", ["", "/vault/grants", "/vault/disable", "/vault/enable"])
def test_only_an_admin_of_every_project_changes_an_account(world, path):
    own = world.token(f"own{path.replace('/', '-')}", "admin", "vault")
    body = {} if path else {"project": "vault", "replace": True}
    world.engine.create_account("vault", replace=True)
    answered = {who: world.ask(who, "POST", f"accounts{path}", body).status_code for who in (own, *ROLES)}
    assert answered == dict.fromkeys(answered, 403) | {"admin": 200}


def everything(world, who, runs):
    """All that a caller can read, as one text."""
    paths = [
        "runs",
        "causes",
        "counts",
        "pending",
        "calls",
        "workflows",
        "/metrics",
        "workflows/refund/triggers",
    ]
    paths += [f"workflows/{name}/versions/1" for name in ("refund", "import", "triage")]
    for run in runs.values():
        report = world.engine.report(run)
        paths += [f"runs/{run}{end}" for end in ("", "?brief=true", "/why", "/timeline", "/logs", "/effects")]
        paths += [f"runs/{run}/compare?other={runs['paid']}", f"calls?run={run}"]
        paths += [f"calls/{call['id']}" for call in report["calls"]]
        for step in (step["id"] for step in report["steps"]):
            paths += [f"runs/{run}/steps/{step}", f"runs/{run}/why?step={step}"]
    paths += [f"runs/{runs['loop']}/steps/load{end}" for end in ("/items", "?item=2")]
    paths.append(f"runs/{runs['agent']}/steps/look_up/conversation")
    responses = [world.ask(who, "GET", path) for path in paths]
    assert {response.status_code for response in responses} <= {200, 404}
    check_against_openapi(world, [response for response in responses if response.is_success])
    return "\n".join(response.text for response in responses)


def check_against_openapi(world, responses):
    document = world.get("viewer", "openapi.json")
    for template, operations in document["paths"].items():
        pattern = re.sub(r"{\w+}", "[^/]+", template)
        if found := [each for each in responses if re.fullmatch(pattern, each.url.path)]:
            schema = operations["get"]["responses"]["200"]["content"]["application/json"]["schema"]
            assert schema
            validator = jsonschema_rs.validator_for(schema | {"components": document["components"]})
            for response in found:
                validator.validate(response.json())


def test_a_viewer_sees_no_value_that_an_admin_does(world, runs):
    seen = everything(world, "admin", runs)
    assert [value for value in VALUES if value not in seen] == []
    seen = everything(world, "viewer", runs)
    assert [value for value in VALUES if value in seen] == []
    assert world.get("viewer", f"runs/{runs['failed']}")["why"] == "pay: A value that it reads is missing."


def test_call_bodies_and_conversations_are_for_admins(world, runs):
    path = f"calls/{runs['agent']}-2"
    assert world.get("admin", path)["response"]["customer"]["name"] == CUSTOMER
    assert world.get("publisher", path)["url"] is None
    assert "must be text that matches" in world.get("operator", f"calls/{runs['agent']}-1")["why_not_sent"]
    seen = json.dumps([world.get("publisher", each) for each in (path, f"runs/{runs['agent']}")])
    assert CUSTOMER not in seen and "in confidence" not in seen


def test_a_field_that_no_shape_lists_is_for_admins(world):
    def shown(role):
        return Lens(world.engine, Caller("", role)).show(reports.RunReport, {"id": "x", "novelty": "private"})

    assert shown("publisher") == {"id": "x", "novelty": None}
    assert shown("admin")["novelty"] == "private"


def test_an_admin_gets_the_engines_own_document(world, runs):
    assert world.get("admin", f"runs/{runs['paid']}") == world.engine.report(runs["paid"])


def test_another_projects_runs_leak_nowhere(world, runs, outsider):
    seen = everything(world, outsider, runs)
    foreign = [run["id"] for run in world.engine.runs(projects=["shop"], limit=1000)]
    # "Not found" repeats the id or name that was asked for.
    seen = re.sub(r"There is no (run|call|workflow named) [\w-]+", "", seen)
    assert runs["failed parent"] in seen and runs["loop"] in seen
    assert [
        each
        for each in [*foreign, '"workflow":"refund"', "triage", CUSTOMER, str(LARGE), "no email"]
        if each in seen
    ] == []
    assert world.get(outsider, "pending") == []


def test_a_foreign_child_cannot_be_reached_through_its_parent(world, runs, outsider):
    request = world.engine.get(runs["waiting parent"]).waiting[0]["request"]
    for body in ({}, {"request": request}):
        assert world.ask(outsider, "POST", f"runs/{runs['waiting parent']}/approve", body).status_code == 403
    assert world.ask(outsider, "DELETE", f"runs/{runs['failed parent']}").status_code == 403


@pytest.mark.parametrize("path", ["runs/last", "runs/{prefix}", "workflows/refnd", "runs?workflow=refnd"])
def test_a_guess_gives_no_hint(world, runs, outsider, path):
    response = world.ask(outsider, "GET", path.format(prefix=runs["paid"][:6]))
    assert response.status_code == 404
    assert "refund" not in response.text and runs["paid"] not in response.text


def test_a_version_that_is_not_live_runs_live_only_for_an_admin(world):
    for number in (1, 2):
        world.publish("twice", f"name: twice\nsteps: [{{id: a, set: {number}}}]")
    old = world.run("twice@1")
    for path in ("workflows/twice/runs", f"runs/{old}/rerun"):
        statuses = [
            world.ask(who, "POST", path, {"version": 1}).status_code for who in ("publisher", "admin")
        ]
        assert statuses == [403, 201]
    assert world.ask("publisher", "POST", f"runs/{old}/rerun", {"version": "live"}).json()["version"] == 2


def test_real_reports_fit_their_types(world, runs):
    assert all_faults(world.engine) == []
    assert faults(reports.PlanReport, world.engine.rerun_plan(runs["paid"])) == []


def test_a_tools_address_is_for_admins(world, runs):
    run = runs["agent"]
    paths = [f"calls/{run}-2", f"calls?run={run}", f"runs/{run}", f"runs/{run}/timeline"]
    assert world.get("admin", paths[0])["url"].endswith("/invoices/INV-1")
    for role in set(ROLES) - {"admin", "approver"}:
        assert "/invoices/INV-1" not in json.dumps([world.get(role, path) for path in paths])
