"""search, best and source."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from registry.adapters import files
from registry.cli.options import (
    DIGEST_HELP,
    check_output,
    json_option,
    place_of,
    whole_number,
    with_remote,
)
from registry.cli.output import print_json, print_table, say, warn, warn_of_answer
from registry.format.errors import BadInput
from registry.format.paths import short
from registry.format.text import count, one_line, printable_lines, shorten
from registry.rules.evidence.levels import Level
from registry.tasks.place import Place
from registry.tasks.reading import questions
from registry.tasks.reading.finding.best import ANSWERS_A_PAGE
from registry.tasks.reading.finding.interpretation import Reading
from registry.tasks.reading.finding.search import SORTS
from registry.tasks.reading.finding.winners import Answer, Placed
from registry.tasks.reading.lists import leaderboards, listing
from registry.tasks.reading.lists.filters import MEANINGS, Filters
from registry.tasks.reading.lists.listing import Result

_QUERY_HELP = "words, a card, a dtype, a shape (64x4096) and axes (m=128)"


def _query_options(parser: ArgumentParser, query_help: str, limit: int) -> None:
    parser.add_argument("query", nargs="*", help=query_help)
    for name in Filters.names():
        flags = [f"--{name}", *(["--license"] if name == "licence" else [])]
        if name == "code":
            parser.add_argument(*flags, action="store_const", const="yes", help="with its code")
            parser.add_argument(
                "--no-code", dest=name, action="store_const", const="no", help="without it"
            )
        elif name in ("evidence", "trust"):
            levels = [level.value for level in Level]
            parser.add_argument(*flags, choices=levels, help=MEANINGS[name].partition(":")[0])
        else:
            parser.add_argument(*flags, help=MEANINGS[name])
    parser.add_argument("--limit", type=whole_number(1, listing.MAX_PAGE), default=limit)
    parser.add_argument("--after", metavar="DIGEST", help="where the page before ended")
    json_option(parser)


def _asked(options: Namespace) -> tuple[str, questions.Chosen]:
    chosen = {name: getattr(options, name) for name in Filters.names()}
    return " ".join(options.query), chosen


def _warn_of_ignored(how: Reading) -> None:
    for part in how.query.ignored:
        warn(f"warning: ignored {part}")


def search_options(parser: ArgumentParser) -> None:
    _query_options(parser, f"{_QUERY_HELP}; or a digest, a permalink or an id", listing.PAGE)
    parser.add_argument("--sort", choices=SORTS, help="default: title")


def search(options: Namespace) -> None:
    page = questions.search(
        place_of(options), *_asked(options), options.after, options.limit, options.sort
    )
    warn_of_answer(page.cautions)
    _warn_of_ignored(page.reading)
    if options.json:
        print_json(page)
        return
    print_table((short(other.digest), other.kind, other.title) for other in page.others)
    print_table(map(_row, page.runs.items))
    print_table(
        (short(run.digest), run.value.amount, run.accelerators, run.title)
        for run in page.serving.runs.items
    )
    more = f" For more, add --after {page.runs.next[:12]}" if page.runs.next else ""
    warn(f"{count(page.runs.total, 'run')} found.{more}")
    if page.serving.runs.total:
        asking = with_remote(options, "registry best")
        warn(f"{count(page.serving.runs.total, 'serving run')} found. `{asking}` has the winners.")


def _row(run: Result) -> list[str]:
    remarks = (
        run.rerun_of and f"a rerun of {short(run.rerun_of)}",
        run.distinction,
        run.unranked and f"not ranked: {run.unranked}",
    )
    return [
        short(run.digest),
        run.value.amount if run.value else run.status,
        f"rank {run.rank}" if run.rank else "–",
        run.label,
        run.card,
        shorten(run.workload, 60),
        " ".join([run.title, *(f"({remark})" for remark in remarks if remark)]),
    ]


def best_options(parser: ArgumentParser) -> None:
    _query_options(parser, _QUERY_HELP, ANSWERS_A_PAGE)


def best(options: Namespace) -> None:
    reply = questions.best(place_of(options), *_asked(options), options.after, options.limit)
    warn_of_answer(reply.cautions)
    _warn_of_ignored(reply.reading)
    if options.json:
        print_json(reply)
        return
    say(f"Read as: {reply.reading}.")
    say(reply.message)
    for answer in reply.answers.items:
        say()
        _print_answer(answer, options)
    for case, answer in reply.nearest:
        say()
        say(f"{case.side.capitalize()}, at {case.axis} = {case.size}:")
        _print_answer(answer, options)
    if choices := reply.offered:
        say()
        print_table(
            (f"op:{short(one.digest)}", count(one.runs, "run"), one.title) for one in choices
        )
    for board in reply.boards:
        say()
        _print_board(board)
    if reply.answers.next:
        warn(f"For more, add --after {reply.answers.next}")


def _print_answer(answer: Answer, options: Namespace) -> None:
    say(_placed(answer.winner))
    print_table((f"  {name}", text) for name, text in _answer_lines(answer, options) if text)


def _answer_lines(answer: Answer, options: Namespace) -> Iterator[tuple[str, object]]:
    yield "group", f"{answer.card} · {answer.workload} · {answer.method}"
    yield "rank", f"{answer.winner.rank}, of {count(answer.ranked, 'ranked run')}"
    second = answer.runner_up
    yield "runner-up", f"{_placed(second)} ({second.label})" if second else "none"
    yield "speed of light", answer.rates
    yield "evidence", answer.winner.label
    if faster := answer.faster:
        yield "faster, with weaker evidence", f"{_placed(faster)} ({faster.label})"
    yield from ((f"flag: {flag.code}", one_line(flag.explanation)) for flag in answer.flags)
    if answer.code:
        yield "licence", answer.code.licence or "not stated"
        yield "code", answer.code
        yield "to get it", answer.code.command and with_remote(options, answer.code.command)
    yield "to rerun", answer.rerun_command and with_remote(options, answer.rerun_command)


def _placed(run: Placed) -> str:
    return f"{short(run.digest)}  {run.value.amount if run.value else '–'}  {one_line(run.title)}"


def _print_board(board: leaderboards.Board) -> None:
    name = board.name
    say(f"Signed speed-ups over {name.baseline}: {name.title} · {name.card}")
    print_table(map(_board_row, board.entries.items))
    say(leaderboards.CAVEAT)


def _board_row(entry: leaderboards.Entry) -> list[object]:
    claim = entry.claim
    return [
        short(entry.run.digest),
        claim.speed_up,
        " ".join(filter(None, [entry.run.implementation, entry.author and f"by {entry.author}"])),
        "; ".join(f"{one.attestation.signer}: {one.role}" for one in claim.signatures),
        claim.assessed.label,
        ", ".join(f"{said} ({role})" for said, _, role in claim.verdicts) or "no verdict",
        ", ".join(entry.flags),
    ]


def source_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "digest", metavar="DIGEST", help=f"of a run, a kernel or a problem: {DIGEST_HELP}"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write its files here")
    parser.add_argument(
        "--source", type=Path, metavar="DIR", help="a copy or a clone to look in, with no download"
    )
    json_option(parser)


def source(options: Namespace) -> None:
    place = place_of(options)
    code = questions.source(place, options.digest, options.source)
    if options.out:
        _write(place, {options.out / path: data for path, data in code.files.items()})
    if options.json:
        print_json(code)
    elif not options.out:
        _print_code(code.files)
    warn(f"It has the pinned digest {code.code.pin}. Licence: {code.code.licence or 'not stated'}.")


def _write(place: Place, contents: dict[Path, bytes]) -> None:
    for path, data in contents.items():
        check_output(place, path)
        if path.exists() and not (path.is_file() and files.read(path) == data):
            raise BadInput(
                f"{path} holds something else, which would be lost. Choose another --out."
            )
    for path, data in contents.items():
        files.write(path, data)
        warn(f"Wrote {path}")


def _print_code(contents: dict[str, bytes]) -> None:
    """A pipe gets the exact bytes, and a terminal no control characters."""
    if len(contents) > 1:
        raise BadInput(f"It has {len(contents)} files. Give --out DIR, or --json.")
    (data,) = contents.values()
    if sys.stdout.isatty():
        print(printable_lines(data.decode(errors="replace").expandtabs(4)), end="")
    else:
        sys.stdout.buffer.write(data)
