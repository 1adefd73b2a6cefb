from tests.driving import DEMO
from tests.terminal import terminal


def test_a_real_mouse_drags_the_clock_below_the_history():
    with terminal("demo") as (send, process):
        send("", "below the history")
        send("\x1b[<0;135;7M\x1b[<32;135;9M\x1b[<32;135;11M", "22% → 59%")
        send("\x1b[<32;135;14M", "22% → 93%")
        send("\x1b[<0;135;14m", "$0.74")
        send("u", 'Drag "time"')
        send("q", "\x1b[?1049l", raw=True)
        assert process.wait(30) == 0


def test_a_piped_log_still_takes_keys_and_ctrl_c_restores_the_terminal():
    with DEMO.open("rb") as log, terminal("-", stdin=log) as (send, process):
        send("", "below the history")
        send("b", "22% → 93%")
        send("\x03", "\x1b[?1049l", raw=True)
        assert process.wait(30) == 0


def test_a_bad_file_ends_with_one_line_and_status_2(tmp_path):
    with terminal(str(tmp_path / "missing.jsonl")) as (send, process):
        send("", "Error: ")
        assert process.wait(30) == 2
