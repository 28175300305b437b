"""As sitecustomize, it has server.py run a module of the runner, and ends as that does."""

import os
import sys
from importlib.machinery import PathFinder

FOLDER = __file__.rpartition("/")[0]


def is_served():
    if not " ".join(sys.orig_argv[1:3]).startswith("-m registry.runner."):
        return False
    with open(f"{FOLDER}/python") as file:  # noqa: PTH123 (every Python would import pathlib)
        return file.read() == sys.executable


def hand_over(hidden):
    import json
    import signal
    import socket
    from pathlib import Path

    descriptors = [int(path.name) for path in Path("/proc/self/fd").iterdir() if path.exists()]
    request = {
        "arguments": sys.orig_argv[2:],
        "variables": dict(os.environ),
        "folder": str(Path.cwd()),
        "path": sys.path,
        "site": FOLDER,
        "descriptors": descriptors,
        "sitecustomize": hidden and hidden.origin,
    }
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(f"{FOLDER}/socket")
        socket.send_fds(server, [json.dumps(request).encode()], descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        exit_code = int(server.recv(16) or 1)
    if exit_code < 0:
        signal.raise_signal(-exit_code)
    os._exit(exit_code)


if sys.argv[0].endswith(".pyz"):
    import zip_bytecode

    zip_bytecode.keep_in(FOLDER)

# The one that this hides, such as the stand-in card's, still runs.
hidden = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != FOLDER])
if is_served():
    hand_over(hidden)
elif hidden:
    exec(hidden.loader.get_code("sitecustomize"), {"__file__": hidden.origin})
