import os
from dataclasses import replace

import pytest

from selector.discovery.survey import MAX_LOG_BYTES, survey
from selector.harnesses import PRESETS
from selector.harnesses.local_logs import LocalLogs, LocalSession

DAY, LAST = 86_400, 1.7e9


@pytest.fixture
def look(tmp_path, monkeypatch):
    """Surveys a codex whose logs are sparse files, one for each age in days. An empty one holds no session."""
    (tmp_path / "codex").touch(0o755)
    opened, shown = [], []

    def files(scan):
        return [path for path in tmp_path.glob("*.log") if path.stat().st_mtime >= scan.since]

    def sessions(paths, scan):
        for path in paths:
            opened.append(int(path.stem))
            scan.on_bytes(size := path.stat().st_size)
            if size:
                yield LocalSession("codex", path.stem, "gpt-5.4", "", 0, path.stat().st_mtime, "", [])

    monkeypatch.setitem(
        PRESETS, "codex", replace(PRESETS["codex"], logs=LocalLogs(lambda _: tmp_path, files, sessions, lambda *_: {}))
    )

    def call(sizes, path=tmp_path):
        for age, size in sizes.items():
            (log := tmp_path / f"{age}.log").touch()
            os.truncate(log, size)
            os.utime(log, (LAST - age * DAY,) * 2)
        env = {"PATH": str(path), "HOME": str(tmp_path)}
        [codex] = (each for each in survey(env, lambda _, done: shown.append(done)) if each.harness == "codex")
        return codex, sorted(opened), shown

    return call


def test_only_the_month_before_the_last_use_is_read_with_progress(look):
    codex, opened, shown = look({0: 10, 29: 10, 31: 10})
    assert (len(codex.sessions), opened, shown) == (2, [0, 29], [0.5, 1.0])


def test_a_gigabyte_is_cut_to_its_newest_files(look):
    assert look(dict.fromkeys(range(128), MAX_LOG_BYTES // 8))[1] == list(range(8))


def test_a_few_files_are_read_whatever_their_size(look):
    assert look(dict.fromkeys(range(9), MAX_LOG_BYTES * 2))[1] == list(range(5))


def test_a_new_log_with_no_session_does_not_hide_older_ones(look):
    assert {each.id for each in look({0: 0, 100: 10, 110: 10, 200: 10})[0].sessions} == {"100", "110"}


def test_the_logs_of_a_missing_program_are_noticed_and_not_read(look, tmp_path):
    codex, opened, _ = look({0: 10}, tmp_path / "nowhere")
    assert (codex.installed, codex.has_logs, opened) == (False, True, [])
