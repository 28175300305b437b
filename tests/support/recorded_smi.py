"""An nvidia-smi that answers from a recording of a real one, and fails what that never knew."""

import csv
import re
import sys
from pathlib import Path

CARD = "GPU-00000000-0000-0000-0000-000000000000"


def install(folder, recording, state):
    """`state` is "idle" or "load"."""
    program = folder / "nvidia-smi"
    command = f'"{sys.executable}" "{__file__}" "{recording}" {state}'
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)


def section(text, title):
    """The command that was recorded under this title, and what it printed."""
    return re.search(rf"(?ms)^# {re.escape(title)}[^\n]*\n([^\n]*)\n#+\n(.*?)^####", text).groups()


def answer(text, state, query, *options):
    if any(option.startswith("--id=") and option != f"--id={CARD}" for option in options):
        sys.exit("No devices were found")
    if query in ("-L", "-q"):
        return section(text, "capabilities :: list" if query == "-L" else f"{state} :: query (")[1]
    name, _, asked = query.removeprefix("--").partition("=")
    command, printed = section(text, f"{state} :: {name}")
    known = re.search(rf"{name}=(\S+)", command)[1].split(",")
    rows = list(csv.reader(printed.strip().splitlines()[1:], skipinitialspace=True))
    aliases = {alias: field for field, alias in re.findall(r'(?m)^"(\S+)" or "(\S+)"$', text)}
    columns = [known.index(aliases.get(field, field)) for field in asked.split(",")]
    lines = (", ".join(row[column] for column in columns) for row in rows)
    return re.sub(r"(?m) (W|MHz|MiB)(?=,|$)", "", "\n".join(lines))


if __name__ == "__main__":
    print(answer(Path(sys.argv[1]).read_text(), *sys.argv[2:]))
