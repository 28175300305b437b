"""A folder of kernels: pairing, shards, and the guide from there to a reviewer's report."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import needs
from tests.support.builder import PROBLEM, Registry
from tests.support.measuring import candidate, key_in

RIGHT, WRONG = candidate("return torch.relu(self.linear(x))"), candidate("return x")


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_the_guide_goes_from_a_folder_to_a_checked_pdf_and_a_reviewers_report(reg, tmp_path):
    needs.landlock(), needs.program("pdflatex")
    blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (needs.TOP / "docs/studies.md").read_text())
    reg.write("paper.tex", next(text for kind, text in blocks if kind == "latex").encode())
    script = "".join(text for kind, text in blocks if kind == "sh")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=reg.path,
        env=os.environ | {"PATH": path, "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "missing.py has no kernel" in done.stderr and done.stderr.count("Confined") == 2
    assert "Checked 18 linked numbers" in done.stdout
    study = re.search("Study (sha256:.*)", done.stdout)[1]
    found = Registry(tmp_path / "review").cli("report", study, "--json").ok.json
    statuses = {entry["label"]: entry["status"] for entry in found["results"]}
    assert statuses == {
        "fast": "passed",
        "slow": "passed",
        "wrong": "incorrect_numerical",
        "missing": "no_kernel",
    }
    (reviewer,) = found["reruns"]
    assert (reviewer["observed"]["correct"], reviewer["notRerun"]) == (0.5, [])
    assert reg.cli("add", tmp_path / "reruns.json").ok and reg.codes() == []

    reg.edit("table.tex", "{50.0", "{60.0")
    refused = reg.cli("cite", "--check", reg.path / "table.tex")
    assert refused.code == 1 and "table.tex:6: value altered" in refused.out


def test_the_shards_of_a_job_give_a_study_of_the_best_samples(reg, tmp_path):
    problems = {
        f"level{level}/{n}_P.py": f"{PROBLEM}# {level} {n}"
        for level, n in ((1, 1), (1, 2), (1, 3), (1, 4), (2, 1))
    }
    names = [(1, 0, WRONG), (1, 1, RIGHT), (2, 0, WRONG), (3, 0, ""), (9, 0, RIGHT)]
    kernels = {f"level_1_problem_{n}_sample_{sample}_kernel.py": text for n, sample, text in names}
    folders = written(tmp_path / "problems", problems), written(tmp_path / "kernels", kernels)
    job = tmp_path / "job"
    said = reg.cli(
        "job", folders[0], "--candidates", folders[1], "--study", "T", "--shards", 5, "--out", job
    ).ok
    for unpaired in ("level2", "problem_9", "4_P.py has no kernel"):
        assert unpaired in said.err
    assert "--array=1-3" in (job / "job.sbatch").read_text()
    signing = ["--job", job / "job.json", "--key", key_in(tmp_path), "--json"]
    for shard in (1, 2, 3):
        variables = {
            "SLURM_SUBMIT_DIR": str(job),
            "SLURM_ARRAY_TASK_ID": str(shard),
            "PYTHON": sys.executable,
        }
        subprocess.run(
            ["bash", job / "job.sbatch", "--device", "cpu", "--no-confine"],
            env=os.environ | variables,
            check=True,
        )
        signed = reg.cli("attest", *job.glob("result-*.json"), *signing).ok.json
        assert (signed["pending"], bool(signed["study"])) == (3 - shard, shard == 3)
    found = reg.cli("report", signed["study"], "--json").ok.json
    assert [entry["status"] for entry in found["results"]] == [
        "passed",
        "incorrect_numerical",
        "compile_error",
        "no_kernel",
    ]
    assert (found["selection"]["samples"], list(found["groups"])) == (2, ["level1"])


def test_a_sample_of_a_study_is_drawn_anew_for_each_job_and_brings_baselines(reg, tmp_path):
    study, drawn = reg.study(*(reg.entry(str(n)) for n in range(20))), set()
    for _ in range(4):
        assert reg.cli("job", study.digest, "--sample", 3, "--out", tmp_path / "job").ok
        tasks = json.loads((tmp_path / "job/job.json").read_text())["tasks"]
        assert [task["run"]["mode"] for task in tasks] == ["compile", "eager"] * 3
        drawn.add(frozenset(task["original"] for task in tasks))
    assert len(drawn) > 1


def test_a_folder_that_pairs_with_nothing_or_a_bad_title_is_refused_before_any_work(reg, tmp_path):
    problems = written(tmp_path / "problems", {"a.py": PROBLEM})
    for name, title, said in (("b.py", "T", "No kernel in"), ("a.py", "", "--study")):
        kernels = written(tmp_path / name[0], {name: RIGHT})
        given = ["--candidates", kernels, "--study", title, "--key", key_in(tmp_path)]
        refused = reg.cli("measure", problems, *given)
        assert refused.code == 1 and said in refused.err
