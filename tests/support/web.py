"""The app, and a registry with a page of every type."""

import html
import re
from itertools import product
from types import SimpleNamespace

from registry.format.paths import digest_at, hex_of
from registry.rules.records.modes import COMPILED
from registry.tasks.place import Place
from registry.web.app import create_app
from registry.web.config import Config
from tests.support import benches
from tests.support.builder import MS, PROBLEM, new_key

HOSTILE = '=1+1 <script>alert("x")</script> \\input{/etc/passwd} @octocat \x1b[31m & 100%'


def client_of(registry, **config):
    return create_app(Place.find(registry.path), Config(**config)).test_client()


def link(record, suffix=""):
    return f"/sha256/{hex_of(getattr(record, 'digest', record))}{suffix}"


def text_of(reply):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", reply.text)).split())


def links_in(page):
    found = re.findall(r'<(?:a|link|img|script) [^>]*?(?:href|src)="([^"#]+)', page)
    return [html.unescape(address) for address in found]


def showcase(reg):
    lab = reg.operator("example-lab")
    run = reg.run(
        title="Linear ReLU · PyTorch eager",
        std=MS // 5,
        fields={"sourceNative": {"source": "a-lab"}},
    )
    hostile = reg.run(MS * 2, title=HOSTILE, interface=COMPILED)
    reproduced = reg.rerun(run, (MS + 9000, MS + 20_000, MS + 31_000), by=lab)
    reg.rerun(run, [MS * 3 // 2] * 3)
    reg.rerun(run, card="cpu")
    failed = reg.rerun(hostile, status="incorrect_numerical", by=new_key())
    retracted, superseded, withheld = (
        reg.run(n * MS, source=f"{PROBLEM}# other\n") for n in (3, 4, 5)
    )
    publication = reg.publication(run, upstreamId="01a03f0e-f6ec-7000-8000-000000000001")
    note = reg.note(
        run,
        HOSTILE,
        "issue",
        f"--author={HOSTILE}",
        "--measured",
        "1.1 ms",
        "--link",
        "https://example.org/x",
    )
    study = reg.study(
        {"label": HOSTILE, "group": "level 1", "run": run, "baseline": hostile},
        {"label": "other", "run": superseded, "baseline": retracted},
    )
    paired, serving = reg.paired(lab), reg.serving_run()
    for depth, n in product((1, 2, 3), benches.SIZES[:2]):
        function = benches.at_a_commit(reg, lab, depth, (n * 1000 * (1 + (depth == 2)),) * 3, n=n)
    count = benches.counted(reg, function.spec["workloadDigest"], 10**9, 10**8)
    reg.commit()
    reg.correct("retract", retracted, reason=HOSTILE)
    correction = reg.correct("supersede", superseded, run)
    reg.correct("withhold", withheld)
    reg.commit()
    records = dict(locals())
    blobs = {
        "samples": digest_at(reproduced.samples),
        "attestation": digest_at(reproduced.attestation),
    }
    return SimpleNamespace(**records, **blobs)


def pages_of(client, shown):
    """One address for each type of page."""
    dossier = client.get(link(shown.run, ".json")).json
    workload = shown.run.spec["workloadDigest"]
    return {
        "home": "/",
        "search": "/search?q=linear",
        "best": "/best?q=linear",
        "leaderboards": "/leaderboards",
        "leaderboard": f"/leaderboards/{hex_of(workload)}/nvidia-h100-80gb-hbm3/eager",
        "serving": "/serving",
        "serving table": "/serving/{}/{}".format(
            *(hex_of(shown.serving[part].digest) for part in ("model", "serving workload"))
        ),
        "serving run": link(shown.serving["run"]),
        "terms": "/terms",
        "runs": "/kinds/benchmark-run",
        "operations": "/kinds/operation-spec",
        "run": link(shown.run),
        "rerun": link(shown.reproduced.run),
        "hostile": link(shown.hostile),
        "failed": link(shown.failed.run),
        "superseded": link(shown.superseded),
        "withheld": link(shown.withheld),
        "operation": link(dossier["workload"]["spec"]["operationSpecDigest"]),
        "implementation": link(shown.run.spec["implementationDigest"]),
        "study": link(shown.study),
        "studies": f"/report?study={hex_of(shown.study.digest)}",
        "publication": link(shown.publication),
        "note": link(shown.note),
        "artifact": link(shown.samples),
        "attestation": link(shown.attestation),
        "key": link(shown.lab.signer.key),
        "group": f"/groups/{hex_of(workload)}/{hex_of(dossier['comparisonKey'])}",
        "compare": f"/compare?run={shown.run.digest}&run={shown.hostile.digest}",
        "cards": "/cards",
        "card": "/cards/nvidia-h100-80gb-hbm3",
        "roofline": "/cards/nvidia-h100-80gb-hbm3/roofline",
        "history": "/history/mylib.ops/softmax",
        "sizes": link(
            client.get(link(shown.function, ".json")).json["workload"]["spec"][
                "operationSpecDigest"
            ]
        ),
        "count": link(shown.count),
        "source": "/sources/a-lab",
        "signers": "/signers",
        "signer": f"/signers/{hex_of(shown.lab.signer.id)}",
        "wanted": "/wanted/nvidia-h100-80gb-hbm3",
        "submit": "/submit",
        "api": "/api",
        "missing": "/sha256/" + "0" * 64,
    }


def crawl(get, start="/"):
    """The status of all that links lead to. `get` gives a status and, for a page, its text."""
    found, pending = {}, [start]
    while pending:
        if (address := pending.pop()) not in found:
            found[address], page = get(address)
            pending += [one for one in links_in(page or "") if one.startswith("/")]
    return found
