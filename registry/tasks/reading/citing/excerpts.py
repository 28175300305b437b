"""An excerpt of one commit: a registry that verifies offline, with no Git history."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from registry.adapters.index.conditions import RECORDS, of_kinds, referring_to
from registry.format import paths
from registry.format.errors import CannotRun, NotFound
from registry.format.findings import Code, Finding
from registry.format.kinds import COMMENTS, Kind
from registry.format.text import count
from registry.rules.citing.archives import (
    CITATION_FILE,
    LICENCES_FILE,
    citation_file,
    licences_file,
)
from registry.rules.kinds.table import references
from registry.rules.records.attestations import CAVEAT
from registry.rules.records.completeness import compare_excerpt
from registry.rules.records.references import code_pin, samples_pin
from registry.runner.contract.job import stored_tensors
from registry.tasks.place import Place
from registry.tasks.reading.citing.cite import citation
from registry.tasks.reading.dossier import dossier
from registry.tasks.reading.record import assessing
from registry.tasks.reading.record.kinds import KINDS
from registry.tasks.reading.view import View, ask_commit

_README = """\
This is an excerpt of the registry "{name}", at commit {commit}.
It was cut for these records, and holds all that they refer to and all that is said about them:

{digests}

To read it, open index.html in a browser. LICENSES.md has its terms. A link that ends in
#sha256/DIGEST/QUANTITY names that quantity on the page pages/sha256/DIGEST/index.html.

To check it, install kernel-registry and run this here. It needs no network:

    registry verify
    registry show DIGEST

records/trust is a copy of the trust policy and Sigstore roots at that commit. A signer may have
been revoked since, and a record corrected: the registry itself has the last word. Ranks here count
only the runs in this excerpt. With a clone of the registry, this says whether anything was left out
or altered, and what has changed since:

    registry verify --against CLONE

{caveat}
"""
_FOR_A_STUDY = """
The study {study} can be checked from here:

    registry report {study}               its metrics and entries
    registry cite --check paper.pdf            each number in a paper that links to it

On a machine with the study's card and torch, this times its entries again. It executes their code.
Give the rerun `--sample 10` for ten entries chosen at random, or `--device cpu` if they ran there.

    registry keygen ../reviewer.key
    registry rerun {study} --key ../reviewer.key --out ../reruns.json
    registry report {study} --check       claimed against observed

To publish what you found, upload reruns.json on the registry's /submit page.
"""


@dataclass(frozen=True)
class Excerpt:
    chosen: list[str]  # the records that it was cut for
    files: dict[str, bytes]


def excerpt(view: View, names: list[str]) -> Excerpt:
    if view.records.settings.excerpt_of or view.damage:
        raise CannotRun("A bundle is cut from a whole, valid registry. Use a clone that verifies.")
    try:
        chosen = sorted({view.resolve(name) for name in names})
    except NotFound as error:
        raise NotFound(f"{error} A bundle holds only what is committed.") from error
    commit = view.commit
    settings = replace(view.records.settings, excerpt_of=commit, forge=None)
    contents = _cut(view, _with_listed_runs(view, chosen)) | {
        paths.SETTINGS: settings.stored_bytes()
    }
    text = _README.format(
        name=settings.name, commit=commit, digests="\n".join(chosen), caveat=CAVEAT
    )
    for digest in (digest for digest in chosen if view.shelf_of(digest) is Kind.STUDY):
        text += _FOR_A_STUDY.format(study=paths.short(digest))
    held = (view.manifest(address.digest) for address in map(paths.address_of, contents) if address)
    cited = [citation(view, dossier(view, digest), "") for digest in chosen]
    title = (
        cited[0].title if len(cited) == 1 else f"{count(len(cited), 'record')} of {settings.name}"
    )
    beside = {
        "README.txt": text.encode(),
        LICENCES_FILE: licences_file(filter(None, held)),
        CITATION_FILE: citation_file(title, [one.author for one in cited], commit),
        ".gitattributes": b"records/** -text\n",
    }
    return Excerpt(chosen, contents | beside)


def compare(place: Place, clone: Place, revision: str | None) -> Iterator[Finding]:
    """What the excerpt at `place` lacks or alters of its commit, and what has changed since."""
    records, repository = place.records(revision), clone.git("--against")
    commit, head = records.settings.excerpt_of, clone.commit()
    if commit is None:
        raise CannotRun(f"{place.root} is no excerpt. Run this in an unpacked bundle.")
    if not repository.find(commit) and repository.is_shallow:
        raise CannotRun(f"{clone.root} is shallow. Run `git fetch --unshallow` there.")
    if not repository.find(commit) or not repository.descends(head, commit):
        message = f"The excerpt names commit {commit}, which is not an ancestor of {head}."
        fix = f"Pull in {clone.root}. If it stays so, the excerpt is not of that registry."
        yield Finding(Code.HISTORY_REWRITTEN, message, fix, path=paths.SETTINGS)
        return
    files = (entry for entry in records.tree.walk(paths.RECORDS) if entry.is_file)
    held = {entry.path: records.tree.load(entry, paths.MAX_ARTIFACT) for entry in files}
    digests = [address.digest for address in map(paths.address_of, held) if address]

    def cut_again(view: View) -> dict[str, bytes]:
        settings = replace(view.records.settings, excerpt_of=commit, forge=None)
        return _cut(view, digests) | {paths.SETTINGS: settings.stored_bytes()}

    then, now = (ask_commit(clone, name, cut_again) for name in (commit, head))
    yield from compare_excerpt(held, then, now, commit)


def _with_listed_runs(view: View, chosen: list[str]) -> list[str]:
    """A Publication brings its runs only when it is asked for itself."""
    publications = (view.records.spec(digest, Kind.PUBLICATION) for digest in chosen)
    return [*chosen, *(run["digest"] for spec in publications for run in spec.get("runs", ()))]


def _cut(view: View, digests: list[str]) -> dict[str, bytes]:
    tree = view.records.tree
    trust = {entry.path: tree.read(entry.path) or b"" for entry in tree.walk(paths.TRUST)}
    return files_of(view, digests) | trust


def files_of(view: View, digests: list[str]) -> dict[str, bytes]:
    """These records with all that bears on them."""
    records, contents = view.records, {}
    pending, seen = list(digests), set()
    while pending:
        if (digest := pending.pop()) not in seen:
            seen.add(digest)
            pending += _related(view, digest)
            if (shelf := view.shelf_of(digest)) and not records.is_withheld(digest):
                contents[paths.path_of(shelf, digest)] = records.stored(shelf, digest) or b""
    return contents


def _related(view: View, digest: str) -> Iterator[str]:
    queries = view.queries
    comments = of_kinds(*COMMENTS)
    yield from (
        row.digest for row in queries.records(RECORDS.also(referring_to(digest) & comments))
    )
    about_it = [*queries.attestations("subject", digest), *queries.attestations("original", digest)]
    yield from (attestation.digest for attestation in about_it)
    yield from assessing.bearing_on(view, digest)
    for attestation in queries.attestations("id", digest):
        yield from filter(
            None,
            (
                attestation.subject,
                attestation.original,
                attestation.baseline,
                attestation.signer.key,
            ),
        )
    if (manifest := view.manifest(digest)) is None:
        return
    if KINDS[manifest.kind].brings_references:
        yield from (target for _, target, _ in references(manifest))
    pin = samples_pin(manifest.spec) if manifest.kind is Kind.RUN else code_pin(manifest)
    yield from filter(None, [pin])
    if manifest.kind is Kind.WORKLOAD_CASE:
        yield from stored_tensors(manifest.spec)
