"""Approvals that take several people, or keep out whoever started the run."""

import threading

import pytest

import whyflow
from whyflow.testing import Person

TEAM = "approvers: [ada, Ada, bob, cy, di, tester]"


def paying(*fields, more=""):
    return f"""
name: pay
inputs: {{who: {{type: string, default: nobody}}}}
steps:
  - id: review
    approval: {{title: "Pay?", {", ".join(fields)}}}
    {more}
output: ${{{{ steps.review.output }}}}
"""


def start(kit, text, **how):
    return kit.engine.run(kit.engine.load(kit.write(text)), **how)


def refusal(act, *arguments, **options):
    with pytest.raises(whyflow.Refused) as caught:
        act(*arguments, **options)
    return caught.value


def test_a_quorum_takes_different_people_and_shows_each_vote(whyflow_kit):
    run, engine = whyflow_kit.run(paying("quorum: 2", TEAM)), whyflow_kit.engine
    [wait] = engine.approve(run.id, by="ada", comment="Fine").waiting
    assert [(each["by"], each["comment"]) for each in wait["votes"]] == [("ada", "Fine")]
    assert (
        wait["text"]
        == "review waits for 2 approvals from ada, Ada, bob, cy, di or tester: Pay? ada approved so far."
    )
    for again in ("ada", "Ada"):
        assert refusal(engine.approve, run.id, by=again).code == "already_decided"
    assert refusal(engine.approve, run.id, by="ada-laptop").code == "not_allowed"
    whyflow_kit.restart()
    engine = whyflow_kit.engine
    output = engine.approve(run.id, by="bob").output
    assert (output["by"], [each["by"] for each in output["votes"]]) == ("bob", ["ada", "bob"])
    assert [each["by"] for each in engine.step_report(run.id, "review")["decisions"]] == ["ada", "bob"]
    assert "review got approval 1 of 2 from ada: Fine." in [each["text"] for each in engine.timeline(run.id)]


@pytest.mark.parametrize("who", ["ada", "bob"])
def test_any_one_can_reject_and_a_retry_counts_afresh(whyflow_kit, who):
    run, engine = whyflow_kit.run(paying("quorum: 2", TEAM)), whyflow_kit.engine
    engine.approve(run.id, by="ada", follow=False)
    engine.reject(run.id, by=who, follow=False)
    assert f"rejected by {who}" in refusal(engine.approve, run.id, by="cy").message
    assert engine.follow(run.id).status == "rejected"
    assert engine.retry(run.id).waiting[0]["votes"] == []


def test_votes_short_of_the_quorum_expire(whyflow_kit):
    run, engine = whyflow_kit.run(paying("quorum: 2", TEAM, "expires: 1h")), whyflow_kit.engine
    engine.approve(run.id, by="ada")
    whyflow_kit.clock.ahead += 3601
    assert "expired" in refusal(engine.approve, run.id, by="bob").message
    assert engine.resume(run.id).failure["code"] == "approval_expired"


def test_a_masked_name_is_still_one_person(whyflow_kit):
    text = paying("quorum: 2", 'approvers: ["${{ inputs.who }}", bob]').replace(
        "default: nobody", "secret: true"
    )
    run, engine = start(whyflow_kit, text, inputs={"who": "ada-lovelace"}), whyflow_kit.engine
    assert [each["run"] for each in engine.pending_for("ada-lovelace")] == [run.id]
    assert engine.pending_for("***") == []
    engine.approve(run.id, by="ada-lovelace", follow=False)
    assert refusal(engine.approve, run.id, by="ada-lovelace").code == "already_decided"
    assert engine.follow(run.id).waiting[0]["votes"][0]["by"] == "***"
    assert refusal(engine.approve, run.id, by="ada-lovelace").code == "already_decided"
    assert engine.approve(run.id, by="bob").status == "succeeded"


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
@pytest.mark.parametrize("voters", [["ada"] * 4, ["ada", "ada", "bob", "bob"], ["ada", "bob", "cy", "di"]])
def test_votes_that_race_are_each_counted_once(request, whyflow_kit, store, voters):
    database = ""
    if store == "postgres":
        (server := request.getfixturevalue("postgres_server")).start()
        database = server.new_database()
    engines = [whyflow.Engine(whyflow_kit.folder / "home", database=database) for _ in voters]
    run = engines[0].run(engines[0].load(whyflow_kit.write(paying("quorum: 3", TEAM))))
    counted, refused, barrier = [], [], threading.Barrier(len(voters))

    def vote(engine, name):
        engine.get(run.id)
        barrier.wait()
        try:
            engine.approve(run.id, by=name, follow=False)
            counted.append(name)
        except whyflow.Refused as error:
            refused.append(error.code)

    threads = [threading.Thread(target=vote, args=pair) for pair in zip(engines, voters, strict=True)]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    status = engines[0].follow(run.id).status
    recorded = [each["by"] for each in engines[0].step_report(run.id, "review")["decisions"]]
    for engine in engines:
        engine.close()
    assert sorted(recorded) == sorted(counted) == sorted(set(counted))
    assert len(counted) == min(3, len(set(voters)))
    assert refused == ["already_decided"] * (len(voters) - len(counted))
    assert status == ("succeeded" if len(counted) == 3 else "waiting")


def test_whoever_started_or_retried_is_kept_out_also_through_parents(whyflow_kit):
    whyflow_kit.write(paying("self_approval: false"), "child.yaml")
    parent = "name: parent\nsteps: [{id: child, workflow: {file: child.yaml}}]"
    run, engine = start(whyflow_kit, parent, by="app", on_behalf_of="ada"), whyflow_kit.engine
    assert "someone else must decide" in refusal(engine.approve, run.id, by="ada").message
    for retrier in ("bob", "cy"):
        engine.reject(run.id, by="di")
        run = engine.retry(run.id, by=retrier)
    for name in ("app", "ada", "ADA", "bob", "cy"):
        assert refusal(engine.approve, run.id, by=name).code == "not_allowed"
    assert engine.approve(run.id, by="di").status == "succeeded"


def test_a_request_that_nobody_could_grant_fails_at_once(whyflow_kit):
    text = paying("quorum: 2", "approvers: [ada, bob]", "self_approval: false")
    failure = start(whyflow_kit, text, by="ada").failure
    assert (
        failure["cause"]
        == "It needs 2 of its approvers, and 1 may approve, since ada started or retried the run."
    )
    assert start(whyflow_kit, text, by="ada", test=True).status == "succeeded"
    assert start(whyflow_kit, text, by="cy").status == "waiting"


@pytest.mark.parametrize("quorum", ["${{ `0` }}", "${{ `null` }}", "${{ `3` }}"])
def test_a_template_cannot_give_a_quorum_that_means_nothing(whyflow_kit, quorum):
    run = whyflow_kit.run(paying(f'quorum: "{quorum}"', "approvers: [ada, bob]"))
    assert run.failure["code"] == "config_invalid"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("quorum: 3, approvers: [ada, bob]", "A quorum of 3 can't be reached"),
        ("quorum: 2, approvers: [ada, Ada]", "A quorum of 2 can't be reached"),
        ("quorum: 2", "A quorum needs approvers"),
        ('quorum: "${{ `2` }}"', "A quorum needs approvers"),
        ("quorum: 0", "quorum must be 1 or more"),
        ("remind: 1d", "nobody to remind"),
        ("notify: [nowhere]", "nowhere"),
    ],
)
def test_check_refuses(whyflow_kit, fields, words):
    [problem] = whyflow_kit.engine.check(whyflow_kit.write(paying(fields)))
    assert words in problem.message


def test_the_kits_person_brings_colleagues(whyflow_kit):
    run = whyflow_kit.run(paying("quorum: 2", TEAM), person=Person(colleagues=["bob"]))
    assert [each["by"] for each in run.output["votes"]] == ["tester", "bob"]
