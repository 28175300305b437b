"""verify."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from registry.cli.options import json_option, place_of, whole_number
from registry.cli.output import print_json, progress, say, warn_of
from registry.format.errors import CannotRun
from registry.format.findings import Finding, Severity, Status
from registry.format.text import count, printable
from registry.rules.records.completeness import excerpt
from registry.tasks.verifying import summary
from registry.tasks.verifying.check import check
from registry.tasks.verifying.review import Review
from registry.tasks.verifying.verify import Report

_EXIT = {Status.VALID: 0, Status.INVALID: 1, Status.NEEDS_MAINTAINER: 3}
_ANNOTATIONS = {Severity.ERROR: "error", Severity.REVIEW: "warning", Severity.WARNING: "notice"}


def verify_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rev", help="check this commit, and not the work tree")
    parser.add_argument("--base", metavar="REV", help="judge the change that is proposed to REV")
    parser.add_argument("--since", metavar="COMMIT", help="also check that nothing it held is lost")
    parser.add_argument(
        "--against", type=Path, metavar="DIR", help="in an unpacked bundle: compare it with a clone"
    )
    parser.add_argument("--reference", action="store_true", help="use other libraries, slowly")
    parser.add_argument("--jobs", type=whole_number(1, 256), metavar="N", help="default: all cores")
    parser.add_argument("--summary", type=Path, metavar="FILE", help="with --base: append Markdown")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--github", action="store_true", help="print GitHub Actions annotations")
    json_option(output)


def verify(options: Namespace) -> int:
    if options.summary and options.base is None:
        raise CannotRun("--summary describes a change. Give --base REV too.")
    with progress("files checked") as shown:
        report, review = check(
            place_of(options),
            revision=options.rev,
            base=options.base,
            since=options.since,
            reference=options.reference,
            against=options.against,
            progress=shown,
        )
    if report.excerpt_of and not options.against:
        warn_of([excerpt(report.excerpt_of)])
    if review and options.summary:
        with options.summary.open("a", encoding="utf-8") as file:
            file.write(summary.markdown(review))
    if options.json:
        print_json((review or report).to_json())
    else:
        for finding in report.findings:
            say(_annotation(finding) if options.github else f"{finding.severity}: {finding}")
        for line in [] if options.github or review is None else _consequences(review):
            say(line)
        say(_conclusion(report, review))
    return _EXIT[report.status]


def _consequences(review: Review) -> list[str]:
    verdicts = [
        f"verdict: {reproduction.judgement.verdict} for {reproduction.signed.attestation.original}"
        for reproduction in review.reproductions
    ]
    return verdicts + [f"{s.what}: {s.digest} {s.movement}" for s in review.shifts]


def _conclusion(report: Report, review: Review | None) -> str:
    checked = count(len(review.changes), "changed file") if review else count(report.files, "file")
    runs = report.records.get("BenchmarkRun", 0)
    signed = report.records.get("attestations", 0)
    tallies = [
        count(runs, "run"),
        count(signed, "attestation"),
        count(len(report.findings), "finding"),
    ]
    return f"{report.status.replace('_', ' ')}: {checked}, {', '.join(tallies)}"


def _annotation(finding: Finding) -> str:
    def escaped(text: str, more: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in f"%{more}" else c for c in printable(text))

    where = f"file={escaped(finding.path, ':,')}," if finding.path else ""
    text = escaped(f"{finding.pointer} {finding.message} {finding.fix}".strip())
    return f"::{_ANNOTATIONS[finding.severity]} {where}title={finding.code}::{text}"
