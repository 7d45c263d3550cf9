"""A server that takes payments, and answers badly."""

import contextlib
import http.server
from concurrent.futures import ThreadPoolExecutor


class Shop(http.server.BaseHTTPRequestHandler):
    """`/slow` never answers, `/drop` hangs up, `/cut` breaks off its answer, and `/504` gives that status."""

    def do_POST(self):
        self.server.paid += 1
        if self.path == "/slow":
            self.rfile.read(1)
        elif self.path == "/cut":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nha")
        elif self.path != "/drop":
            self.send_error(int(self.path[1:]))


@contextlib.contextmanager
def open_shop():
    with http.server.HTTPServer(("127.0.0.1", 0), Shop) as shop, ThreadPoolExecutor() as pool:
        shop.paid, shop.env = 0, {"SHOP": f"http://127.0.0.1:{shop.server_port}", "no_proxy": "*"}
        pool.submit(shop.serve_forever, 0.01)
        try:
            yield shop
        finally:
            shop.shutdown()
