"""An exception doesn't always mean that a write failed."""

import socket

import pytest

from tests.plugins.shop import open_shop

RETRY = {"attempts": 2, "delay": "1ms"}
START = "import os, subprocess\nshop, closed = os.environ['SHOP'], os.environ['CLOSED']\n"
POSTS = {
    "urllib": "import urllib.request\nurllib.request.urlopen({}, b'', timeout=0.5).read()",
    "requests": "import requests\nrequests.post({}, timeout=(30, 0.5)).raise_for_status()",
    "httpx": "import httpx\nhttpx.post({}, timeout=httpx.Timeout(30, read=0.5)).raise_for_status()",
    "curl": "subprocess.run(['curl', '-fsS', '-m', '1', '-X', 'POST', {}], check=True)",
}


def pay(bench, code, **keys):
    """How the write stands, and how often it arrived."""
    with open_shop() as shop, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = shop.env | {"CLOSED": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        run = bench.run_node("python", {"code": START + code, "env": env}, retry=RETRY, **keys)
    return *bench.ledger(run), shop.paid


@pytest.mark.parametrize("library", POSTS)
@pytest.mark.parametrize("path", ["/drop", "/slow", "/cut", "/504"])
def test_a_write_whose_answer_was_lost_is_in_doubt(bench, library, path):
    assert pay(bench, POSTS[library].format(f"shop + '{path}'")) == ("in_doubt", 1)


@pytest.mark.parametrize("library", POSTS)
def test_one_that_never_left_has_failed(bench, library):
    assert pay(bench, POSTS[library].format("closed")) == ("failed", 0)


def test_a_servers_error_is_a_doubt_only_under_a_business_key(bench):
    code = POSTS["urllib"].format("shop + '/500'")
    assert pay(bench, code) == ("failed", 2)
    assert pay(bench, code, idempotency_key="pay:1") == ("in_doubt", 1)


@pytest.mark.parametrize(
    "then",
    [
        "raise ValueError('no luck') from None",
        "raise SystemExit(1)",
        "httpx.post(closed)",
        "lost = error\nraise ExceptionGroup('all', [ValueError(), lost])",
    ],
)
def test_it_stays_in_doubt_whatever_the_code_makes_of_that(bench, then):
    code = f"import httpx\ntry:\n    httpx.post(shop + '/drop')\nexcept Exception as error:\n    {then}"
    assert pay(bench, code) == ("in_doubt", 1)


@pytest.mark.parametrize(
    "code",
    [
        "import requests\nrequests.post(shop + '/504').json()",
        "import httpx\nanswer = httpx.post(shop + '/504')\nassert answer.status_code == 200",
        "import urllib3\n"
        "urllib3.request('POST', shop + '/504', retries=urllib3.Retry(0, allowed_methods=None, "
        "status_forcelist=[504]))",
    ],
)
def test_so_does_one_whose_gateways_answer_the_code_stumbled_over(bench, code):
    assert pay(bench, code) == ("in_doubt", 1)


def test_a_database_that_went_away_leaves_a_doubt(bench, postgres_server):
    start = f"import psycopg\nlink = psycopg.connect({postgres_server.new_database()!r})\n"
    cut = "import socket\nsocket.socket(fileno=os.dup(link.fileno())).shutdown(socket.SHUT_RD)\n"
    assert (
        pay(bench, f"{start}link.execute('SELECT 1')\n{cut}link.execute('SELECT pg_sleep(1)')")[0]
        == "in_doubt"
    )
    assert pay(bench, f"{start}link.execute('SELECT 1 / 0')")[0] == "failed"
    assert pay(bench, "import psycopg\npsycopg.connect(closed.replace('http', 'postgres'))")[0] == "failed"


def test_a_timeout_in_connecting_has_sent_nothing(bench):
    """A listener whose queue is full lets further connections hang."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        address = full.getsockname()
        with socket.create_connection(address):
            for library in ("requests", "httpx"):
                code = f"import {library}\n{library}.post('http://127.0.0.1:{address[1]}', timeout=0.1)"
                assert pay(bench, code) == ("failed", 0)


def test_a_program_that_took_too_long_is_in_doubt(bench):
    assert pay(bench, "subprocess.run(['sleep', '9'], timeout=0.05)") == ("in_doubt", 0)


def test_a_read_is_tried_again_as_usual(bench):
    assert pay(bench, POSTS["urllib"].format("shop + '/drop'"), effect="read") == (2,)
