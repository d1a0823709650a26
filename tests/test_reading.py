import gzip

import pytest

from uvr_nmt.errors import UserError
from uvr_nmt.util.atomic import replacing, write_lines
from uvr_nmt.util.reading import read_aligned, read_lines


def test_only_lf_ends_a_line(tmp_path):
    lines = ["a\x85b", "c\u2028d", "e\rf", "g\x0ch\ti"]
    (tmp_path / "a").write_bytes("\n".join(lines).encode())
    assert list(read_lines(tmp_path / "a")) == lines


def test_files_as_windows_saves_them_read_like_clean_ones(tmp_path):
    (tmp_path / "a").write_bytes("\ufeffone\r\n\r\nthree\r\n\r\n\r\n".encode())
    (tmp_path / "b.gz").write_bytes(gzip.compress(b"eins\n\ndrei"))
    rows = list(read_aligned(tmp_path / "a", tmp_path / "b.gz"))
    assert rows == [("one", "eins"), ("", ""), ("three", "drei")]


def test_an_empty_last_line_still_pairs_with_its_other_side(tmp_path):
    write_lines(tmp_path / "a", ["one", ""])
    write_lines(tmp_path / "b", ["eins", "zwei"])
    assert list(read_aligned(tmp_path / "a", tmp_path / "b"))[-1] == ("", "zwei")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("latin", "ok\nschön\n".encode("latin-1"), "latin, line 2: not UTF-8"),
        ("cut.gz", gzip.compress(bytes(range(97, 123)) * 99)[:-20], "cut.gz: cannot be read"),
        ("bad.gz", gzip.compress(b"abc\n" * 99)[:10] + b"\xff" * 30, "bad.gz: cannot be read"),
    ],
    ids=["latin-1", "cut", "damaged"],
)
def test_unreadable_text_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        list(read_lines(tmp_path / name))


def test_a_failed_write_leaves_the_old_output(tmp_path):
    def failing():
        yield "new"
        raise OSError("disk full")

    write_lines(tmp_path / "out", ["old"])
    with pytest.raises(OSError, match="disk full"):
        write_lines(tmp_path / "out", failing())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old\n")]


def test_a_folder_is_replaced_whole(tmp_path):
    write_lines(tmp_path / "model" / "old", [])
    with replacing(tmp_path / "model") as scratch:
        write_lines(scratch / "new", [])
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model", "new"]
