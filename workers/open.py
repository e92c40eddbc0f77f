"""The one place that chooses a backend from the settings.

A server's `url` comes first, then `kafka` and `redis`, then the embedded server's folder. Each
runtime is imported only once it is chosen, since each loads libraries that the others do not need.
"""

from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Literal

from bluffwatch.transport.settings import BadSetting, Settings
from bluffwatch.workers.backend.backend import Backend, DirectBackend
from bluffwatch.workers.backend.server import ServerAddress, ServerOptions

if TYPE_CHECKING:
    from bluffwatch.workers.metrics.health import ProcessMetrics

Runtime = Literal["remote", "cluster", "embedded"]


def runtime_of(settings: Settings, *, direct: bool = False) -> Runtime:
    """`direct` passes over the server, for a job that needs the storage itself."""
    if settings.url and not direct:
        return "remote"
    return "cluster" if settings.kafka or settings.redis else "embedded"


def connect(settings: Settings) -> Backend:
    if runtime_of(settings) == "remote":
        from bluffwatch.workers.remote.backend import RemoteBackend

        return RemoteBackend(settings.require("url"), settings.token or _own_token(settings))
    return connect_directly(settings)


def _own_token(settings: Settings) -> str | None:
    """The data folder's token, if the URL is that of the folder's own server."""
    from bluffwatch.workers.embedded.folder import read_address

    address = read_address(settings.data_folder)
    url = settings.require("url").replace("//localhost:", "//127.0.0.1:").rstrip("/")
    return address.token if address and address.url == url else None


def connect_directly(settings: Settings) -> DirectBackend:
    """For reading the ledger, which a server does not give out."""
    if runtime_of(settings, direct=True) == "cluster":
        from bluffwatch.workers.cluster.backend import ClusterBackend

        return ClusterBackend(settings)
    # The default folder may belong to another deployment than the one at that URL.
    if settings.url and not settings.data:
        raise BadSetting(
            "this needs the storage itself, not a server's URL: give --data, or --kafka and --redis"
        )
    from bluffwatch.workers.embedded.backend import EmbeddedBackend

    return EmbeddedBackend(settings, _connect_to_holder)


def _connect_to_holder(address: ServerAddress) -> Backend:
    """While a server holds a folder, events for that folder go through the server."""
    from bluffwatch.workers.remote.backend import RemoteBackend

    return RemoteBackend.on_this_machine(address)


def open_for_server(
    settings: Settings, options: ServerOptions
) -> tuple[AbstractAsyncContextManager[DirectBackend], "ProcessMetrics"]:
    """The backend behind `serve`, and the metrics that it keeps."""
    from bluffwatch.workers.metrics.health import ProcessMetrics
    from bluffwatch.workers.metrics.pipeline import Metrics

    if runtime_of(settings, direct=True) == "cluster":
        from bluffwatch.workers.cluster.backend import serve_cluster

        # The workers count the pipeline.
        process = ProcessMetrics()
        return serve_cluster(settings, options, process), process
    from bluffwatch.workers.embedded.backend import serve_folder

    pipeline = Metrics(options.peer_series)
    return serve_folder(settings, options, pipeline), pipeline


def is_configured(settings: Settings) -> bool:
    """Whether there is anything to read from."""
    return bool(settings.url or settings.redis or settings.data or settings.data_folder.is_dir())


def is_kafka_only(settings: Settings) -> bool:
    """Whether events can be sent, but no state can be read."""
    return runtime_of(settings) == "cluster" and not settings.redis
