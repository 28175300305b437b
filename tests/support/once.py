"""Set-up that is made once in a run, however many processes share the run's tests."""

import os
import shutil

from registry.adapters import files


def run_folder(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


def made_once(tmp_path_factory, name, fill):
    """A folder, which `fill(folder)` has filled here or in another process."""
    top = run_folder(tmp_path_factory)
    folder, finished = top / name, top / f"{name}.finished"
    with files.locked(top / f"{name}.lock"):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)  # so that a failure is repeated as it was
            folder.mkdir()
            fill(folder)
            finished.touch()
    return folder
