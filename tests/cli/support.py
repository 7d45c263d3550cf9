"""The command in this process, in a real one, and on a real terminal."""

import fcntl
import json
import os
import re
import select
import struct
import subprocess
import sys
import termios
import textwrap
import time
from pathlib import Path

from click.testing import CliRunner

import whyflow_cli

PROGRAM = [sys.executable, "-m", "whyflow_cli"]
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
PATIENCE = 90

GATED = """
name: gated
steps:
  - id: review
    approval: {title: "Pay 250 EUR?", details: {amount: 250}}
  - id: pay
    set: paid
output: ${{ steps.pay.output }}
"""
ASKING = """
name: asking
steps:
  - id: size
    ask: {title: "How many?", schema: {type: integer}}
output: ${{ steps.size.output }}
"""
TYPO = """
name: typo
steps:
  - id: fetch
    bash: {script: "echo x >> fetched; echo '{\\"customer\\": 7}'", parse: json}
  - id: pay
    set: ${{ steps.fetch.output.custmer }}
output: ${{ steps.pay.output }}
"""
# Its first step works until the file `go` exists.
BLOCKED = """
name: blocked
steps:
  - id: work
    bash: echo began; echo x >> started; until [ -e go ]; do sleep 0.02; done; echo ended
  - id: after
    set: finished
output: ${{ steps.after.output }}
"""


def write(text, name="flow.yaml"):
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return name


def call(*words, code=0):
    result = CliRunner().invoke(whyflow_cli.main, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def data(*words, code=0):
    return json.loads(call(*words, "--json", code=code).stdout)


class Terminal:
    """A command whose three streams are one pseudo-terminal, which is also its controlling one."""

    def __init__(self, spawn, *words, columns=80, rows=40):
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        launcher = "import os, runpy; os.login_tty(0); runpy.run_module('whyflow_cli', run_name='__main__')"
        self.process = spawn(
            *words, program=[sys.executable, "-c", launcher], stdin=slave, stdout=slave, stderr=slave
        )
        os.close(slave)
        self._bytes, self._seen = b"", 0

    @property
    def raw(self):
        return self._bytes.decode(errors="replace")

    @property
    def text(self):
        return ESCAPES.sub("", self.raw).replace("\r", "")

    def _read(self):
        assert select.select([self._master], [], [], PATIENCE)[0], self.text
        try:
            chunk = os.read(self._master, 65536)
        except OSError:
            chunk = b""
        self._bytes += chunk
        return bool(chunk)

    def expect(self, text):
        deadline = time.monotonic() + PATIENCE
        while (at := self.text.find(text, self._seen)) < 0:
            assert self._read() and time.monotonic() < deadline, self.text
        self._seen = at + len(text)

    def reply(self, prompt, keys):
        self.expect(prompt)
        os.write(self._master, keys.encode())

    def finish(self):
        while self._read():
            pass
        os.close(self._master)
        return self.process.wait(PATIENCE)


def start(*words, program=PROGRAM, **streams):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*program, *words], encoding="utf-8", **pipes | streams)
