"""Tells the files that harnesses and tools write by themselves from a session's work."""

from fnmatch import fnmatchcase

from selector.harnesses import PRESETS

_CACHES = ("__pycache__/*", ".pytest_cache/*", ".mypy_cache/*", ".ruff_cache/*", ".coverage", ".DS_Store")
_GENERATED_FILES = (*_CACHES, *(pattern for preset in PRESETS.values() for pattern in preset.generated_files))
_WRITTEN_ON_PURPOSE = (
    ".*/agents/*",
    ".*/command*/*",
    ".*/skills/*",
    ".*/rules/*",
    ".*/hooks/*",
    ".*/[A-Z]*.md",
    ".aider.conf.yml",
)


def is_generated(name: str) -> bool:
    """Return whether a file, or all in a folder, is a cache or something that a harness writes by itself."""
    return is_generated_file(name) or is_cache(name)


def is_cache(name: str) -> bool:
    return _matches(name, _CACHES) or _matches(f"{name}/", _CACHES)


def is_generated_file(name: str) -> bool:
    return _matches(name, _GENERATED_FILES) and not _matches(name, _WRITTEN_ON_PURPOSE)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"*/{pattern}") for pattern in patterns)
