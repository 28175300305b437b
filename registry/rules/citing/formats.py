"""Citations. Every format carries the same statement, which `cite --check` reads back:

Value: 10.0 ms ± 0.02, mean of 100. Digest: sha256:<64 hex>. Commit: <40 hex>.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from registry.format.paths import hex_of, short
from registry.format.text import latex_text, one_line

# LaTeX breaks a link only at punctuation, and 64 digits are wider than a column. This lets it break
# after a digit, with url, hyperref or biblatex. It does nothing where none is loaded.
_BREAKS = r"""@preamble{"\ifdefined\UrlBreaks\expandafter\def\expandafter\UrlBreaks\expandafter
  {\UrlBreaks\do\0\do\1\do\2\do\3\do\4\do\5\do\6\do\7\do\8\do\9}\fi
  \ifcsname c@biburlnumpenalty\endcsname\setcounter{biburlnumpenalty}{100}\fi "}
"""
_LONG_NAME = re.compile("(?:sha256:)?[0-9a-f]{40,}")


@dataclass(frozen=True)
class Citation:
    digest: str
    title: str
    author: str
    registry: str
    issued: date | None
    permalink: str
    commit: str | None
    value: str | None
    accessed: date
    status: str | None = None  # such as "retracted"; None while the record stands

    @property
    def key(self) -> str:
        return f"kernel-registry-{short(self.digest)}"

    @property
    def statement(self) -> str:
        parts = {
            "Value": self.value,
            "Digest": f"sha256:{hex_of(self.digest)}",
            "Commit": self.commit or "not committed yet",
            "Status": self.status,
        }
        return " ".join(f"{label}: {text}." for label, text in parts.items() if text)


def _bibtex(cited: Citation) -> str:
    """±, µ and the like stay as they are: reference managers mangle LaTeX's names for them."""
    statement = _LONG_NAME.sub(r"\\url{\g<0>}", latex_text(cited.statement))
    fields = {
        "title": f"{{{latex_text(cited.title)}}}",
        "author": f"{{{latex_text(cited.author)}}}",
        "year": (cited.issued or cited.accessed).year,
        # Plain BibTeX styles print neither url nor urldate, so both are also given in words.
        "howpublished": f"{latex_text(cited.registry)}, \\url{{{cited.permalink}}}",
        "note": f"{statement} Accessed {cited.accessed}",
        "url": cited.permalink,
        "urldate": cited.accessed,
    }
    lines = "".join(f"  {name} = {{{text}}},\n" for name, text in fields.items())
    return f"@misc{{{cited.key},\n{lines}}}\n"


def _csl_json(cited: Citation) -> str:
    dates = {"issued": cited.issued, "accessed": cited.accessed}
    item = {
        "id": cited.key,
        "type": "dataset",
        "title": one_line(cited.title),
        "author": [{"literal": one_line(cited.author)}],
        "publisher": one_line(cited.registry),
        **{name: {"date-parts": [[d.year, d.month, d.day]]} for name, d in dates.items() if d},
        "URL": cited.permalink,
        "note": cited.statement,
    }
    lines = (f'  "{name}": {json.dumps(value, ensure_ascii=False)}' for name, value in item.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def _ris(cited: Citation) -> str:
    fields = {
        "TY": "DATA",
        "ID": cited.key,
        "TI": cited.title,
        "AU": cited.author,
        "PY": str((cited.issued or cited.accessed).year),
        "PB": cited.registry,
        "UR": cited.permalink,
        "N1": cited.statement,
        "Y2": f"{cited.accessed:%Y/%m/%d}",
        "ER": "",
    }
    return "".join(f"{tag}  - {one_line(text)}\n" for tag, text in fields.items())


def _text(cited: Citation) -> str:
    year = f" ({cited.issued.year})" if cited.issued else ""
    head = one_line(f"{cited.author}{year}. {cited.title}. {cited.registry}.")
    return f"{head} {cited.statement} {cited.permalink} (accessed {cited.accessed}).\n"


@dataclass(frozen=True)
class Format:
    label: str
    file_name: str
    media_type: str
    entry: Callable[[Citation], str]
    whole: str = "{}"  # around all of a file's entries
    between: str = "\n"

    def write(self, *cited: Citation) -> str:
        return self.whole.replace("{}", self.between.join(map(self.entry, cited)), 1)


FORMATS = {
    "bibtex": Format("BibTeX", "cite.bib", "text/plain", _bibtex, whole="{}" + _BREAKS),
    "csl-json": Format(
        "CSL-JSON", "cite.json", "application/json", _csl_json, whole="[{}]\n", between=", "
    ),
    "ris": Format("RIS", "cite.ris", "application/x-research-info-systems", _ris),
    "text": Format("Text", "cite.txt", "text/plain", _text),
}
