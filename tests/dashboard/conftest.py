import pytest
from playwright.sync_api import expect, sync_playwright

from tests.services.cluster import Cluster
from tests.services.fixtures import need, unique_prefix
from tests.services.process import wait_until
from tests.support.server import create_token, serve

# Without these, Chromium calls its maker's servers as it starts.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE_MS = 60_000


# Not for the whole session: Playwright keeps an event loop running, which async tests cannot share.
@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Any script error, dialog, or breach of the content policy fails the test."""
    faults = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    context = browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-GB")
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.on("console", on_console)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def clustered(services, tmp_path_factory):
    """A server in front of Kafka and Redis, with a worker. Its `link` signs in as an operator.

    Tests share it, so each uses peers of its own, and leaves the policy as it found it.
    """
    folder = tmp_path_factory.mktemp("clustered")
    cluster = Cluster(services.kafka, services.redis, unique_prefix(), folder)
    token = create_token(folder, "operator")
    try:
        cluster.create_topics()
        cluster.worker()
        tokens = folder / "data" / "tokens.json"
        with serve(folder, "--tokens", tokens, env=cluster.env, token=token) as server:
            server.link = f"{server.url}/#token={token}"
            wait_until(lambda: server.http.get("/readyz").is_success, "the cluster")
            yield server
    finally:
        cluster.remove()
