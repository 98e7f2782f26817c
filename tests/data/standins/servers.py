"""Loopback servers: files by range with faults on demand, and a Hub that redirects to them."""

import hashlib
import json
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO = "SoroushMehraban/SynthGait-19K"
COMMIT = "65e7b13ac7917514fc8867e00fb9ca9f5495877a"
_CHUNK_BYTES = 64 << 10


@dataclass
class Request:
    method: str
    path: str
    headers: dict


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(Request(self.command, self.path, dict(self.headers)))
        time.sleep(self.server.delay_s)
        try:
            self.server.answer(self)
        except ConnectionError:
            self.close_connection = True

    do_HEAD = do_GET

    def reply(self, status, headers=None, body=b"", length=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": length or len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, delay_s=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.delay_s, self.requests, self._connections = delay_s, [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def process_request(self, request, address):
        self._connections.append(request)
        super().process_request(request, address)

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class FileServer(_Server):
    """Serves a folder with ranges and no listing, over one link of `bytes_per_s` that all requests share.

    Each of `faults` spoils one reply about a shard: an HTTP status, `hang up`, `short`, `shifted`,
    `ignore range` or `flip`. With a `signature`, requests must carry it as their query.
    """

    def __init__(self, folder, delay_s=0.0, bytes_per_s=None):
        self.folder, self.bytes_per_s = folder, bytes_per_s
        self.faults, self.signature, self.bytes_sent = [], None, 0
        self._link, self._free_at = threading.Lock(), 0.0
        super().__init__(delay_s)

    def answer(self, handler):
        address = urlsplit(handler.path)
        path = self.folder / unquote(address.path).lstrip("/")
        if self.signature not in (None, address.query):
            return handler.reply(403, body=b"Request has expired")
        if not path.is_file():
            return handler.reply(404)
        with self._link:
            fault = self.faults.pop(0) if self.faults and path.suffix == ".tar" else None
        if isinstance(fault, int):
            return handler.reply(fault, {"Retry-After": 7} if fault == 429 else {})

        size = path.stat().st_size
        start, end, status, headers = 0, size, 200, {"Accept-Ranges": "bytes"}
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", handler.headers.get("Range", ""))
        if asked and fault != "ignore range":
            start, end, status = int(asked[1]), min(size, int(asked[2] or size) + 1), 206
            if start >= size:
                return handler.reply(416, {"Content-Range": f"bytes */{size}"})
            if fault == "shifted":
                start, end = start - 1, end - 1
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        if fault == "short":
            end -= 10
        handler.reply(status, headers, length=end - start)
        if fault == "hang up":
            end, handler.close_connection = (start + end) // 2, True
        if handler.command == "GET":
            self._send(handler, path, start, end, flip=fault == "flip")

    def _send(self, handler, path, start, end, flip):
        with path.open("rb") as file:
            file.seek(start)
            for offset in range(start, end, _CHUNK_BYTES):
                chunk = file.read(min(_CHUNK_BYTES, end - offset))
                with self._link:
                    self.bytes_sent += len(chunk)
                    if self.bytes_per_s:
                        # The link makes up for a late wake-up, but cannot save up idle time.
                        self._free_at = (
                            max(self._free_at, time.monotonic() - 0.005) + len(chunk) / self.bytes_per_s
                        )
                    wait_s = self._free_at - time.monotonic()
                time.sleep(max(0, wait_s))
                handler.wfile.write(bytes([chunk[0] ^ 1]) + chunk[1:] if flip else chunk)


class Hub(_Server):
    """The `resolve` endpoint of one dataset repository, with its large files on a second host.

    `commits` gives each commit's subfolder, and `refs` each branch's commit. With a `token` the
    repository is gated. The next `rate_limited` requests get a 429.
    """

    def __init__(self, folder, delay_s=0.0, bytes_per_s=None):
        self.cdn = FileServer(folder, delay_s, bytes_per_s)
        self.commits, self.refs = {COMMIT: "."}, {"main": COMMIT}
        self.token, self.rate_limited, self.signs_validly = None, 0, True
        self.expire_addresses()
        super().__init__(delay_s)

    def __exit__(self, *_):
        self.cdn.__exit__()
        super().__exit__()

    def expire_addresses(self):
        self.cdn.signature = f"Signature={time.monotonic_ns()}"

    @property
    def shard_resolves(self):
        return [request.path for request in self.requests if request.path.endswith(".tar")]

    def answer(self, handler):
        path = unquote(urlsplit(handler.path).path)
        resolve = re.fullmatch(f"/datasets/{REPO}/resolve/([^/]+)/(.+)", path)
        asked = resolve or re.fullmatch(f"/api/resolve-cache/datasets/{REPO}/([^/]+)/(.+)", path)
        if self.rate_limited:
            self.rate_limited -= 1
            policy = '"fixed window";"resolvers";q=3000;w=300'
            return handler.reply(429, {"RateLimit": '"resolvers";r=0;t=41', "RateLimit-Policy": policy})
        if not asked:
            return handler.reply(401, {"X-Error-Code": "RepoNotFound"})
        if self.token and handler.headers.get("Authorization") != f"Bearer {self.token}":
            return handler.reply(401, {"X-Error-Code": "GatedRepo"})
        commit, name = self.refs.get(asked[1], asked[1]), asked[2]
        if commit not in self.commits:
            return handler.reply(404, {"X-Error-Code": "RevisionNotFound"})
        file = self.cdn.folder / self.commits[commit] / name
        headers = {"X-Repo-Commit": commit}
        if not file.is_file():
            return handler.reply(404, {**headers, "X-Error-Code": "EntryNotFound"})

        if file.suffix == ".tar":
            headers |= {"X-Linked-Size": file.stat().st_size, "X-Linked-Etag": f'"{"0" * 64}"'}
            if "xet-fileinfo" in handler.headers.get("Accept", ""):
                return handler.reply(200, headers, json.dumps({"size": file.stat().st_size}).encode())
            signature = self.cdn.signature if self.signs_validly else f"Signature={time.monotonic_ns()}"
            location = f"{self.cdn.url}/{file.relative_to(self.cdn.folder)}?{signature}"
            return handler.reply(302, {**headers, "Location": location})
        if resolve:
            return handler.reply(
                307, {**headers, "Location": f"/api/resolve-cache/datasets/{REPO}/{commit}/{name}"}
            )
        body = file.read_bytes()
        return handler.reply(200, {**headers, "ETag": f'"{hashlib.sha1(body).hexdigest()}"'}, body)
