import gc
import json
import os
import shutil
import socket
from contextlib import closing
from functools import partial
from unittest import mock

import jinja2
import pytest
from flask import Flask
from hypothesis import HealthCheck, settings

from registry.adapters import parallel
from registry.runner.contract.options import Options
from registry.tasks.hosting.follow import SERVED
from registry.tasks.measuring.runner_process import Running
from registry.tasks.measuring.warm_runner import WarmRunner
from tests.support import needs, shared_torch, standin_card
from tests.support.builder import Registry
from tests.support.needs import TOP
from tests.support.once import made_once, run_folder
from tests.support.sigstore_standin import Sigstore
from tests.support.web import showcase

# Seeded and quick. `--hypothesis-profile=fuzz` is the long run, with fresh examples each time.
_quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=150, **_quiet)
settings.register_profile("fuzz", derandomize=False, max_examples=10_000, **_quiet)
settings.load_profile("quick")
gc.set_threshold(50_000)  # each full collection walks all that the tests have imported

_OURS = ("REGISTRY_", "SIGSTORE_", "GITHUB_", "ACTIONS_", "GIT_")


@pytest.fixture(scope="session", autouse=True)
def _sealed(tmp_path_factory):
    """No test reads the user's settings or credentials, or reaches beyond loopback."""
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.org\n[gc]\nauto = 0\n[safe]\ndirectory = *\n"
    )
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host in (None, "localhost", "127.0.0.1", "::1"), f"a test looked up {host}"
        return resolve(host, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch, shared_torch.serving() as site:
        for name in [name for name in os.environ if name.startswith(_OURS)]:
            patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / ".gitconfig"))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        # So that a registry which is made once is also indexed once.
        patch.setenv("XDG_CACHE_HOME", str(run_folder(tmp_path_factory) / "cache"))
        patch.setenv("LANGUAGE", "C")  # argparse looks for a translation of each of its messages
        patch.setenv("PYTHONPATH", str(site))
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("REGISTRY_LOCKS", str(home))  # or tests that run side by side would take turns
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # each child would compile it all
        patch.setattr(socket, "getaddrinfo", loopback_only)
        patch.setattr(os, "fsync", lambda descriptor: None)  # no test can cut the power
        patch.setattr(parallel, "cores", lambda: 1)
        yield


@pytest.fixture(scope="session", autouse=True)
def _templates_compiled_once():
    """Hundreds of tests make an app each, and every app has the same templates."""
    compiled = {}

    class InMemory(jinja2.BytecodeCache):
        def load_bytecode(self, bucket):
            bucket.code = compiled.get((bucket.key, bucket.checksum))

        def dump_bytecode(self, bucket):
            compiled[bucket.key, bucket.checksum] = bucket.code

    with mock.patch.dict(Flask.jinja_options, bytecode_cache=InMemory()):
        yield


@pytest.fixture(autouse=True)
def _cold_start(request, monkeypatch):
    if request.node.get_closest_marker("cold_start"):
        monkeypatch.delenv("PYTHONPATH")


@pytest.fixture(scope="session")
def _empty(tmp_path_factory, _sealed):
    return Registry.create(tmp_path_factory.mktemp("empty") / "registry")


@pytest.fixture
def reg(tmp_path, _empty):
    """A new registry with one commit and no records."""
    return _empty.copy(tmp_path / "registry")


@pytest.fixture
def run(reg):
    """One committed run in `reg`."""
    made = reg.run()
    reg.commit()
    return made


def _commit_our_records(reg):
    shutil.copytree(TOP / "records", reg.path / "records", dirs_exist_ok=True)
    reg.commit_many()


@pytest.fixture(scope="session")
def real(tmp_path_factory, _empty):
    """The project's own records, in a repository of their own. No test may change it."""

    def fill(folder):
        _commit_our_records(_empty.copy(folder / "registry"))

    return Registry(made_once(tmp_path_factory, "real", fill) / "registry")


@pytest.fixture(scope="session")
def _reused_copy(tmp_path_factory, real):
    return real.copy(tmp_path_factory.mktemp("real-copy") / "registry")


@pytest.fixture
def real_copy(real, _reused_copy):
    """A copy of `real`, to write and commit in. It is reset, which is quicker than a new one."""
    _reused_copy.git("reset", "-q", "--hard", real.git("rev-parse", "HEAD"))
    _reused_copy.git("clean", "-qfdx")
    _reused_copy.git("update-ref", "-d", SERVED)  # or a server would refuse the reset
    return _reused_copy


@pytest.fixture(scope="session")
def catalog_import(tmp_path_factory, _empty):
    """What importing the whole KernelIndex catalog printed, and a bare registry of it alone."""
    export = needs.catalog()

    def fill(folder):
        reg = _empty.copy(folder / "registry")
        (folder / "reply.json").write_text(
            reg.cli("import", "kernelindex", export, "--json").ok.out
        )
        reg.commit_many()
        reg.git("clone", "-q", "--bare", ".", folder / "alone")
        _commit_our_records(reg)

    folder = made_once(tmp_path_factory, "catalog", fill)
    return json.loads((folder / "reply.json").read_text()), Registry(folder / "alone")


@pytest.fixture(scope="session")
def catalog(catalog_import):
    """The project's records and the whole KernelIndex catalog. No test may change it."""
    _, alone = catalog_import
    return Registry(alone.path.with_name("registry"))


@pytest.fixture(scope="session")
def sigstore(tmp_path_factory, _sealed):
    with Sigstore(tmp_path_factory.mktemp("sigstore")) as standin:
        yield standin


@pytest.fixture(scope="session")
def shown(tmp_path_factory, _empty):
    """A registry with a page of every type. No test may change it."""
    return showcase(_empty.copy(tmp_path_factory.mktemp("shown") / "registry"))


@pytest.fixture
def card(tmp_path_factory, monkeypatch):
    """Call it to plug a stand-in card into every process that the test starts."""
    needs.landlock()
    return partial(standin_card.install, tmp_path_factory.mktemp("card"), monkeypatch)


@pytest.fixture(scope="session")
def warm(_sealed):
    """One runner on the CPU for many tries, so that torch is imported once."""
    with closing(WarmRunner(Running(Options(("cpu",)), say=lambda line: None))) as runner:
        yield runner
