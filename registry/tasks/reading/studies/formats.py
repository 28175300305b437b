"""A report as CSV, Markdown, a LaTeX table or LaTeX macros. Labels stay text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from registry.format.paths import short
from registry.format.text import inert_cell, latex_text, markdown_code, slug
from registry.rules.citing.addresses import address_of
from registry.tasks.reading.studies import tables
from registry.tasks.reading.studies.pairs import Paired
from registry.tasks.reading.studies.report import StudyReport
from registry.tasks.reading.studies.tables import Cell, Figure, Grid

_CSV_COLUMNS = (
    *("label", "group", "run", "baseline", "workload", "status", "standing", "value"),
    *("baseline_value", "unit", "speedup", "timed_together", "evidence", "flags", "study", "link"),
    *("card", "study_standing", "tflops", "gb_per_s", "bound", "share_of_limit"),
)
_TABULAR = r"""\begin{tabular}{%(columns)s}
\toprule
%(head)s \\
\midrule
%(rows)s\bottomrule
%(notes)s\end{tabular}
"""
_MACROS = r"""% From `registry report --format macros`. It needs the hyperref package.
% \study{geomean} prints that number, as a link to its record. The keys are those below.
% \study{note} says what the numbers rest on, for a caption or a footnote.
% With several studies, \study[2]{geomean} is the second's.
\providecommand{\study}[2][1]{%
  \ifcsname study:#1:\detokenize{#2}\endcsname\csname study:#1:\detokenize{#2}\endcsname
  \else\errmessage{Study #1 has no number \detokenize{#2}}\fi}
\providecommand{\definestudy}[3]{\expandafter\def\csname study:#1:\detokenize{#2}\endcsname{#3}}
"""


@dataclass(frozen=True)
class Writing:
    studies: Sequence[StudyReport]
    base_url: str
    entries: bool = False  # a table of the entries too
    intervals: bool = False  # and one of the metrics' intervals, with pass@k

    @cached_property
    def paired(self) -> Paired | None:
        return Paired(*self.studies) if self.entries and len(self.studies) == 2 else None

    def address(self, figure: Figure) -> str:
        return address_of(self.base_url, figure.study, figure.quantity.fragment)

    def grids(self) -> Iterator[Grid]:
        yield tables.metrics_grid(self.studies)
        if self.intervals:
            yield tables.intervals_grid(self.studies)
        if self.paired:
            yield tables.pairs_grid(self.paired)
        elif self.entries:
            yield from map(tables.entries_grid, self.studies)


def _csv(writing: Writing) -> str:
    """A row for each entry. `registry study` reads it back."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _CSV_COLUMNS)
    writer.writeheader()
    for study in writing.studies:
        for entry in study.entries:
            speed_up, figure = entry.published.speed_up, tables.entry_cells(study, entry)[1]
            row = {
                "label": entry.label,
                "group": entry.group,
                "run": entry.run,
                "baseline": entry.baseline,
                "workload": entry.workload,
                "status": entry.status,
                "standing": entry.setback.state if entry.setback else "current",
                "value": entry.value and entry.value.number,
                "baseline_value": entry.baseline_value and entry.baseline_value.number,
                "unit": entry.value and entry.value.unit,
                "speedup": speed_up and float(speed_up),
                "timed_together": entry.timed_together,
                "evidence": entry.evidence,
                "flags": " ".join(entry.flags),
                "study": study.digest,
                "card": entry.card,
                "study_standing": study.standing.label,
                "tflops": entry.rates and entry.rates.tflops,
                "gb_per_s": entry.rates and entry.rates.gb_per_s,
                "bound": entry.rates and entry.rates.bound,
                "share_of_limit": entry.rates and entry.rates.share,
                "link": writing.address(figure) if isinstance(figure, Figure) else None,
            }
            writer.writerow({name: inert_cell(cell) for name, cell in row.items()})
    return text.getvalue()


def _markdown(writing: Writing) -> str:
    def cell(content: Cell) -> str:
        if isinstance(content, Figure):
            return f"[{content.text}]({writing.address(content)})"
        is_inert = re.fullmatch(r"[A-Za-z0-9 ,–×%]*|[0-9.]+[×%]?", content)
        return content if is_inert else markdown_code(content).replace("|", r"\|")

    def table(grid: Grid) -> str:
        rule = ["---" if n < grid.text_columns else "--:" for n in range(len(grid.head))]
        rows = [grid.head, rule, *([cell(one) for one in row] for row in grid.rows)]
        note = f"\n{' '.join(grid.notes)}\n" if grid.notes else ""
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + note

    def beside(study: StudyReport) -> str:
        lines = (f"- {heading}: {markdown_code(text)}\n" for heading, text in tables.remarks(study))
        return f"{markdown_code(study.name)}\n\n{''.join(lines)}"

    alone = tables.unpaired(writing.paired) if writing.paired else ()
    lines = [f"- {heading}: {markdown_code(labels)}\n" for heading, labels in alone]
    return "\n".join([*map(table, writing.grids()), *lines, *map(beside, writing.studies)])


def _latex(writing: Writing) -> str:
    def table(grid: Grid) -> str:
        columns = "l" * grid.text_columns + "r" * (len(grid.head) - grid.text_columns)
        head = " & ".join(re.sub("^fast_(.*)", r"fast$_{\1}$", name) for name in grid.head)
        rows = "".join(
            " & ".join(_latex_cell(writing, one) for one in row) + " \\\\\n" for row in grid.rows
        )
        across = rf"\multicolumn{{{len(grid.head)}}}{{l}}"
        notes = "".join(
            rf"{across}{{\footnotesize {latex_text(note)}}} \\" + "\n" for note in grid.notes
        )
        return _TABULAR % {"columns": columns, "head": head, "rows": rows, "notes": notes}

    heading = (
        "% From `registry report --format latex`. It needs the booktabs and hyperref packages.\n"
    )
    return heading + "\n".join(map(table, writing.grids()))


def _latex_cell(writing: Writing, content: Cell) -> str:
    if not isinstance(content, Figure):
        return f"{{{latex_text(content)}}}"  # braced, or a [ or * would go with the \\ before it
    address = re.sub("[#%]", r"\\\g<0>", writing.address(content))
    text = latex_text(content.text).replace(" ", r"\,").replace("µ", r"$\mu$")
    return f"\\href{{{address}}}{{{text}}}"


def _macros(writing: Writing) -> str:
    lines = [_MACROS]
    for place, study in enumerate(writing.studies, start=1):
        lines.append(f"% Study {place}: {short(study.digest)}\n")
        lines.append(f"\\definestudy{{{place}}}{{note}}{{{' '.join(tables.note(study))}}}\n")
        parts = (study.whole, *study.groups.values())
        cells = [cell for part in parts for cell in tables.metric_cells(study, part)]
        listed = set(cells)
        ends = (tables.interval_cells(study, part).values() for part in parts)
        cells += [cell for rows in ends for row in rows for cell in row if cell not in listed]
        cells += [cell for entry in study.entries for cell in tables.entry_cells(study, entry)]
        groups, labels = _keys(list(study.groups)), _keys(list(study.by_label))
        for figure in (cell for cell in cells if isinstance(cell, Figure)):
            group, entry, name = figure.quantity.group, figure.quantity.entry, figure.quantity.name
            scope = (
                f"group/{groups[group]}/" if group else f"entry/{labels[entry]}/" if entry else ""
            )
            boxed = f"\\mbox{{{_latex_cell(writing, figure)}}}"  # so that it works in a formula too
            lines.append(f"\\definestudy{{{place}}}{{{scope}{name}}}{{{boxed}}}\n")
    return "".join(lines)


def _keys(names: list[str]) -> dict[str, str]:
    """A name that LaTeX cannot take as it is gives its slug, and its place in the study."""
    return {
        name: name if re.fullmatch(r"[A-Za-z0-9_.-]+", name) else f"{slug(name)}+{place}"
        for place, name in enumerate(names, start=1)
    }


@dataclass(frozen=True)
class ReportFormat:
    file_name: str
    media_type: str
    write: Callable[[Writing], str]


FORMATS = {
    "csv": ReportFormat("report.csv", "text/csv", _csv),
    "markdown": ReportFormat("report.md", "text/plain", _markdown),
    "latex": ReportFormat("table.tex", "text/plain", _latex),
    "macros": ReportFormat("macros.tex", "text/plain", _macros),
}
