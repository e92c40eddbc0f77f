"""Query parameters. Each route's are one type, which also describes them in OpenAPI."""

from typing import Annotated, TypeVar
from urllib.parse import urlencode

from msgspec import DecodeError, Meta, Struct, ValidationError, convert, json, structs
from starlette.requests import Request

from bluffwatch.schemas.http import DEFAULT_PAGE, MAX_PAGE, MAX_WAIT_SECONDS, START
from bluffwatch.schemas.limits import MAX_ID_LENGTH
from bluffwatch.schemas.policy import MAX_TEAMS
from bluffwatch.schemas.reports.reviews import ResolvedQuery
from bluffwatch.workers.backend.errors import Refused

T = TypeVar("T", bound=Struct)

# Valid as text, and as nothing else.
_NOT_NULL = "null."

PeerId = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Limit = Annotated[int, Meta(ge=1, le=MAX_PAGE, description="The most items in one page.")]
Offset = Annotated[int, Meta(ge=0, le=2**53, description="How many items to pass over.")]


class Query(Struct, kw_only=True, forbid_unknown_fields=True):
    """A mistyped filter must not pass for no filter."""


class PeerQuery(Query, kw_only=True):
    peer_id: PeerId


class TracesQuery(Query, kw_only=True):
    peer_id: Annotated[PeerId, Meta(description="Who made every call in the spans.")] | None = None


class JournalQuery(Query, kw_only=True):
    peer_id: PeerId | None = None
    offset: Offset = 0
    limit: Limit = DEFAULT_PAGE


class ClaimsQuery(Query, kw_only=True):
    peer_id: PeerId
    offset: Offset = 0
    limit: Limit = DEFAULT_PAGE


class ResolvedPageQuery(ResolvedQuery, kw_only=True):
    offset: Offset = 0
    limit: Limit = DEFAULT_PAGE


class FeedQuery(Query, kw_only=True):
    cursor: Annotated[str, Meta(description="`start`, `end`, or an earlier answer's.")] = START
    last: Annotated[int, Meta(ge=0, le=MAX_PAGE, description="Start from the last N.")] | None = (
        None
    )
    limit: Limit = DEFAULT_PAGE
    wait: Annotated[
        float, Meta(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for a first item.")
    ] = 0
    peer_id: PeerId | None = None


def parameters(request: Request, kind: type[T]) -> T:
    given = {**request.query_params, **request.path_params}
    # Lax conversion would read the id "null" as no id.
    nulls = [name for name, text in given.items() if text.lower() == "null"]
    try:
        query = convert(given | dict.fromkeys(nulls, _NOT_NULL), kind, strict=False)
    except ValidationError as error:
        raise Refused("invalid", f"bad query parameters: {str(error)[:300]}") from None
    return structs.replace(query, **{name: given[name] for name in nulls})


def without_teams(request: Request) -> tuple[Request, list[str]]:
    """The request without its `team` parameters, which all routes share, and their values."""
    if not (teams := request.query_params.getlist("team")):
        return request, []
    if len(teams) > MAX_TEAMS or not all(team and team.isprintable() for team in teams):
        raise Refused("invalid", f"give the names of at most {MAX_TEAMS} teams")
    rest = [each for each in request.query_params.multi_items() if each[0] != "team"]
    scope = {**request.scope, "query_string": urlencode(rest).encode()}
    return Request(scope, request.receive), teams


def body_as(body: bytes, kind: type[T]) -> T:
    try:
        return json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=kind)
    except ValidationError as error:
        raise Refused("invalid", str(error)[:300]) from None
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refused("malformed", f"the body must be JSON: {error}") from None


def accepts(request: Request, media_type: str) -> bool:
    return media_type in request.headers.get("accept", "").lower()
