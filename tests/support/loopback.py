"""Servers on loopback."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class JsonServer:
    """Calls `answer(method, path, headers, body)`, for a status, a reply and any headers."""

    def __enter__(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                status, reply, *more = owner.answer(
                    self.command, self.path, self.headers, self.body()
                )
                data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                headers = {"Content-Type": "application/json", "Content-Length": len(data)}
                try:
                    self.send_response(status)
                    for name, value in (headers | (more[0] if more else {})).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)
                except ConnectionError:
                    pass  # the client gave up waiting

            def body(self):
                if self.headers["Transfer-Encoding"] != "chunked":
                    return self.rfile.read(int(self.headers["Content-Length"] or 0))
                data = b""
                while size := int(self.rfile.readline(), 16):
                    data += self.rfile.read(size + 2)[:-2]
                self.rfile.readline()
                return data

            do_GET = do_POST = do_PATCH = respond

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.prepare()
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def prepare(self):
        """Called once the address is known."""


@contextmanager
def served(command, **options):
    """Runs a `serve` command on a free port, and gives its URL."""
    with subprocess.Popen(
        [*command, "--port", "0"], stdout=subprocess.PIPE, text=True, **options
    ) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()
