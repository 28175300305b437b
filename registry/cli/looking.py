"""show and compare."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from registry.cli.options import DIGEST_HELP, json_option, place_of, with_remote
from registry.cli.output import print_json, print_table, say, warn, warn_of_answer
from registry.format import paths
from registry.format.strict_json import Json
from registry.format.text import one_line
from registry.rules.evidence import speed_up_verdict
from registry.rules.evidence.assessment import STRANGERS_TEXT, is_strangers
from registry.rules.evidence.levels import Reproduction, Signed
from registry.rules.evidence.verdict import POLICY
from registry.rules.records.attestations import CAVEAT
from registry.rules.records.references import authors_of, dig
from registry.rules.records.values import decimals
from registry.tasks.reading import questions
from registry.tasks.reading.dossier import Dossier, RunFacts
from registry.tasks.reading.record.lookalikes import sizes_of
from registry.tasks.reading.studies import tables

Line = tuple[str, object]


def show_options(parser: ArgumentParser) -> None:
    parser.add_argument("digest", metavar="DIGEST", help=DIGEST_HELP)
    json_option(parser)


def show(options: Namespace) -> None:
    found = questions.show(place_of(options), options.digest)
    if found.commit is None:
        warn("This record is not committed yet.")
    warn_of_answer(found.cautions)
    if options.json:
        print_json(found)
        return
    say(one_line(found.title))
    print_table((name, value) for name, value in _lines(found, options) if value)
    evidence = found.run and found.run.assessed.evidence
    if found.attestation or (evidence and (evidence.signatures or evidence.reproductions)):
        say(CAVEAT)


def _lines(found: Dossier, options: Namespace) -> Iterator[Line]:
    yield "digest", found.digest
    yield "kind", found.kind
    if not found.standing.current:
        yield "standing", f"{found.standing}: {found.standing.reason}"
    if found.standing.withheld:
        yield "retracted", found.standing.retraction
    if found.standing.replacement:
        yield "use instead", found.replacement or "none: all that replaced it was corrected too"
    yield "value", found.value
    if found.run and found.manifest:
        yield from _run_lines(found.manifest.spec, found.run, options)
    if found.study:
        yield from tables.metric_texts(found.study.whole.published).items()
        yield from tables.remarks(found.study)
    yield from (("in the study", f"{paths.short(one.digest)} {one.title}") for one in found.studies)
    if served := found.serving:
        yield "system", served.system
        yield "accelerators", served.accelerators
        yield "scenario", served.table.title
        rank = f"rank {served.rank} of {served.ranked} in its cohort"
        yield "rank", rank if served.rank else f"none: {served.unranked}"
    if found.code:
        yield "code", found.code
        yield "code licence", found.code.licence or "not stated"
        yield "unchecked link", found.code.mentioned
    if not found.study:
        yield "author", authors_of(found.run.implementation if found.run else found.manifest)
    if found.attestation:
        yield "signs", found.attestation.subject
        yield "signer", found.attestation.signer.described
    for note in found.notes:
        mark = f" ({STRANGERS_TEXT})" if is_strangers(note.spec) else ""
        yield f"note: {note.spec['type']}", one_line(note.spec["text"]) + mark
    for published in found.publications:
        spec = published.publication.spec
        terms = spec.get("license", "licence not stated")
        yield "published", f"{spec['published']} · {spec['source']['name']} · {terms}"
    if found.run and not found.publications:
        yield "published", "in no Publication: licence not stated"
    if found.shelf:
        yield "file", paths.path_of(found.shelf, found.digest)
    yield "commit", found.commit or "not committed yet"


def _run_lines(spec: Json, facts: RunFacts, options: Namespace) -> Iterator[Line]:
    assessed, evidence = facts.assessed, facts.assessed.evidence
    yield "status", spec["status"]
    unranked = f"none: {assessed.unranked}" if assessed.unranked else "none"
    yield "rank", f"rank {facts.rank} of {facts.ranked} in its group" if facts.rank else unranked
    for signed in evidence.signatures:
        if signed.speed_up and not signed.revoked:
            label = "speed-up" if signed is evidence.paired else "other claim"
            yield label, f"{signed.speed_up}, claimed by {signed.attestation.signer}"
    yield "evidence", assessed.label
    yield "speed-up's evidence", facts.claim and facts.claim.assessed.label
    yield "observed", f"{spec['observedAt'][:10]}{', not re-observed recently' * (not facts.fresh)}"
    yield "implementation", facts.implementation.title if facts.implementation else "withheld"
    yield "workload", sizes_of(facts.workload)
    yield "card", facts.card
    yield "timing profile", facts.profile or "unknown"
    yield "comparison key", facts.key
    yield "external id", dig(spec, "sourceNative", "externalId")
    yield from ((f"flag: {flag.code}", flag.explanation) for flag in facts.flags)
    yield from (("signed by", signer_text(signed)) for signed in evidence.signatures)
    for found in facts.rerun_of:
        yield "rerun of", f"{found.signed.attestation.original}: {verdict_text(found)}"
    for found in evidence.reproductions:
        yield "reproduction", f"{paths.short(found.signed.run.digest)} {verdict_text(found)}"
        yield "", f"signed by {signer_text(found)}"
        yield "", "; ".join(found.judgement.software)
    yield "to rerun", facts.rerun_command and with_remote(options, facts.rerun_command)
    if by_hand := facts.by_hand:
        yield "script", by_hand.script
        yield "to rerun by hand", by_hand.commands[0]
        yield from (("", line) for line in [*by_hand.commands[1:], by_hand.advice])


def verdict_text(found: Reproduction) -> str:
    judgement, speed_up = found.judgement, found.signed.speed_up
    ratio = f", ratio {decimals(judgement.ratio, 3)}" if judgement.ratio is not None else ""
    faster = f"; speed-up {speed_up}" if speed_up else ""
    if judged := found.speed_up_judgement:
        faster += f": {judged.verdict} ({judged.reason}; policy {speed_up_verdict.POLICY})"
    return f"{judgement.verdict}{ratio} ({judgement.reason}; policy {POLICY}){faster}"


def signer_text(signed: Signed | Reproduction) -> str:
    attestation = (signed if isinstance(signed, Signed) else signed.signed).attestation
    return f"{attestation.signer.described}: {signed.role}"


def compare_options(parser: ArgumentParser) -> None:
    parser.add_argument("digests", nargs="+", metavar="DIGEST", help=DIGEST_HELP)
    json_option(parser)


def compare(options: Namespace) -> None:
    found = questions.compare(place_of(options), options.digests)
    warn_of_answer(caution for run in found.runs for caution in run.cautions)
    if options.json:
        print_json(found)
        return
    head = ["run", *(paths.short(run.digest) for run in found.runs)]
    print_table([head, *([name, *values] for name, values in found.aspects.items())])
    say(found.conclusion)
