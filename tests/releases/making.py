"""Makes one of each thing that a user stores, in the folder that its argument names.

It is copied into a release's tree and run there, so it uses only public names of `registry`.

registry/        a committed registry with every kind of record, and both kinds of signature
bundle.zip       a run and a candidate of it
job/             job.json, rerun_h100.pyz, and the result.json that this runner wrote on the CPU
candidate-job/   the same three files, as `measure --candidate` leaves them
packet.json      the result in job/, signed for upload
citations/       the run, cited in each format
test.key         a private key, with test.key.pub
recorded.json    the digests of some records, and what the release said of them
"""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import registry
from tests.support.builder import PROBLEM, Registry
from tests.support.measuring import candidate, key_in
from tests.support.sigstore_standin import Sigstore
from tests.support.web import showcase

BASE_URL = "https://registry.example.org"
FORMATS = ("bibtex", "csl-json", "ris", "text")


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
    for form in FORMATS:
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


def record(folder, names):
    reg = Registry(folder / "registry")
    client = registry.create_app(at=reg.path).test_client()
    files = (reg.path / "records").glob("*/??/*")
    permalinks = [f"/sha256/{file.name.partition('.')[0]}" for file in files]
    return {
        "package": str(Path(registry.__file__).resolve()),
        "names": names,
        "shown": {names[part]: reg.show(names[part]) for part in ("run", "candidate")},
        "statuses": {
            link: [client.get(link + end).status_code for end in (".json", "/canonical.json")]
            for link in permalinks
        },
    }


if __name__ == "__main__":
    stored = Path(sys.argv[1])
    (stored / "recorded.json").write_text(json.dumps(record(stored, make(stored))))
