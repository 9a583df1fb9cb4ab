import os
import stat

import pytest

from cudaemu import cache


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAEMU_CACHE_DIR", str(tmp_path / "cache"))
    return cache.directory()


def add(number, last_used):
    entry = cache.store("sources", cache.key(number), bytes(400_000))
    os.utime(entry, (last_used, last_used))
    return entry


def test_it_is_private(root):
    assert stat.S_IMODE(root.stat().st_mode) == 0o700


def test_the_entries_used_longest_ago_go_first(root, monkeypatch):
    monkeypatch.setenv("CUDAEMU_CACHE_MIB", "1")
    entries = [add(number, last_used) for number, last_used in enumerate([30, 10, 40, 20])]
    cache.trim()
    assert [entry.exists() for entry in entries] == [True, False, True, False]


def test_the_command_shows_and_clears_only_what_is_ours(root, cli):
    entry = add(0, 0)
    (root / "sources" / "thesis.tex").write_text("years of work")
    assert "1 entry, 0.4 MiB" in cli("cache").stdout
    assert cli("cache", "clear").returncode == 0
    assert not entry.exists()
    assert (root / "sources" / "thesis.tex").exists()
