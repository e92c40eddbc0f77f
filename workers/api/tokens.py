"""Bearer tokens, kept as hashes in a file that any number of servers may read."""

import logging
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from filelock import FileLock
from msgspec import DecodeError, Meta, Struct, json

from bluffwatch.schemas.fields import Id, ResolverKind
from bluffwatch.schemas.http import Role
from bluffwatch.schemas.limits import MAX_ID_LENGTH
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.files import atomic_write
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.roles import BOUND_ROLES, GUEST, OPERATOR, Caller

log = logging.getLogger(__name__)

FILE_NAME = "tokens.json"
# Format 1 had no `resolver_kind`, and a release that ignored it would trust a model.
# Nor had it `teams`, and one that ignored those would open the fleet.
TOKENS_FORMAT = 2


class Token(Struct, kw_only=True):
    token_id: Id
    # 256 random bits cannot be guessed, so a fast hash with no salt is enough.
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    role: Role
    subject_id: Id | None = None
    name: str | None = None
    created_at: datetime
    resolver_kind: ResolverKind | None = None
    teams: tuple[Id, ...] = ()
    # For a team's cursors. Its holder must not know it, so it cannot come from the secret.
    cursor_key: Annotated[bytes, Meta(min_length=32, max_length=32)] | None = None

    def __post_init__(self) -> None:
        if (self.role in BOUND_ROLES) != (self.subject_id is not None):
            raise ValueError(f"only {', '.join(BOUND_ROLES)} have an id, and each must")
        if bool(self.teams) != (self.cursor_key is not None):
            raise ValueError("a token has both `teams` and a `cursor_key`, or neither")

    @property
    def caller(self) -> Caller:
        name = (self.name or self.token_id)[:MAX_ID_LENGTH]
        teams = tuple(sorted({*self.teams}))
        return Caller(
            self.role,
            self.subject_id,
            self.resolver_kind,
            teams=teams,
            name=name,
            cursor_key=self.cursor_key,
        )


class _Format(Struct):
    format: int


class _File(_Format):
    tokens: list[Token]


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def read_tokens(path: Path) -> list[Token]:
    try:
        data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        if (found := json.decode(data, type=_Format).format) > TOKENS_FORMAT:
            raise Failure(f"{path} has format {found}, and this release reads {TOKENS_FORMAT}")
        return json.decode(data, type=_File).tokens
    except OSError as error:
        raise Failure(f"cannot read the tokens file {path}: {error.strerror}") from None
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Failure(f"{path} is not a tokens file: {error}") from None


def create_token(
    path: Path,
    role: Role,
    subject_id: str | None = None,
    name: str | None = None,
    resolver_kind: ResolverKind | None = None,
    teams: Sequence[str] = (),
) -> tuple[Token, str]:
    """The stored token, and its secret, which nothing keeps."""
    token_id = secrets.token_hex(4)
    secret = f"bw_{token_id}_{secrets.token_urlsafe(32)}"
    with _editing(path) as tokens:
        # They share one, so that a cursor outlives the rotation of its token.
        keys = (each.cursor_key for each in tokens if each.cursor_key)
        token = Token(
            token_id=token_id,
            sha256=_hash(secret),
            role=role,
            subject_id=subject_id,
            name=name,
            resolver_kind=resolver_kind,
            created_at=datetime.now(UTC).replace(microsecond=0),
            teams=tuple(sorted({*teams})),
            cursor_key=next(keys, secrets.token_bytes(32)) if teams else None,
        )
        tokens.append(token)
    return token, secret


def revoke_token(path: Path, token_id: str) -> Token:
    """`token_id` may also be the secret itself, as when one has leaked."""
    read_tokens(path)
    with _editing(path) as tokens:
        for token in tokens:
            if token.token_id == token_id or token.sha256 == _hash(token_id):
                tokens.remove(token)
                return token
        raise Failure(f"{path} has no such token; `bluffwatch token list` shows their ids")


@contextmanager
def _editing(path: Path) -> Iterator[list[Token]]:
    """A server that reads meanwhile sees the whole old file or the whole new one."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f"{path.name}.lock")):
        tokens = read_tokens(path) if path.exists() else []
        yield tokens
        with atomic_write(path) as file:
            file.write(json.format(json.encode(_File(TOKENS_FORMAT, tokens))) + b"\n")


class Authenticator:
    """Identifies callers by their tokens, and reads the file again whenever it changes.

    Once the file has been seen, tokens are required for good: losing it must not open the server.
    """

    def __init__(self, path: Path, *, must_exist: bool = False) -> None:
        self._path = path
        self._seen: object = None
        self._callers: dict[str, Caller] = {}
        self._broken = False
        # For commands run by whoever can read the data folder.
        self.own_secret = f"bw_local_{secrets.token_urlsafe(32)}"
        self._own_hash = _hash(self.own_secret)
        if must_exist or path.exists():
            read_tokens(path)
        self._refresh()

    @property
    def required(self) -> bool:
        self._refresh()
        return self._seen is not None

    def identify(self, authorization: str | None) -> Caller:
        scheme, _, secret = (authorization or "").partition(" ")
        hashed = _hash(secret.strip()) if scheme.lower() == "bearer" else None
        if hashed == self._own_hash:
            return OPERATOR
        if not self.required:
            return GUEST
        if hashed is None:
            raise Refused("unauthenticated", "send a token, as `Authorization: Bearer TOKEN`")
        if self._broken:
            raise Refused("unavailable", "the server cannot read its tokens: its log says why")
        if hashed not in self._callers:
            raise Refused("unauthenticated", "the token is unknown or has been revoked")
        return self._callers[hashed]

    def _refresh(self) -> None:
        try:
            found = self._path.stat()
            state: object = (found.st_ino, found.st_mtime_ns, found.st_ctime_ns, found.st_size)
        except OSError:
            state = self._seen and "missing"
        if state == self._seen:
            return
        self._seen = state
        try:
            tokens = read_tokens(self._path)
        except Failure as failure:
            log.error("%s", failure)
            self._broken = True
        else:
            self._callers = {each.sha256: each.caller for each in tokens}
            self._broken = False
