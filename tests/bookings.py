"""A provider of bookings on loopback, which replays its answer to an idempotency key that it has seen."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        ref = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["ref"]
        key = self.headers["Idempotency-Key"]
        self.act("POST", ref, lambda: self.server.book(ref, key))

    def do_DELETE(self):
        number = int(self.path.rpartition("/")[2])
        self.act("DELETE", self.server.refs[number], lambda: self.server.held.pop(number, None) and {})

    def do_GET(self):
        [ref] = parse_qs(urlsplit(self.path).query)["ref"]
        self.act("GET", ref, lambda: [each for each in list(self.server.held.values()) if each["ref"] == ref])

    def act(self, method, ref, work):
        """A mishap is a status, `lost_request`, `lost_answer`, or a function that gets the work to do."""
        self.server.seen.append(f"{method} {ref}")
        mishaps = self.server.mishaps.get(f"{method} {ref}")
        mishap = mishaps.pop(0) if mishaps else None
        if callable(mishap):
            mishap(work)
        elif mishap == "lost_answer":
            work()
        elif mishap != "lost_request":
            body = json.dumps({} if mishap else work()).encode()
            self.send_response(mishap or 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Bookings(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.held, self.refs, self.answers, self.seen, self.mishaps = {}, [], {}, [], {}

    def book(self, ref, key):
        if key is None or key not in self.answers:
            self.answers[key] = self.held[len(self.refs)] = {"id": len(self.refs), "ref": ref}
            self.refs.append(ref)
        return self.answers[key]

    @property
    def booked(self):
        return sorted(each["ref"] for each in self.held.values())

    @property
    def writes(self):
        return [each for each in self.seen if not each.startswith("GET")]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A killed worker leaves a broken connection."""
