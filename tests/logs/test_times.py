import pytest

from prefixscope.errors import InputError
from prefixscope.logs.times import to_epoch
from tests.logs.builders import START, envelope, read_data


@pytest.mark.parametrize(
    "spelling",
    [
        *(START, START * 1000, START * 10**6, f"{START}000000000", f" {START}.0 "),
        *("2026-04-17T14:32:08Z", "2026-04-17 14:32:08", "2026-04-17T16:32:08+02:00", "2026-04-17 14:32:08,000"),
        *("2026/04/17 14:32:08", "17.04.2026 14:32:08", "4/17/2026 2:32:08 PM", "2026-04-17 14:32:08 UTC"),
        *("Fri, 17 Apr 2026 14:32:08 GMT", "Fri Apr 17 2026 16:32:08 GMT+0200 (Central European Summer Time)"),
        *("2026-04-17T16:32:08+02:00[Europe/Vienna]", "2026-04-17 16:32:08 +0200 CEST", "17/Apr/2026:14:32:08 +0000"),
        *(20260417143208, "20260417T143208Z"),
    ],
)
def test_spellings_of_one_moment(spelling):
    assert to_epoch(spelling) == START


def test_an_ambiguous_date_stops_the_reading(tmp_path):
    with pytest.raises(InputError, match=r"log:2: .*day or the month"):
        read_data(tmp_path, [envelope(0), envelope(1, timestamp="04/05/2026 10:00")])


@pytest.mark.parametrize("spelling", ["soon", "14:32:08", "2026-04-17 14:32:08 XYZT", True, -1, {}])
def test_an_unreadable_time_is_not_guessed(tmp_path, spelling):
    _, [skipped] = read_data(tmp_path, [envelope(0), envelope(1, timestamp=spelling)])
    assert "time cannot be read" in skipped.reason
