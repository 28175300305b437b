"""The built-in server."""

import logging
import socket
from collections.abc import Callable

from flask import Flask
from waitress.server import create_server


def listen(app: Flask, host: str, port: int, body_bytes: int) -> tuple[str, Callable[[], None]]:
    """Its address, and the function that serves until Ctrl-C."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=1024)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of every busy moment
    server = create_server(
        app,
        sockets=[listener],
        threads=8,
        connection_limit=500,
        asyncore_use_poll=True,
        ident="kernel-registry",
        max_request_body_size=4 * body_bytes,  # up to here the app refuses it, and says why
        max_request_header_size=32 << 10,
        clear_untrusted_proxy_headers=False,  # the app believes them only with --proxies
    )
    name = f"[{host}]" if family is socket.AF_INET6 else host
    return f"http://{name}:{listener.getsockname()[1]}", server.run
