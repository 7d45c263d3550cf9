"""An approval from end to end: real mail, a real webhook, a real browser, and a daemon that is killed."""

import re

import pytest

from tests.plugins.notify.servers import MailServer, Webhook, free_port
from tests.plugins.web.conftest import browser  # noqa: F401
from tests.processes import Site
from tests.waiting import until

FLOW = """
name: pay
connections:
  mail: {type: notify, url: "${{ secrets.MAIL_URL }}", person: ada}
  hook: {type: notify, url: "${{ secrets.HOOK_URL }}", person: bob}
steps:
  - id: review
    approval: {title: "Pay 4800 € to <Nordlicht>?", notify: [mail, hook], approvers: [ada, bob], quorum: 2}
  - id: pay
    bash: echo paid >> paid.txt
"""


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, tmp_path):
    database = None
    if request.param == "postgres":
        (server := request.getfixturevalue("postgres_server")).start()
        database = server.new_database()
    site = Site(tmp_path, database)
    yield site
    site.close()


@pytest.fixture
def servers():
    with MailServer() as smtp, Webhook() as hook:
        yield smtp, hook


def test_an_approval_is_mailed_opened_and_approved_across_kills(site, servers, browser):  # noqa: F811
    (smtp, hook), port, page = servers, free_port(), browser.new_page(java_script_enabled=False)
    site.write("home/settings.yaml", f"port: {port}\nlease: 3s\npublic_url: http://127.0.0.1:{port}\n")
    site.write(".env", f"MAIL_URL={smtp.url_for('ada@example.com')}\nHOOK_URL={hook.url}\n")

    def restart():
        for process in site.processes:
            process.kill()
            process.wait()
        daemon = site.start("serve")
        until(lambda: "Open the inspector" in daemon.log.read_text())

    def approve(text):
        link = re.search(r"http://\S+/decide/\w+", text)[0]
        page.goto(link)
        assert page.inner_text("h1") == "Pay 4800 € to <Nordlicht>?"
        page.get_by_role("button", name="Approve").click()
        return link.rpartition("/")[2], page.get_by_role("status").inner_text()

    # The mail server refuses for as long as the first daemon lives.
    smtp.answer = "451 Try again later"
    run = site.detach(FLOW)
    restart()
    until(lambda: hook.posts and "undelivered" in site.processes[0].log.read_text())
    site.processes[0].kill()
    smtp.answer = "250 OK"
    restart()
    mailed = until(lambda: smtp.mails)[0]
    assert (mailed["To"], mailed["Subject"]) == ("ada@example.com", "Pay 4800 € to <Nordlicht>?")
    first, said = approve(mailed.get_body(["plain"]).get_content())
    assert "Your approval is recorded" in said and site.lines("paid.txt") == []
    restart()
    second, said = approve(hook.posts[0]["message"])
    assert "Approved by ada and bob" in said
    until(lambda: site.engine.get(run).ended)
    assert (site.engine.get(run).status, site.lines("paid.txt")) == ("succeeded", ["paid"])
    written = b"".join(path.read_bytes() for path in site.folder.rglob("*") if path.is_file())
    assert first.encode() not in written and second.encode() not in written
