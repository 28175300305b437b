"""The files that an archive such as Zenodo looks for beside the records."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.text import count, markdown_block, markdown_code, one_line
from registry.rules.records import code_terms

CITATION_FILE, LICENCES_FILE = "CITATION.cff", "LICENSES.md"
_TERMS = """\
# Licences

The records have no one licence. A Publication under `records/publication/` states the terms of the
runs that it lists, and an implementation those of its code. `registry show DIGEST` gives both.
Where none is stated, none is granted.
"""


def citation_file(title: str, authors: Sequence[str], commit: str | None = None) -> bytes:
    """In the Citation File Format. A name is not split, since an author may be a lab."""

    def quoted(text: str) -> str:
        return json.dumps(one_line(text) or "unnamed", ensure_ascii=False)

    lines = [
        "cff-version: 1.2.0",
        'message: "If you use these results, please cite them as below."',
        "type: dataset",
        f"title: {quoted(title)}",
        "authors:",
        *(f"  - name: {name}" for name in dict.fromkeys(map(quoted, authors))),
        *([f'commit: "{commit}"'] if commit else []),
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def licences_file(manifests: Iterable[Manifest] = ()) -> bytes:
    """With the notice of each source, and the licences of the code, among these records."""
    sources, kernels = dict[str, None](), Counter[str]()
    for manifest in manifests:
        spec = manifest.spec
        if manifest.kind is Kind.PUBLICATION:
            notice = f"\n{markdown_block(spec['attribution'])}\n" if spec.get("attribution") else ""
            licence = markdown_code(spec.get("license", "not stated"))
            sources[
                f"\n## Results from {markdown_code(spec['source']['name'])}\n\nLicence: "
                f"{licence}\n{notice}"
            ] = None
        elif manifest.kind is Kind.IMPLEMENTATION and "source" in spec:
            kernels[code_terms.licence_of(spec) or "not stated"] += 1
    code = [
        f"- {markdown_code(name)}: {count(n, 'implementation')}\n"
        for name, n in sorted(kernels.items())
    ]
    return "".join([_TERMS, *sorted(sources), *(["\n## Code\n\n"] if code else []), *code]).encode()
