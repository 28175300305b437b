"""A real Gitea, and a double of GitHub that is held to GitHub's own API description."""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import requests
from jsonschema import Draft4Validator

from tests.support import needs
from tests.support.builder import git
from tests.support.loopback import JsonServer

_GITEA_SETTINGS = """\
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = error
"""


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


class Gitea:
    def __init__(self, url, run):
        self.url, self.tokens = url, {}
        for user in ("maintainer", "visitor"):
            account = [
                "--username",
                user,
                "--password",
                "not-a-secret-1",
                "--email",
                f"{user}@example.org",
            ]
            run("admin", "user", "create", *account, "--must-change-password=false")
            self.tokens[user] = run(
                "admin", "user", "generate-access-token", "--username", user, "--raw"
            ).split()[-1]

    def api(self, method, path, body=None):
        headers = {"Authorization": f"token {self.tokens['maintainer']}"}
        return requests.request(
            method, f"{self.url}/api/v1/{path}", json=body, headers=headers, timeout=60
        )

    def host(self, registry, name):
        self.api("POST", "user/repos", {"name": name, "default_branch": "main"}).raise_for_status()
        url = f"{self.url}/maintainer/{name}"
        registry.git(
            "-c",
            f"http.extraHeader=Authorization: token {self.tokens['maintainer']}",
            "push",
            "-q",
            url,
            "main",
        )
        until(lambda: not self.api("GET", f"repos/maintainer/{name}").json()["empty"])
        return url

    def pull(self, url, more=""):
        return "repos" + urlsplit(url).path + more

    def merge(self, url):
        until(lambda: self.api("POST", self.pull(url, "/merge"), {"Do": "merge"}).ok)


@contextmanager
def gitea():
    """It refuses to run as root, so root runs a copy of it as nobody."""
    with tempfile.TemporaryDirectory() as home, socket.create_server(("127.0.0.1", 0)) as free:
        program, port = shutil.copy(needs.program("gitea"), home), free.getsockname()[1]
        settings = Path(home, "app.ini")
        settings.write_text(_GITEA_SETTINGS.format(port=port))
        options = {"cwd": home, "env": {"HOME": home, "PATH": os.defpath, "USER": "nobody"}}
        if os.getuid() == 0:
            options |= {"user": 65534, "group": 65534, "extra_groups": []}
            for path in (home, settings):
                os.chown(path, 65534, 65534)
        start = [program, "--work-path", home, "--config", settings]

        def run(*arguments):
            return subprocess.run(
                [*start, *arguments], capture_output=True, text=True, check=True, **options
            ).stdout

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        run("migrate")
        forge = Gitea(f"http://127.0.0.1:{port}", run)
        free.close()
        with subprocess.Popen([*start, "web"], **options) as server:
            try:
                until(listening)
                yield forge
            finally:
                server.kill()


@cache
def _description():
    def nullable(node):
        """OpenAPI 3.0 says `nullable` where JSON Schema has a null type."""
        return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node

    return json.loads(needs.npm_file("api.github.com.json").read_bytes(), object_hook=nullable)


def _follow(node):
    while "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = _description()["components"][section][name]
    return node


def _require_valid(value, schema):
    Draft4Validator({"allOf": [schema], "components": _description()["components"]}).validate(value)


def _least(schema):
    """The least value that a schema takes: the double fills in what the adapter reads."""
    schema = _follow(schema)
    if {"type": "null"} in schema.get("anyOf", []):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: _least(schema["properties"][name]) for name in schema.get("required", [])}
    return {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}[schema["type"]]


class GitHub(JsonServer):
    """Serves the API under /api/v3, as GitHub Enterprise does, and real Git beside it."""

    TOKEN = "ghp_not0a0real0token"

    def __init__(self, folder, registry):
        _description()  # here, where a test can skip, and not during a request
        self.folder, self.upstream = folder, folder / "lab" / "registry.git"
        git(registry.path, "clone", "-q", "--bare", registry.path, self.upstream)
        self.can_push, self.fork_delay = True, 0
        self.says_it_can_push = None  # an Actions or App token says False, and can
        self.pulls, self.calls, self.breaches = [], [], []
        self.troubles = []  # replies, or functions, that take the place of the next API calls

    def answer(self, method, path, headers, body):
        if not path.startswith("/api/v3/"):
            return self.git(method, path, headers, body)
        self.calls.append(f"{method} {path}")
        if self.troubles:
            trouble = self.troubles.pop(0)
            if reply := trouble() if callable(trouble) else trouble:
                return reply
        if headers["Authorization"] != f"Bearer {self.TOKEN}":
            return 401, {"message": "Bad credentials"}
        try:
            return self.checked(method, urlsplit(path.removeprefix("/api/v3")), body)
        except Exception as error:
            self.breaches.append(error)
            return 400, {"message": "That is not in the API description."}

    def checked(self, method, url, body):
        _, _, owner, _, *rest = url.path.split("/")
        tail = re.sub("^/git/ref/.*", "/git/ref/{ref}", "".join(f"/{part}" for part in rest))
        tail = re.sub("^/pulls/[0-9]+$", "/pulls/{pull_number}", tail)
        operation = _description()["paths"]["/repos/{owner}/{repo}" + tail][method.lower()]
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        parameters = {p["name"]: p["schema"] for p in map(_follow, operation["parameters"])}
        for name, value in query.items():
            _require_valid(value, parameters[name])
        request = json.loads(body) if body else None
        if request:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            _require_valid(request, schema)
            assert request.keys() <= schema.get("anyOf", [schema])[0]["properties"].keys()
        status, fields = self.act(
            f"{method} {tail}", owner, query | {"last": url.path.split("/")[-1]}, request
        )
        schema = _follow(
            _follow(operation["responses"][str(status)])["content"]["application/json"]["schema"]
        )
        reply = (
            [_least(schema["items"]) | one for one in fields]
            if isinstance(fields, list)
            else _least(schema) | fields
        )
        _require_valid(reply, schema)
        return status, reply

    def act(self, call, owner, query, request):
        if call == "GET ":
            says = self.can_push if self.says_it_can_push is None else self.says_it_can_push
            return 200, {"permissions": {"admin": False, "pull": True, "push": says}}
        if call == "POST /merge-upstream":
            git(self.folder / owner / "registry.git", "fetch", "-q", self.upstream, "main:main")
            return 200, {}
        if call == "POST /forks":
            if not (fork := self.folder / "visitor" / "registry.git").exists():
                git(self.folder, "clone", "-q", "--bare", self.upstream, fork)
            return 202, {"full_name": "visitor/registry"}
        if call == "GET /git/ref/{ref}":
            self.fork_delay -= 1
            ready = {"object": {"type": "commit", "sha": "0" * 40, "url": ""}}
            return (
                (200, ready)
                if self.fork_delay < 0
                else (409, {"message": "Git Repository is empty."})
            )
        if call.endswith("/{pull_number}"):
            (pull := self.pulls[int(query["last"]) - 1]).update(request or {})
            return 200, {"state": pull.get("state", "open"), "merged": False}
        heads = [
            pull["head"] if ":" in pull["head"] else f"lab:{pull['head']}" for pull in self.pulls
        ]
        if call == "GET /pulls":
            return 200, [{"number": n} for n, head in enumerate(heads, 1) if head == query["head"]]
        if any(pull["head"] == request["head"] and "state" not in pull for pull in self.pulls):
            errors = [
                {
                    "resource": "PullRequest",
                    "code": "custom",
                    "message": "A pull request already exists",
                }
            ]
            return 422, {"message": "Validation Failed", "errors": errors}
        self.pulls.append(request)
        return 201, {"number": len(self.pulls)}

    def git(self, method, path, headers, body):
        password = base64.b64decode((headers["Authorization"] or "Basic ").split(" ")[1]).partition(
            b":"
        )[2]
        if "receive-pack" in path and password != self.TOKEN.encode():
            return 401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'}
        if "receive-pack" in path and path.startswith("/lab/") and not self.can_push:
            return 403, b""
        url = urlsplit(path)
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "someone",
            "REQUEST_METHOD": method,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": headers["Content-Type"] or "",
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=os.environ | variables, capture_output=True
        )
        head, _, data = done.stdout.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(fields.pop("Status", "200").split()[0]), data, fields
