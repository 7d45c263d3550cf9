"""The recipes, typed as the page has them. Those that need an API are tested with their features."""

import os
import re
import shutil
import sys
import textwrap
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.environments import ROOT, call
from tests.plugins.notify.servers import MailServer, free_port
from tests.processes import Site
from tests.waiting import until

PAGE = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"(?ms)^## (.+?)\n(.*?)(?=^## |\Z)", PAGE))


def blocks(language, text):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


@pytest.fixture
def follow(tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples", symlinks=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "WHYFLOW_HOME": str(tmp_path / "home")}
    return lambda title: call("sh", "-ec", *blocks("sh", RECIPES[title]), cwd=folder, env=env).stdout


def test_each_excerpt_stands_in_its_file():
    excerpts = [(text, each) for text in RECIPES.values() for each in blocks("yaml", text)]
    assert excerpts
    for text, excerpt in excerpts:
        file = ROOT / re.search(r"examples/\w+\.yaml", text)[0]
        assert textwrap.indent(excerpt, "  ") in file.read_text()


def test_the_commands_for_ci_are_those_of_the_tested_job():
    [commands] = blocks("sh", RECIPES["Deploying from CI"])
    job = (ROOT / "docs/deploying.md").read_text(encoding="utf-8")
    assert [each for each in commands.splitlines() if f"run: {each}\n" not in job] == []


def test_a_failed_row_is_retried_and_a_backfill_books_nothing_twice(follow, tmp_path):
    booked = tmp_path / "examples/nightly/booked.txt"
    assert "each[1] failed at customer[1]" in follow("A nightly import with failed rows")
    assert sorted(booked.read_text().splitlines()) == ["A-1 Ada", "A-2 Bob", "A-3 Ada"]
    follow("A backfill")
    assert sorted(re.findall(r"\w-\d", booked.read_text())) == ["A-1", "A-2", "A-3", "B-1", "C-1", "C-2"]


def test_the_saga_and_the_review_loop_can_be_tried_with_mocks(follow):
    assert "the hotel and the flight are cancelled" in follow("A saga")
    assert follow("A review loop").startswith("A short draft\n")


def test_an_expense_is_paid_after_its_link_in_the_mail_is_used(tmp_path):
    site, browser = Site(tmp_path, None), build_opener(ProxyHandler({}))
    try:
        with MailServer() as smtp:
            site.write("home/settings.yaml", f"port: {free_port()}\n")
            site.write(".env", f"FINANCE_URL={smtp.url_for('finance@example.com')}\n")
            daemon = site.start("serve")
            until(lambda: "Open the inspector" in daemon.log.read_text())
            run = site.detach((ROOT / "examples/expense.yaml").read_text())
            mail = until(lambda: smtp.mails)[0]
        assert mail["Subject"] == "Pay 480 EUR for the claim E-1?" and site.lines("paid.txt") == []
        link = re.search(r"http://127\.0\.0\.1\S+", mail.get_body(["plain"]).get_content())[0]
        browser.open(link, b"verdict=approved").close()
        until(lambda: site.engine.get(run).ended)
        assert (tmp_path / "paid.txt").read_text() == "E-1 480\n"
    finally:
        site.close()
