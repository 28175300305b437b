"""What must not leak or linger when no option is given."""

import signal
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import psutil
import pytest
import requests

from registry.adapters import https, sources
from registry.format.errors import CannotRun
from registry.rules.gate.secrets import NO_SECRET, first_secret
from registry.rules.records.source_files import SourceFile
from registry.runner import main
from registry.runner.isolation import sandbox
from tests.support import needs
from tests.support.builder import PROBLEM, new_key
from tests.support.measuring import candidate, key_in, measure, status_of
from tests.support.web import link

HONEST = "return torch.relu(self.linear(x))"
LETTERS = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
TOKEN = f'HUB = "hf_{LETTERS[:34]}"'


def test_neither_a_kernel_nor_its_problem_can_read_the_key(reg, tmp_path):
    needs.landlock()
    key = key_in(tmp_path)
    reading = (
        f"try:\n    open({str(key)!r})\nexcept OSError:\n    pass\nelse:\n    raise SystemExit\n"
    )
    # Its shapes cannot be read from its source, so it is run to observe them.
    problem = reading + PROBLEM.replace("torch.rand(rows,", "torch.rand(len(dir(torch)[:8]),")
    assert status_of(measure(reg, problem, candidate(HONEST, reading))) == "passed"


def test_a_named_file_goes_on_where_the_host_cannot_confine(reg, tmp_path, monkeypatch, capsys):
    (tmp_path / "p.py").write_text(PROBLEM)
    assert reg.cli("job", tmp_path / "p.py", "--out", tmp_path / "job").ok
    monkeypatch.setattr(sandbox, "landlock_version", lambda: 0)
    monkeypatch.setattr(signal, "signal", lambda *given: None)
    given = [tmp_path / "job/job.json", "--out", tmp_path / "result.json", "--device", "cpu"]
    assert main.main([*map(str, given), "--preflight"]) == 0
    assert "the code runs unconfined" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        (TOKEN, True),
        (f"{TOKEN}  # {NO_SECRET}", False),
        (f'GITHUB = "ghp_{LETTERS}"', True),
        (f'os.environ["WANDB_TOKEN"] = "{LETTERS}"', True),
        ('password = "correct horse"', True),
        ("x = 1; " * 5000 + TOKEN, True),
        (f'wandb.login(key="{LETTERS}")', True),
        (f'os.environ.setdefault("WANDB_API_KEY", "{LETTERS}")', True),
        (f'api_key: str = "{LETTERS}"', True),
        (f'headers = {{"Authorization": "Bearer {LETTERS}"}}', True),
        (f'client = Client("gsk_{LETTERS}")', True),
        ('mode_per_token = "fp8_e4m3_per_token_dynamic"', False),
        ('name = "sk-gemm-128x128x64-stages3-warps8-splitk2"', False),
        ('token = os.environ["HF_TOKEN"]', False),
        ('eos_token = "<|endoftext|>"', False),
        (f'COMMIT = "{"0123456789abcdef" * 4}"', False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_scanner_finds_secrets_and_leaves_ordinary_code(line, is_secret):
    found = first_secret(f"import os\n{line}\n".encode())
    assert (found and found[0]) == (2 if is_secret else None)


def test_an_imported_file_with_a_token_is_refused_with_its_line(reg, tmp_path):
    (tmp_path / "p.py").write_text(PROBLEM)
    (tmp_path / "mine.py").write_text(candidate(HONEST, "import config"))
    (tmp_path / "config.py").write_text(f"SIZE = 1\n{TOKEN}\n")
    given = [
        "job",
        tmp_path / "p.py",
        "--candidate",
        tmp_path / "mine.py",
        "--out",
        tmp_path / "job",
    ]
    refused = reg.cli(*given)
    assert (refused.code, "config.py, line 2" in refused.err) == (1, True)
    assert LETTERS[:34] not in refused.err and not (tmp_path / "job").exists()
    (tmp_path / "config.py").write_text(f"{TOKEN}  # {NO_SECRET}\n")
    assert "To be stored: mine.py, config.py" in reg.cli(*given).ok.err


def test_a_stored_source_with_a_token_is_not_sent(reg):
    reg.paired(new_key(), code=(code := SourceFile("mine.py", TOKEN.encode())))
    refused = reg.cli("submit")
    assert (refused.code, reg.git("branch", "--list", "submissions/*")) == (1, "")
    assert reg.cli("submit", "--not-a-secret", code.digest).ok


def test_a_download_sends_no_credentials_after_a_redirect(tmp_path, monkeypatch):
    sent = []

    class Redirecting(BaseHTTPRequestHandler):
        def do_GET(self):
            sent.append(self.headers["Authorization"])
            self.send_response(302 if self.path == "/first" else 200)
            self.send_header("Location", "/second")
            self.end_headers()

    (tmp_path / "netrc").write_text("default login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with HTTPServer(("127.0.0.1", 0), Redirecting) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        https.Session().get(f"http://127.0.0.1:{server.server_port}/first")
        server.shutdown()
    assert sent == [None, None]


def test_a_download_with_no_ca_store_names_the_fix(monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(requests.adapters, "DEFAULT_CA_BUNDLE_PATH", "/absent")
    with pytest.raises(CannotRun, match="SSL_CERT_FILE"):
        sources.find(f"sha256:{'0' * 64}", "https://127.0.0.1:9/kernel.py", None)


def test_an_export_after_a_killed_one_leaves_exactly_its_commits_files(reg, tmp_path):
    def contents(folder):
        assert reg.cli("export", "site", folder).ok
        return {path.relative_to(folder) for path in folder.rglob("*")}

    site = tmp_path / "site"
    contents(site)
    state = (site / ".registry-export.json").read_bytes()
    pair = reg.paired(new_key())
    reg.commit()
    contents(site)
    (site / ".registry-export.json").write_bytes(state)  # as if it was killed before its last step
    (site / link(pair.run)[1:] / ".0123.partial").write_text("# 1000000")
    reg.correct("withhold", pair.implementation.spec["source"]["contentDigest"])
    reg.commit()
    assert contents(site) == contents(tmp_path / "fresh")
    assert not any(b"# 1000000" in path.read_bytes() for path in site.rglob("*") if path.is_file())


def test_a_runner_ends_with_its_parent_and_a_work_folder_has_one_owner(reg, tmp_path):
    (tmp_path / "p.py").write_text(f"import time\ntime.sleep(600)\n{PROBLEM}")
    given = ["measure", tmp_path / "p.py", "--device=cpu", "--key", key_in(tmp_path)]
    given += ["--work", tmp_path / "work"]
    with subprocess.Popen(reg.command(*given), stderr=subprocess.PIPE, text=True) as first:
        assert any("[1/1]" in line for line in first.stderr)
        started = psutil.Process(first.pid).children(recursive=True)
        second = reg.cli(*given)
        first.kill()
        _, alive = psutil.wait_procs(started, timeout=30)
    assert (second.code, "already running" in second.err) == (2, True)
    assert started and not [one for one in alive if one.status() != psutil.STATUS_ZOMBIE]
