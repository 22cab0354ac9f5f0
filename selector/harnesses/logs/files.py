"""Scans the logs of a harness that keeps each session in files of its own, one session at a time."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import inf
from pathlib import Path

from selector.base.model_names import EFFORTS
from selector.harnesses.local_logs import LocalLogs, LocalSession, LogScan
from selector.harnesses.logs.conversation import Conversation
from selector.harnesses.logs.copies import Copies
from selector.harnesses.logs.first_prompt import first_prompt
from selector.harnesses.logs.records import RecordReader


@dataclass(frozen=True, kw_only=True)
class FileLayout:
    """How one harness lays out its logs.

    Attributes:
        harness: The name of its preset.
        home: The folder that holds the logs, given the environment.
        find: Lists the logs in that folder.
        identify: Gives the id of the conversation that a file is of, and that of its parent if it is a subagent's.
        read: Adds a file's replies to a conversation.
        has_unmarked_copies: Whether any reply may have `may_be_copy` set.
        efforts: The effort levels that the harness accepts.
    """

    harness: str
    home: Callable[[Mapping[str, str]], Path]
    find: Callable[[Path, RecordReader], Iterable[Path]]
    identify: Callable[[Path, RecordReader], tuple[str, str | None]]
    read: Callable[[Path, Conversation, RecordReader], None]
    has_unmarked_copies: bool = False
    efforts: tuple[str, ...] = EFFORTS

    @property
    def logs(self) -> LocalLogs:
        return LocalLogs(self.home, self.files, self.sessions, self.titles)

    def files(self, scan: LogScan) -> list[Path]:
        """List every file of the sessions that have changed, and of those that they may have copied from."""
        paths = sorted(self.find(self.home(scan.env), RecordReader(self.harness, scan)))
        if not scan.since:
            return paths
        groups = self._by_session(paths, scan)
        changed_at = {id: _changed_at(group) for id, group in groups.items()}
        since = scan.since
        for id in groups if self.has_unmarked_copies else ():
            if changed_at[id] >= scan.since:
                # The log that a reply was copied from was written when the reply was made, or later.
                replies = self._conversation(id, groups[id], self._quiet_reader(scan)).replies.values()
                since = min([since, *(reply.at - 1 for reply in replies if reply.may_be_copy)])
        return [path for id, group in groups.items() if changed_at[id] >= since for path in group]

    def sessions(self, paths: list[Path], scan: LogScan) -> Iterator[LocalSession]:
        reader, groups = RecordReader(self.harness, scan), self._by_session(paths, scan)
        wanted = {id for id, group in groups.items() if not scan.since or _changed_at(group) >= scan.since}
        copies, waiting = Copies(), dict[str, LocalSession]()
        for id, group in groups.items():
            conversation = self._conversation(id, group, reader)
            may_share = copies.note(conversation)
            if id in wanted and (session := conversation.session(reader, self.efforts)):
                if may_share:
                    waiting[id] = session
                else:
                    yield session
        # Only now is it known which sessions share replies. Those are read again, so that no reply has to be kept.
        for id in copies.originals_first():
            conversation = self._conversation(id, groups[id], self._quiet_reader(scan))
            copies.drop_from(conversation)
            if waiting.pop(id, None) and (session := conversation.session(reader, self.efforts)):
                yield session
        yield from waiting.values()

    def titles(self, env: Mapping[str, str], ids: Collection[str]) -> dict[str, str]:
        groups = self._by_session(self.files(scan := LogScan(env)), scan)
        return {id: first_prompt(groups[id][0]) for id in ids if id in groups}

    def _conversation(self, id: str, paths: list[Path], reader: RecordReader) -> Conversation:
        conversation = Conversation(id)
        for path in paths:
            self.read(path, conversation, reader)
        return conversation

    def _by_session(self, paths: list[Path], scan: LogScan) -> dict[str, list[Path]]:
        """Group the files by the session at the top of their chain of parents, with that session's own files first."""
        reader = self._quiet_reader(scan)
        owners = {path: self.identify(path, reader) for path in paths}
        parents = {id: parent for id, parent in owners.values() if parent}
        groups: dict[str, list[Path]] = {}
        for path in sorted(paths, key=lambda path: owners[path][1] is not None):
            id, passed = owners[path][0], set[str]()
            while id in parents and id not in passed:
                passed.add(id)
                id = parents[id]
            groups.setdefault(id, []).append(path)
        return groups

    def _quiet_reader(self, scan: LogScan) -> RecordReader:
        """Return a reader for a file that is also read at another time, and reported on then."""
        return RecordReader(self.harness, LogScan(scan.env))


def walk(folder: Path, reader: RecordReader) -> Iterator[Path]:
    """Yield every file below a folder, and warn of each folder that cannot be listed."""

    def report(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            reader.warn(Path(error.filename), f"cannot be listed ({error.strerror}), so it was left out")

    for parent, _, names in os.walk(folder, onerror=report):
        yield from (path for name in names if is_file(path := Path(parent, name), reader))


def subfolders(folder: Path, reader: RecordReader) -> list[Path]:
    try:
        return list(filter(os.path.isdir, folder.iterdir()))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        reader.warn(folder, f"cannot be listed ({error.strerror}), so it was left out")
        return []


def is_file(path: Path, reader: RecordReader) -> bool:
    try:
        return path.is_file()
    except OSError as error:
        reader.warn(path, f"cannot be read ({error.strerror}), so it was left out")
        return False


def _changed_at(paths: list[Path]) -> float:
    try:
        return max(path.stat().st_mtime for path in paths)
    except OSError:
        return inf  # so that it is read, and the reader says what is wrong
