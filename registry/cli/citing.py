"""cite."""

from argparse import ArgumentParser, Namespace

from registry.cli.options import DIGEST_HELP, doi_option, json_option, place_of, read_inputs
from registry.cli.output import print_json, say, warn, warn_of_answer
from registry.format.errors import CannotRun
from registry.format.paths import short
from registry.format.text import count
from registry.rules.citing.formats import FORMATS
from registry.rules.evidence.levels import Level
from registry.tasks.reading.citing import cite as citing


def cite_options(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="+", metavar="DIGEST", help=f"{DIGEST_HELP}; or files")
    parser.add_argument("--format", choices=FORMATS, default="bibtex", help="default: bibtex")
    parser.add_argument(
        "--check",
        action="store_true",
        help="check the citations and linked numbers in these files, PDFs too",
    )
    parser.add_argument(
        "--strict", action="store_true", help="with --check: a file with no citation fails too"
    )
    parser.add_argument(
        "--min-evidence",
        choices=[level.value for level in Level],
        help="with --check: a number with weaker evidence fails too",
    )
    doi_option(parser)
    json_option(parser)


def cite(options: Namespace) -> int:
    if options.check and options.doi:
        raise CannotRun("--check reads links to any DOI. Leave --doi out.")
    if options.check:
        return _check(options)
    if options.strict or options.min_evidence:
        option = "--strict" if options.strict else "--min-evidence"
        raise CannotRun(f"{option} is for checking files. Add --check, or leave it out.")
    citations, cautions = citing.citations(place_of(options), options.names, options.doi)
    print(FORMATS["csl-json" if options.json else options.format].write(*citations), end="")
    if citing.is_local(citations[0].permalink):
        warn("warning: this link is local. Set a public baseUrl in records/registry.json.")
    for cited in citations:
        name = short(cited.digest)
        if cited.commit is None:
            warn(f"warning: {name} is not committed yet, so nobody else can check the citation.")
        if cited.status:
            warn(f"warning: the status of {name} is: {cited.status}.")
    warn_of_answer(cautions)
    return 0


def _check(options: Namespace) -> int:
    from registry.rules.citing.outcomes import Outcome
    from registry.tasks.reading.citing.cite_check import check
    from registry.tasks.reading.citing.papers import mentions_in

    place, texts = place_of(options), read_inputs(options.names, mentions_in)
    checked = check(place, texts, Level(options.min_evidence or Level.REPORTED))
    results = checked.citations
    citing_files = {result.file for result in results}
    empty = [name for name, _ in texts if name not in citing_files]
    problems = sum(result.outcome is not Outcome.FINE for result in results)
    problems += len(empty) if options.strict else 0
    numbers = sum(result.numbers for result in results)
    if options.json:
        print_json(
            {
                "status": "invalid" if problems else "valid",
                "citations": results,
                "filesWithNoCitation": empty,
                "numbersChecked": numbers,
                "numbersRestingOn": checked.resting_on,
                "cautions": checked.cautions,
            }
        )
    else:
        for r in results:
            about = " ".join(filter(None, [short(r.cited), r.detail]))
            say(f"{r.place}: {r.outcome.replace('_', ' ')}: {about}")
        for name in empty if options.strict else ():
            say(f"{name}: no citation")
        say(f"{count(len(results), 'citation')}, {count(problems, 'problem')}")
        say(f"Checked {count(numbers, 'linked number')}. Numbers with no link were not checked.")
        say(
            "Numbers that rest on unsigned runs: {unsignedRuns}; on the best of several samples: "
            "{bestOfSamples}; on sides timed apart: {sidesTimedApart}.".format(**checked.resting_on)
        )
    warn_of_answer(checked.cautions)
    if not results:
        warn("warning: found no permalink and no digest. Are these the right files?")
    return 1 if problems else 0
