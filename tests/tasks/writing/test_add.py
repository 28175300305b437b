"""init, digest and add."""

import io
import json

import pytest
from ruamel.yaml import YAML

import registry
from tests.support import needs
from tests.support.builder import Registry, cli, edited, git

PAGES = ["conv3d-full-page", "gemm-batchnorm", "instancenorm", "lenet5", "symmetric-matmul"]
PROTOCOL = """\
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkProtocol
metadata: {name: mine}
spec:
  harness: {name: Mine}
  measurement: {timer: cuda_events, primaryStatistic: mean, warmupDuration: 0.769 ms}
"""


def as_yaml(*documents):
    text = io.StringIO()
    YAML(typ="safe").dump_all(documents, text)
    return text.getvalue()


@pytest.fixture
def page(reg, tmp_path):
    """A run page for `reg`, which has all but the run."""
    run = reg.run(title="Crème brûlée")
    reg.remove(run.path)
    parts = reg.parts()
    return run, {
        "run": run.to_json(),
        "protocol": parts[2].to_json(),
        "environment": parts[3].to_json(),
    }


def pretty(document):
    return json.dumps(document, indent=2, ensure_ascii=False)


SAVED = {
    "json": lambda page: pretty(page).encode(),
    "bom": lambda page: pretty(page).encode("utf-8-sig"),
    "utf-16": lambda page: pretty(page).encode("utf-16"),
    "crlf": lambda page: pretty(page).replace("\n", "\r\n").encode(),
    "title line": lambda page: f"My run: the best\n{pretty(page)}".encode(),
    "whole page": lambda page: f"Title\nx [1, 2]\n{pretty(page)}Cite this\nJSON".encode(),
    "markdown": lambda page: f"See:\n\n```json\n{pretty(page)}\n```\nThanks".encode(),
    "list": lambda page: pretty(list(page.values())).encode(),
    "json lines": lambda page: "\n".join(map(json.dumps, page.values())).encode(),
    "yaml": lambda page: as_yaml(page).encode(),
    "yaml documents": lambda page: as_yaml(*page.values()).encode(),
    "unquoted timestamp": lambda page: (
        as_yaml(page).replace("'2026", "2026").replace("Z'", "Z").encode()
    ),
    "submission": lambda page: as_yaml({"projects": [], "runs": [page]}).encode(),
}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_no_mark_is_refused_with_its_cause(reg, page, encoding):
    refused = reg.cli("add", "-", stdin=pretty(page[1]).encode(encoding))
    assert refused.code == 1 and "UTF-16 with no byte order mark" in refused.err


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_stores_the_same_bytes(reg, page, save):
    run, document = page
    assert reg.cli("add", "-", "--json", stdin=save(document)).ok.json["added"] == [run.digest]
    assert (reg.path / run.path).read_bytes() == run.stored_bytes()


def test_durations_and_sets_are_normalised_before_hashing(reg):
    plain = cli("digest", "-", stdin=PROTOCOL.replace("0.769 ms", "769000").encode()).ok.out
    assert plain.startswith("sha256:")
    assert cli("digest", "-", stdin=PROTOCOL.encode()).ok.out == plain
    refused = cli("digest", "-", stdin=PROTOCOL.replace("0.769 ms", "0.5 ns").encode())
    assert (refused.code, "fraction of a nanosecond" in refused.err) == (1, True)

    code = reg.parts()[0].to_json()
    digests = set()
    for dtypes in (["fp32", "bf16", "fp32"], ["bf16", "fp32"]):
        code["spec"]["support"]["dtypes"] = dtypes
        digests.add(registry.digest(code))
    assert len(digests) == 1


def test_adding_again_changes_nothing_and_keeps_the_stored_metadata(reg):
    run = reg.run(title="First")
    before = reg.files()
    again = reg.cli("add", "-", stdin=edited(run, title="Second").stored_bytes()).ok
    assert "already present" in again.out and "metadata is kept" in again.out
    assert reg.files() == before


def test_one_missing_reference_stores_nothing_and_is_named_with_its_kind(reg, page, tmp_path):
    run, _ = page
    (tmp_path / "good.yaml").write_text(PROTOCOL)
    (tmp_path / "bad.json").write_bytes(
        edited(run, protocolDigest="sha256:" + "0" * 64).stored_bytes()
    )
    before = reg.files()
    outcome = reg.cli("add", tmp_path / "good.yaml", tmp_path / "bad.json")
    assert outcome.code == 1
    assert "bad.json" in outcome.err and f"BenchmarkProtocol sha256:{'0' * 64}" in outcome.err
    assert reg.files() == before


def test_a_damaged_stored_copy_does_not_pass_for_the_record(reg):
    run = reg.run()
    reg.write(run.path, b"{")
    outcome = reg.cli("add", "-", stdin=run.stored_bytes())
    assert (outcome.code, run.path in outcome.err) == (1, True)


BOMB = "a: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (json.dumps({"kind": "Note", "spec": "x" * (5 << 20)}), "1 MiB"),
        (json.dumps({"kind": "Note", "spec": "x" * (1 << 20)}), "1 MiB"),
        ("kind: " + "x" * (2 << 20), "1 MiB"),
        ('{"spec": ' + "[" * 33 + "]" * 33 + "}", "32 levels"),
        ('{"spec": ' + "[" * 100_000, "32 levels"),
        ("spec: " + "[" * 100_000, "32 levels"),
        (BOMB, "aliases expand"),
        (PROTOCOL + "kind: Note\n", "line 7: duplicate key"),
        (PROTOCOL.replace("Mine", "!!python/object:os.system x"), "line 5: the tag"),
        (PROTOCOL.replace("harness", "harnes"), 'Did you mean "harness"?'),
        ('{"kind": "Note",\n "spec": {,}}', "Line 2, column 11"),
        ("", "holds no manifest"),
    ],
    ids=range(12),
)
def test_bad_input_is_refused_with_its_cause(text, reason):
    outcome = cli("digest", "-", stdin=text.encode())
    assert (outcome.code, outcome.out) == (1, "")
    assert reason in outcome.err and "stdin" in outcome.err


@pytest.mark.parametrize("name", PAGES)
def test_each_real_run_page_is_already_present(real, name):
    expected = json.loads(needs.data("run-pages/expected.json").read_text())[f"{name}.txt"]
    outcome = real.cli("add", needs.data(f"run-pages/{name}.txt")).ok
    assert outcome.out.count("already present") == 3 and expected["run"] in outcome.out


def test_init_in_an_existing_repository_keeps_its_files_and_commits_nothing(tmp_path):
    git(tmp_path, "init", "-q")
    (tmp_path / ".gitattributes").write_text("*.png binary")
    head = Registry(tmp_path).commit()
    reg = Registry.create(tmp_path, "--name", "Ours", "--base-url", "https://example.org/k")
    assert (tmp_path / ".gitattributes").read_text() == "*.png binary\nrecords/** -text\n"
    assert (reg.git("rev-parse", "HEAD"), reg.codes()) == (head, [])
    before = reg.files()
    assert "already" in cli("init", tmp_path, "--name", "Other").ok.out
    assert reg.files() == before


def test_a_key_is_committed_even_where_pem_files_are_ignored_everywhere(reg, tmp_path):
    (tmp_path / "ignore").write_text("*.pem\nartifacts/\nkeys/\n")
    reg.git("config", "core.excludesFile", tmp_path / "ignore")
    reg.rerun(reg.run())
    assert reg.codes("--rev", reg.commit()) == []


def test_the_public_functions_do_what_the_commands_do(reg, page):
    run, document = page
    assert registry.add([document], at=reg.path)["added"] == [run.digest]
    assert registry.verify(at=reg.path)["status"] == "valid"
    assert registry.show(run.digest[7:15], at=reg.path) == reg.show(run)
    assert (
        registry.cite(run.digest, at=reg.path, format="ris")
        == reg.cli("cite", run.digest, "--format", "ris").out
    )
    assert registry.create_app(at=reg.path).test_client().get("/healthz").json["status"] == "ok"
    with pytest.raises(registry.BadInput):
        registry.show("0" * 8, at=reg.path)
    with pytest.raises(registry.CannotRun):
        registry.verify(at=reg.path, rev="nowhere")


def test_init_says_when_its_options_change_nothing(reg):
    assert "changed nothing" in reg.cli("init", "--name", "New").ok.err


def test_a_repeated_note_is_one_note(reg, run):
    assert reg.note(run) == reg.note(run) != reg.note(run, "Another.")
