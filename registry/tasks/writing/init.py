"""Starts a registry. Nothing that exists is overwritten."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from registry.adapters import files
from registry.adapters.git import write as git_write
from registry.adapters.git.repository import Repository
from registry.format import paths
from registry.format.errors import BadInput, CannotRun, Invalid
from registry.format.settings import Settings
from registry.format.text import markdown_code
from registry.rules.citing.archives import (
    CITATION_FILE,
    LICENCES_FILE,
    citation_file,
    licences_file,
)
from registry.rules.records.trust import Policy

PUBLIC_ROOT = f"{paths.ROOTS}/sigstore.json"
_LINES = {
    ".gitattributes": ["records/** -text"],
    # Many people ignore *.pem, keys/ or artifacts/ everywhere, which would drop records unseen.
    ".gitignore": ["!/records/*/", "!/records/keys/*.pem"],
}
_README = """\
# {name}

This is a registry of GPU kernel timings. Each file under `records/` is named by its SHA-256.
With kernel-registry installed, these work offline, in a clone or in an archive with no Git history:

```sh
registry verify                  # every digest, reference and signature
registry search WORDS            # finds runs and studies
registry report STUDY            # a study's metrics
registry cite --check paper.pdf  # each number in a paper that links to a record here
```

[LICENSES.md](LICENSES.md) has its terms, and [CITATION.cff](CITATION.cff) says how to cite it.
"""
_WORKFLOWS = ("pull-request.yml", "main.yml", "rerun.yml", "pages.yml")
_BESIDE = ("CODEOWNERS", "pull_request_template.md", "actionlint.yaml")


@dataclass(frozen=True)
class Started:
    written: list[str]
    committed: bool


def init(
    folder: Path, settings: Settings, verifier: str | None = None, authors: Sequence[str] = ()
) -> Started:
    """`verifier` is the pip requirement that the GitHub workflows install; None writes none."""
    try:
        Settings.read(settings.stored_bytes())
    except Invalid as error:
        raise error.at("The options") from error
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. Give a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if existing := (folder / paths.SETTINGS).exists():
        Settings.read(files.read(folder / paths.SETTINGS))
    repository = Repository.at(folder) or git_write.create(folder)
    if repository.is_bare:
        raise CannotRun(f"{folder} is a bare repository. Start the registry in a clone, and push.")

    wanted = github_files(verifier) if verifier else {}
    if not existing:
        from registry.adapters.signing import keyless

        wanted |= {PUBLIC_ROOT: keyless.shipped_root(), paths.POLICY: Policy().stored_bytes()}
        wanted[CITATION_FILE] = citation_file(settings.name, authors or [settings.name])
        wanted[LICENCES_FILE] = licences_file()
        if not any(folder.glob("README*")):
            wanted["README.md"] = _README.format(name=markdown_code(settings.name)).encode()
        wanted[paths.SETTINGS] = settings.stored_bytes()  # last, since it marks a registry
    written = [name for name, lines in _LINES.items() if _append(folder / name, lines)]
    for path, data in wanted.items():
        if not (folder / path).exists():
            files.write(folder / path, data, via=folder)
            written.append(path)
    if repository.head():
        return Started(written, committed=False)
    own = {*_LINES, *wanted, paths.SETTINGS, paths.POLICY, PUBLIC_ROOT}
    present = sorted(path for path in own if (folder / path).is_file())
    git_write.first_commit(repository, present, "Start the registry\n")
    return Started(written, committed=True)


def github_files(verifier: str) -> dict[str, bytes]:
    if not verifier.isprintable() or "'" in verifier or "${{" in verifier:
        raise BadInput("Give --github a pip requirement, such as git+https://HOST/REPO@COMMIT.")
    templates = resources.files("registry") / "github"
    names = {f".github/workflows/{name}": name for name in _WORKFLOWS}
    names |= {f".github/{name}": name for name in _BESIDE}
    return {
        path: (templates / name).read_bytes().replace(b"@VERIFIER@", verifier.encode())
        for path, name in names.items()
    }


def _append(path: Path, lines: list[str]) -> bool:
    old = path.read_bytes() if path.exists() else b""
    missing = [line.encode() for line in lines if line.encode() not in old.splitlines()]
    if missing:
        start = old if old.endswith(b"\n") or not old else old + b"\n"
        files.write(path, start + b"\n".join(missing) + b"\n")
    return bool(missing)
