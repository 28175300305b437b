"""One builder for all tests: make a valid registry, then break one thing.

Its timings are made up and its keys are thrown away, so it writes only to temporary folders.
"""

import io
import json
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from registry.adapters.signing.keys import PrivateKey
from registry.cli import main
from registry.format import manifest, paths
from registry.format.canonical import digest_of
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob
from registry.rules.kinds import naming
from registry.rules.records import attestations
from registry.rules.records.modes import COMPILED, EAGER
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench import manifests as kernelbench
from registry.rules.sources.kernelbench.names import CANDIDATE
from registry.runner.contract import cards, profiles
from registry.runner.contract.job import encode
from registry.runner.contract.records import Measurement, assemble
from registry.tasks.measuring.attest import KeySigning

H100 = "NVIDIA H100 80GB HBM3"
MS = 1_000_000
PROBLEM = """\
import torch
import torch.nn as nn

class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.linear = nn.Linear(features, features)

    def forward(self, x):
        return torch.relu(self.linear(x))

rows = 8
features = 16

def get_inputs():
    return [torch.rand(rows, features)]

def get_init_inputs():
    return [features]
"""
_serial = count()


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def ok(self):
        assert self.code == 0, self.out + self.err
        return self


def cli(*arguments, stdin=b""):
    """The command, in this process. A traceback fails the test."""
    out, err = io.StringIO(), io.StringIO()
    given = io.TextIOWrapper(io.BytesIO(stdin))
    with redirect_stdout(out), redirect_stderr(err), mock.patch.object(sys, "stdin", given):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
    return Outcome(code, out.getvalue(), err.getvalue())


def command(*arguments):
    return [sys.executable, "-m", "registry", *map(str, arguments)]


def git(folder, *arguments):
    done = subprocess.run(
        ["git", "-C", folder, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def new_key():
    return KeySigning(PrivateKey.generate())


def edited(record, title=None, **fields):
    """The same manifest with other fields in its spec. None removes one."""
    spec = {name: value for name, value in (record.spec | fields).items() if value is not None}
    return manifest.build(
        record.kind, spec, record.metadata["name"], title or record.metadata.get("title")
    )


@dataclass
class Rerun:
    run: Manifest
    job: str
    samples: str  # paths
    attestation: str


class Registry:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path, *options):
        assert cli("init", path, *options).ok
        return cls(path)

    def copy(self, path):
        return Registry(shutil.copytree(self.path, path, symlinks=True))

    def clone(self, path, *options):
        git(self.path, "clone", "-q", *options, self.path.as_uri(), path)
        return Registry(path)

    def cli(self, *arguments, stdin=b""):
        return cli("-C", self.path, *arguments, stdin=stdin)

    def command(self, *arguments):
        return command("-C", self.path, *arguments)

    def git(self, *arguments):
        return git(self.path, *arguments)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", f"Change {next(_serial)}")
        return self.git("rev-parse", "HEAD")

    def commit_many(self):
        """Into one pack, which is quicker to write, read and copy than thousands of objects."""
        self.git("-c", "core.bigFileThreshold=0", "add", "-A")
        self.commit()

    def codes(self, *options):
        """The verifier's findings, having checked that its exit code goes with its status."""
        outcome = self.cli("verify", "--json", *options)
        assert outcome.code != 2, outcome.err
        assert (
            outcome.code
            == {"valid": 0, "invalid": 1, "needs_maintainer": 3}[outcome.json["status"]]
        )
        return sorted(finding["code"] for finding in outcome.json["findings"])

    def show(self, record):
        return self.cli("show", getattr(record, "digest", record), "--json").ok.json

    def files(self):
        inside = (path for path in self.path.rglob("*") if ".git" not in path.parts)
        return {str(p.relative_to(self.path)): p.read_bytes() for p in inside if p.is_file()}

    def write(self, path, data):
        (self.path / path).parent.mkdir(parents=True, exist_ok=True)
        (self.path / path).write_bytes(data)
        return path

    def edit(self, path, old, new):
        text = (self.path / path).read_text()
        assert old in text
        self.write(path, text.replace(old, new, 1).encode())

    def remove(self, path):
        (self.path / path).unlink()

    def put(self, *records):
        """Straight to disk, unverified. Returns the last."""
        for record in records:
            self.write(record.path, record.stored_bytes())
        return records[-1]

    def artifact(self, data):
        return self.write(paths.path_of(Blob.ARTIFACT, digest_of(data)), data)

    def parts(self, source=PROBLEM, interface=EAGER, card=H100, profile=profiles.COLD):
        """An implementation, a workload, a protocol and an environment, with all they need."""
        code = SourceFile("linear_relu.py", source.encode(), "MIT")
        operation, workload = kernelbench.problem_manifests(
            code, f"urn:{code.digest}/{code.name}", None
        )
        found = [
            kernelbench.implementation(operation.digest, interface, code),
            workload,
            kernelbench.protocol(profile.name if profile else "something_else"),
            kernelbench.environment(card),
        ]
        self.put(operation, *found)
        self.artifact(code.data)
        return found

    def run(self, mean=MS, *, std=0, title=None, fields=None, **parts):
        """A reported run, as an import would make."""
        timing = {"primaryStatistic": "mean", "samples": 100, "latencyNs": {"mean": mean}}
        spec = {
            "status": "passed",
            "observedAt": "2026-03-05T08:38:15.000Z",
            "timing": timing,
            "measurements": [{"metric": "latency", "statistic": "std", "unit": "ns", "value": std}],
        }
        names = ("implementation", "workload", "protocol", "environment")
        made = kernelbench.run(**dict(zip(names, self.parts(**parts), strict=True)), fields=spec)
        return self.put(edited(made, title, **(fields or {})))

    def rerun(
        self,
        original,
        means=(MS, MS, MS),
        *,
        by=None,
        card=H100,
        profile=profiles.COLD,
        status="passed",
        conditions=None,
        first=False,
        job=None,
        observed_at="2026-09-01T00:00:00Z",
        torch=None,
    ):
        """A signed rerun of `original`; or with `first`, a first measurement of the same code."""
        job = job or digest_of(f"job {next(_serial)}".encode())
        attempts = [
            {"latencyNs": [mean - 500, mean + 500] * 12, "conditions": conditions or {}}
            for mean in means
        ]
        hardware = (
            cards.cpu_hardware("Some CPU", "x86_64") if card == "cpu" else cards.hardware(card)
        )
        software = {"framework": {"name": "pytorch", "version": torch}} if torch else {}
        made = assemble(
            Measurement(status, attempts if status == "passed" else []),
            job=job,
            implementation=original.spec["implementationDigest"],
            workload=original.spec["workloadDigest"],
            profile=profile,
            environment={"hardware": hardware, "software": {"driver": "580.1"} | software},
            observed_at=observed_at,
        )
        names = ("protocol", "environment", "run")
        run = self.put(
            *(naming.named(Kind(made[name]["kind"]), made[name]["spec"]) for name in names)
        )
        signed = self.attest(by or new_key(), run, job, None if first else original.digest)
        return Rerun(run, job, self.artifact(encode(made["samples"])), signed)

    def measured(
        self, parts, attempts, job, conditions=None, hardware=None, profile=profiles.PAIRED
    ):
        """An unsigned run of these parts, with these samples stored."""
        made = assemble(
            Measurement(
                "passed", [{"latencyNs": a, "conditions": conditions or {}} for a in attempts]
            ),
            job=job,
            implementation=parts[0].digest,
            workload=parts[1].digest,
            profile=profile,
            environment={"hardware": hardware or cards.hardware(H100), "software": {}},
            observed_at="2026-09-01T00:00:00Z",
        )
        self.artifact(encode(made["samples"]))
        names = ("protocol", "environment", "run")
        return self.put(*(naming.named(Kind(made[n]["kind"]), made[n]["spec"]) for n in names))

    def paired(
        self,
        by,
        mean=MS,
        slow=2 * MS,
        *,
        names_baseline=True,
        original=None,
        code=None,
        conditions=None,
        **setting,
    ):
        """A signed candidate; and unless `slow` is None, the baseline that was timed beside it."""
        job, own = digest_of(f"job {next(_serial)}".encode()), self.parts()
        code = code or SourceFile("mine.py", f"# {mean}".encode())
        operation = own[1].spec["operationSpecDigest"]
        mine = self.put(kernelbench.implementation(operation, CANDIDATE, code))
        self.artifact(code.data)
        baseline = slow and self.measured(own, [[slow] * 100] * 3, job, **setting)
        totals = {"baselineTotalNs": slow * 100} if slow and names_baseline else {}
        run = self.measured(
            [mine, own[1]], [[mean] * 100] * 3, job, totals | (conditions or {}), **setting
        )
        if baseline:
            self.attest(by, baseline, job)
        self.attest(by, run, job, original and original.digest, baseline and baseline.digest)
        return SimpleNamespace(run=run, baseline=baseline, job=job, parts=own, implementation=mine)

    def study(self, *entries, title="A study"):
        """Each entry is a dict, in which a record stands for its digest."""
        listed = [{k: getattr(v, "digest", v) for k, v in entry.items()} for entry in entries]
        return self.put(naming.named(Kind.STUDY, {"title": title, "entries": listed}))

    def entry(self, label, mean=MS, slow=2 * MS, *, group=None, status="passed", **baseline):
        """Of a problem of its own: a reported run, and a baseline that was timed apart."""
        source = f"{PROBLEM}# {next(_serial)}\n"
        run = self.run(mean, source=source, interface=COMPILED, fields={"status": status})
        entry = {"label": label, "group": group, "run": run}
        entry["baseline"] = slow and self.run(slow, source=source, **baseline)
        return {name: value for name, value in entry.items() if value}

    def serving_run(self, model="a-model"):
        """With its parts, by their roles."""
        model = self.put(naming.named(Kind.MODEL, {"model": model}))
        project = {"project": {"name": "A stack"}, "revision": {"version": "1"}}
        stack = self.put(naming.named(Kind.SERVING_STACK, project))
        setup = self.put(naming.named(Kind.SERVING_CONFIGURATION, {"stackDigest": stack.digest}))
        offline = {"streaming": False, "loadGeneration": "offline"}
        load = self.put(naming.named(Kind.SERVING_WORKLOAD, offline))
        spec = {
            "modelDigest": model.digest,
            "configurationDigest": setup.digest,
            "workloadDigest": load.digest,
            "topology": {"acceleratorModel": "H100", "acceleratorsPerNode": 1, "nodeCount": 1},
            "harness": {"name": "a_harness", "version": "1"},
            "qualityPolicy": "default",
            "status": "valid",
            "measurements": [
                {"metric": "throughput", "statistic": "mean", "unit": "tokens_s", "value": 5}
            ],
            "observedAt": "2026-03-05T08:38:15.000Z",
        }
        return {
            "run": self.put(naming.named(Kind.SERVING_RUN, spec)),
            "model": model,
            "serving stack": stack,
            "serving configuration": setup,
            "serving workload": load,
        }

    def attest(self, by, run, job, original=None, baseline=None):
        return self.sign(by, attestations.statement(run.digest, job, by.signer, original, baseline))

    def sign(self, by, payload):
        if isinstance(by, KeySigning):
            self.write(paths.path_of(Blob.KEY, by.key.public.digest), by.key.public.pem)
        return self.write(paths.path_of(Blob.ATTESTATION, digest_of(payload)), by.bundle(payload))

    def operator(self, name="lab"):
        """A new key, listed for this operator."""
        key = new_key()
        public = self.path.parent / f"key-{next(_serial)}.pub"
        public.write_bytes(key.key.public.pem)
        assert self.cli("trust", "add", name, "--key", public).ok
        return key

    def trust_root(self, sigstore):
        assert self.cli("trust", "refresh", "--from", sigstore.root_file, "--name", "standin").ok

    def publication(self, *runs, source="A lab", **more):
        listed = [{"digest": run.digest, "project": "Demo", **more} for run in runs]
        spec = {
            "source": {"name": source},
            "published": "2026-08-26",
            "license": "MIT",
            "runs": listed,
        }
        return self.put(naming.named(Kind.PUBLICATION, spec))

    def correct(self, action, *records, reason="A reason."):
        digests = (getattr(record, "digest", record) for record in records)
        return self.cli(action, *digests, "--reason", reason, "--json").ok.json["digest"]

    def note(self, record, text="A remark.", kind="environment_note", *options):
        return self.cli(
            "note", record.digest, "--type", kind, f"--text={text}", "--json", *options
        ).ok.json["digest"]
