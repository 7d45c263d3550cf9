"""A kit whose home lies in the workflow's folder, and a server on loopback that counts its visitors."""

import http.server
import threading
import zipfile
from urllib.parse import parse_qs, urlsplit

from whyflow.testing import Kit


class Bench(Kit):
    def output(self, node_type, config, **keys):
        run = self.run_node(node_type, config, **keys)
        assert run.status == "succeeded", run.failure
        return run.output

    def failure(self, node_type, config, **keys):
        run = self.run_node(node_type, config, **keys)
        assert run.status == "failed", run.output
        return run.failure

    def wheel(self):
        with zipfile.ZipFile(path := self.folder / "greeting-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("greeting.py", "WORD = 'hello'")
            wheel.writestr(
                "greeting-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n"
            )
            wheel.writestr(
                "greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr("greeting-1.dist-info/RECORD", "")
        return path.name


class Server(http.server.ThreadingHTTPServer):
    """It answers `hello`, or redirects to the query's `to`."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.port, self.connections = self.server_address[1], 0
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        to = parse_qs(urlsplit(self.path).query).get("to")
        self.send_response(307 if to else 200)
        if to:
            self.send_header("Location", to[0])
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", "5")
        self.end_headers()
        self.wfile.write(b"hello")

    do_POST = do_GET

    def log_message(self, *_):
        pass
