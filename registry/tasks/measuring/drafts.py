"""A job: all that the runner needs in order to measure, in one file."""

import base64
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from registry.adapters import files
from registry.format import strict_json
from registry.format.canonical import digest_of
from registry.format.errors import BadInput, Invalid
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.saved.documents import MAX_INPUT
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.kinds.naming import named
from registry.rules.kinds.studies import Tried, spec_of
from registry.rules.records.modes import COMPILED
from registry.rules.records.source_files import SourceFile
from registry.runner.contract.job import JOB_FORMAT
from registry.tasks.conventions.interface import Convention
from registry.tasks.measuring.zipapp import RUNNER_FILE, zipapp

JOB_FILE = "job.json"


@dataclass
class Draft:
    """A job without its nonce."""

    tasks: list[Json] = field(default_factory=list)
    manifests: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    authors: dict[str, str] = field(default_factory=dict)
    store: list[str] = field(default_factory=list)
    study: Json | None = None  # the plan of one to write from the results
    given: dict[str, SourceFile] = field(default_factory=dict)  # by digest; no part of the job

    def add_task(self, task: Json, convention: Convention) -> None:
        self.tasks.append(task | {"convention": convention.name})

    def plan_study(self, title: str, entries: list[Json], author: str | None) -> None:
        """It is checked now, since a slip in a title should not wait for the end of the job."""
        planned = [Tried(e["label"], e.get("group"), e["workload"], samples=()) for e in entries]
        try:
            named(Kind.STUDY, spec_of(title, planned))
        except Invalid as error:
            raise error.at("--study") from error
        self.study = {"title": title, "entries": entries} | ({"author": author} if author else {})

    def to_json(self) -> Json:
        return {
            name: value
            for name, value in vars(self).items()
            if value is not None and name != "given"
        }

    def include(self, *manifests: Manifest) -> None:
        self.manifests |= {record.digest: record.identity_bytes().decode() for record in manifests}

    def code(self, source: SourceFile) -> Json:
        self.given.setdefault(source.digest, source)
        self.sources[source.digest] = base64.b64encode(source.data).decode()
        return {"digest": source.digest, "name": shorten(source.name, 200)}

    def tensor(self, data: bytes) -> str:
        """The digest of one that a workload pins."""
        self.sources[digest := digest_of(data)] = base64.b64encode(data).decode()
        return digest

    def side(self, implementation: Manifest) -> Json:
        self.include(implementation)
        mode = "compile" if implementation.spec["callable"]["interface"] == COMPILED else "eager"
        return {"implementation": implementation.digest, "mode": mode}

    def as_a_job(self, nonce: str | None = None) -> Json:
        return {"format": JOB_FORMAT, "nonce": nonce or new_nonce(), **self.to_json()}

    def write(self, folder: Path, nonce: str | None = None) -> None:
        if len(data := strict_json.dumps(self.as_a_job(nonce))) > MAX_INPUT:
            raise BadInput(
                f"The job would be over the limit of {MAX_INPUT >> 20} MiB. Give it fewer kernels, "
                "or fewer workloads."
            )
        files.write(folder / RUNNER_FILE, zipapp())
        files.write(folder / JOB_FILE, data)


def new_nonce() -> str:
    return secrets.token_hex(16)
