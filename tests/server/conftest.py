from contextlib import ExitStack
from functools import cache
from uuid import uuid4

import pytest
from jsonschema import Draft202012Validator

from tests.services.fixtures import unique_prefix
from tests.services.process import wait_until
from tests.support.server import create_token, serve

CLUSTER = pytest.param("cluster", marks=pytest.mark.services)


@pytest.fixture(scope="session", params=["embedded", CLUSTER])
def api(request, tmp_path_factory):
    """A server on each runtime, with the operator's token. Tests share it, each with its own peers.

    Every JSON answer is held to the server's own OpenAPI description.
    """
    yield from _serving(request, tmp_path_factory)


@pytest.fixture(scope="module", params=["embedded", CLUSTER])
def own_api(request, tmp_path_factory):
    """The same for one module alone, which may then change the policy."""
    yield from _serving(request, tmp_path_factory)


def _serving(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    token = create_token(folder, "operator")
    with ExitStack() as running:
        env = None
        if request.param == "cluster":
            from tests.services.cluster import Cluster

            services = request.getfixturevalue("services")
            cluster = Cluster(services.kafka, services.redis, unique_prefix(), folder)
            running.callback(cluster.remove)
            cluster.worker("--partitions", 2)
            env = cluster.env
        tokens = folder / "data" / "tokens.json"
        server = running.enter_context(serve(folder, "--tokens", tokens, env=env, token=token))
        server.runtime = request.param
        wait_until(lambda: server.http.get("/readyz").is_success, "readiness")
        server.http.event_hooks["response"] = [_held_to(server.get("/openapi.json"))]
        yield server
        assert "Traceback" not in server.process.log


def _held_to(description):
    @cache
    def validator(reference):
        return Draft202012Validator({"$ref": reference, "components": description["components"]})

    def check(response):
        path, kind = response.request.url.path, response.headers.get("content-type", "")
        path = "/v1/peers/{peer_id}" if path.startswith("/v1/peers/") else path
        operation = description["paths"].get(path, {}).get(response.request.method.lower())
        if response.is_error:
            own = operation and operation["responses"]["default"].get("content")
            content = own or description["components"]["responses"]["Error"]["content"]
        else:
            content = operation["responses"][str(response.status_code)].get("content")
        described = content[kind.partition(";")[0]] if kind else {}
        if reference := described.get("schema", {}).get("$ref"):
            response.read()
            validator(reference).validate(response.json())

    return check


@pytest.fixture
def peer():
    """A peer id that no other test uses."""
    return f"peer-{uuid4().hex[:8]}"
