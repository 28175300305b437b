"""Makes one of each thing that a user stores.

registry/        a committed registry with every kind of record, and both kinds of signature
bundle.zip       a run and a candidate of it
job/             job.json, rerun_h100.pyz, and the result.json that this runner wrote on the CPU
candidate-job/   the same three files, as `measure --candidate` leaves them
packet.json      the result in job/, signed for upload
citations/       the run, cited in each format
test.key         a private key, with test.key.pub
new-run.json     the manifests of a run that the registry lacks; the run is last
upstream/        an input for each importer
"""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import zstandard

from tests.releases.probe import interface
from tests.support import upstream
from tests.support.builder import MS, PROBLEM, Registry
from tests.support.measuring import candidate, key_in
from tests.support.sigstore_standin import Sigstore
from tests.support.web import showcase

BASE_URL = "https://registry.example.org"
RUN_PARTS = ("operation", "workload", "implementation", "protocol", "environment", "run")


def make(folder):
    """Returns the digests of some records, by the part that each plays."""
    folder.mkdir()
    reg = Registry.create(folder / "registry", "--base-url", BASE_URL)
    names = fill(reg)
    with running_a_job(reg, names["run"], folder / "job"):
        names["candidate"] = measure_a_candidate(reg, folder)
    reg.commit()
    bundled = [names["run"], names["candidate"]]
    assert reg.cli("export", "bundle", *bundled, "--out", folder / "bundle.zip").ok
    write_citations(reg, names["run"], folder / "citations")
    with TemporaryDirectory() as scratch:
        # The copy takes the new records, so that the stored registry still lacks them.
        other = reg.copy(f"{scratch}/registry")
        names["rerun"] = write_packet(other, folder)
        new_run = other.run(7 * MS)
        shown = other.show(new_run)
        (folder / "new-run.json").write_text(json.dumps([shown[part] for part in RUN_PARTS]))
        write_importers_inputs(other, new_run, folder / "upstream")
    return names


def fill(reg):
    shown = showcase(reg)
    with TemporaryDirectory() as scratch, Sigstore(Path(scratch)) as sigstore:
        reg.trust_root(sigstore)
        reg.rerun(shown.run, by=sigstore.signer())
    reg.commit()
    later = {}  # the first release had none of these
    if hasattr(shown, "study"):
        later = {part: shown.serving[part].digest for part in ("model", "serving workload")}
        later["study"] = shown.study.digest
    return later | {
        "run": shown.run.digest,
        "slower": shown.hostile.digest,
        "retracted": shown.retracted.digest,
        "withheld": shown.withheld.digest,
        "correction": shown.correction,
    }


def write_citations(reg, run, folder):
    folder.mkdir()
    for form in interface.commands()["cite"]["--format"]["choices"]:
        (folder / form).write_text(reg.cli("cite", run, "--format", form).ok.out, encoding="utf-8")


@contextmanager
def running_a_job(reg, run, job):
    """In the background, since it spends seconds importing torch."""
    assert reg.cli("job", run, "--out", job).ok
    command = [sys.executable, "rerun_h100.pyz", "job.json", "--device", "cpu"]
    with subprocess.Popen(command, cwd=job) as runner:
        yield
    assert runner.returncode == 0


def write_packet(reg, folder):
    """Returns the new run's digest."""
    job = folder / "job"
    signing = ["--key", key_in(folder), "--out", folder / "packet.json", "--json"]
    attested = reg.cli("attest", job / "result.json", "--job", job / "job.json", *signing).ok.json
    return attested["runs"][0]["digest"]


def measure_a_candidate(reg, folder):
    """Returns the new run's digest."""
    problem, kernel, work = (folder / name for name in ("problem.py", "mine.py", "work"))
    problem.write_text(f"{PROBLEM}# for a candidate\n")
    kernel.write_text(candidate("return self.linear(x).clamp(min=0)"))
    options = ["--device", "cpu", "--key", key_in(folder), "--work", work, "--license", "MIT"]
    measured = reg.cli("measure", problem, "--candidate", kernel, *options, "--json").ok.json
    (job,) = work.glob("*/job.json")
    job.parent.rename(folder / "candidate-job")
    return measured["runs"][-1]["digest"]


def write_importers_inputs(reg, run, folder):
    problem = "1_Linear_ReLU.py"
    clone = upstream.clone_for(folder / "kernelbench", {"level1": [problem]})
    upstream.write_timings(clone / upstream.TIMING, {problem: upstream.entry()})
    upstream.commit_on(clone, "2026-03-05")

    passed = {"sample_id": 0, "compiled": True, "correctness": True, "metadata": {}}
    results = {"1": [passed | {"runtime_stats": upstream.entry()}], "999": [passed]}
    (folder / "eval_results.json").write_text(json.dumps(results))

    rows = upstream.json_lines(upstream.catalog_rows(reg, run))
    (folder / "catalog.jsonl.zst").write_bytes(zstandard.compress(rows))
