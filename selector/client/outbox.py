"""The outbox: session outcomes ("endings") that are stored on disk until the bandit has received them.

Each entry contains its request key, so sending it twice counts once. The sender holds a lock on the file, and other
processes skip it meanwhile. Every CLI call checks the outbox, so this module imports nothing heavy.
"""

import fcntl
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from selector.base import layout
from selector.base.errors import Conflict, NotFound, Refused, SelectorError, StorageFailed
from selector.base.wording import command, counted, listed
from selector.client.places import split_urls
from selector.client.transport import new_key
from selector.store.drafts import claim, sweep
from selector.store.files import flush_to_disk, sync_folder

Body = dict[str, Any]
Send = Callable[[Body], Body]

_DRAFT, _WAITING, _REFUSED = ".draft", ".json", ".refused"
DELIVERY_TIMEOUT = 2.0  # seconds; short, so that a command does not wait twice for a daemon that is still down


class Posted(NamedTuple):
    """The result of sending an outcome: the bandit's receipt, or the error and the file that keeps the outcome."""

    receipt: Body | None = None
    error: SelectorError | None = None
    kept: Path | None = None

    @property
    def refused(self) -> bool:
        return self.kept is not None and self.kept.suffix == _REFUSED


class Held:
    """A provisional outcome, stored and locked but not sent. It is delivered only if this process dies."""

    def __init__(self, outbox: "Outbox") -> None:
        self._outbox, self._locks = outbox, ExitStack()
        self.key = new_key()

    def keep(self, ending: Body) -> None:
        """Store this outcome in place of the previous one. If the disk is full, only this safeguard is lost."""
        with suppress(OSError), ExitStack() as fresh:
            fresh.enter_context(self._outbox.locked_entry(ending | {"key": self.key}))
            self._locks.close()
            self._locks = fresh.pop_all()

    def __enter__(self) -> "Held":
        return self

    def __exit__(self, *_: object) -> None:
        self._locks.close()


class Outbox:
    """The outbox entries for one bandit, which is at `url`, or in the state folder if `url` is None."""

    def __init__(self, root: Path, url: str | None, bandit: str | None) -> None:
        self.root, self._folder = root, root / layout.OUTBOX
        self.url, self.bandit = url, bandit
        self._destination = {"url": url and url.rstrip("/"), "bandit": bandit}

    @staticmethod
    def is_in_use(root: Path) -> bool:
        return os.access(f"{root}/{layout.OUTBOX}", os.F_OK)

    def post(self, request: Body, send: Send, keep_refused: bool = True) -> Posted:
        """Write the request to disk and then send it, so that it survives even if the process is killed."""
        with ExitStack() as held:
            try:
                path = held.enter_context(self.locked_entry(request))
            except OSError as error:
                receipt = _send_unstored(request, send, error)
                self._remove(self._folder / f"{request['key']}{_WAITING}")  # the held entry is now outdated
                return Posted(receipt)
            posted = self._send(path, request, send)
            if isinstance(posted.error, Refused) and posted.kept and not keep_refused:
                self._remove(posted.kept)
                raise posted.error
        return posted

    def deliver(self, send: Send) -> Iterator[str]:
        """Send the waiting entries, oldest first, until the bandit is unreachable. Yields messages for the user."""
        sweep(self._folder, _DRAFT)
        with suppress(OSError):
            self._folder.rmdir()  # if that emptied it
        for path in self._paths(_WAITING):
            with ExitStack() as held:
                try:
                    fcntl.flock(file := held.enter_context(path.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                        continue  # its sender has replaced it, and holds the new one
                    request = self._request(path)
                except (BlockingIOError, FileNotFoundError):
                    continue
                except (OSError, ValueError) as error:
                    yield f"cannot read the kept ending {path} ({error}); fix or delete it"
                    continue
                if request is None:
                    continue
                posted = self._send(path, request, send)
            if posted.receipt:
                yield f"delivered the kept ending of session {request['id']}: {posted.receipt['result']}"
            elif not posted.refused:
                yield f"the ending of session {request['id']} still waits in {path}: {posted.error}"
                if not isinstance(posted.error, Refused):
                    break
        if refused := [path.name for path in self._paths(_REFUSED) if self._is_ours(path)]:
            yield (
                f"the bandit refused {counted(len(refused), 'ending')}, kept with the cause in {self._folder}:"
                f" {listed(refused, most=3)}. Record what should count, then delete each file."
            )

    def _send(self, path: Path, request: Body, send: Send) -> Posted:
        try:
            receipt = send(request)
        except (Conflict, NotFound) as error:
            # Never retry this: the id may be selected again, and the grade would go to the wrong session.
            with suppress(OSError):
                path = path.rename(path.with_suffix(_REFUSED))
                with path.open("a") as file:
                    print(json.dumps({"refused": str(error)}), file=file)
            return Posted(None, error, path)
        except SelectorError as error:
            return Posted(None, error, path)
        self._remove(path)
        return Posted(receipt)

    @contextmanager
    def locked_entry(self, request: Body) -> Iterator[Path]:
        """Write an entry durably, and keep it locked until the block ends. It replaces one with the same key."""
        draft = self._folder / f"{request['key']}{_DRAFT}"
        self._folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with os.fdopen(self._create(draft), "w") as file:
            try:
                print(json.dumps(self._destination | {"request": request}), file=file, flush=True)
                flush_to_disk(file.fileno())
                path = draft.rename(draft.with_suffix(_WAITING))
            except BaseException:
                self._remove(draft)
                raise
            sync_folder(self._folder)
            sync_folder(self._folder.parent)
            yield path

    def _create(self, path: Path) -> int:
        """Create and lock the file, retrying because another process may remove it or its folder at any moment."""
        for _ in range(100):
            with suppress(FileNotFoundError, FileExistsError):
                self._folder.mkdir(exist_ok=True, mode=0o700)
                if claim(descriptor := os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), path):
                    return descriptor
                os.close(descriptor)
        raise OSError(f"{self._folder} is not a folder")

    def _remove(self, path: Path) -> None:
        with suppress(OSError):
            path.unlink()
            self._folder.rmdir()  # succeeds only if empty; later calls then need only see that it is missing

    def _paths(self, suffix: str) -> list[Path]:
        dated = []
        with suppress(OSError):
            for path in self._folder.glob(f"*{suffix}"):
                with suppress(FileNotFoundError):
                    dated.append((path.stat().st_mtime_ns, path))
        return [path for _, path in sorted(dated)]

    def _request(self, path: Path) -> Body | None:
        """Read an entry's request, or return None if the entry is for another bandit."""
        entry = json.loads(path.read_bytes().partition(b"\n")[0])
        if not (isinstance(entry, dict) and isinstance(request := entry.get("request"), dict) and "id" in request):
            raise ValueError("it holds no request")
        same_place = _replicas(entry.get("url")) & _replicas(self._destination["url"])
        return request if same_place and entry.get("bandit") == self._destination["bandit"] else None

    def _is_ours(self, path: Path) -> bool:
        try:
            return self._request(path) is not None
        except (OSError, ValueError):
            return False


def _replicas(urls: object) -> set[str]:
    """Return the URLs as a set.

    Two lists that share a replica lead to the same ledger, so an entry is still delivered after the list changes.
    """
    return {url.rstrip("/") for url in split_urls(str(urls))}


def _send_unstored(request: Body, send: Send, cause: OSError) -> Body:
    """Send an outcome that could not be stored, as on a full disk.

    If sending fails too, the error message is the only record of it, so it includes the command that records it.
    """
    try:
        return send(request)
    except SelectorError as error:
        raise StorageFailed(
            f"the ending of session {request['id']} was neither delivered ({error}) nor kept on disk"
            f" ({cause.strerror or cause}). To record it later: {manual_command(request)}"
        ) from None


def manual_command(request: Body) -> str:
    """Return the command that records this outcome manually."""
    if "reason" in request:
        return command("void", request["id"], "--reason", request["reason"])
    cost = ("--cost", request["cost"]) if "cost" in request else ()
    return command("reward", request["id"], request.get("grade", "GRADE"), *cost)
