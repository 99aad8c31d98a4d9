import gzip

import pytest

from dialoggraph.data.io.word_vectors import read_word_vectors
from dialoggraph.errors import InputError

GLOVE = "the 1 2\nCat 9 9\nat name@domain.com 7 7\ncat -3 4e-1\nParis 5 6\nat 0 1\ncat 8 8\n"


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        ("7 2\n" + GLOVE.replace("\n", " \r\n")).encode("utf-8-sig"),
        gzip.compress(GLOVE.replace(" ", "\t").encode(), mtime=0),
    ],
)
def test_each_word_gets_its_own_vector(tmp_path, content):
    (tmp_path / "v.txt").write_bytes(content)
    vectors, found = read_word_vectors(tmp_path / "v.txt", ["cat", "okapi", "paris", "at"])
    assert vectors.ravel().tolist() == pytest.approx([-3, 0.4, 0, 0, 5, 6, 0, 1])
    assert found.tolist() == [True, False, True, True]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"the 1 2\ncat 1", "line 2: it has 1 numbers, and the first vector has 2"),
        (b"the 1 2\ncat 1 2 3", "line 2: it has 3 numbers"),
        (b"the 1 2\ncat 1 nan", "line 2: .*finite numbers"),
        (b"1 2\ncat \x00\x00\x80?\x00\x00\x80?", "line 2: .*not binary"),
        (b"the 1 2", "none of the 1 words"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, content, cause):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_word_vectors(tmp_path / "v.txt", ["cat"])
