"""Each test starts its own server on the loopback interface, and talks to nothing else."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import curvesmith as cs
from curvesmith import progress
from curvesmith.cli.commands import fit
from curvesmith.workbench import documents, server
from curvesmith.workbench.turns import Superseded, Turns

LINE = "x,y\n1,3\n2,5\n3,7.5\n4,9\n"


def test_nothing_is_served_without_the_token(client):
    assert client.send("GET", client.root).status == 200
    for path in ("/", "/static/app.js", "/plotly.js", "/start", client.root[:-2] + "/", "/%C3%A9/"):
        for method in ("GET", "POST"):
            refusal = client.send(method, path)
            assert (refusal.status, client.root.encode() in refusal.body) == (403, False)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_another_sites_page_is_refused_even_with_the_token(client, headers):
    path = client.root + "start"
    assert client.send("POST", path, "null", **headers).status == 403
    assert client.send("POST", path, "null", Origin=f"http://{client.host}").status == 200


def test_the_address_that_a_browser_is_started_with_works_once(client):
    path = client.server.guard.ticket().partition(client.host)[2]
    assert client.send("GET", path).getheader("location") == client.root
    assert client.send("GET", path).status == 403


def test_the_page_may_load_nothing_from_elsewhere(client):
    policy = client.send("GET", client.root).getheader("content-security-policy")
    assert policy.startswith("default-src 'none'; script-src 'self'; connect-src 'self';")


def test_no_request_can_name_a_file(client, tmp_path):
    (other := tmp_path / "other.csv").write_text(LINE)
    state = client.state(LINE)
    assert "no longer has" in client.call("picture", state | {"data": str(other)})["error"]
    assert client.send("GET", f"{client.root}static/../server.py").status == 404
    for flag in ("--save", "--plot", "--report", "--residuals"):
        assert (
            "no request" in client.call("words", state | {"options": {flag: [str(other)]}})["error"]
        )
        assert "error" in client.call("words", state | {"model": f"{flag}={other}"})
    assert other.read_text() == LINE
    sent = client.state(LINE, name=f"../../{other.name}")
    assert Path(client.service.documents[sent["data"]].path).parents[1] == client.service.folder


def test_no_option_that_speaks_of_a_file_is_offered(client):
    offered = {option.flag for option in client.service.command.options}
    for option in fit.params:
        words = (getattr(option, "help", None) or "").lower().replace(".", " ").split()
        assert option.opts[0] not in offered or not {"file", "path", "write", "save"} & set(words)


@pytest.mark.parametrize("is_announced", [True, False])
def test_an_upload_past_the_limit_is_refused_and_not_kept(client, monkeypatch, is_announced):
    monkeypatch.setattr(server, "MOST_UPLOADED_BYTES", 100)
    path, long = client.root + "upload", b"1," * 100
    if is_announced:  # and so refused before any of it is sent
        assert client.send("POST", path, Content_Length="10000000000").status == 413
    else:
        assert client.send("POST", path, iter([long])).status == 413
    assert not list(client.service.folder.iterdir())


def test_uploads_have_a_limit_in_all(client, monkeypatch):
    monkeypatch.setattr(documents, "MOST_STORED_BYTES", 2 * len(LINE))
    statuses = [client.send("POST", client.root + "upload", LINE).status for _ in range(3)]
    assert statuses == [200, 200, 413]


@pytest.mark.parametrize("name", ["picture", "words", "compare", "cells", "edit", "download"])
def test_a_malformed_request_gets_a_plain_refusal(client, name):
    assert client.send("POST", client.root + name, "{").status == 400
    state = client.state(LINE)
    for asked in (None, [], {"state": state, "first": "a", "edits": [[1]], "kind": "exe"}):
        assert "Reload the page" in client.call(name, asked)["error"]


def test_a_newer_request_stops_a_slow_one():
    turns, started, outcome = Turns(), threading.Event(), []

    def endless():
        started.set()
        return cs.fit([1, 2, 3], [1, 3, 4], solver=cs.GradientDescent(1e-12, 10**15))

    def take():
        with pytest.raises(Superseded):
            turns.take("page", 1, endless)
        outcome.append("stopped")

    (slow := threading.Thread(target=take, daemon=True)).start()
    started.wait()
    turns.announce("another page", 9)
    assert turns.take("page", 1, lambda: progress.advance("Fitting", None)) is None
    turns.announce("page", 2)
    slow.join(60)
    assert outcome == ["stopped"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_address_and_leaves_nothing_behind(tmp_path, ending):
    command = [sys.executable, "-m", "curvesmith", "open", "-", "--no-browser", "--decimal", "."]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        text=True,
        **pipes,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stdin.write(LINE)
            process.stdin.close()
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            reply = build_opener(ProxyHandler({})).open(Request(address + "start", b"null"))
            assert json.load(reply)["state"]["options"] == {"--decimal": ["."]}
            assert list(tmp_path.glob("*/*/data.csv"))
            process.send_signal(ending)
            assert process.wait(30) == 0
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_a_busy_port_is_reported(client):
    with pytest.raises(cs.InputError, match="Choose another"):
        server.Server(client.service, int(client.host.partition(":")[2]))


def test_other_commands_do_not_import_the_server():
    script = "import sys, curvesmith.cli.commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"starlette", "uvicorn", "plotly", "matplotlib", "curvesmith.workbench"} & set(
        loaded
    )
