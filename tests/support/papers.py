"""Papers built by real pdflatex."""

import subprocess

from tests.support import needs

# Uncompressed, so that a test can change a digit in the file itself.
_DOCUMENT = r"""\pdfcompresslevel=0 \pdfobjcompresslevel=0
%s
\usepackage{booktabs, hyperref}
\begin{document}
%s
\end{document}
"""


def typeset(folder, body, preamble=r"\documentclass{article}"):
    (folder / "paper.tex").write_text(_DOCUMENT % (preamble, body))
    command = [needs.program("pdflatex"), "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    return folder / "paper.pdf"
