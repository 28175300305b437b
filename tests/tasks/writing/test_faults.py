"""What happens to real repositories and machines. Nothing is lost, and nothing is half written."""

import errno
import json
import os
import resource
import signal
import subprocess
from itertools import count

import pytest

from registry.adapters import files
from registry.format import manifest
from tests.support import killing, needs
from tests.support.builder import MS, PROBLEM, Registry
from tests.support.loopback import served
from tests.support.measuring import key_in, measure
from tests.support.upstream import catalog_rows, json_lines
from tests.support.web import client_of, link


def manifests_of(reg, file):
    found = (manifest.read(path.read_bytes()) for path in reg.path.glob("records/*/??/*.json"))
    file.write_text(json.dumps([one.to_json() for one in found]))
    return file


@pytest.fixture(scope="module")
def writers(_empty, tmp_path_factory):
    """The arguments of each command that stores records."""
    folder = tmp_path_factory.mktemp("writers")
    source, measured = _empty.copy(folder / "source"), _empty.copy(folder / "measured")
    (folder / "catalog.jsonl").write_bytes(json_lines(catalog_rows(source, source.run())))
    measure(measured, PROBLEM)
    (work,) = folder.glob("work/*/")
    signing = ["--job", work / "job.json", "--key", key_in(folder)]
    return {
        "add": ["add", manifests_of(source, folder / "manifests.json")],
        "import": ["import", "kernelindex", folder / "catalog.jsonl"],
        "attest": ["attest", work / "result.json", *signing],
    }


@pytest.mark.parametrize("name", ["add", "import", "attest"])
def test_killed_at_any_step_it_leaves_a_valid_registry_and_a_repeat_completes(
    reg, writers, name, tmp_path
):
    results = []
    for step in count(1):
        copy = reg.copy(tmp_path / str(step))
        if killing.stopped_at(step, "-C", copy.path, *writers[name]) is None:
            break
        assert copy.codes() == [] and copy.cli(*writers[name]).ok
        results.append(copy.files().keys())
    assert step > 10 and all(result == copy.files().keys() for result in results)


@pytest.mark.parametrize("step", [2, 9])
def test_ctrl_c_stores_nothing_and_says_so(reg, writers, step):
    before = reg.files()
    said = killing.stopped_at(step, "-C", reg.path, *writers["add"], stop=signal.SIGINT)
    assert said.startswith("Interrupted.") and reg.files() == before


@pytest.mark.parametrize("name", ["add", "import", "attest"])
def test_a_full_disk_stores_nothing_and_says_so(reg, writers, name, monkeypatch):
    before, room, write = reg.files(), iter(range(3)), files.write_new

    def nearly_full(path, data, **options):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        write(path, data, **options)

    with monkeypatch.context() as patch:
        patch.setattr(files, "write_new", nearly_full)
        refused = reg.cli(*writers[name])
    assert refused.code == 2 and "No space left" in refused.err and reg.files() == before
    assert reg.cli(*writers[name]).ok


def test_a_write_that_the_system_cuts_short_leaves_no_part_of_a_file(reg, run, writers, tmp_path):
    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    before = reg.files()
    bundle = ["export", "bundle", run.digest, "--out", reg.path / "a.zip"]
    for arguments in (writers["attest"], ["show", run.digest], bundle):
        done = subprocess.run(reg.command(*arguments), preexec_fn=limited, capture_output=True)
        assert done.returncode == 2 and done.stderr.startswith(b"error: "), done.stderr
    assert reg.files() == before and reg.show(run)["rank"] == 1


def test_writers_at_once_each_store_all_of_theirs(reg, tmp_path):
    commands = []
    for number in range(1, 5):
        source = reg.copy(tmp_path / str(number))
        source.run(number * MS)
        commands.append(reg.command("add", manifests_of(source, tmp_path / f"{number}.json")))
    assert [writer.wait() for writer in list(map(subprocess.Popen, commands))] == [0] * 4
    assert reg.cli("search", "--json").ok.json["total"] == 4 and reg.codes() == []


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize("indexed", [False, True])
def test_a_corrupt_object_is_named_and_never_passes_for_an_absent_record(reg, run, depth, indexed):
    assert not indexed or reg.show(run)
    (file,) = reg.path.glob("records/workload-case/*/*")
    path = str(file.relative_to(reg.path)).rsplit("/", depth)[0]
    name = reg.git("rev-parse", f"HEAD:{path}")
    sound = (reg.path / (stored := f".git/objects/{name[:2]}/{name[2:]}")).read_bytes()
    reg.remove(stored)
    reg.write(stored, b"x\x01 not what Git wrote")
    for options in ([], ["--reference"]):
        (finding,) = reg.cli("verify", "--rev", "HEAD", "--json", *options).json["findings"]
        assert (finding["code"], finding["path"]) == ("unreadable", path)
    shown = reg.cli("show", run.digest)
    assert shown.code and "git fsck" in shown.err
    reg.write(stored, sound)
    assert reg.show(run)["rank"] == 1


def test_a_shallow_clone_verifies_and_says_what_needs_history(reg, run, tmp_path):
    first = reg.git("rev-parse", "HEAD~")
    clone = reg.clone(tmp_path / "clone", "--depth=1")
    assert clone.codes("--rev", "HEAD") == [] and clone.show(run)["rank"] == 1
    assert client_of(clone).get("/feed.atom").status_code == 200
    refused = clone.cli("verify", "--since", first)
    assert refused.code == 2 and "--unshallow" in refused.err


def test_a_partial_clone_works_with_what_it_has_and_says_what_it_lacks(reg, run, tmp_path):
    reg.git("config", "uploadpack.allowFilter", "true")
    whole = reg.clone(tmp_path / "whole", "--filter=blob:none")
    assert whole.codes() == whole.codes("--rev", "HEAD") == [] and whole.show(run)["rank"] == 1
    refused = reg.clone(tmp_path / "bare", "--filter=blob:none", "--bare").cli("verify")
    assert refused.code == 2 and "partial clone" in refused.err


@pytest.mark.parametrize("way", ["linked", "autocrlf", "accents"])
def test_an_unusual_checkout_does_the_whole_job(reg, run, tmp_path, way):
    reg.rerun(run)
    reg.commit()
    if way == "linked":
        reg.git("worktree", "add", "-q", "-b", "work", tmp_path / "linked")
        other = Registry(tmp_path / "linked")
    elif way == "autocrlf":
        other = reg.clone(tmp_path / "clone", "-c", "core.autocrlf=true")
    else:
        other = reg.clone(tmp_path / "mes données #1 100%?")
    assert other.codes() == other.codes("--rev", "HEAD", "--reference") == []
    other.note(run)
    assert other.show(run)["notes"] and other.codes("--base", "main") == []
    assert other.cli("submit").ok and client_of(other).get(link(run)).status_code == 200


def test_a_repository_with_no_commit_answers_from_its_files(reg):
    run = reg.run()
    reg.git("update-ref", "-d", "HEAD")
    assert reg.codes() == [] and reg.show(run)["commit"] is None
    for arguments in (["verify", "--rev", "HEAD"], ["serve"], ["submit"]):
        refused = reg.cli(*arguments)
        assert refused.code == 2 and "no commit yet" in refused.err


def test_a_read_only_checkout_and_home_can_be_read_and_served(reg, run, writers, tmp_path):
    (home := tmp_path / "home").mkdir()
    subprocess.run(["chmod", "-R", "a-w", reg.path, home], check=True)
    # Root ignores modes until it gives that right up.
    plain = [needs.program("setpriv"), "--bounding-set=-all"] if os.getuid() == 0 else []
    variables = {k: v for k, v in os.environ.items() if "XDG" not in k} | {"HOME": str(home)}

    def attempt(*arguments):
        command = [*plain, *reg.command(*arguments)]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    try:
        assert attempt("verify").returncode == 0 and "1.00 ms" in attempt("cite", run.digest).stdout
        refused = attempt(*writers["add"])
        assert refused.returncode == 2 and "Permission denied" in refused.stderr
        with served([*plain, *reg.command("serve")], env=variables) as url:
            assert url.startswith("http://127.0.0.1")
    finally:
        subprocess.run(["chmod", "-R", "u+w", reg.path, home], check=True)


def test_a_newer_format_is_left_alone_by_every_command(reg, run, writers):
    reg.edit("records/registry.json", '"format": 1', '"format": 2')
    reg.commit()
    before = reg.files()
    reading = [["verify"], ["show", run.digest], ["serve"], ["submit"], ["init"], ["trust", "list"]]
    for arguments in [*reading, *writers.values()]:
        refused = reg.cli(*arguments)
        assert refused.code == 2 and "Upgrade" in refused.err
    assert reg.files() == before


def test_a_closed_pipe_ends_it_quietly(reg, run):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(reg.command("show", run.digest), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
