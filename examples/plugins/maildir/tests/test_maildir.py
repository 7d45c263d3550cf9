import mailbox
from pathlib import Path

import pytest

import whyflow_maildir
from whyflow_maildir import messages

EXAMPLE = Path(__file__).parents[1] / "example.yaml"
PEOPLE = ["ada@example.com", "bo@example.com"]


@pytest.fixture
def kit(whyflow_kit):
    whyflow_kit.use(whyflow_maildir)
    return whyflow_kit


def delivered(folder):
    return sorted(mailbox.Maildir(folder, create=False), key=lambda message: message["To"])


def deliver(kit, path="mail", **changes):
    arguments = {"to": PEOPLE[0], "subject": "Hello", "text": "Grüße"} | changes
    connections = {"outbox": {"type": "maildir", "path": path}}
    return kit.run_node(
        "tool", {"name": "outbox.deliver", "args": arguments}, connections=connections, retry=2
    )


def test_a_mail_reader_can_read_the_message(kit):
    run = deliver(kit)
    [message] = delivered(kit.folder / "mail")
    assert run.output == {"message_id": message["Message-ID"]}
    assert message.get_payload(decode=True).decode() == "Grüße\n"


def test_no_crash_needs_a_person_or_delivers_twice(kit):
    found = set()
    for trial in kit.crash_sweep():
        folder = trial.home / "mail"
        # Without a `person` who checks, a write that is left in doubt fails the test.
        run = trial.run(EXAMPLE, {"people": PEOPLE, "mailbox": str(folder)})
        mail = delivered(folder)
        assert [message["To"] for message in mail] == PEOPLE, trial
        assert run.output == [message["Message-ID"] for message in mail], trial
        found |= {(each["reconciled"], each["sends"]) for each in trial.engine.effects(run.id)}
    assert (True, 1) in found, "no crash came after a delivery"
    assert any(sends == 2 for _, sends in found), "no crash came before a delivery"


@pytest.mark.parametrize("arrived", [False, True])
def test_an_error_at_the_last_moment_is_settled_too(kit, monkeypatch, arrived):
    rename = Path.rename

    def fail_once(draft, target):
        monkeypatch.setattr(Path, "rename", rename)
        if arrived:
            rename(draft, target)
        raise OSError("the disk didn't answer")

    monkeypatch.setattr(Path, "rename", fail_once)
    assert deliver(kit).status == "succeeded"
    assert len(delivered(kit.folder / "mail")) == 1


def test_a_message_that_was_read_and_deleted_still_counts(tmp_path):
    messages.hand_in(messages.prepare(tmp_path, "one", PEOPLE[0], to=PEOPLE[1], subject="Hi", text=""))
    mailbox.Maildir(tmp_path).clear()
    assert messages.was_delivered(tmp_path, "one")
    assert not messages.was_delivered(tmp_path, "another")


def test_a_subject_cannot_add_a_header(kit):
    assert deliver(kit, subject="Hi\nBcc: eve@example.com").failure["code"] == "arguments_invalid"
    assert not (kit.folder / "mail").exists()


def test_a_path_that_is_a_file_fails_and_is_not_in_doubt(kit):
    run = deliver(kit, path=kit.write("", "plain").name)
    assert run.failure["code"] == "maildir_unwritable"
    assert [each["state"] for each in kit.engine.effects(run.id)] == ["failed"]


def test_a_test_run_delivers_nothing(kit):
    assert kit.run(EXAMPLE, {"mailbox": str(kit.folder / "mail")}, test=True).status == "succeeded"
    assert not (kit.folder / "mail").exists()
