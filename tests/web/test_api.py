"""Replies are held to the OpenAPI description."""

import subprocess
import sys
from pathlib import Path

from hypothesis import settings
from jsonschema import Draft202012Validator

from registry.format.paths import hex_of
from tests.support.loopback import served
from tests.support.web import client_of, link, pages_of


def test_real_replies_match_the_description_and_it_lists_every_route(shown):
    site, run = client_of(shown.reg), hex_of(shown.run.digest)
    description = site.get("/openapi.json").json
    workload, card = hex_of(shown.run.spec["workloadDigest"]), "nvidia-h100-80gb-hbm3"
    records = (
        shown.run,
        shown.failed.run,
        shown.withheld,
        shown.note,
        shown.attestation,
        shown.study,
    )
    examples = {
        "/sha256/{hex}.json": [link(record, ".json") for record in records],
        "/sha256/{hex}/report.json": [link(shown.study, "/report.json")],
        "/api/kinds/{name}": ["/api/kinds/note"],
        "/api/records/{hex}/referrers": [f"/api/records/{run}/referrers"],
        "/api/records/{hex}/runs": [f"/api/records/{workload}/runs"],
        "/api/records/{hex}/groups": [f"/api/records/{workload}/groups"],
        "/api/groups/{workload}/{key}": ["/api" + pages_of(site, shown)["group"]],
        "/api/compare": ["/api" + pages_of(site, shown)["compare"]],
        "/api/signers/{hex}": ["/api" + pages_of(site, shown)["signer"]],
        "/api/best": ["/api/best?q=linear"],
        "/api/leaderboards/{workload}/{card}/{mode}": [
            "/api" + pages_of(site, shown)["leaderboard"]
        ],
        "/api/history/{name}": ["/api/history/softmax"],
        "/api/cards/{name}/room": [f"/api/cards/{card}/room"],
        "/api/wanted/{name}": [f"/api/wanted/{card}"],
    }
    for path, methods in description["paths"].items():
        for address in examples.get(path, [path]) if "get" in methods else ():
            reply = site.get(address)
            content = methods["get"]["responses"][str(reply.status_code)]["content"]
            schema = content[reply.mimetype]["schema"] | {"components": description["components"]}
            Draft202012Validator(schema).validate(reply.json)
            assert reply.json.get("total") != 0, address
    routes = [r for r in site.application.url_map.iter_rules() if r.rule.startswith("/api/")]
    assert len(routes) == sum(path.startswith("/api/") for path in description["paths"])


def test_schemathesis_finds_no_server_error(shown, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    with served(shown.reg.copy(tmp_path / "registry").command("serve")) as url:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
        command += [f"--checks={checks},response_schema_conformance", "--phases=coverage,fuzzing"]
        command += [f"--max-examples={min(settings().max_examples // 5, 500)}"]
        command += ["--generation-deterministic"] * settings().derandomize
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
