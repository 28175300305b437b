"""Papers built by real pdflatex."""

import subprocess

from tests.support import needs

# Uncompressed, so that a test can change a digit in the file itself.
_DOCUMENT = r"""\pdfcompresslevel=0 \pdfobjcompresslevel=0
\documentclass{article}
\usepackage{booktabs, hyperref}
\begin{document}
%s
\end{document}
"""


def typeset(folder, body):
    (folder / "paper.tex").write_text(_DOCUMENT % body)
    command = [needs.program("pdflatex"), "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    return folder / "paper.pdf"
