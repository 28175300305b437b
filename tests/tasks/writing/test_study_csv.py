"""A study from a spreadsheet."""

import pytest

from registry.format.paths import short


@pytest.fixture
def digests(reg):
    entry = reg.entry("a")
    found = {"run": entry["run"], "baseline": entry["baseline"], "workload": reg.parts()[1]}
    return {name: short(record.digest) for name, record in found.items()}


def made(reg, data, *options):
    (file := reg.path.parent / "table.csv").write_bytes(data)
    return reg.cli("study", file, "--title", "Ours", "--json", *options)


def test_a_sheet_gives_one_study_however_it_was_saved(reg, digests):
    plain = "label,run,baseline,group\n=é,{run},{baseline},g\nnone,{workload},,\n".format(**digests)
    digest = made(reg, plain.encode()).ok.json["digest"]
    saved = [
        plain.replace("\n", "\r\n").encode("utf-8-sig"),
        plain.replace(",", "\t").encode("utf-16"),
        ("sep=;\n" + plain.replace(",", ";") + ";;;\n").encode(),
        plain.replace("label,run", '"Label", Run ').encode(),
        reg.cli("report", digest, "--format", "csv").ok.out.encode(),
    ]
    assert {made(reg, data).ok.json["digest"] for data in saved} == {digest}
    chosen = made(reg, plain.encode(), "--samples", 4, "--rule", "the first").ok.json["digest"]
    assert "from up to 4 samples: the first" in reg.cli("report", chosen).ok.out


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("name,run\na,{run}", "lacks a column"),
        ("label,run", "has 0 entries"),
        ("label,run\na,{run}\n\nb,1.23E+11", "line 4: No record"),
        ("label,run\na,{run}\nb,{baseline}", "line 3: 'b' and 'a' are of one workload"),
        ("label,run\na,{run}\na,{workload}", "line 3, column label: Two entries"),
        ("label,run\na, b,{run}", "line 2 has more cells"),
        ("label,run\na,", "line 2: it has no run"),
        ('label,run\n"a,{run}', "Check its quotes"),
        ("label,run\n" + "a" * 201 + ",{run}", "line 2, column label"),
    ],
)
def test_a_slip_is_named_by_its_line_and_nothing_is_stored(reg, digests, rows, said):
    before, refused = reg.files(), made(reg, rows.format(**digests).encode())
    assert refused.code == 1 and "table.csv" in refused.err and said in refused.err
    assert reg.files() == before
