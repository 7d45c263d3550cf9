"""What plugins declare: traits of failure codes, settings, hints and commands for calls."""

import attrs
import pytest

import whyflow

VETO = """
name: t
steps: [{id: a, fails: vetoed}]
tests:
  - {name: implied, failures: {a: vetoed}, expect: {failure: vetoed}}
"""


def fail(code, ctx):
    raise whyflow.Failure(code, "No.", sent=False)


@attrs.frozen
class Mail:
    relay: str = "localhost"
    pause: whyflow.Duration = 5.0


class Acme:
    @whyflow.hookimpl
    def whyflow_node_types(self):
        return [whyflow.NodeType("fails", whyflow.Json, fail, effect="read")]

    @whyflow.hookimpl
    def whyflow_failure_codes(self):
        traits = {"vetoed": "refusal", "no_licence": "outside", "busy": "passing"}
        return [whyflow.FailureCode(code, trait) for code, trait in traits.items()]

    @whyflow.hookimpl
    def whyflow_settings(self):
        return [Mail]

    @whyflow.hookimpl
    def whyflow_hints(self):
        return [
            whyflow.Hint("node type", "throw", "Write fails: CODE."),
            whyflow.Hint("workflow key", "errors", "Steps fail, not workflows."),
            whyflow.Hint("setting", "elsewhere", "Install other.", "other"),
        ]


class Rewording:
    @whyflow.hookimpl
    def whyflow_explain_failure(self):
        return whyflow.Explanation("In other words")


def test_a_refusal_rejects_the_run_whoever_words_it(whyflow_kit):
    whyflow_kit.use(Acme(), Rewording())
    run = whyflow_kit.run(VETO)
    assert (run.status, run.failure["title"]) == ("rejected", "In other words")
    engine = whyflow_kit.engine
    [case] = engine.test(engine.load(whyflow_kit.write(VETO)))
    assert (case["status"], case["mismatches"]) == ("rejected", [])


@pytest.mark.parametrize("code", ["vetoed", "no_licence", "busy", "undeclared"])
def test_a_trait_outlasts_its_plugin(whyflow_kit, code):
    whyflow_kit.use(Acme())
    run = whyflow_kit.run_node("fails", code)
    with whyflow.Engine(whyflow_kit.engine.home, database="", installed_plugins=False) as bare:
        report = bare.report(run.id)
        assert ("was rejected" in str(bare.why(run.id))) == (code == "vetoed")
    version = " --version latest" if code == "undeclared" else ""
    assert report["failure"]["command"] == f"whyflow retry {run.id}{version}"


def test_a_misspelt_trait_is_refused():
    with pytest.raises(ValueError, match="trait"):
        whyflow.FailureCode("vetoed", "refused")


def settings(home, text, plugins=None, **given):
    (home / "settings.yaml").write_text(text)
    with whyflow.Engine(home, database="", plugins=plugins or [Acme()], settings=given) as engine:
        return engine.settings


def test_a_duration_that_is_given_to_an_engine_as_text_is_refused(tmp_path):
    with pytest.raises(whyflow.Invalid, match="lease must be a number"):
        whyflow.Engine(tmp_path, settings={"lease": "10s"})


def test_a_plugins_settings_have_defaults_units_and_overrides(tmp_path):
    assert (settings(tmp_path, "").relay, settings(tmp_path, "").port) == ("localhost", 8642)
    found = settings(tmp_path, "pause: 2m\nrelay: a\nport: 1\ngrace: 1s\nelsewhere: 1", relay="b")
    assert (found.pause, found.relay, found.port, found.grace) == (120, "b", 1, 1)
    assert not hasattr(found, "elsewhere")
    with pytest.raises(TypeError, match="rely"):
        settings(tmp_path, "", rely="b")


@pytest.mark.parametrize(
    ("text", "words"),
    [("rely: a", "Did you mean relay"), ("pause: 5", "unit"), ("port: 70000", "65,535"), ("port: a", "port")],
)
def test_a_plugins_settings_are_checked(tmp_path, text, words):
    with pytest.raises(whyflow.Invalid, match=words) as raised:
        settings(tmp_path, text)
    assert [each.line for each in raised.value.problems] == [1]


@pytest.mark.parametrize("fields", [{"lease": attrs.field(default=1)}, {"needed": attrs.field()}])
def test_a_setting_that_is_taken_or_has_no_default_breaks_its_plugin(whyflow_kit, fields):
    class Greedy:
        @whyflow.hookimpl
        def whyflow_settings(self):
            return [attrs.make_class("Own", fields)]

    with pytest.raises(AssertionError, match=next(iter(fields))):
        whyflow_kit.use(Greedy())


def test_hints_are_given_for_unknown_keys(whyflow_kit):
    whyflow_kit.use(Acme())
    with pytest.raises(whyflow.Invalid) as raised:
        whyflow_kit.run("name: t\nerrors: 1\nsteps: [{id: a, throw: x}]")
    assert [each.hint for each in raised.value.problems] == [
        "Steps fail, not workflows.",
        "Write fails: CODE.",
    ]
