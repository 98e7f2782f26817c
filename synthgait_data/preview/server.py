"""Serving the page on this machine. A clip is read when the page asks for it."""

import json
import re
import secrets
import sys
import threading
import webbrowser
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from datasets import Dataset

from synthgait_data.errors import SynthGaitError
from synthgait_data.preview.content import overview, row_content, table_of
from synthgait_data.preview.page import render_page


class PreviewServer(ThreadingHTTPServer):
    """Listens on 127.0.0.1. Its `url` holds a secret, as other users of the machine may not see the data."""

    request_queue_size = 64

    def __init__(self, dataset: Dataset, port: int = 0) -> None:
        self.table = table_of(dataset)
        self.page = render_page(overview(dataset, self.table)).encode()
        self.prefix = f"/{secrets.token_urlsafe(12)}/"
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise SynthGaitError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another."
            ) from error
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}"


class _Handler(BaseHTTPRequestHandler):
    server: PreviewServer

    def do_GET(self) -> None:
        asked = re.fullmatch(rf"{re.escape(self.server.prefix)}(?:rows/(\d{{1,9}}))?", self.path)
        if not asked or int(asked[1] or 0) >= len(self.server.table):
            return self.send_error(404, "Open the whole address that synthgait preview printed")
        kind, body = "text/html", self.server.page
        if asked[1]:
            (row,) = self.server.table.slice(int(asked[1]), 1).to_pylist()
            kind, body = "application/json", json.dumps(row_content(row)).encode()
        with suppress(ConnectionError):  # the page drops a request when its clip leaves the grid
            self.send_response(200)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve_preview(dataset: Dataset, *, port: int = 0, browser: bool = True) -> None:
    """Print the page's address, and serve it until Ctrl-C."""
    with PreviewServer(dataset, port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        print("Press Ctrl-C to stop.", file=sys.stderr)
        if browser:
            # A text browser would block until it is closed.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
