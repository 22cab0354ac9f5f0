import pytest

from selector import Refused
from selector.daemon.tokens import BearerTokens


def test_tokens_outlast_a_restart(tmp_path):
    assert BearerTokens.load(tmp_path) == BearerTokens.load(tmp_path)


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [("", 0o600, "16 or more"), ("x" * 20, 0o644, "chmod 600"), (None, 0o600, "are the same")],
)
def test_a_token_that_would_guard_nothing_is_refused(tmp_path, content, mode, cause):
    admin = BearerTokens.load(tmp_path).admin.decode()
    (tmp_path / "agent.token").write_text(admin if content is None else content)
    (tmp_path / "agent.token").chmod(mode)
    with pytest.raises(Refused, match=cause):
        BearerTokens.load(tmp_path)
