"""Asks whichever code is imported about the stored files, and gives the answers by question."""

import json
import os
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import registry
from tests.support.builder import cli


@contextmanager
def inside_a_copy(folder):
    """Paths in the questions are relative, so that the answers name no temporary folder."""
    with TemporaryDirectory() as scratch, chdir(shutil.copytree(folder, f"{scratch}/stored")):
        yield


def run_commands(folder, command_lines):
    def run(line):
        outcome = cli("-C", "registry", *line.split(), "--json")
        assert outcome.out, f"`{line}` printed no JSON: {outcome.err}"
        return {"exitCode": outcome.code, "json": outcome.json}

    with inside_a_copy(folder):
        return {line: run(line) for line in command_lines}


def get_addresses(app, addresses):
    client = app.test_client()
    return {address: _answer(client.get(address)) for address in addresses}


def post_submissions(folder, names):
    note = {"subject": names["run"], "type": "issue", "text": "Slow."}
    with inside_a_copy(folder), mock.patch.dict(os.environ, REGISTRY_SUBMISSIONS="on"):
        post = registry.create_app(at="registry").test_client().post

        def submit(file):
            body = Path(file).read_bytes()
            return _answer(post("/api/submissions", data=body, content_type="application/json"))

        return {
            "/api/submissions packet": submit("packet.json"),
            "/api/submissions run": submit("new-run.json"),
            "/api/submissions job": submit("job/job.json"),  # not a manifest
            "/api/notes": _answer(post("/api/notes", json=note)),
        }


def call_functions(folder, names):
    def raised_by(function, *arguments, **options):
        """The public errors that catch it."""
        try:
            function(*arguments, **options)
        except registry.RegistryError as error:
            catchers = type(error).__mro__
            return {name: True for name in registry.__all__ if getattr(registry, name) in catchers}
        return None

    with inside_a_copy(folder):
        manifests = json.loads(Path("new-run.json").read_text())
        return {
            "digest()": registry.digest(manifests[-1]),
            "verify()": registry.verify(at="registry", rev="HEAD", base="HEAD~1"),
            "show()": registry.show(names["run"], at="registry"),
            "cite()": json.loads(registry.cite(names["run"], at="registry", format="csl-json")),
            "add()": registry.add(manifests, at="registry"),
            "digest() of no manifest": raised_by(registry.digest, {}),
            "show() of no record": raised_by(registry.show, "0" * 64, at="registry"),
            "verify() of no commit": raised_by(registry.verify, at="registry", rev="absent"),
        }


def _answer(reply):
    with reply:
        return {
            "status": reply.status_code,
            "mediaType": reply.mimetype,
            "location": reply.location,
            "json": reply.get_json(silent=True),
            "columns": _columns(reply),
        }


def _columns(reply):
    """A CSV's columns by their positions, so that more may follow them."""
    header = reply.text.splitlines()[0].split(",") if reply.mimetype == "text/csv" else []
    return {str(position): name for position, name in enumerate(header)}
