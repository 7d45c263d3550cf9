"""A small export service for export.yaml to call. It answers at once, and calls back as its work goes on.

python examples/export_api.py [PORT]
"""

import contextlib
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, Request, build_opener


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.orders.append(order)
        threading.Thread(target=work, args=(order["notify"], self.server.seconds), daemon=True).start()
        self.reply(202, {"id": len(self.server.orders)})

    def do_GET(self):
        self.reply(200, {"rows": [{"day": day} for day in range(1, 32)]})

    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def work(address, seconds):
    for status in ("working", "done"):
        news = Request(address, json.dumps({"status": status}).encode(), {"Content-Type": "application/json"})
        with contextlib.suppress(OSError):
            build_opener(ProxyHandler({})).open(news, timeout=30).close()
        time.sleep(seconds)


def make_server(port, seconds=3):
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.orders, server.seconds = [], seconds
    return server


if __name__ == "__main__":
    with make_server(int(sys.argv[1]) if sys.argv[1:] else 8701) as api:
        print(f"Listening on http://127.0.0.1:{api.server_port}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            api.serve_forever()
