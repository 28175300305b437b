"""Reading the card: from recordings of a real nvidia-smi, and from replies that they lack."""

import json
import sys

import pytest

from registry.runner.contract import cards
from registry.runner.host import machine, nvidia_smi
from tests.support import needs, recorded_smi
from tests.support.recorded_smi import CARD

REPLIES = {
    "--query-gpu=driver_version,power.limit,mig.mode.current": "580.95.05, 700.00, Disabled",
    "--query-gpu=clocks.sm,clocks.mem,temperature.gpu": "1980, 2619, 41",
    "--query-gpu=clocks_event_reasons.active": "0x0000000000000044",
    "--query-compute-apps=pid": "4242\n4343",
}
UUID = "GPU-11111111-2222-3333-4444-555555555555"


@pytest.fixture
def smi(tmp_path, monkeypatch):
    """Like the real one, it fails a whole query that it does not know."""

    def install(replies):
        script = f"import sys\nprint({replies!r}.get(sys.argv[1]) or sys.exit(2))\n"
        (tmp_path / "nvidia-smi").write_text(f"#!{sys.executable}\n{script}")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return install


def environment(name):
    card = {
        "name": name,
        "architecture": "sm_90",
        "uuid": UUID,
        "cuda": "12.8",
        "cudnn": "91002",
        "triton": None,
    }
    return machine.describe(
        {"torch": "2.9.0", "card": card, "memoryBytes": 80 << 30, "missing": []}
    ).environment


@pytest.mark.parametrize(
    ("name", "product", "form_factor"),
    [
        ("NVIDIA H100 80GB HBM3", "NVIDIA H100", "80GB HBM3"),
        ("NVIDIA H100 PCIe", "NVIDIA H100", "PCIe"),
        ("NVIDIA H100 NVL", "NVIDIA H100", "NVL"),
        ("NVIDIA H200", "NVIDIA H200", None),
        ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", "NVIDIA H100", "80GB HBM3 MIG 1g.10gb"),
    ],
)
def test_the_card_is_what_the_driver_says(smi, name, product, form_factor):
    smi(REPLIES)
    found = environment(name)
    assert (found["hardware"]["product"], found["hardware"].get("formFactor")) == (
        product,
        form_factor,
    )
    assert (found["software"]["driver"], found["settings"]) == (
        "580.95.05",
        {"powerLimitWatts": 700},
    )
    assert found["software"]["libraries"] == {"cudnn": "91002", "triton": "unknown"}
    assert UUID not in json.dumps(found)


def test_a_slice_that_is_named_after_its_card_does_not_pass_for_it(smi):
    smi({next(iter(REPLIES)): "580.95.05, [N/A], Enabled"})
    assert not cards.same_card(
        environment("NVIDIA H100 PCIe")["hardware"], cards.hardware("NVIDIA H100 PCIe")
    )


def test_conditions_are_read_under_either_name_of_the_throttle_field(smi):
    expected = {
        "smClockMhz": 1980,
        "memoryClockMhz": 2619,
        "temperatureCelsius": 41,
        "throttleReasons": ["sw_power_cap", "hw_thermal_slowdown"],
        "otherProcesses": 1,
    }
    for field in ("event", "throttle"):
        smi({query.replace("event", field): reply for query, reply in REPLIES.items()})
        assert nvidia_smi.conditions(UUID) == expected


def test_what_cannot_be_read_is_unknown(smi):
    assert set(nvidia_smi.conditions(UUID).values()) == {None}
    smi(dict.fromkeys(REPLIES, "[Not Supported], [N/A], [Insufficient Permissions]"))
    assert set(nvidia_smi.conditions(UUID).values()) == {None}
    assert environment("NVIDIA H200")["software"]["driver"] == "unknown"


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    def install(card, state):
        recording = needs.data(f"nvidia-smi/linux-x86_64__nvidia-{card}__590.48.01.txt")
        recorded_smi.install(tmp_path, recording, state)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


def slice_uuid(number, prefix="GPU"):
    return f"{prefix}-0000000{number}-0000-0000-0000-00000000000{number}"


@pytest.mark.parametrize("card", ["h100-80gb-hbm3", "h200", "h100-mig", "h200-mig"])
def test_a_recorded_card_is_described_and_is_free_while_idle(recorded, card):
    recorded(card, "idle")
    expected = {"driver": "590.48.01", "powerLimitWatts": 700, "mig": card.endswith("mig")}
    assert nvidia_smi.describe(CARD) == expected
    assert nvidia_smi.processes(CARD) == 0


def test_a_recorded_h100_under_load_shows_its_clocks_and_its_other_processes(recorded):
    recorded("h100-80gb-hbm3", "load")
    assert nvidia_smi.conditions(CARD) == {
        "smClockMhz": 1980,
        "memoryClockMhz": 2619,
        "temperatureCelsius": 59,
        "throttleReasons": [],
        "otherProcesses": 2,
    }


@pytest.mark.parametrize(
    ("card", "number", "holders"),
    [("h100-mig", 0, 3), ("h100-mig", 2, 0), ("h200-mig", 0, 3), ("h200-mig", 2, 0)],
    ids=["ours", "another slice", "another part of our GPU instance", "another instance"],
)
def test_only_processes_in_our_gpu_instance_share_a_slice(recorded, card, number, holders):
    recorded(card, "load")
    assert nvidia_smi.processes(slice_uuid(number)) == holders
    assert nvidia_smi.describe(slice_uuid(number))["mig"]


def test_a_slice_is_found_by_its_variable_when_torch_names_the_whole_card(recorded, monkeypatch):
    recorded("h100-mig", "load")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", slice_uuid(3, "MIG"))
    assert nvidia_smi.processes(CARD) == 0
