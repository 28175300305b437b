"""Made-up timings of a library's function, and made-up counts."""

from registry.format.canonical import digest_of
from registry.rules.evidence import work
from registry.rules.records.functions import INTERFACE, LibraryFunction, Revision
from registry.rules.records.modes import EAGER
from registry.rules.records.source_files import SourceFile
from registry.rules.sources import bench
from registry.rules.sources.kernelbench import manifests as kernelbench
from registry.rules.sources.kernelbench.problems import Arguments, Input
from registry.runner.contract.rules import Rules
from tests.support.builder import MS

SIZES = (256, 1024, 4096)


def commit_at(depth):
    return digest_of(b"%d" % depth)[7:47]


def counted(reg, workload, flops, size, rules=Rules(), **more):  # noqa: B008
    reply = {"flops": flops, "bytes": size, "cudnnFlops": 0, "dtype": "fp32"} | more
    return reg.put(work.record(getattr(workload, "digest", workload), reply, rules))


def at_a_commit(
    reg, by, depth, means=(MS, MS, MS), slow=2 * MS, *, n=256, code=None, dirty=False, **setting
):
    """A signed run of mylib.ops:softmax, with the baseline that was timed beside it."""
    problem = SourceFile("softmax.py", b"# a bench file")
    sizes = {
        size: Arguments((Input("input_1", (size, 64), (size, 64), "fp32"),), {"n": size}, {}, True)
        for size in SIZES
    }
    operation = reg.put(bench.operation(problem, list(sizes.values())))
    workload = reg.put(kernelbench.workload(operation.digest, sizes[n]))
    revision = Revision(commit_at(depth), "20260901000000", depth, dirty)
    function = LibraryFunction("mylib.ops", "softmax", revision)
    kernel = SourceFile(function.name, code or b"# %d" % depth, function=function)
    own = reg.put(bench.implementation(operation.digest, EAGER, problem))
    mine = reg.put(bench.implementation(operation.digest, INTERFACE, kernel))
    job = digest_of(repr((by.signer, depth, means, n, dirty, setting)).encode())
    baseline = reg.measured([own, workload], [[slow] * 100] * 3, job, **setting)
    conditions = {"baselineTotalNs": slow * 100, "peakBytes": n * 256}
    run = reg.measured(
        [mine, workload], [[mean] * 100 for mean in means], job, conditions, **setting
    )
    reg.attest(by, baseline, job)
    reg.attest(by, run, job, None, baseline.digest)
    return run
