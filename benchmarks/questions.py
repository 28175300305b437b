"""What a first answer costs a new server, in CPU time, with no reply cache."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks import registries
from benchmarks.measuring import row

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
# Each address is asked for once.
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


def against_lists(folder: Path) -> None:
    """Against the slowest list page. Each has a new server, so that none pays for another."""
    lists = [
        *_LISTS,
        "/cards/nvidia-h100-pcie",
        "/cards/nvidia-h100-80gb-hbm3",
        "/sources/kernelbench",
    ]
    warming = [*registries.run_pages(folder, 1), "/search?q=none", "/best?q=lenet", "/kinds/note"]
    asked = [*lists, *(address for some in _QUESTIONS.values() for address in some)]
    rounds = [
        {address: milliseconds(folder, [*warming, address])[address] for address in asked}
        for _ in range(5)
    ]
    spent = {address: median(one[address] for one in rounds) for address in asked}
    slowest = max(lists, key=spent.__getitem__)
    for name, addresses in _QUESTIONS.items():
        row(name, max(map(spent.__getitem__, addresses)), f"`{slowest}`", spent[slowest], "ms")


def milliseconds(folder: Path, addresses: list[str]) -> dict[str, float]:
    """Of a new server of that registry, for each address in turn."""
    command = [sys.executable, "-c", _PROBE, str(folder)]
    printed = subprocess.check_output(command, input=json.dumps(addresses), text=True)
    return dict(json.loads(printed))
