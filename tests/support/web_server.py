"""A small HTTP server on loopback that counts bytes, delays, cuts connections and fails on request."""

import html
import re
import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit


class WebServer(ThreadingHTTPServer):
    request_queue_size = 256
    delay = 0.0
    cut_every = 0
    """Every n-th reply that has a body ends halfway."""
    ranges = lengths = heads = True
    page = 0
    """How many names a page of a listing has, if not all."""

    def __init__(self, root, handler=None):
        super().__init__(("127.0.0.1", 0), handler or Handler)
        self.root, self.url = Path(root), f"http://127.0.0.1:{self.server_port}"
        self.sent = self.bodies = 0
        self.requests, self.statuses = [], []
        """The latter are the answers to the next requests."""
        self.lock, self.wake = threading.Lock(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.wake.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):  # a client may hang up
            super().handle_error(request, address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    @property
    def file(self):
        return self.server.root / unquote(urlsplit(self.path).path).lstrip("/")

    def do_HEAD(self):
        self.do_GET() if self.server.heads else self.answer(405)

    def do_GET(self):
        server = self.server
        server.wake.wait(server.delay)
        with server.lock:
            server.requests.append((self.command, self.path, dict(self.headers)))
            status = server.statuses.pop(0) if server.statuses else None
        self.answer(status) if status else self.serve()

    def serve(self):
        if self.file.is_dir():
            self.send_listing()
        elif self.file.is_file():
            self.send_file(self.file, {"ETag": f'"{self.file.stat().st_mtime_ns}"'})
        else:
            self.answer(404)

    def do_PUT(self):
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_bytes(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.answer(201)

    def do_DELETE(self):
        self.file.unlink(missing_ok=True)
        self.answer(204)

    def send_listing(self):
        names, headers = sorted(p.name + "/" * p.is_dir() for p in self.file.iterdir()), {}
        if size := self.server.page:
            start = int(urlsplit(self.path).query or 0)
            headers = {"Link": f'<?{start + size}>; rel="next"'} if start + size < len(names) else {}
            names = names[start : start + size]
        links = "".join(f'<a href="{quote(name)}">{html.escape(name)}</a>' for name in ["../", *names])
        self.answer(200, links.encode(), {"Content-Type": "text/html", **headers})

    def send_file(self, path, headers):
        size, status = path.stat().st_size, 200
        start, stop = 0, size
        if self.server.ranges and (
            asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        ):
            start, stop, status = int(asked[1]), min(int(asked[2] or size) + 1, size), 206
            if start >= size:
                return self.answer(416, b"", {"Content-Range": f"bytes */{size}"})
            headers = {**headers, "Content-Range": f"bytes {start}-{stop - 1}/{size}"}
        with path.open("rb") as file:
            file.seek(start)
            return self.answer(status, file.read(stop - start), headers)

    def answer(self, status, body=b"", headers=None):
        server = self.server
        self.send_response(status)
        framing = {"Content-Length": len(body)} if server.lengths else {"Connection": "close"}
        for name, value in {**framing, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD" or not body:
            return
        with server.lock:
            server.bodies += 1
            is_cut = server.cut_every and server.bodies % server.cut_every == 0
            body = body[: len(body) // 2] if is_cut else body
            server.sent += len(body)
        self.wfile.write(body)
        if is_cut:
            self.close_connection = True
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)
