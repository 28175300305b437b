"""What the benchmarks are made from."""

from collections import Counter

from benchmarks.registries import files_of
from tests.support.needs import TOP


def test_the_seed_is_kernelbenchs_records_alone():
    files = files_of(TOP)
    kinds = Counter(path.split("/")[1] for path, _ in files)
    assert (kinds["benchmark-run"], kinds["operation-spec"]) == (1000, 250)
    assert (kinds["execution-environment"], kinds["publication"]) == (2, 1)
    assert not any(b"Liger" in data for _, data in files)
