"""A small billing API for refund.yaml and sync.yaml to call. It keeps everything in memory.

    python examples/billing_api.py [PORT]

It repeats whatever it is sent twice, as many real APIs do, so GET /refunds and GET /journal show
whether a workflow did. billing.openapi.yaml describes it.
"""

import contextlib
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

TOKEN = "demo-token"
PAGE_SIZE = 3
INVOICES = [
    {
        "number": f"INV-{n}",
        "amount": amount,
        "customer": {
            "name": f"Customer {n}",
            "email": f"customer{n}@example.com",
            "iban": f"XX00DEMO{n:010}",
        },
    }
    for n, amount in enumerate([250, 4800, 19.9, 640, 75, 1200, 310], start=1)
]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(self.read)

    def do_POST(self):
        self.reply(self.write)

    def reply(self, handle):
        known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        try:
            status, body = handle(urlsplit(self.path)) if known else (401, {"error": "unknown token"})
        except (ValueError, KeyError, TypeError):
            status, body = 400, {"error": "the request is malformed"}
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def read(self, url):
        if url.path in self.server.records:
            return 200, self.server.records[url.path]
        if url.path == "/invoices":
            start = int(dict(parse_qsl(url.query)).get("cursor", 0))
            end = start + PAGE_SIZE
            return 200, {"invoices": INVOICES[start:end], "next": str(end) if end < len(INVOICES) else None}
        found = [each for each in INVOICES if unquote(url.path) == f"/invoices/{each['number']}"]
        return (200, found[0]) if found else (404, {"error": "no such invoice"})

    def write(self, url):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        if url.path not in self.server.records:
            return 404, {"error": "no such collection"}
        record = {"invoice": sent["invoice"], "amount": sent["amount"]}
        self.server.records[url.path].append(record)
        return 201, record


def make_server(port):
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.records = {"/refunds": [], "/journal": []}
    return server


if __name__ == "__main__":
    with make_server(int(sys.argv[1]) if sys.argv[1:] else 8700) as api:
        print(f"Listening on http://127.0.0.1:{api.server_port} for the token {TOKEN}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            api.serve_forever()
