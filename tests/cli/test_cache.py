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


def test_a_folder_that_others_can_write_is_not_used(root, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    cache.section("builds").chmod(0o777)
    assert cache.section("builds") == tmp_path / f"cudaemu-{os.geteuid()}" / "builds"


def test_a_full_disk_is_not_written_but_can_be_cleared(root, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    old = add(0, 0)
    monkeypatch.setattr(cache, "MIN_FREE_BYTES", 2**80)
    assert add(1, 0).is_relative_to(tmp_path / f"cudaemu-{os.geteuid()}")
    assert [entry.path for entry in cache.entries()] == [old]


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
