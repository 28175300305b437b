"""Makes a release's files in the folder STORED, and writes what it answers to the file RECORDED."""

import json
import sys
from pathlib import Path

import registry
from tests.releases.probe import asking, interface, questions, stored


def record(folder):
    names = stored.make(folder)
    app = registry.create_app(at=folder / "registry")
    commands = interface.commands()
    command_lines = questions.command_lines(folder, names)
    addresses = questions.addresses(app, folder, names)
    return {
        "package": str(Path(registry.__file__).resolve()),
        "names": names,
        "commands": commands,
        "runner": interface.runner_options(folder / "job" / "rerun_h100.pyz"),
        "routes": interface.routes(app),
        "parameters": interface.query_parameters(app),
        "python": interface.python_names(),
        "printed": asking.run_commands(folder, command_lines),
        "replies": asking.get_addresses(app, addresses),
        "receipts": asking.post_submissions(folder, names),
        "returned": asking.call_functions(folder, names),
    }


if __name__ == "__main__":
    stored_folder, recorded_file = map(Path, sys.argv[1:])
    recorded_file.write_text(json.dumps(record(stored_folder)))
