import http.client
import json

import pytest

from curvesmith.cli.fit_form import FitForm
from curvesmith.workbench.server import Server
from curvesmith.workbench.service import Service


class Client:
    """Talks to one server on the loopback interface, with full control of what is sent."""

    def __init__(self, server, service):
        self.server, self.service, self.address = server, service, server.guard.address
        self.host, self.root = self.address.split("/")[2], f"/{server.guard.token}/"

    def send(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.host, timeout=60)
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def call(self, name, asked=None):
        return json.loads(self.send("POST", self.root + name, json.dumps(asked)).body)

    def state(self, content, model="line", name="data.csv", **options):
        key = json.loads(self.send("POST", f"{self.root}upload?name={name}", content).body)["data"]
        flags = {"-" * min(len(k), 2) + k.replace("_", "-"): v for k, v in options.items()}
        return {"data": key, "model": model, "options": flags}

    def download(self, state, kind):
        asked = json.dumps({"state": state, "kind": kind})
        return self.send("POST", f"{self.root}download", asked).body

    def results(self, state):
        return json.loads(self.download(state, "json"))


@pytest.fixture
def client(tmp_path_factory):
    service = Service(FitForm(), tmp_path_factory.mktemp("workbench"))
    server = Server(service)
    server.thread.start()
    yield Client(server, service)
    server.stop()
