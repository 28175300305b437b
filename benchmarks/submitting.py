"""The CPU time of the costliest submissions that the server's limits let in."""

import shutil
import time
from pathlib import Path

from benchmarks.measuring import row
from registry.tasks.place import Place
from registry.web.app import create_app
from registry.web.config import Config
from tests.support import costly


def costliest(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    registry, bodies = costly.submissions(folder)
    client = create_app(Place.find(registry), Config()).test_client()
    for name, body in bodies.items():
        began = time.process_time()
        status = client.post("/api/submissions", data=body).status_code
        spent = time.process_time() - began
        row(f"A submission of {name} ({status})", spent, "the limit", 3, "s")
