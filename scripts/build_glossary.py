"""Writes docs/glossary.md from the site's glossary."""

import sys
from pathlib import Path

from registry.web.glossary import TERMS


def main(file: Path) -> None:
    lines = ["# Glossary"]
    for topic, terms in TERMS.items():
        lines += ["", f"## {topic}", "", "| Word | Means |", "|---|---|"]
        lines += (f"| {word.capitalize()} | {meaning} |" for word, meaning in terms.items())
    file.write_bytes("\n".join([*lines, ""]).encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "docs/glossary.md")
