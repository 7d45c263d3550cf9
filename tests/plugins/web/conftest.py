import os
import shutil

import pytest

from tests.plugins.web.world import World

_QUIET = [
    "--headless=new",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("world")) as world:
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
def context(browser, world):
    context = browser.new_context(base_url=world.url, viewport={"width": 1400, "height": 900})
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    yield context
    context.close()


@pytest.fixture
def page(context, world):
    """Logged in as an admin. The test fails if the page logs an error or asks another host for anything.

    A test that causes a refusal on purpose puts its status into `page.refusals`.
    """

    def log_in(role):
        body = {"token": world.tokens[role]}
        assert context.request.post("/session", data=body, headers={"X-Requested-With": "whyflow"}).ok

    page, errors = context.new_page(), []
    page.log_in, page.refusals = log_in, []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("request", lambda request: world.url in request.url or errors.append(request.url))
    log_in("admin")
    yield page
    page.close()
    assert [each for each in errors if not any(f"status of {code}" in each for code in page.refusals)] == []
