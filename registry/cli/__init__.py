"""The `registry` command. Each module parses its commands' options, calls a task, and prints."""

import argparse
import io
import os
import sys
import traceback
from importlib import import_module
from keyword import iskeyword
from pathlib import Path

from registry.cli.output import print_json, warn
from registry.format.errors import Invalid, RegistryError
from registry.format.findings import Status
from registry.format.git_url import is_url
from registry.runner import __version__

# A command is the function of its name, with its options in `<name>_options`. Only the module that
# is asked for is imported, which keeps a quick command quick.
COMMANDS = {
    "storing": {
        "init": "start an empty registry",
        "digest": "print the digests of manifests",
        "add": "validate and store manifests: all or none",
    },
    "importing": {"import": "turn another project's timings into records"},
    "pulling": {"pull": "bring records from another registry, and none of its trust"},
    "verifying": {"verify": "check every digest, reference and signature, offline"},
    "finding": {
        "best": "find the fastest kernel for an operation, a shape and a card",
        "search": "find runs",
        "source": "get the code that was timed, checked against its pin",
    },
    "looking": {"show": "print what is known about a record", "compare": "put runs side by side"},
    "trends": {
        "history": "follow a library's function over its commits",
        "room": "list the problems that are furthest from a card's limit",
    },
    "agents": {"mcp": "serve the read commands to an agent, over stdio"},
    "citing": {"cite": "write a citation, or check those in a paper"},
    "studies": {
        "study": "make a table of results into one record",
        "report": "give a study's metrics, as text, a table or LaTeX macros",
    },
    "plotting": {"plot": "draw studies as a figure for a paper"},
    "measuring.tries": {"try": "check and time a kernel, with no registry and no key"},
    "measuring.counting": {"count": "count a problem's FLOPs and bytes, with no card"},
    "measuring.job": {"job": "write a job and the runner, to measure on another machine"},
    "measuring.signing": {
        "rerun": "time a run again here, sign the result and store it",
        "measure": "time a problem, or your own kernel against it",
        "attest": "check, sign and store a runner's result",
    },
    "trusting": {"keygen": "make a signing key", "trust": "manage signers and Sigstore roots"},
    "contributing": {
        "submit": "send new records as a pull request",
        "note": "say something about a record",
        "retract": "mark a record as wrong",
        "supersede": "mark a record as replaced by another",
        "withhold": "take a record down",
        "reinstate": "undo a correction",
    },
    "publishing": {
        "serve": "serve permalinks and take submissions",
        "accept-rewrite": "let a server or a copy follow a rewritten main",
        "export": "write a static site, or a bundle for an archive",
    },
}


def main(argv: list[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = argparse.Namespace()
    try:
        try:
            options = _parse(sys.argv[1:] if argv is None else argv)
            return int(options.command(options) or 0)
        except RegistryError as error:
            _show_cause(error, options)
            _report(error, getattr(options, "json", False))
            return error.exit_code
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        warn("Interrupted. Nothing is half written, and the same command can be run again.")
        return 130
    except OSError as error:
        _drop_output()
        if isinstance(error, BrokenPipeError):
            return 141
        _show_cause(error, options)
        place = f"{error.filename}: " if error.filename else ""
        warn(f"error: {place}{error.strerror or error}. Put that right, and run this again.")
        return 2


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="registry",
        description="GPU kernel timings that anyone can clone, check offline, rerun and cite.",
        epilog="Exit codes: 0 done, 1 bad data, 2 could not run, 3 needs a maintainer.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument(
        "-C",
        dest="at",
        type=lambda text: text if is_url(text) else Path(text),
        default=Path(),
        metavar="DIR|GIT-URL",
        help="the registry (default: here); of a URL, a verified copy is kept",
    )
    _verbose_option(parser)
    commands = parser.add_subparsers(dest="command_name", required=True, metavar="COMMAND")
    for module, summaries in COMMANDS.items():
        for name, summary in summaries.items():
            own = commands.add_parser(
                name, help=summary, description=summary[0].upper() + summary[1:]
            )
            if name in argv:
                function = name.replace("-", "_")
                loaded = import_module(f"registry.cli.{module}")
                getattr(loaded, f"{function}_options")(own)
                _verbose_option(own)
                own.set_defaults(
                    command=getattr(loaded, f"{function}_" if iskeyword(name) else function)
                )
    if not argv:
        parser.print_help(sys.stderr)
        parser.exit(2)
    return parser.parse_args(argv)


def _verbose_option(parser: argparse.ArgumentParser) -> None:
    """Adds --verbose, which may stand before the command or after it.

    With no default, neither undoes the other.
    """
    parser.add_argument(
        "--verbose",
        action="store_true",
        default=argparse.SUPPRESS,
        help="with an error, show what caused it",
    )


def _show_cause(error: Exception, options: argparse.Namespace) -> None:
    if getattr(options, "verbose", False):
        for line in "".join(traceback.format_exception(error)).splitlines():
            warn(line)


def _report(error: RegistryError, as_json: bool) -> None:
    findings = error.findings if isinstance(error, Invalid) else []
    for problem in [*map(str, findings[:200])] or [str(error)]:
        warn(f"error: {problem}")
    if findings[200:]:
        warn(f"error: and {len(findings) - 200:,} more.")
    if findings and as_json:
        print_json({"status": Status.INVALID, "findings": findings})


def _drop_output() -> None:
    """If stdout is what failed, Python would fail again while flushing it on the way out."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
