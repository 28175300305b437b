"""This code against the first release, in CPU time, with no reply cache."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import registries
from benchmarks.checking import fsck_of
from benchmarks.measuring import cpu_seconds, registry, row

RELEASE = "e9f3697"
_TOP = Path(__file__).parent.parent
_VIEWS = {
    "a search": ["/search?q=softmax", "/search?q=matmul", "/search?q=eager"],
    "a filtered search": [
        "/search?q=conv&card=h100+pcie&mode=compile",
        "/search?q=relu&mode=eager",
        "/search?family=gemm&dtype=fp32",
    ],
    "a card's page": ["/cards/nvidia-h100-pcie", "/cards/nvidia-h100-80gb-hbm3"],
    "a source's page": ["/sources/kernelbench"],
    "a wanted page": ["/wanted/nvidia-h100-pcie", "/wanted/nvidia-h100-80gb-hbm3"],
}
_QUESTIONS = {
    "`best`, for one operation": ["/best?q=softmax+on+h100", "/best?q=square+matmul+pcie"],
    "`best`, with many to choose from": ["/best?q=conv+h100", "/best?q=matmul+fp32"],
    "`best`, for the nearest size": [
        "/best?q=softmax+h100+batch_size=1000",
        "/best?q=conv+batch_size=1000",
        "/best?q=4096x4095",
    ],
    "`best`, with no answer": [
        "/best?q=softmax+h100&licence=unknown",
        "/best?q=conv+fp32+h100&language=triton",
    ],
    "`best`, when nearly every operation matches": [
        "/best?q=h100",
        "/best?q=eager+fp32",
        "/best?q=batch_size=1000",
    ],
    "A search that nearly every run matches": ["/search?q=torch+fp32"],
    "A search by size and card": ["/search?q=gemm+h100+4096", "/search?q=relu+batch_size=128"],
    "A search by licence and code": ["/search?q=conv&licence=permissive&code=yes"],
    "A search sorted by value or date": [
        "/search?q=conv&sort=value",
        "/search?sort=date",
        "/search?q=relu&language=python&sort=date",
    ],
}
_LISTS = ["/kinds/benchmark-run", "/cards", "/sources", "/wanted", "/wanted/nvidia-h100-pcie"]
# Uses only the public API, so that it runs on either version. Each address is asked for once.
_PROBE = """
import json, sys, time
import registry
app, spent = registry.create_app(at=sys.argv[1]), {}
client = app.test_client()
for template in app.jinja_env.list_templates():
    app.jinja_env.get_template(template)
for address in json.load(sys.stdin):
    began = time.process_time()
    assert client.get(address).status_code == 200, address
    spent[address] = 1000 * (time.process_time() - began)
print(json.dumps(spent))
"""


def first_views(scratch: Path, folder: Path) -> None:
    runs = registries.run_pages(folder, 600)
    warming = [*runs[:300], "/search?q=none", "/kinds/benchmark-run"]
    asked = [*warming, *runs[300:], *(address for some in _VIEWS.values() for address in some)]
    rounds = [
        [milliseconds(code, folder, asked) for code in (_TOP, _unpacked(scratch))] for _ in range(3)
    ]
    for name, addresses in (_VIEWS | {"a run's page": runs[300:]}).items():
        own, theirs = (
            median(sum(map(spent.__getitem__, addresses)) / len(addresses) for spent in side)
            for side in zip(*rounds, strict=True)
        )
        row(f"The first view of {name}", own, RELEASE, theirs, "ms")


def questions(folder: Path) -> None:
    """Against the slowest list page. Each has a new server, so that none pays for another."""
    lists = [*_LISTS, *_VIEWS["a card's page"], *_VIEWS["a source's page"]]
    warming = [*registries.run_pages(folder, 1), "/search?q=none", "/best?q=lenet", "/kinds/note"]
    asked = [*lists, *(address for some in _QUESTIONS.values() for address in some)]
    rounds = [
        {address: milliseconds(_TOP, folder, [*warming, address])[address] for address in asked}
        for _ in range(5)
    ]
    spent = {address: median(one[address] for one in rounds) for address in asked}
    slowest = max(lists, key=spent.__getitem__)
    for name, addresses in _QUESTIONS.items():
        row(name, max(map(spent.__getitem__, addresses)), f"`{slowest}`", spent[slowest], "ms")


def on_one_core(scratch: Path, folder: Path) -> None:
    verify = registry(folder, "verify", "--rev", "HEAD", "--jobs", "1")
    release = _unpacked(scratch)
    rounds = [
        [
            cpu_seconds(fsck_of(folder)),
            cpu_seconds(verify, cwd=_TOP),
            cpu_seconds(verify, cwd=release),
        ]
        for _ in range(3)
    ]
    fsck, own, theirs = map(median, zip(*rounds, strict=True))
    row("`verify --jobs 1`", own, "`git fsck --full`", fsck, "s")
    row(f"The same, at {RELEASE}", theirs, "`git fsck --full`", fsck, "s")
    own, theirs = (_index_build(code, scratch, folder) for code in (_TOP, release))
    row("Index build", own, RELEASE, theirs, "s")


def milliseconds(code: Path, folder: Path, addresses: list[str]) -> dict[str, float]:
    """Of a new server of the code in that folder, for each address in turn."""
    command = [sys.executable, "-c", _PROBE, str(folder)]
    printed = subprocess.check_output(command, cwd=code, input=json.dumps(addresses), text=True)
    return dict(json.loads(printed))


def _index_build(code: Path, scratch: Path, folder: Path) -> float:
    with TemporaryDirectory(dir=scratch) as cache:
        variables = os.environ | {"XDG_CACHE_HOME": cache}
        return cpu_seconds(
            registry(folder, "cite", registries.run_pages(folder, 1)[0]), cwd=code, env=variables
        )


def _unpacked(scratch: Path) -> Path:
    """Python started in it finds its package first."""
    if not (folder := scratch / RELEASE).exists():
        registries.git(scratch, "clone", "--quiet", "--no-checkout", str(_TOP), RELEASE)
        registries.git(folder, "checkout", "--quiet", RELEASE)
    return folder
