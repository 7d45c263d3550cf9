"""The main paths as a team has them: on PostgreSQL, behind a proxy with TLS, in Chromium and in Firefox."""

import contextlib
import http.client
import os
import shutil
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.plugins.http_toolkit.test_client_certificates import issue
from tests.plugins.web import firefox

pytestmark = pytest.mark.parametrize("world", ["postgres"], indirect=True)

WORKFLOWS = Path(__file__).with_name("workflows")


class Proxy(BaseHTTPRequestHandler):
    """It keeps `Host`, and adds the headers that proxies do."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        added = {"X-Forwarded-Proto": "https", "X-Forwarded-For": self.client_address[0]}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.behind)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers) | added)
            answer = upstream.getresponse()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.read())

    do_GET = do_POST = do_DELETE = forward


@pytest.fixture(scope="module")
def address(world):
    issue(world.folder, "proxy")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(world.folder / "proxy.both")
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True, do_handshake_on_connect=False)
        proxy.behind = world.port
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        yield f"https://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


class Chromium:
    """With the methods of `Firefox`."""

    def __init__(self, page):
        self._page = page
        self.goto, self.call, self.cookies = page.goto, page.evaluate, page.context.cookies

    def see(self, xpath):
        self._page.locator(f"xpath={xpath}").first.wait_for()

    def click(self, xpath):
        self._page.locator(f"xpath={xpath}").first.click()

    def press(self, *keys):
        for key in keys:
            self._page.keyboard.press(key)


@pytest.fixture(params=["chromium", "firefox"])
def user(request, tmp_path):
    if request.param == "chromium":
        context = request.getfixturevalue("browser").new_context(
            ignore_https_errors=True, reduced_motion="reduce"
        )
        with contextlib.closing(context):
            yield Chromium(context.new_page())
        return
    if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Firefox is not on PATH.")
    with firefox.started(program, tmp_path) as driven:
        yield driven


def named(text, tag="button"):
    return f"//{tag}[normalize-space()='{text}']"


def saying(text, within="//main"):
    return f"{within}[contains(., '{text}')]"


def test_log_in_start_approve_mend_retry_and_look_around(world, address, user):
    name = f"refund_{type(user).__name__.lower()}"
    world.publish(name, (WORKFLOWS / "refund.yaml").read_text().replace("name: refund", f"name: {name}"))

    user.goto(f"{address}/workflows/{name}")
    user.click("//input[@type='password']")
    user.press(*world.tokens["admin"])
    user.click(named("Log in"))
    user.click("//*[contains(@class, 'fields')]//*[self::input or self::textarea]")
    assert [(each["secure"], each["httpOnly"]) for each in user.cookies()] == [(True, True)]
    user.press(*"INV-LARGE-GUEST")
    user.click(named("Start a live run"))
    user.click(named("Approve"))

    user.click("//*[@aria-label='Failure']" + named("Edit", "a"))
    user.see(saying("There is no email", "//*[@aria-label='Value']"))
    user.press("End", *["ArrowLeft"] * 3, *" || 'none'")
    user.see(saying("none", "//*[@aria-label='Value']//*[@class='tree']"))
    user.goto(user.call("() => location.href"))
    user.click(named("Backtest", "button[not(@role)]"))
    user.see(saying("no longer fail as it did"))
    user.click("//input[@aria-label='Note']")
    user.press(*"Guests")
    user.click(named("Save"))
    user.see(saying("Saved as v2."))
    user.click(named("Publish…"))
    user.click(named("Make v2 live"))
    user.see(saying("v2 is live."))
    user.click(named("Retry the run…"))
    user.see(saying("Reused", "//dialog"))
    user.click(named("Start the retry"))
    user.see(saying("v2 succeeded", "//h1"))

    retry, failed = world.engine.runs(workflow=name)
    assert [(each["status"], each["version"]) for each in (failed, retry)] == [
        ("failed", 1),
        ("succeeded", 2),
    ]
    assert world.engine.version(name)["note"] == "Guests"
    addresses = ["/", "/runs", "/inbox", "/calls", "/audit", "/workflows", f"/workflows/{name}?view=diff"]
    addresses += [f"/compare/{retry['id']}/{failed['id']}", f"/runs/{retry['id']}"]
    tour = user.call(Path(__file__).with_name("tour.js").read_text(), addresses)
    assert len(tour) > len(addresses) and [stop for stop in tour if stop["faults"]] == []
