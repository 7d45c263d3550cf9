import os
import re
import shutil

import pytest

from tests.plugins.web.browsing import release
from tests.plugins.web.world import World

_QUIET = [
    "--headless=new",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Even without a screen, each window would start renderers for the browser's own address bar and buttons.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,"
    "InitialWebUI,WebUIReloadButton,RenderDocument,PaintHolding,OptimizationHints,Translate,MediaRouter",
]


@pytest.fixture(scope="module")
def world(request, tmp_path_factory):
    """On SQLite, unless a test names "postgres" as this fixture's parameter."""
    database = ""
    if getattr(request, "param", None) == "postgres":
        server = request.getfixturevalue("postgres_server")
        server.start()
        database = server.new_database()
    with World(tmp_path_factory.mktemp("world"), database=database) as world:
        yield world


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright lives, its event loop keeps other tests from starting one."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser, world):
    """Shared, since a new tab is a new process that has to compile every module again."""
    context = browser.new_context(base_url=world.url)
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    yield context.new_page()
    context.close()


@pytest.fixture
def page(tab, world):
    """Logged in as an admin. The test fails if the page logs an error or asks another host for anything.

    A test that causes a refusal on purpose puts its status, or the browser's error, into `page.refusals`.
    """

    def log_in(role):
        body = {"token": world.tokens[role]}
        assert tab.request.post("/session", data=body, headers={"X-Requested-With": "whyflow"}).ok

    errors = []
    listeners = {
        "console": lambda message: message.type == "error" and errors.append(message.text),
        "pageerror": lambda error: errors.append(error.stack),
        "request": lambda request: world.url in request.url or errors.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.log_in, tab.refusals, tab.intercepted = log_in, [], []
    tab.set_viewport_size({"width": 1400, "height": 900})
    # Without a graphics card, one turning icon keeps a core busy.
    tab.emulate_media(color_scheme="light", reduced_motion="reduce")
    log_in("admin")
    yield tab
    if tab.url.startswith(world.url):
        tab.evaluate("localStorage.clear()")
    tab.goto("about:blank")
    release(tab)
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert [
        each for each in errors if not any(re.search(rf"(of |::){code}\b", each) for code in tab.refusals)
    ] == []
