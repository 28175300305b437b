"""One import of torch for all the runners that tests start, where each would spend seconds on it.

A runner is started as ever. When it starts a Python for its workers, startup.py hands that
command line, its variables, folder and open files to server.py, which runs it in a fork of itself.

That fork is not the runner's descendant, has torch's tracer loaded, and compiles with no vector
instructions. So a test of how processes start or end, or of what they inherit, is marked
`cold_start` and goes without.
"""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_READ_WHEN_IMPORTED = {
    # As the runner sets them.
    "OMP_NUM_THREADS": "1",
    "TRITON_INTERPRET": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "USER": "worker",
    # Each of these takes longer than the one kernel that a test compiles.
    "TORCHINDUCTOR_VEC_ISA_OK": "0",
    "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
    # A heap in huge pages, with which a fork costs half as much.
    "PYTHONMALLOC": "malloc",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


@contextmanager
def serving():
    """Gives the folder to put first on PYTHONPATH."""
    here = Path(__file__).parent
    with TemporaryDirectory() as home:  # pytest's folders are too long for a socket's name
        (site := Path(home, "site")).mkdir()
        if sys.platform != "linux":  # the runner forks nowhere else
            yield site
            return
        shutil.copy(here / "startup.py", site / "sitecustomize.py")
        shutil.copy(here / "zip_bytecode.py", site)
        (site / "python").write_text(sys.executable)
        with socket.create_server(str(site / "socket"), family=socket.AF_UNIX) as listener:
            server = subprocess.Popen(
                [sys.executable, "-Pu", here / "server.py", str(listener.fileno())],
                stdin=subprocess.PIPE,  # it ends when this is closed
                cwd=home,
                env=_READ_WHEN_IMPORTED
                | {"HOME": home, "TMPDIR": home, "PATH": os.environ["PATH"]},
                pass_fds=[listener.fileno()],
            )
        with server:
            yield site
