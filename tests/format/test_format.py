"""Digests and schemas, against other people's data and against each other."""

import io
import json
import subprocess
import sys

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from registry.format import manifest, paths, schemas
from registry.format.canonical import canonical, canonical_reference
from registry.format.errors import Invalid
from registry.format.kinds import OWN_KINDS, Kind
from registry.rules.records.ranking import Group, correctness_digest
from tests.support import needs
from tests.support.mutations import JSON_VALUES, damaged_bytes, damaged_json

SAMPLES = [next(needs.TOP.glob("records/benchmark-run/bd/bdcab920*")).read_bytes()] + [
    min((needs.TOP / "records" / kind).rglob("*.json")).read_bytes()
    for kind in (
        "workload-case",
        "operation-spec",
        "implementation-revision",
        "benchmark-protocol",
    )
]


def outcome(read, data):
    try:
        return read(data).digest
    except Invalid as error:
        return sorted({finding.code for finding in error.findings})


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
@pytest.mark.parametrize("serialise", [canonical, canonical_reference])
def test_the_rfc_8785_vectors_pass(name, serialise):
    value = json.loads(needs.data(f"jcs/input/{name}.json").read_bytes())
    assert serialise(value) == needs.data(f"jcs/output/{name}.json").read_bytes()


def test_every_catalog_manifest_passes_and_every_published_digest_and_key_recomputes():
    every, published, keys = {}, set(), 0
    with zstandard.open(needs.catalog(), "rb") as stream:
        for row in (json.loads(line)["row"] for line in io.TextIOWrapper(stream, "utf-8")):
            given = row.get("manifest", {})
            for part in [given] if "kind" in given else given.values():
                found = manifest.read(json.dumps(part).encode())
                every[found.digest] = found
                published |= {found.digest} if found.digest in row.values() else set()
                if found.kind is Kind.RUN:
                    workload = every[found.spec["workloadDigest"]].spec
                    key = Group.of(found.spec).key(
                        workload["operationSpecDigest"], correctness_digest(workload)
                    )
                    keys += key == row["comparisonKey"]
    assert (len(every), len(published), keys) == (19_765, 19_150, 7_857)
    assert {found.kind for found in every.values()} == set(Kind) - set(OWN_KINDS)


@given(st.lists(JSON_VALUES, max_size=3))
def test_both_serialisers_write_the_same_bytes_or_both_refuse(value):
    def written(serialise):
        try:
            return serialise(value)
        except ValueError:
            return None

    assert written(canonical) == written(canonical_reference)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_both_serialisers_spell_every_float_alike(number):
    assert canonical({"n": number}) == canonical_reference({"n": number})


@given(st.sampled_from(SAMPLES).flatmap(lambda data: damaged_json(json.loads(data))))
def test_both_readers_agree_on_damaged_documents(document):
    data = json.dumps(document).encode()
    assert outcome(manifest.read, data) == outcome(manifest.read_reference, data)


@given(st.sampled_from(SAMPLES).flatmap(damaged_bytes))
def test_both_readers_agree_on_damaged_bytes(data):
    assert outcome(manifest.read, data) == outcome(manifest.read_reference, data)


@pytest.mark.parametrize("read", [manifest.read, manifest.read_reference])
@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('"samples": 100', '"samples": 100, "samples": 100', "invalid-json"),
        ('"samples": 100', '"samples": 1e999', "invalid-json"),
        ('"samples": 100', '"samples": NaN', "invalid-json"),
        ('"samples": 100', '"samples": 9007199254740992', "invalid-json"),
        ('"samples": 100', '"samples": true', "schema"),
        ('"samples": 100', '"samples": 100, "extra": 1', "schema"),
        ('"unit": "ns"', '"unit": "ns\\n"', "schema"),
        ('"unit": "ns"', '"unit": "\\ud800"', "invalid-json"),
        ("2026-03-05", "2026-02-30", "schema"),
        ("2026-03-05", "2026-03-0\u0665", "schema"),
        ('"mean": ', '"mean": "11.5 ms", "mad": ', "schema"),
        ("{", "\ufeff{", "invalid-json"),
    ],
)
def test_a_stored_file_is_strict(read, old, new, code):
    assert outcome(read, SAMPLES[0].decode().replace(old, new, 1).encode()) == [code]


def test_a_whole_float_is_the_same_number_and_a_respelled_instant_is_another_record():
    digest = manifest.read(SAMPLES[0]).digest
    assert (
        manifest.read(SAMPLES[0].replace(b'"samples": 100', b'"samples": 100.0')).digest == digest
    )
    assert manifest.read(SAMPLES[0].replace(b"15.000Z", b"15Z")).digest != digest


@pytest.mark.parametrize("shelf", paths.SHELVES)
def test_a_path_names_one_record_and_a_record_one_path(shelf):
    digest = "sha256:ab" + "1" * 62
    path = paths.path_of(shelf, digest)
    assert paths.address_of(path) == (shelf, digest)
    near = [
        path.upper(),
        path + "\n",
        path + ".bak",
        path.replace("/ab/", "/cd/"),
        path.replace("/ab/", "/"),
    ]
    assert [other for other in near if other != path and paths.address_of(other)] == []


def test_the_schemas_are_valid_and_are_what_their_source_builds(tmp_path):
    subprocess.run([sys.executable, needs.TOP / "scripts/build_schemas.py", tmp_path], check=True)
    built = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert built == {path.name: path.read_bytes() for path in schemas.FOLDER.iterdir()}
    for data in built.values():
        Draft202012Validator.check_schema(json.loads(data))
