"""A program written against a release keeps working."""

import re
import subprocess
import sys

import registry
from tests.releases.comparing import breaks
from tests.releases.probe import asking, interface
from tests.support.builder import cli

# Each would time code for many seconds, and then print what `attest` prints.
NOT_ASKED_FOR_JSON = {"rerun", "measure"}
# These have their fields tested beside their own inputs.
NOT_ASKED_FOR_JSON |= {"try", "study", "pull", "import liger", "import flashinfer"}


def options_in(help_text):
    """What `--help` shows after each flag: its value's name or choices, or nothing."""
    found = {}
    for spellings in re.findall(r"(?m)^  (-\S.*?)(?:  |$)", help_text):
        # `--a X, --b X` until Python 3.12, and `--a, --b X` since.
        listed = [spelling.partition(" ") for spelling in spellings.split(", ")]
        value = listed[-1][-1]
        found |= {flag: value for flag, _, _ in listed}
    return found


def required_in(help_text):
    """The flags that the usage line has outside all brackets."""
    usage, removed = help_text.partition("\n\n")[0], True
    while removed:
        usage, removed = re.subn(r"\[[^\[\]]*\]|\([^()]*\)", "", usage)
    return re.findall(r"(?<!\S)-[\w-]+", usage)


def lost_options(old_options, help_text):
    options = options_in(help_text)
    for flag, old in old_options.items():
        if flag not in options:
            yield f"{flag} is gone"
        elif old["takesValue"] != bool(options[flag]):
            yield f"{flag} {'takes no' if old['takesValue'] else 'needs a'} value now"
        elif options[flag].startswith("{"):
            choices = options[flag].strip("{}").split(",")
            yield from (f"{flag} {one} is gone" for one in old["choices"] if one not in choices)
    for flag in required_in(help_text):
        if not old_options.get(flag, {}).get("required"):
            yield f"{flag} is required now"


def test_every_command_keeps_its_flags_and_choices_and_requires_no_new_flag(release):
    lost = [
        f"registry {command}: {problem}"
        for command, options in release.recorded["commands"].items()
        for problem in lost_options(options, cli(*command.split(), "--help").ok.out)
    ]
    assert lost == []


def test_the_runner_keeps_its_flags(release, old_registry, tmp_path):
    assert old_registry.cli("job", release.recorded["names"]["run"], "--out", tmp_path / "new").ok
    runner = [sys.executable, tmp_path / "new" / "rerun_h100.pyz"]
    help_text = subprocess.check_output([*runner, "--help"], text=True)
    assert list(lost_options(release.recorded["runner"], help_text)) == []


def test_every_command_prints_the_same_json_fields_and_exits_the_same(release):
    old = release.recorded["printed"]
    assert breaks(release, old, asking.run_commands(release.stored, old)) == []


def test_no_command_with_json_is_left_out_of_that_comparison(release):
    commands, asked = release.recorded["commands"], release.recorded["printed"]
    not_asked = {
        command
        for command, options in commands.items()
        if "--json" in options and not any(f"{line} ".startswith(f"{command} ") for line in asked)
    }
    assert not_asked <= NOT_ASKED_FOR_JSON


def test_every_route_keeps_its_methods_and_query_parameters(release, old_registry):
    app = registry.create_app(at=old_registry.path)
    assert set(release.recorded["routes"]) - set(interface.routes(app)) == set()
    assert set(release.recorded["parameters"]) - set(interface.query_parameters(app)) == set()


def test_every_address_gives_the_same_status_media_type_and_fields(release, old_registry):
    old = dict(release.recorded["replies"])
    # Its JSON is documentation, whose wording may change. Its parameters are checked above.
    old["/openapi.json"] = old["/openapi.json"] | {"json": {}}
    app = registry.create_app(at=old_registry.path)
    assert breaks(release, old, asking.get_addresses(app, old)) == []


def test_a_submission_gets_the_same_status_and_fields(release):
    receipts = asking.post_submissions(release.stored, release.recorded["names"])
    assert breaks(release, release.recorded["receipts"], receipts) == []


def test_every_python_function_keeps_its_parameters_and_requires_no_new_one(release):
    old, new = release.recorded["python"]["functions"], interface.python_names()["functions"]
    for name, old_parameters in old.items():
        assert old_parameters.items() <= new[name].items(), name
        added = new[name].keys() - old_parameters.keys()
        assert [one for one in added if new[name][one]["default"] is None] == [], name


def test_every_python_error_is_caught_by_the_same_names(release):
    old, new = release.recorded["python"]["errors"], interface.python_names()["errors"]
    for name, catchers in old.items():
        assert set(catchers) <= set(new[name]), name


def test_every_python_function_returns_and_raises_the_same(release):
    returned = asking.call_functions(release.stored, release.recorded["names"])
    assert breaks(release, release.recorded["returned"], returned) == []
