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
from registry.rules.records.values import decimals, memory
from registry.tasks.reading import questions
from registry.tasks.reading.dossier import Dossier, RunFacts
from registry.tasks.reading.record.lookalikes import sizes_of
from registry.tasks.reading.studies import tables

Line = tuple[str, object]


def show_options(parser: ArgumentParser) -> None:
    parser.add_argument("digest", metavar="DIGEST", help=DIGEST_HELP)
    json_option(parser)


def show(options: Namespace) -> None:
    record = questions.show(place_of(options), options.digest)
    if record.commit is None:
        warn("This record is not committed yet.")
    warn_of_answer(record.cautions)
    if options.json:
        print_json(record)
        return
    say(one_line(record.title))
    print_table((name, value) for name, value in _lines(record, options) if value)
    evidence = record.run and record.run.assessed.evidence
    if record.attestation or (evidence and (evidence.signatures or evidence.reproductions)):
        say(CAVEAT)


def _lines(record: Dossier, options: Namespace) -> Iterator[Line]:
    yield "digest", record.digest
    yield "kind", record.kind
    if not record.standing.current:
        yield "standing", f"{record.standing}: {record.standing.reason}"
    if record.standing.withheld:
        yield "retracted", record.standing.retraction
    if record.standing.replacement:
        yield "use instead", record.replacement or "none: all that replaced it was corrected too"
    yield "value", record.value
    if record.run and record.manifest:
        yield from _run_lines(record.manifest.spec, record.run, options)
    if record.study:
        yield from tables.metric_texts(record.study.whole.published).items()
        yield from tables.remarks(record.study)
    yield from (
        ("in the study", f"{paths.short(one.digest)} {one.title}") for one in record.studies
    )
    if served := record.serving:
        yield "system", served.system
        yield "accelerators", served.accelerators
        yield "scenario", served.table.title
        rank = f"rank {served.rank} of {served.ranked} in its cohort"
        yield "rank", rank if served.rank else f"none: {served.unranked}"
    if record.code:
        yield "code", record.code
        yield "code licence", record.code.licence or "not stated"
        yield "unchecked link", record.code.mentioned
    if not record.study:
        yield "author", authors_of(record.run.implementation if record.run else record.manifest)
    if record.attestation:
        yield "signs", record.attestation.subject
        yield "signer", record.attestation.signer.described
    for note in record.notes:
        mark = f" ({STRANGERS_TEXT})" if is_strangers(note.spec) else ""
        yield f"note: {note.spec['type']}", one_line(note.spec["text"]) + mark
    for published in record.publications:
        spec = published.publication.spec
        terms = spec.get("license", "licence not stated")
        yield "published", f"{spec['published']} · {spec['source']['name']} · {terms}"
    if record.run and not record.publications:
        yield "published", "in no Publication: licence not stated"
    if record.shelf:
        yield "file", paths.path_of(record.shelf, record.digest)
    yield "commit", record.commit or "not committed yet"


def _run_lines(spec: Json, facts: RunFacts, options: Namespace) -> Iterator[Line]:
    assessed, evidence = facts.assessed, facts.assessed.evidence
    yield "status", spec["status"]
    unranked = f"none: {assessed.unranked}" if assessed.unranked else "none"
    yield "rank", f"rank {facts.rank} of {facts.ranked} in its group" if facts.rank else unranked
    for signed in evidence.signatures:
        if signed.speed_up and not signed.revoked:
            label = "speed-up" if signed is evidence.paired else "other claim"
            yield label, f"{signed.speed_up}, claimed by {signed.attestation.signer}"
    yield "work", facts.work
    yield "speed of light", facts.rates
    peak = facts.samples and facts.samples.peak_bytes
    yield "peak memory", isinstance(peak, int) and f"{memory(peak)} beyond its inputs"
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
    for reproduction in facts.rerun_of:
        yield (
            "rerun of",
            f"{reproduction.signed.attestation.original}: {verdict_text(reproduction)}",
        )
    for reproduction in evidence.reproductions:
        yield (
            "reproduction",
            f"{paths.short(reproduction.signed.run.digest)} {verdict_text(reproduction)}",
        )
        yield "", f"signed by {signer_text(reproduction)}"
        yield "", "; ".join(reproduction.judgement.software)
    yield "to rerun", facts.rerun_command and with_remote(options, facts.rerun_command)
    if by_hand := facts.by_hand:
        yield "script", by_hand.script
        yield "to rerun by hand", by_hand.commands[0]
        yield from (("", line) for line in [*by_hand.commands[1:], by_hand.advice])


def verdict_text(reproduction: Reproduction) -> str:
    judgement, speed_up = reproduction.judgement, reproduction.signed.speed_up
    ratio = f", ratio {decimals(judgement.ratio, 3)}" if judgement.ratio is not None else ""
    faster = f"; speed-up {speed_up}" if speed_up else ""
    if judged := reproduction.speed_up_judgement:
        faster += f": {judged.verdict} ({judged.reason}; policy {speed_up_verdict.POLICY})"
    return f"{judgement.verdict}{ratio} ({judgement.reason}; policy {POLICY}){faster}"


def signer_text(signed: Signed | Reproduction) -> str:
    attestation = (signed if isinstance(signed, Signed) else signed.signed).attestation
    return f"{attestation.signer.described}: {signed.role}"


def compare_options(parser: ArgumentParser) -> None:
    parser.add_argument("digests", nargs="+", metavar="DIGEST", help=DIGEST_HELP)
    json_option(parser)


def compare(options: Namespace) -> None:
    comparison = questions.compare(place_of(options), options.digests)
    warn_of_answer(caution for run in comparison.runs for caution in run.cautions)
    if options.json:
        print_json(comparison)
        return
    head = ["run", *(paths.short(run.digest) for run in comparison.runs)]
    print_table([head, *([name, *values] for name, values in comparison.aspects.items())])
    say(comparison.conclusion)
