import subprocess
import sys

import pytest

from whyflow.secrets import KeyUnavailable, Vault

VALUE = {"text": "hunter22 é \x00 \ud800", "list": [1, 2.5, None]}
SEALER = """
import pathlib, sys
from whyflow.secrets import Vault
print("ready", flush=True)
input()
print(Vault(pathlib.Path(sys.argv[1]), {}).seal(7))
"""


def test_the_first_seal_makes_a_private_key_file(tmp_path):
    file = tmp_path / "home" / "key"
    vault = Vault(file, {"WHYFLOW_KEY": ""})
    assert not file.exists()
    token = vault.seal(VALUE)
    assert token.isascii() and "hunter22" not in token and token != vault.seal(VALUE)
    assert file.stat().st_mode & 0o777 == 0o600
    assert Vault(file, {}).unseal(token) == VALUE
    assert Vault(tmp_path / "none", {"WHYFLOW_KEY": f" {file.read_text()}\r\n"}).unseal(token) == VALUE


def test_a_given_key_needs_no_file_and_no_other_key_will_do(tmp_path):
    file, environ = tmp_path / "key", {"WHYFLOW_KEY": "correct horse battery staple"}
    token = Vault(file, environ).seal(VALUE)
    assert Vault(file, environ).unseal(token) == VALUE
    with pytest.raises(KeyUnavailable, match="no key") as raised:
        Vault(file, {}).unseal(token)
    assert "WHYFLOW_KEY" in raised.value.hint
    with pytest.raises(KeyUnavailable, match="WHYFLOW_KEY is not the key"):
        Vault(file, {"WHYFLOW_KEY": "another"}).unseal(token)
    assert not file.exists()


def test_damaged_and_newer_tokens_are_refused(tmp_path):
    vault = Vault(tmp_path / "key", {})
    token = vault.seal(VALUE)
    for damaged in (token[:30] + ("B" if token[30] == "A" else "A") + token[31:], token[:15]):
        with pytest.raises(KeyUnavailable, match="damaged"):
            vault.unseal(damaged)
    with pytest.raises(KeyUnavailable, match="this release"):
        vault.unseal("wf2" + token[3:])


def test_an_empty_key_file_is_neither_used_nor_replaced(tmp_path):
    (tmp_path / "key").touch()
    with pytest.raises(KeyUnavailable, match="empty"):
        Vault(tmp_path / "key", {}).seal(1)


def test_racing_processes_end_up_with_one_key(tmp_path):
    command = [sys.executable, "-c", SEALER, tmp_path / "key"]
    racers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(4)]
    assert [racer.stdout.readline() for racer in racers] == [b"ready\n"] * 4
    for racer in racers:
        racer.stdin.write(b"\n")
        racer.stdin.flush()
    tokens = [racer.communicate()[0].decode().strip() for racer in racers]
    assert [Vault(tmp_path / "key", {}).unseal(token) for token in tokens] == [7] * 4
    assert [path.name for path in tmp_path.iterdir()] == ["key"]
