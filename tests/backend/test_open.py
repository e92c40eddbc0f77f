"""Choosing a backend, and what is particular to a server or a folder."""

import shutil

import pytest

from bluffwatch.schemas.http import MAX_BODY_EVENTS, START
from bluffwatch.transport.errors import CursorExpired, Failure, Unavailable
from bluffwatch.transport.settings import BadSetting, Settings
from bluffwatch.workers.open import connect, connect_directly
from tests.support.server import bluffing, claim, create_token, outgoing, serve, serve_here


def peers_of(backend):
    with backend.fleet() as fleet:
        return {each.peer_id: each.claims for each in fleet.peers()}


@pytest.mark.parametrize(
    ("given", "usually", "for_the_ledger"),
    [
        ("url kafka data", "RemoteBackend", "ClusterBackend"),
        ("url data", "RemoteBackend", "EmbeddedBackend"),
        ("redis data", "ClusterBackend", "ClusterBackend"),
        ("", "EmbeddedBackend", "EmbeddedBackend"),
    ],
)
def test_a_url_comes_before_a_cluster_and_that_before_a_folder(given, usually, for_the_ledger):
    settings = Settings(**dict.fromkeys(given.split(), "localhost"))
    with connect(settings) as first, connect_directly(settings) as direct:
        assert (type(first).__name__, type(direct).__name__) == (usually, for_the_ledger)


def test_the_default_folder_never_stands_in_for_a_servers_ledger():
    with pytest.raises(BadSetting, match="needs the storage itself"):
        connect_directly(Settings(url="localhost"))


def test_a_reader_notices_that_its_folder_was_replaced(tmp_path):
    settings = Settings(data=str(tmp_path / "data"))

    def fill():
        with connect(settings) as writer:
            writer.send(outgoing(bluffing("ann")))

    fill()
    with connect(settings) as backend:
        following = backend.verdicts(START, forever=True)
        next(following)
        shutil.rmtree(settings.data)
        fill()
        with pytest.raises(CursorExpired):
            list(following)


def test_a_long_send_is_split_and_rejections_keep_their_places(tmp_path):
    events = [claim("ann", 0)] * MAX_BODY_EVENTS + [{"type": "retire", "peer_id": "nobody"}]
    with serve_here(tmp_path) as server:
        (rejection,) = server.backend.send(outgoing(events))
    assert rejection.position.index == MAX_BODY_EVENTS


def test_no_folder_is_made_unless_one_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with connect(Settings()) as backend:
        for use in (lambda: peers_of(backend), lambda: backend.send(outgoing([claim("a", 0)]))):
            with pytest.raises(Failure, match=r"bluffwatch serve.*--data.*--url.*--kafka"):
                use()
    with connect(Settings(data="named")) as backend, pytest.raises(Failure, match="no data"):
        peers_of(backend)
    assert list(tmp_path.iterdir()) == []

    with connect(Settings(data="named ?#")) as backend:
        backend.send(outgoing([claim("ann", 0)]))
    with connect(Settings(data="named ?#")) as backend:
        assert peers_of(backend) == {"ann": 1}


def test_a_killed_servers_folder_is_read_and_written_directly(tmp_path):
    with serve(tmp_path) as server:
        server.post(claim("ann", 0))
    with connect(Settings(data=str(server.data))) as backend:
        assert peers_of(backend) == {"ann": 1}
        backend.send(outgoing([claim("ann", 1)]))
        assert peers_of(backend) == {"ann": 2}


def test_failures_say_what_to_do(tmp_path):
    def peers(**settings):
        with connect(Settings(**settings)) as backend:
            return peers_of(backend)

    agent = create_token(tmp_path, "agent", "ann")
    with serve_here(tmp_path) as server:
        with pytest.raises(Failure, match="BLUFFWATCH_TOKEN"):
            peers(url=server.url)
        with pytest.raises(Failure, match="needs the role reader or operator"):
            peers(url=server.url.removeprefix("http://"), token=agent)
        with pytest.raises(BadSetting, match="token"):
            peers(url=server.url, token="naïve")
    with pytest.raises(Unavailable, match="cannot reach"):
        peers(url=server.url)
    with pytest.raises(BadSetting, match="--url"):
        peers(url="ftp://127.0.0.1")
