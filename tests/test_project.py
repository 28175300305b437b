"""The package as it is installed, its workflows, and its documents."""

import ast
import os
import re
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from hashlib import sha256

import pytest
import requests

from registry.format.findings import Code
from registry.tasks.writing.init import github_files
from tests.support import needs
from tests.support.builder import git
from tests.support.loopback import served
from tests.support.needs import TOP
from tests.support.web import link

DOCUMENTS = [*sorted(TOP.glob("*.md")), *sorted(TOP.glob("docs/*.md"))]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_works_when_installed_outside_the_checkout(reg, tmp_path, way):
    """The build and the dependencies come from this environment, so no network is needed."""
    source = tmp_path / "source"
    skipped = shutil.ignore_patterns(".*", "__pycache__", "benchmark-run", "tests")
    shutil.copytree(TOP, source, ignore=skipped)
    if way == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", source)
        (wanted,) = source.glob("dist/*.whl")
        assert not any(
            name.startswith("records/") or "benchmark-protocol/" in name
            for name in zipfile.ZipFile(wanted).namelist()
        )
    else:
        for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "All of it"]):
            git(source, *arguments)
        wanted = f"git+{source.as_uri()}"
    venv.create(prefix := tmp_path / "venv")
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    python, offline = prefix / "bin/python", ["--no-index", "--no-deps", "--no-build-isolation"]
    call(python, "-m", "pip", "install", "--ignore-installed", *offline, wanted, cwd=tmp_path)
    shutil.rmtree(source)
    assert str(packages) in call(python, "-c", "import registry; print(registry)", cwd=tmp_path)

    run, mine, registry = reg.run(), tmp_path / "mine", prefix / "bin/registry"
    call(registry, "init", mine, "--github", "kernel-registry")
    call(registry, "add", *reg.path.glob("records/*/??/*.json"), cwd=mine)
    git(mine, "add", "-A")
    git(mine, "commit", "-qm", "Add a run")
    assert call(registry, "verify", cwd=mine).startswith("valid")
    assert run.digest in call(registry, "cite", run.digest, cwd=mine)
    with served([registry, "serve"], cwd=mine) as url:
        for address in (link(run), "/static/site.css", "/rerun_h100.pyz"):
            assert requests.get(url + address).status_code == 200
        identity = requests.get(url + link(run, "/canonical.json")).content
    assert link(sha256(identity).hexdigest()) == link(run)


def test_server_py_gives_any_wsgi_server_the_app(reg):
    script = "import server; print(server.app.test_client().get('/healthz').json['status'])"
    variables = os.environ | {"REGISTRY_DIR": str(reg.path)}
    assert call(sys.executable, "-c", script, cwd=TOP, env=variables) == "ok\n"


def test_the_runner_imports_only_the_standard_library_and_torch():
    imported = set()
    for file in TOP.glob("registry/runner/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 10))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {getattr(node, "module", None) or name.name for name in node.names}
    others = {name.partition(".")[0] for name in imported if not name.startswith("registry.runner")}
    assert others - sys.stdlib_module_names == {"torch"}


def test_the_projects_own_gate_is_what_init_writes_and_passes_both_linters():
    for path, data in github_files(".").items():
        assert path.endswith("CODEOWNERS") or (TOP / path).read_bytes() == data
    workflows = sorted(TOP.glob(".github/workflows/*"))
    call(
        needs.program("actionlint"), "-config-file", ".github/actionlint.yaml", *workflows, cwd=TOP
    )
    call(needs.program("zizmor"), "--offline", *workflows)


def test_the_guide_goes_from_a_kernel_to_a_submission(reg):
    blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (TOP / "docs/your-kernel.md").read_text())
    for code in (text for language, text in blocks if language == "python"):
        reg.write(re.match(r"# (\S+)", code)[1], code.encode())
    script = "".join(text for language, text in blocks if language == "sh")
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"  # noqa: PTH120
    variables = os.environ | {"PATH": path, "HOME": str(reg.path.parent)}
    said = call("bash", "-ec", script, cwd=reg.path, env=variables)
    assert "speed-up" in said
    branch = re.findall("submissions/[0-9a-f]+", said)[-1]
    assert set(reg.codes("--base", "main", "--rev", branch)) == {"review-code"}


@pytest.mark.parametrize("document", DOCUMENTS, ids=lambda path: path.name)
def test_a_documents_links_lead_somewhere(document):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", document.read_text()):
        file = document.parent / target if target else document
        assert file.exists(), target
        if anchor:
            headings = re.findall("(?m)^#+ (.*)", file.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_finding_code_is_documented():
    text = (TOP / "docs/verifying.md").read_text()
    assert [code for code in Code if f"`{code}`" not in text] == []


def test_the_numbers_that_the_readme_links_are_the_records(real):
    assert real.cli("cite", "--check", TOP / "README.md", "--json").ok.json["numbersChecked"] == 2


def test_the_glossary_is_the_sites(tmp_path):
    call(sys.executable, TOP / "scripts/build_glossary.py", tmp_path / "built.md")
    assert (tmp_path / "built.md").read_bytes() == (TOP / "docs/glossary.md").read_bytes()
