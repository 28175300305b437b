"""study and report."""

from argparse import ArgumentParser, Namespace

from registry.cli.options import (
    DIGEST_HELP,
    command_line,
    doi_option,
    json_option,
    place_of,
    read_inputs,
    whole_number,
)
from registry.cli.output import print_json, print_table, say, warn, warn_of_answer
from registry.format.errors import CannotRun
from registry.format.paths import short
from registry.format.text import one_line
from registry.rules.evidence.agreement import Agreement
from registry.tasks.reading.citing import cite
from registry.tasks.reading.studies import tables
from registry.tasks.reading.studies.checking import Conclusion, Reviewer, conclude, signers_named
from registry.tasks.reading.studies.formats import FORMATS, Writing
from registry.tasks.reading.studies.report import SignersReruns, StudyReport, cautions_of, reports
from registry.tasks.reading.studies.tables import Figure, Grid
from registry.tasks.reading.view import ask
from registry.tasks.writing.store import add_files
from registry.tasks.writing.study_csv import read_sheet, study_of


def study_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE.csv", help="with label and run; also baseline and group"
    )
    parser.add_argument("--title", required=True, metavar="TEXT")
    parser.add_argument("--author", metavar="NAME", help="for its page and its citation")
    parser.add_argument(
        "--samples",
        type=whole_number(2, 10**9),
        metavar="N",
        help="how many each run was chosen from",
    )
    parser.add_argument(
        "--rule", metavar="TEXT", help="... and how, such as 'the fastest that passed'"
    )
    json_option(parser)


def study(options: Namespace) -> None:
    if bool(options.samples) != bool(options.rule):
        raise CannotRun("--samples and --rule go together. Give both, or neither.")
    place = place_of(options)
    ((_, sheet),) = read_inputs([options.file], read_sheet)
    selection = {"samples": options.samples, "rule": options.rule} if options.samples else None
    made = ask(place, lambda view: study_of(view, sheet, options.title, selection, options.author))
    stored = add_files(place, [(sheet.name, {made.path: made.stored_bytes()})])
    if sheet.unused:
        warn(f"These columns were not read: {', '.join(sheet.unused)}.")
    if options.json:
        print_json({"digest": made.digest, **stored.to_json()})
    else:
        say(f"{made.digest}  {made.title}")
        warn(f"Stored in records/. Next: `{command_line(options, 'report', short(made.digest))}`.")


def report_options(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="+", metavar="STUDY", help=DIGEST_HELP)
    parser.add_argument(
        "--format", choices=["text", *FORMATS], default="text", help="default: text"
    )
    parser.add_argument(
        "--entries",
        action="store_true",
        help="add a table of the entries; of two studies, in pairs",
    )
    parser.add_argument(
        "--intervals",
        action="store_true",
        help="in LaTeX or Markdown, add a table of intervals and pass@k",
    )
    doi_option(parser)
    parser.add_argument(
        "--check",
        action="store_true",
        help="exit 0 if it stands and an independent rerun agrees; 1 if it is corrected or "
        "disputed, or a rerun disagrees; 2 if nothing that counts was rerun",
    )
    parser.add_argument(
        "--signer",
        action="append",
        default=[],
        metavar="SIGNER",
        help="with --check: count this signer's reruns too; a key's digest, or an identity",
    )
    json_option(parser)


def report(options: Namespace) -> int:
    if options.signer and not options.check:
        raise CannotRun("--signer says whose reruns a check counts. Add --check, or leave it out.")
    studies, base_url = ask(
        place_of(options),
        lambda view: (reports(view, options.names), cite.base_for(view, options.doi)),
    )
    writing = Writing(
        studies, base_url, options.entries, options.intervals or options.format == "text"
    )
    if options.json:
        several = {"studies": studies} | ({"comparison": writing.paired} if writing.paired else {})
        print_json(studies[0] if len(options.names) == 1 else several)
    elif options.format == "text":
        _print_text(writing)
    else:
        print(FORMATS[options.format].write(writing), end="")
        _warn_of_what_it_omits(writing)
    warn_of_answer(cautions_of(studies))
    return _check(options, studies) if options.check else 0


def _print_text(writing: Writing) -> None:
    for study in writing.studies:
        say(f"{short(study.digest)}  {one_line(study.title)}")
    for place, grid in enumerate(writing.grids()):
        say()
        _print_grid(grid)
        for note in grid.notes if place else ():  # the first's are among the remarks
            say(note)
    print_table(tables.unpaired(writing.paired) if writing.paired else ())
    for study in writing.studies:
        say()
        if len(writing.studies) > 1:
            say(one_line(study.name))
        print_table(tables.remarks(study))
        for reruns in study.reruns:
            _print_reruns(reruns)


def _print_grid(grid: Grid) -> None:
    texts = ([cell.text if isinstance(cell, Figure) else cell for cell in row] for row in grid.rows)
    print_table([grid.head, *texts])


def _print_reruns(reruns: SignersReruns) -> None:
    say()
    say(f"Rerun by {reruns.signer} ({reruns.role})")
    for grid in tables.rerun_grids(reruns):
        say()
        _print_grid(grid)


def _warn_of_what_it_omits(writing: Writing) -> None:
    if cite.is_local(writing.base_url):
        warn("warning: its links are local. Set a public baseUrl in records/registry.json.")
    for study in writing.studies:
        if reason := study.whole.published.unavailable:
            warn(f"warning: some metrics are unavailable. {reason}.")
        for state, entries in study.set_back.items():
            warn(f"warning: {short(study.digest)} has {state} entries, such as {entries[0].label}.")


def _check(options: Namespace, studies: list[StudyReport]) -> int:
    """Prints the check on stderr, so that any format stays whole."""
    reviewer = Reviewer(place_of(options).signed_here(), signers_named(options.signer, studies))
    conclusions = set()
    for study in studies:
        for reruns in study.reruns:
            counts = any(reviewer.counts(rerun) for _, rerun in reruns.reruns)
            who = f"{reruns.signer} ({reruns.role}{'' if counts else '; it does not count'})"
            warn(f"{short(study.digest)}, by {who}: {tables.tally(reruns)}.")
            for entry, rerun in reruns.reruns:
                if rerun.agreement is not Agreement.AGREES:
                    warn(f"  {rerun.agreement}: {entry.label}: {rerun.reason}")
            if reruns.not_rerun:
                warn(f"  not rerun: {tables.listed(reruns.not_rerun)}")
        conclusion, reason = conclude(study, reviewer)
        conclusions.add(conclusion)
        warn(f"{short(study.digest)}: {reason}.")
    return Conclusion.CONTRADICTED if Conclusion.CONTRADICTED in conclusions else max(conclusions)
