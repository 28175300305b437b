"""The command lines and addresses that a release is asked, and today's code after it."""

from itertools import product
from urllib.parse import urlencode

from tests.support.builder import git


def digests_in(registry_folder):
    """Of every record: each file in a shard is named by its digest."""
    files = (registry_folder / "records").glob("*/??/*")
    return sorted(f"sha256:{file.name.partition('.')[0]}" for file in files)


def command_lines(folder, names):
    """They are run in this order, each with `--json`, in one copy of the stored files."""
    run, slower = names["run"], names["slower"]
    citations = " ".join(f"citations/{file.name}" for file in (folder / "citations").iterdir())
    upstream_commit = git(folder / "upstream" / "kernelbench", "rev-parse", "HEAD")
    later = ["best linear", f"source {run}", f"report {names['study']}"] if "study" in names else []
    return [
        *later,
        *(f"show {digest}" for digest in digests_in(folder / "registry")),
        "verify",
        "verify --rev HEAD --since HEAD~3",
        "verify --rev HEAD --base HEAD~1",  # a candidate
        "verify --rev HEAD~1 --base HEAD~2",  # a trusted root
        "verify --rev HEAD~2 --base HEAD~3",  # corrections
        "search",
        "search linear --mode eager --limit 2",
        f"compare {run} {slower}",
        f"cite {run}",
        f"cite {names['retracted']}",
        f"cite --check {citations}",
        "trust list",
        "digest new-run.json",
        f"export bundle {run} --out new.zip",
        "export site site",
        "submit packet.json --dry-run",
        "add new-run.json",
        "add job/job.json",  # not a manifest, so the answer is findings
        "attest job/result.json --job job/job.json --key test.key",
        "attest candidate-job/result.json --job candidate-job/job.json --key test.key",
        "add packet.json",
        "import kernelbench upstream/kernelbench",
        "import kernelbench-eval upstream/eval_results.json --source upstream/kernelbench"
        f" --commit {upstream_commit} --level 1 --date 2026-03-06",
        "import kernelindex upstream/catalog.jsonl.zst",
        f"note {run} --type issue --text Slow.",
        f"reinstate {names['correction']} --reason Mistaken.",
        f"supersede {slower} {run} --reason Replaced.",
        f"retract {run} --reason Wrong.",
        f"withhold {slower} --reason Private.",
    ]


def addresses(app, folder, names):
    """For each GET route, the addresses that it answers when filled with this registry's names."""
    client, urls = app.test_client(), app.url_map.bind("localhost")
    digests = [digest.removeprefix("sha256:") for digest in digests_in(folder / "registry")]
    chosen = [digest.removeprefix("sha256:") for digest in names.values()]
    runs = client.get("/api/search").json["runs"]
    signers = [signer["id"] for signer in client.get("/api/signers").json["signers"]]
    workload = client.get(f"/sha256/{names['run'][7:]}.json").json["run"]["spec"]["workloadDigest"]
    others = [
        *(signer.removeprefix("sha256:") for signer in signers),
        *(shelf.name for shelf in (folder / "registry" / "records").iterdir() if shelf.is_dir()),
        *(card["slug"] for card in client.get("/api/cards").json["cards"]),
        *(source["slug"] for source in client.get("/api/sources").json["sources"]),
    ]
    values = {
        "name": [*chosen, workload.removeprefix("sha256:"), *others],
        "workload": [
            workload.removeprefix("sha256:"),
            names.get("serving workload", "")[7:] or "0",
        ],
        "model": [names.get("model", "")[7:]],
        "card": ["nvidia-h100-80gb-hbm3"],
        "mode": ["eager"],
        "key": sorted({(run["comparisonKey"] or "").removeprefix("sha256:") for run in runs}),
        "filename": ["site.css"],
    }
    compared = urlencode({"run": [names["run"], names["slower"]]}, doseq=True)

    found = [f"/sha256/{digest}{end}" for digest in digests for end in (".json", "/canonical.json")]
    found += [f"/sha256/{names['run'][7:15]}", f"/sha256/{'0' * 64}.json", "/api/search?limit=none"]
    found += ["/api/search?q=linear&limit=2", f"/api/search?after={runs[0]['digest']}"]
    for rule in app.url_map.iter_rules():
        if "GET" not in rule.methods:
            continue
        variables = sorted(rule.arguments)
        # An `any(...)` part lists its own values.
        pools = [getattr(rule._converters[v], "items", None) or values[v] for v in variables]
        query = (
            f"?{compared}"
            if rule.rule.endswith("/compare")
            else "?q=linear" * ("best" in rule.rule)
        )
        filled = (
            urls.build(rule.endpoint, dict(zip(variables, choice, strict=True))) + query
            for choice in product(*pools)
        )
        answered = [address for address in filled if client.get(address).status_code != 404]
        assert answered, f"No name in the registry fills {rule.rule}. Add one to `values`."
        found += answered
    return sorted(set(found))
