import gzip

import pytest

from prefixscope.capture import content_coding
from prefixscope.capture.content_coding import readable_codings, unpack, zstd


def test_several_frames_and_a_body_cut_short_are_read():
    assert unpack(zstd.compress(b"one ") + zstd.compress(b"two"), "zstd") == b"one two"
    assert unpack(gzip.compress(b"one two")[:-8], "GZIP") == b"one two"


@pytest.mark.parametrize(("coding", "cause"), [("br", "not supported"), ("zstd", "not valid"), ("gzip", "than 1 MB")])
def test_a_body_that_cannot_be_unpacked_says_why(monkeypatch, coding, cause):
    monkeypatch.setattr(content_coding, "MAX_UNPACKED_MB", 1)
    with pytest.raises(ValueError, match=cause):
        unpack(gzip.compress(bytes(2 << 20)), coding)


def test_a_client_that_offers_nothing_readable_gets_plain_bodies():
    assert readable_codings("") == readable_codings("br") == "identity"
