"""What the benchmarks are made from."""

from collections import Counter

from benchmarks.registries import build, files_of
from tests.support.builder import Registry
from tests.support.needs import TOP


def test_the_seed_is_kernelbenchs_records_alone():
    files = files_of(TOP)
    kinds = Counter(path.split("/")[1] for path, _ in files)
    assert (kinds["benchmark-run"], kinds["operation-spec"]) == (1000, 250)
    assert (kinds["execution-environment"], kinds["publication"]) == (2, 1)
    assert not any(b"Liger" in data for _, data in files)


def test_a_registry_that_is_built_from_the_seed_and_a_copy_of_it_is_valid(tmp_path):
    built = build(TOP, tmp_path / "built", size=2 * len(files_of(TOP)))
    assert Registry(built).codes("--rev", "HEAD") == []
