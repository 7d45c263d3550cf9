"""Firefox, driven by Marionette: its own protocol of JSON over TCP. Playwright drives only its own builds."""

import contextlib
import itertools
import json
import os
import socket
import subprocess

from tests.plugins.web.world import until

_PREFERENCES = {
    "marionette.port": 0,
    # It looks up no name, and so reaches none of its maker's services.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.preonboarding.enabled": False,
    "ui.prefersReducedMotion": 1,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
_KEYS = {"End": "\ue010", "ArrowLeft": "\ue012"}
_PASSING = (
    "no such element",
    "stale element reference",
    "element not interactable",
    "element click intercepted",
)


class Firefox:
    def __init__(self, stream):
        self._stream, self._numbers = stream, itertools.count()
        self._receive()
        self.send("WebDriver:NewSession", acceptInsecureCerts=True)
        self.send("WebDriver:SetTimeouts", script=90_000)
        self.send("WebDriver:SetWindowRect", width=1400, height=1000)

    def _receive(self):
        size = b"".join(
            itertools.takewhile(lambda byte: byte not in b":", iter(lambda: self._stream.read(1), None))
        )
        return json.loads(self._stream.read(int(size)))

    def send(self, command, **parameters):
        message = json.dumps([0, next(self._numbers), command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        if error:
            raise (LookupError if error["error"] in _PASSING else RuntimeError)(error["message"])
        return result.get("value") if isinstance(result, dict) else result

    def _on(self, xpath, command, **parameters):
        """As soon as the element is there and can be reached."""

        def attempt():
            with contextlib.suppress(LookupError):
                found = self.send("WebDriver:FindElement", using="xpath", value=xpath)[_ELEMENT]
                return [self.send(command, id=found, **parameters)]

        until(attempt, 30)

    def goto(self, address):
        self.send("WebDriver:Navigate", url=address)

    def see(self, xpath):
        self._on(xpath, "WebDriver:GetElementTagName")

    def click(self, xpath):
        self._on(xpath, "WebDriver:ElementClick")

    def press(self, *keys):
        kinds = ("keyDown", "keyUp")
        strokes = [{"type": kind, "value": _KEYS.get(key, key)} for key in keys for kind in kinds]
        self.send("WebDriver:PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def call(self, function, argument=None):
        script = f"return ({function.strip().removesuffix(';')}\n)(arguments[0])"
        return self.send("WebDriver:ExecuteScript", script=script, args=[argument], sandbox=None)

    def cookies(self):
        return self.send("WebDriver:GetCookies")


@contextlib.contextmanager
def started(program, folder):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    (folder / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", folder]
    with (folder / "output").open("w") as output:
        process = subprocess.Popen(
            command, env=os.environ | {"HOME": str(folder)}, stdout=output, stderr=output
        )
    try:
        noted = folder / "MarionetteActivePort"
        port = int(until(lambda: noted.exists() and noted.read_text()))
        with socket.create_connection(("127.0.0.1", port), 120) as line, line.makefile("rwb") as stream:
            yield Firefox(stream)
    finally:
        process.kill()
        process.wait()
