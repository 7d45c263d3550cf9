"""Keys and logins that take turns."""

import json

import pytest

EDIT = ["run", "echo two >> a.txt"]
KEYS = {"keys": {"KEY": ["${{ secrets.FIRST }}", "${{ secrets.SECOND }}"]}}
OLD, NEW, OTHER = (f"{each}-token-0123456789abcdef" for each in ("old", "new", "other"))
ONCE = {"retry": 1}


@pytest.fixture(autouse=True)
def _secrets(monkeypatch):
    monkeypatch.setenv("FIRST", "first-key-1234")
    monkeypatch.setenv("SECOND", "second-key-1234")


def login(shop, name, token):
    return shop.write(json.dumps({"token": token}), f"../{name}/.codex/auth.json")


@pytest.mark.parametrize("error", [[-32003], [-32603, "API error 429"], [-32000]])
def test_the_next_key_goes_on_in_the_session_at_no_retry(shop, error):
    run = shop.code([EDIT, ["fail_with", "first-key-1234", *error]], connection=KEYS, step=ONCE)
    assert (run.status, shop.text(run), shop.sessions(run)) == ("succeeded", "one\ntwo\n", 1)
    assert "Key 1 of the connection agent" in shop.remarks(run)


def test_a_key_rests_until_its_limit_resets(shop):
    limit = ["fail_with", "first-key-1234", -32003, "No.", {"resetsAt": "2999-01-01T00:00:00Z"}]
    assert [len(shop.prompts(shop.code([limit], connection=KEYS))) for _ in range(2)] == [2, 1]


def test_when_all_rest_it_waits_and_only_some_waits_cost_a_retry(shop):
    resets = [-32003, "No.", {"resetsAt": "2999-01-01T00:00:00Z"}]
    moves = [["fail_with", "first-key-1234", *resets]]
    began = shop.clock.now()
    run = shop.code(moves, connection={"keys": {"KEY": ["${{ secrets.FIRST }}"]}}, step={"retry": 2})
    assert shop.attempts(run) == ["coder_rate_limited"] * 12
    assert shop.clock.now() - began >= 600


def test_logins_take_turns_and_none_is_left_in_the_workspace(shop):
    login(shop, "a", OLD), login(shop, "b", OTHER)
    moves = [["fail_with", OLD, -32003], ["run", "cat ~/.codex/auth.json | tee seen"]]
    run = shop.code(moves, connection={"logins": ["../a", "../b"]}, step=ONCE)
    assert OTHER in shop.text(run, "seen")
    assert OTHER not in json.dumps(shop.messages(run))
    assert not (shop.workspace(run, "fix").private / "home/.codex/auth.json").exists()


@pytest.mark.parametrize("then_fail", [False, True])
def test_a_refreshed_login_is_kept_and_costs_no_retry(shop, then_fail):
    file = login(shop, "a", OLD)
    moves = [["refresh", NEW, then_fail], ["run", "echo x > ~/.codex/config.toml"]]
    assert shop.code(moves, connection={"logins": ["../a"]}, step=ONCE).status == "succeeded"
    assert (json.loads(file.read_text()), list(file.parent.iterdir())) == ({"token": NEW}, [file])


@pytest.mark.parametrize("swap", ["ln -sf {} ~/.codex/auth.json", "echo '{{\"tok' > ~/.codex/auth.json"])
def test_a_link_or_half_a_file_does_not_replace_a_login(shop, swap):
    file, other = login(shop, "a", OLD), login(shop, "b", OTHER)
    assert shop.code([["run", swap.format(other)]], connection={"logins": ["../a"]}).status == "succeeded"
    assert json.loads(file.read_text()) == {"token": OLD}
