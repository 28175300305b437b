"""Write schemas/ from scripts/schema_source. Each file stands alone, so an editor can use it."""

import json
import re
import sys
from pathlib import Path

from schema_source import flashinfer, kernel, own, serving
from schema_source.vocabulary import DEFINITIONS, METADATA, Schema, about, choice, closed

from registry.format.kinds import Kind


def standalone(schema: Schema) -> Schema:
    used: Schema = {}
    while new := set(re.findall(r"#/\$defs/(\w+)", json.dumps([schema, used]))) - set(used):
        used |= {name: DEFINITIONS[name] for name in sorted(new)}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | schema | ({"$defs": used} if used else {})


def main(folder: Path) -> None:
    specs = kernel.KINDS | serving.KINDS | own.KINDS
    schemas = own.FILES | flashinfer.FILES
    for kind in Kind:
        head = {"apiVersion": choice(kind.api_version), "kind": choice(kind.value)}
        body = {"metadata": METADATA, "spec": specs[kind]}
        schemas[kind.folder] = about(f"{kind}, as stored.", closed(head | body))
    for name, schema in schemas.items():
        text = json.dumps(standalone(schema), indent=2) + "\n"
        (folder / f"{name}.schema.json").write_bytes(text.encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "schemas")
