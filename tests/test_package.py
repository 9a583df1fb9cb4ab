from pathlib import Path

import cudaemu


def test_it_is_typed_and_holds_no_file_of_nvidias():
    files = [path for folder in cudaemu.__path__ for path in Path(folder).rglob("*") if path.is_file()]
    names = {path.name for path in files}
    assert "py.typed" in names
    extensions = {name.partition(".")[0] for name in names if ".cpython-" in name and name.endswith(".so")}
    assert {f"{extension}.pyi" for extension in extensions} <= names
    assert [path for path in files if b"nvidia corporation" in path.read_bytes().lower()] == []


def test_every_public_name_can_be_reached():
    assert all(hasattr(cudaemu, name) for name in cudaemu.__all__)
    assert not hasattr(cudaemu, "absent")
