"""The static site, and bundles for an archive."""

import zipfile

import pytest

from registry.format.paths import hex_of
from tests.support.builder import MS, Registry
from tests.support.web import client_of, crawl, link, pages_of

BASE = "https://pages.example/lab"


def exported(reg, folder):
    return reg.cli("export", "site", folder, "--base-url", BASE, "--json").ok.json


def broken_links(folder):
    def get(address):
        assert address.startswith("/lab/") and "?" not in address
        file = folder / address.removeprefix("/lab/")
        if file.is_dir():
            return True, (file / "index.html").read_text()
        return file.is_file(), None

    return [address for address, there in crawl(get, "/lab/").items() if not there]


def test_the_export_has_no_broken_link_under_a_prefix_and_agrees_with_the_server(shown, tmp_path):
    exported(shown.reg, tmp_path)
    assert broken_links(tmp_path) == [] and (tmp_path / "404.html").exists()
    site = client_of(shown.reg)
    pages = pages_of(site, shown)
    for name in ("leaderboard", "study", "serving table", "terms"):
        assert (tmp_path / pages[name][1:] / "index.html").exists(), name
    for run in site.get("/api/search").json["runs"]:
        for address in (link(run["digest"], suffix) for suffix in (".json", "/canonical.json")):
            assert (tmp_path / address[1:]).read_bytes() == site.get(address).data
    assert BASE + link(shown.run) in (tmp_path / link(shown.run, "/cite.bib")[1:]).read_text()


def test_a_long_list_is_paged_in_folders(reg, tmp_path):
    for number in range(51):
        reg.run(number + 1)
    reg.commit()
    exported(reg, tmp_path / "site")
    assert list(tmp_path.glob("site/kinds/benchmark-run/after/*/index.html"))
    assert broken_links(tmp_path / "site") == []


def test_an_export_rewrites_only_what_changed_and_removes_what_is_withheld(reg, tmp_path):
    kept, gone, folder = reg.run(), reg.run(2 * MS, card="NVIDIA H200"), tmp_path / "site"
    reg.commit()
    exported(reg, folder)
    assert exported(reg, folder)["written"] == 0
    page = folder / link(kept, "/index.html")[1:]
    before = page.stat().st_mtime_ns
    reg.correct("withhold", gone)
    reg.commit()
    exported(reg, folder)
    assert page.stat().st_mtime_ns == before and broken_links(folder) == []
    assert not any(b"2.00 ms" in file.read_bytes() for file in folder.rglob("*") if file.is_file())
    assert not (folder / link(gone, "/canonical.json")[1:]).exists()


def test_an_export_leaves_a_folder_of_other_files_alone(reg, tmp_path):
    refused = reg.cli("export", "site", tmp_path)
    assert refused.code == 1 and "no export wrote" in refused.err


@pytest.mark.parametrize("name", ["run", "superseded", "retracted", "hostile"])
def test_a_bundle_is_the_same_each_time_and_verifies_as_a_registry(shown, tmp_path, name):
    run, files = getattr(shown, name), [tmp_path / "one.zip", tmp_path / "two.zip"]
    for file, source in zip(files, (shown.reg, shown.reg.clone(tmp_path / "clone")), strict=True):
        assert source.cli("export", "bundle", run.digest, "--out", file).ok
    assert files[0].read_bytes() == files[1].read_bytes()
    zipfile.ZipFile(files[0]).extractall(tmp_path / "excerpt")
    excerpt = Registry(tmp_path / "excerpt")
    assert excerpt.codes() == excerpt.codes("--reference") == []
    whole, part = shown.reg.show(run), excerpt.show(run)
    same = ("evidence", "reproductions", "notes", "corrections", "publications", "commit")
    assert [part[field] for field in same] == [whole[field] for field in same]
    readme = (excerpt.path / "README.txt").read_text()
    assert whole["commit"] in readme and "a copy of the trust policy" in readme


def test_a_bundle_of_one_real_run_leaves_out_the_other_999(real, tmp_path):
    assert real.cli("export", "bundle", "bdcab920", "--out", tmp_path / "one.zip").ok
    zipfile.ZipFile(tmp_path / "one.zip").extractall(tmp_path)
    (run,) = tmp_path.glob("records/benchmark-run/*/*")
    assert run.stem == hex_of(real.show("bdcab920")["digest"]) and Registry(tmp_path).codes() == []


def test_an_export_says_what_it_left_out(reg, tmp_path):
    reg.run()
    assert "not committed yet" in reg.cli("export", "site", tmp_path / "site").ok.err
