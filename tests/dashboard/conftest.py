import pytest
from playwright.sync_api import expect, sync_playwright

from tests.services.fixtures import need
from tests.support.dashboard import QUIET, serve_cluster
from tests.support.server import bearer, create_token, serve_here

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


@pytest.fixture
def embedded(tmp_path):
    """A fresh server with no tokens. Its `link` signs in as the operator."""
    with serve_here(tmp_path) as server:
        server.link = server.backend.address.dashboard
        yield server


@pytest.fixture
def guarded(tmp_path):
    """A fresh server with tokens. `link_for(role, ...)` makes one, and gives a link with it."""
    token = create_token(tmp_path, "operator", name="olga")
    with serve_here(tmp_path) as server:
        server.http.headers.update(bearer(token))
        server.link = f"{server.url}/#token={token}"
        server.link_for = lambda *who, **more: (
            f"{server.url}/#token={create_token(tmp_path, *who, **more)}"
        )
        yield server


@pytest.fixture(scope="session")
def clustered(services, tmp_path_factory):
    """Tests share this cluster, so each has its own peers, and leaves the policy as it was."""
    with serve_cluster(services, tmp_path_factory.mktemp("clustered")) as server:
        yield server
