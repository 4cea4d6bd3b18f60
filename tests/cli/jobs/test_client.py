"""The Jobs client against a stand-in for a head. `test_submit.py` runs it against a real one."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from orchestrator.cli.errors import InputError
from orchestrator.cli.jobs.client import JobsClient


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.headers.get("Authorization")))
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body.encode())

    do_GET = do_PUT = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def head(tmp_path, monkeypatch):
    for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.status, server.body = [], 200, json.dumps({"ray_version": "2.53.0"})
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_token_comes_from_rays_places_in_rays_order(head, tmp_path, monkeypatch):
    def sent():
        JobsClient(head.address)
        return head.seen[-1][1]

    assert sent() is None
    (tmp_path / ".ray").mkdir()
    (tmp_path / ".ray/auth_token").write_bytes(b"home\r\n")
    assert sent() == "Bearer home"
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "token"))
    with pytest.raises(InputError, match="which is no file"):
        sent()
    (tmp_path / "token").write_bytes(b"named\n")
    assert sent() == "Bearer named"
    monkeypatch.setenv("RAY_AUTH_TOKEN", "two\nlines")
    with pytest.raises(InputError, match="characters that no token has"):
        sent()
    monkeypatch.setenv("RAY_AUTH_TOKEN", "variable")
    assert sent() == "Bearer variable"
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    assert sent() is None


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, "<html>", "not the Jobs address"),
        (200, "[]", "not the Jobs address"),
        (404, "{}", "not the Jobs address"),
        (401, "", "missing or wrong"),
        (403, "", "missing or wrong"),
    ],
)
def test_a_wrong_address_or_token_is_named(head, status, body, message):
    head.status, head.body = status, body
    with pytest.raises(InputError, match=message):
        JobsClient(head.address)


def test_a_failure_on_the_head_is_a_connection_error_with_its_last_line(head):
    jobs = JobsClient(head.address)
    head.status, head.body = 500, "Traceback\nTimeoutError: busy\n"
    with pytest.raises(ConnectionError, match=r"answered 500: TimeoutError: busy$"):
        jobs.find("job")


def test_no_job_starts_on_a_head_that_could_not_hand_back_its_results(head, tmp_path, monkeypatch):
    (upload := tmp_path / "upload.zip").write_bytes(b"zip")
    head.body = json.dumps({"ray_version": "2.52.1"})
    monkeypatch.setenv("RAY_AUTH_TOKEN", "token")
    with pytest.raises(InputError, match=r"Ray 2\.53 or newer"):
        JobsClient(head.address).start("job", upload)
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    JobsClient(head.address).start("job", upload)
    assert [method for method, _ in head.seen] == ["GET", "GET", "PUT", "POST"]


def test_submitting_needs_no_ray_on_this_machine():
    code = "import sys, orchestrator.cli.jobs.control; print({'ray', 'aiohttp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
