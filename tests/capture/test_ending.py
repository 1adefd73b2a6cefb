import httpx
import pytest

from prefixscope.capture.ending import Ending
from tests.capture.fake_provider import CHAT_EVENTS, MESSAGE_EVENTS

RESPONSES_EVENTS = [
    b'event: response.output_text.delta\r\ndata: {"delta": "\\nevent: response.completed"}\r\n\r\n',
    b'event: response.completed\r\ndata: {"type":"response.completed","response":{"x":"%b"}}\r\n\r\n' % (b"x" * 200),
]


@pytest.mark.parametrize("events", [CHAT_EVENTS, MESSAGE_EVENTS, RESPONSES_EVENTS, [b'{"a": 1}']])
@pytest.mark.parametrize("size", [1, 2, 7, 64, 10_000])
def test_the_end_is_found_in_the_last_chunk_however_the_body_is_cut(events, size):
    body = b"".join(events)
    ending = Ending(httpx.Headers({"content-length": str(len(body))} if len(events) == 1 else {}))
    chunks = [body[start : start + size] for start in range(0, len(body), size)]
    *early, cut = map(ending.find, chunks)
    assert set(early) <= {None}
    assert len(body) - len(events[-1]) <= len(body) - len(chunks[-1]) + cut < len(body)
