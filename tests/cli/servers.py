"""A real server for commands to ask, and a relay in front of it that loses answers."""

import contextlib
import getpass
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

import whyflow
from tests.plugins.web.world import free_port, until
from whyflow_web.tokens import Tokens


class Server:
    """A worker and the web service, on a thread. `token` is an admin's, with the name of this user."""

    def __init__(self, home, database="", services=("worker", "web")):
        self.home, self.url = home, f"http://127.0.0.1:{(port := free_port())}"
        self.engine = whyflow.Engine(home, database=database, settings={"port": port, "grace": 1.0})
        self._thread = threading.Thread(target=self.engine.serve, args=(services,))

    def __enter__(self):
        self._thread.start()
        until(self._answers)
        return self

    def __exit__(self, *_):
        self.engine.stop()
        self._thread.join()
        self.engine.close()

    def token(self, role="admin", *projects, name=None):
        return Tokens(self.engine).create(name or getpass.getuser(), role, projects)["token"]

    def _answers(self):
        with contextlib.suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/healthz", trust_env=False, verify=False).is_success


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.seen.append((self.path, dict(self.headers)))
        self.server.sizes.append(len(body := self._body()))
        if (answer := self.server.answer(self, body)) is not None:
            status, headers, body = answer
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def _body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def listener(answer, tls=None):
    """`answer(request, body)` gives a status, headers and bytes, or None to hang up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.seen, server.sizes = answer, [], []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@contextlib.contextmanager
def relay(route, tls=None):
    """`route(name, key)` gives the address to pass a call on to, and whether its answer gets back."""
    with httpx2.Client(trust_env=False, timeout=60) as client:

        def answer(request, body):
            url, answered = route(
                request.path.rpartition("/")[2].partition("?")[0], request.headers["Idempotency-Key"]
            )
            headers = {name: request.headers[name] for name in ("Authorization", "Idempotency-Key")}
            response = client.post(url + request.path, content=body, headers=headers)
            return (response.status_code, {}, response.content) if answered else None

        with listener(answer, tls) as server:
            yield server
