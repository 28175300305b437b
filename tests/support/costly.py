"""Submissions that are within the server's size limits, and cost as much as they can."""

import json
from pathlib import Path

from registry.format.kinds import Kind
from registry.format.saved.packet import pack
from registry.rules.kinds.naming import named
from tests.support.builder import MS, Registry, new_key
from tests.support.sigstore_standin import Sigstore


def submissions(folder: Path) -> tuple[Path, dict[str, bytes]]:
    """A registry's path, and bodies to post to it by name."""
    reg = Registry.create(folder / "registry")
    runs = [reg.run(MS + number) for number in range(1000)]
    large = reg.measured(reg.parts(), [[7] * 100_000] * 40, job := runs[0].digest)
    originals = [reg.run(card=f"NVIDIA H100 Model{number}") for number in range(160)]

    def packet(change):
        reg.git("clean", "-qdf")
        before = reg.files()
        change()
        return pack({path: data for path, data in reg.files().items() if path not in before})

    def signed_often(run, times):
        for _ in range(times):
            reg.attest(new_key(), run, job)

    def notes():
        spec = {"type": "issue", "createdAt": "2026-01-01T00:00:00Z"}
        spec["subjects"] = [run.digest for run in runs]
        reg.put(*(named(Kind.NOTE, spec | {"text": str(number)}) for number in range(35)))

    with Sigstore(folder) as sigstore:
        reg.trust_root(sigstore)
        reg.commit()
        signer = sigstore.signer()
        bodies = {
            "one large samples file, signed 240 times": packet(
                lambda: signed_often(reg.measured(reg.parts(), [[9] * 100_000] * 14, job), 240)
            ),
            "250 signatures on a stored 8 MB samples file": packet(
                lambda: signed_often(large, 250)
            ),
            "35 notes, each on 1,000 runs": packet(notes),
            "a 1 MiB YAML list": b"- {a: 1}\n" * 116_000,
            "4 MiB of empty objects": json.dumps([{"kind": 1}] * 300_000).encode(),
            "40 honest keyless reruns": packet(
                lambda: [reg.rerun(r, by=signer) for r in originals[:40]]
            ),
            "120 honest keyless reruns": packet(
                lambda: [reg.rerun(r, by=signer) for r in originals[40:]]
            ),
        }
    reg.git("clean", "-qdf")
    return reg.path, bodies
