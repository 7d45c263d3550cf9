"""The kit must catch the faults that it is there for."""

import pytest

import whyflow

WRITE = "name: write\nsteps: [{id: a, acme.node: null}]"


class Plugin:
    def __init__(self, run, effect, reconciled=None):
        self.node = whyflow.NodeType("acme.node", whyflow.Json, run, effect=effect)
        self.reconciled = reconciled

    @whyflow.hookimpl
    def whyflow_node_types(self):
        return [self.node]

    @whyflow.hookimpl
    def whyflow_reconcile_effect(self):
        return self.reconciled


def writes_in_each_trial(kit, reconciled):
    written, counts = [], set()
    kit.use(Plugin(lambda config, ctx: written.append(1), "write", reconciled))
    for trial in kit.crash_sweep():
        written.clear()
        trial.run(kit.write(WRITE))
        counts.add(len(written))
    return counts


@pytest.mark.parametrize(("happened", "counts"), [(False, {1, 2}), (True, {0, 1})])
def test_the_sweep_shows_up_a_reconciler_that_guesses(whyflow_kit, happened, counts):
    assert writes_in_each_trial(whyflow_kit, whyflow.Reconciled(happened)) == counts


def test_the_sweep_fails_where_a_person_would_be_asked(whyflow_kit):
    with pytest.raises(AssertionError, match="A write is in doubt"):
        writes_in_each_trial(whyflow_kit, None)


def test_a_sweep_that_runs_nothing_fails(whyflow_kit):
    with pytest.raises(AssertionError, match="would prove nothing"):
        list(whyflow_kit.crash_sweep())


def test_replay_repeats_only_what_stands_outside_operations(whyflow_kit):
    done = []

    def run(config, ctx):
        done.append("outside")
        ctx.remember("first", lambda: done.append("first"))
        ctx.write("second", lambda key: done.append("second"), connector="acme")

    whyflow_kit.use(Plugin(run, "managed"))
    whyflow_kit.replay_every_operation()
    assert whyflow_kit.run(WRITE).status == "succeeded"
    assert done == ["outside", "first", "outside", "second", "outside"]
