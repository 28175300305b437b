"""The static tables that a new kind, convention or importer adds a row to."""

import json

import pytest

from registry.adapters.index.rows import ROWS
from registry.format import manifest
from registry.format.kinds import Kind
from registry.format.paths import SHELVES
from registry.rules.kinds import table as kind_rules
from registry.rules.kinds.naming import named
from registry.runner import conventions as runner_conventions
from registry.runner.contract import job
from registry.tasks import conventions
from registry.tasks.importing.items import ImportedRun
from registry.tasks.importing.kernelindex import catalog
from registry.tasks.reading.record import kinds as kind_reading
from registry.web.routes.record_pages import PAGES
from tests.support import needs


@pytest.mark.parametrize("table", [kind_rules.KINDS, ROWS, kind_reading.KINDS])
def test_no_kind_is_missing_from_a_layers_table(table):
    assert list(table) == list(Kind)


def test_every_shelf_has_a_page():
    assert PAGES.keys() == set(SHELVES)


def test_a_record_of_any_kind_can_be_named_from_its_spec_alone(shown):
    stored = [
        manifest.read(file.read_bytes())
        for file in shown.reg.path.glob("records/*/??/*[0-9a-f].json")
        if "attestations" not in file.parts
    ]
    for item in catalog(needs.catalog()):
        stored += [item.run, *item.parts] if isinstance(item, ImportedRun) else [item]
    examples = {found.kind: found for found in stored if isinstance(found, manifest.Manifest)}
    assert examples.keys() == set(Kind)
    for kind, example in examples.items():
        assert named(kind, example.spec).digest == example.digest


def test_the_registry_and_the_runner_know_the_same_conventions():
    assert conventions.CONVENTIONS.keys() == runner_conventions.CONVENTIONS.keys()


def test_a_task_with_no_convention_is_kernelbenchs_and_an_unknown_one_is_refused(
    reg, run, tmp_path
):
    assert reg.cli("job", run.digest, "--out", tmp_path).ok
    document = json.loads((tmp_path / "job.json").read_text())
    assert document["tasks"][0].pop("convention") == "kernelbench"
    assert (
        job.parse(document, "job.json", conventions.CONVENTIONS).tasks[0].convention
        == "kernelbench"
    )
    document["tasks"][0]["convention"] = "other"
    with pytest.raises(job.RunnerError, match="does not know the problem convention 'other'"):
        job.parse(document, "job.json", conventions.CONVENTIONS)
