"""What `whyflow.yaml` gives to the workflows below it."""

import jsonschema_rs
import pytest
import yaml

import whyflow

LAYERED = """
project: shop
vars: {stage: dev, db: {host: here, port: 1}, patience: 2m, tries: 3, hour: 6}
connections:
  billing: {type: http, base_url: "https://dev.example.com", headers: {A: a, B: b}}
  store: {type: http, base_url: "https://store.example.com"}
  ops: {type: notify, url: "${{ secrets.OPS_URL }}"}
defaults:
  bash: {env: {FROM: project, BY: project, STAGE: "${{ vars.stage }}"}}
alerts:
  - {connection: ops, workflow: "b*"}
targets:
  prod:
    server: https://flows.example.com
    vars: {stage: prod, db: {host: there}}
    connections:
      billing: {base_url: "https://${{ vars.stage }}.example.com", headers: {B: c}}
      store: {type: sql, url: "sqlite:///store.db"}
    defaults:
      bash: {env: {FROM: target, BY: target}}
  idle:
"""


def test_the_workflow_overrules_the_target_which_overrules_the_project(shop, engine):
    shop.write("whyflow.yaml", LAYERED)
    file = shop.write(
        "flows/deep/b.yaml",
        """
        name: b
        connections:
          own: {type: http, base_url: "https://own.example.com"}
        defaults: {bash: {env: {BY: workflow}}}
        steps: [{id: say, bash: echo $FROM $BY $STAGE}]
        output: ["${{ steps.say.output }}", "${{ vars.db }}"]
        """,
    )
    assert engine.run(engine.load(file)).output == ["project workflow dev", {"host": "here", "port": 1}]
    prod = engine.load(file, target="prod")
    assert engine.run(prod).output == ["target workflow prod", {"host": "there", "port": 1}]
    assert prod.project == "shop" and engine.load(file, target="idle").vars["stage"] == "dev"
    assert prod.connections["billing"].config == {
        "base_url": "https://prod.example.com",
        "headers": {"A": "a", "B": "c"},
    }
    assert prod.connections["store"].config == {"url": "sqlite:///store.db"}
    assert whyflow.find_project(file, "prod").server == "https://flows.example.com"


def test_a_projects_alerts_go_to_the_workflows_that_they_name(shop, engine):
    shop.write("whyflow.yaml", LAYERED)
    assert engine.load(shop.root / "flows/a.yaml").alerts == ()
    assert [each.connection for each in engine.load(shop.scripted("b")).alerts] == ["ops"]


def test_vars_are_read_everywhere_and_never_hidden(shop, engine):
    shop.write("whyflow.yaml", LAYERED)
    shop.write("flows/child.yaml", "{name: child, steps: [{id: s, set: 1}], output: '${{ vars.stage }}'}")
    file = shop.write(
        "flows/b.yaml",
        """
        name: b
        timeout: ${{ vars.patience }}
        concurrency: ${{ vars.tries }}
        inputs:
          where: {type: string, default: "${{ vars.db.host }}"}
        triggers:
          - cron: 0 ${{ vars.hour }} * * *
            if: ${{ vars.stage == 'prod' }}
            inputs: {where: "${{ vars.stage }}-${{ type(event) }}"}
        steps:
          - id: pick
            if: vars.stage == 'prod'
            retry: ${{ vars.tries }}
            repeat: {until: vars.tries > 1, max: "${{ vars.tries }}"}
            set: ${{ `[{"s":"prod","n":"products"},{"s":"dev","n":"no"}]`[?s == vars.stage].n }}
          - {id: sub, workflow: {file: child.yaml}}
        output: ["${{ steps.pick.output }}", "${{ steps.sub.output }}", "${{ inputs.where }}"]
        """,
    )
    workflow = engine.load(file, target="prod")
    assert (workflow.timeout, workflow.steps[0].retry.attempts, workflow.steps[0].repeat.max) == (120, 3, 3)
    assert engine.report(engine.run(workflow).id)["output"] == [["products"], "prod", "there"]
    engine.publish(workflow)
    [binding] = engine.bindings("b")
    assert binding.config.cron == "0 6 * * *"
    fired = engine.fire(binding, {})
    assert engine.report(fired["run"])["inputs"] == {"where": "prod-object"}


def test_a_version_keeps_its_vars_and_a_retry_can_take_the_new_ones(shop, engine):
    file = shop.write("flows/b.yaml", "{name: b, steps: [{id: s, if: vars.stage == 'prod', fail: no}]}")
    run = engine.run(engine.load(file, target="prod"))
    shop.write("whyflow.yaml", "{project: shop, vars: {stage: prod}, targets: {prod: {vars: {stage: live}}}}")
    assert engine.retry_plan(run.id)["file_changed"]
    assert engine.retry(run.id).status == "failed"
    assert engine.retry("last", version="latest").status == "succeeded"
    assert engine.diff("b", 1, 2)["sentences"] == ["The var stage changed."]


def test_the_nearer_env_file_wins(shop, engine):
    shop.write(".env", "FIRST=from-the-project\nSECOND=from-the-project")
    shop.write("flows/.env", "FIRST=from-the-folder")
    text = "{name: b, steps: [{id: t, bash: {script: 'echo ${#A} ${#B}', env: ENV}}]"
    env = '{A: "${{ secrets.FIRST }}", B: "${{ secrets.SECOND }}"}'
    file = shop.write("flows/b.yaml", text.replace("ENV", env) + ", output: '${{ steps.t.output }}'}")
    assert engine.run(engine.load(file)).output == "15 16"


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("vars: {}", "key_missing", 1),
        ("- shop", "config_invalid", 1),
        ("project: shop\nvar: {}", "unknown_key", 2),
        ("project: shop\nvars: [a]", "config_invalid", 2),
        ("project: shop\nvars: {a-b: 1}", "name_invalid", 2),
        ("project: shop\nvars: {stage: '${{ secrets.X }}'}", "template_misplaced", 2),
        ("project: shop\ntargets:\n  prod: {server: nowhere}", "config_invalid", 3),
        ("project: shop\ntargets:\n  prod: 5", "config_invalid", 3),
        ("project: shop\ntargets:\n  prod: {project: other}", "unknown_key", 3),
        ("project: shop\nconnections:\n  a: {type: htp}", "unknown_connection_type", 3),
        (
            "project: shop\nconnections:\n  a: {type: http, base_url: '${{ inputs.a }}'}",
            "root_unavailable",
            3,
        ),
        ("project: shop\ndefaults:\n  bash: {evn: {}}", "unknown_key", 3),
        ("project: shop\nalerts:\n  - connection: none", "unknown_connection", 3),
    ],
)
def test_a_problem_in_the_projects_file_is_reported_there(shop, engine, text, code, line):
    shop.write("whyflow.yaml", text)
    [problem] = engine.check(shop.root / "flows/a.yaml")
    assert (problem.code, problem.line) == (code, line) and problem.file.endswith("whyflow.yaml")


def test_slips_about_a_project_are_named(shop, engine, tmp_path):
    [misspelt] = engine.check(
        shop.write("flows/b.yaml", "{name: b, steps: [{id: s, if: vars.stag, set: 1}]}")
    )
    assert (misspelt.code, misspelt.hint) == ("unknown_var", "Did you mean stage?")
    [other] = engine.check(shop.write("flows/b.yaml", "{name: b, project: other, steps: [{id: s, set: 1}]}"))
    assert "lies in the project shop" in other.message
    [lone] = engine.check(tmp_path / "lone.yaml", "{name: b, steps: [{id: s, if: vars.stage, set: 1}]}")
    assert lone.code == "root_unavailable"
    with pytest.raises(whyflow.Refused, match="no target prd") as refusal:
        engine.load(shop.root / "flows/a.yaml", target="prd")
    assert refusal.value.hint == "Did you mean prod?"


def test_a_workflow_that_is_named_like_a_projects_file_stays_a_workflow(engine, tmp_path):
    (tmp_path / "whyflow.yaml").write_text("name: old\nsteps: [{id: s, set: 1}]\n")
    assert engine.load(tmp_path / "whyflow.yaml").within is None


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n# A comment\n{text}".encode(),
        lambda text: whyflow.json_text(yaml.safe_load(text)).encode(),
    ],
)
def test_files_are_known_however_an_editor_saved_them(shop, engine, spell):
    for file in (shop.root / "whyflow.yaml", shop.root / "flows/a.yaml"):
        file.write_bytes(spell(file.read_text()))
    engine.publish_project(shop.bundle("prod"))
    assert engine.run("a").output == "one prod"


def test_the_schema_for_editors_knows_a_projects_file(engine):
    schema = jsonschema_rs.validator_for(engine.schema(project=True))
    assert schema.is_valid(yaml.safe_load(LAYERED))
    assert not schema.is_valid({"project": "shop", "targets": {"prod": {"sever": "x"}}})
