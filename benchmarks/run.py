"""Time every interface beside a plain json.loads pass and tokenbill 0.2.0. POSIX only.

uv run python -m benchmarks.run [report] [screen] [start] [follow] [shapes] [formats] [--folder DIR]
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from benchmarks import shapes

OURS = [sys.executable, "-m", "prefixscope"]
PLAIN_PASS = [sys.executable, "-c", "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"]
SIZES = {"2,000": 40, "20,000": 400}
LONG_PLAN = (
    "--sort-keys --mount-tools --sort-tools --split policy:5 --move time:turn --mark tools --pin-model "
    "--pin-parameters --append-only --lifetime 1h"
)


def measure(command: list, runs: int = 3) -> tuple[float, float]:
    """The median seconds and megabytes of a whole process."""
    found = []
    for _ in range(runs):
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"failed: {command}")
        found.append((time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)))
    return statistics.median(pair[0] for pair in found), statistics.median(pair[1] for pair in found)


def show(name: str, seconds: float, megabytes: float | None = None, note: str = "") -> None:
    took = f"{seconds:.2f} s" if seconds >= 0.5 else f"{seconds * 1000:.1f} ms"
    print(f"{name:<52}{took:>10}{f'{megabytes:,.0f} MB' if megabytes else '':>10}  {note}", flush=True)


def agent_log(folder: Path, sessions: int, *options: str) -> Path:
    path = folder / f"agent-{sessions}{''.join(options)}.jsonl"
    if not path.exists():
        subprocess.run(
            [sys.executable, "-m", "benchmarks.make_log", path, f"--sessions={sessions}", *options], check=True
        )
    return path


def written(path: Path, lines: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(lines)
    return path


def jsonl(records: Iterable[dict]) -> Iterable[str]:
    return (json.dumps(record) + "\n" for record in records)


def report(folder: Path) -> None:
    peer = ["uvx", "--quiet", "tokenbill==0.2.0"]
    measure([*peer, "--help"], runs=1)  # installs it
    for name, sessions in SIZES.items():
        log = agent_log(folder, sessions)
        plain = measure([*PLAIN_PASS, log])
        theirs = measure([*peer, "analyze", agent_log(folder, sessions, "--peer")], runs=1)
        ours = measure([*OURS, "report", log])
        show(f"{name}: json.loads", *plain)
        show(f"{name}: tokenbill analyze", *theirs)
        show(
            f"{name}: report",
            *ours,
            f"{theirs[0] / ours[0]:.1f} times the peer's speed, {ours[0] / plain[0]:.2f} passes",
        )
    log = agent_log(folder, 40)
    library = [sys.executable, "-c", "import prefixscope, sys; prefixscope.analyze(sys.argv[1]).to_dict()"]
    show("2,000: analyze().to_dict()", *measure([*library, log]))
    for command in ("report --json", "diff", "simulate --best", "inventory"):
        show(f"2,000: {command}", *measure([*OURS, *command.split(), log]))
    out = folder / "out"
    show("2,000: simulate --write", *measure([*OURS, "simulate", log, "--move=time:turn", "--write", out, "--force"]))
    for suffix in ("svg", "png", "html", "md"):
        show(f"2,000: export .{suffix}", *measure([*OURS, "export", log, "-o", f"{out}.{suffix}", "--force"]))


def on_screen(folder: Path) -> None:
    from benchmarks import screen

    timed = {f"{name}: drag": screen.drag(agent_log(folder, sessions)) for name, sessions in SIZES.items()}
    timed["2,000 for OpenAI: drag"] = screen.drag(
        written(folder / "chat.jsonl", jsonl(shapes.SHAPES["dialect chat"](10)))
    )
    timed["200,000-token prompts:"] = screen.panes(written(folder / "huge.jsonl", jsonl(shapes.huge_prompts())))
    for name, found in timed.items():
        for what, times in found.items():
            show(f"{name} {what}", statistics.median(times), note=f"at worst {max(times) * 1000:.0f} ms")


def start(folder: Path) -> None:
    from tests.terminal import terminal

    show("--help", measure([*OURS, "--help"], runs=5)[0])
    times = []
    for _ in range(5):
        began = time.perf_counter()
        with terminal("demo") as (send, _):
            send("", "below the history")
            times.append(time.perf_counter() - began)
    show("demo, to a usable screen", statistics.median(times))


def follow(folder: Path) -> None:
    for name, sessions in SIZES.items():
        with agent_log(folder, sessions).open(encoding="utf-8") as lines:
            follow_last(name, lines, sessions * 50, folder)
    follow_last("one session of 2,000", iter(jsonl(shapes.SHAPES["one long session"](10))), 2_000, folder)


def follow_last(name: str, lines: Iterator[str], count: int, folder: Path) -> None:
    from prefixscope.following import Follower
    from prefixscope.whatif.plan import parse_edits
    from prefixscope.whatif.search import steps_of

    path = written(folder / "growing.jsonl", islice(lines, count - 60))
    follower = Follower([str(path)])
    analysis = follower.load(lambda done, total: None)
    for plan in map(parse_edits, ("", "--move time:turn --sort-tools", LONG_PLAN)):
        steps_of(analysis.workbench, plan)
        times = []
        for line in islice(lines, 20):
            with path.open("a", encoding="utf-8") as file:
                file.write(line)
            began = time.perf_counter()
            steps_of(follower.catch_up(analysis).workbench, plan)
            times.append(time.perf_counter() - began)
        show(f"{name}: --follow, one more, {len(plan)} edits", statistics.median(times))
    path.unlink()


def other_shapes(folder: Path) -> None:
    path = folder / "shape.jsonl"
    for name, records in shapes.SHAPES.items():
        seconds = []
        for size in (1, 10):
            written(path, jsonl(records(size)))
            seconds.append(ours := measure([*OURS, "report", path], runs=1))
        passes = ours[0] / measure([*PLAIN_PASS, path], runs=1)[0]
        note = f"{passes:.1f} passes; a tenth of the requests took {seconds[0][0]:.2f} s"
        show(f"{name} ({path.stat().st_size / 1e6:,.0f} MB)", *ours, note)
    with agent_log(folder, 400).open(encoding="utf-8") as lines:
        written(path, shapes.as_har(islice(lines, 7_200)))
    show(f"HAR ({path.stat().st_size / 1e6:,.0f} MB)", *measure([*OURS, "report", path], runs=1))
    path.unlink()


def other_formats(folder: Path) -> None:
    from benchmarks import formats

    spawn = multiprocessing.get_context("spawn")
    for name in formats.FORMATS:
        found = []
        for calls in (200, 2_000):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                # Written elsewhere, so that building it does not count as the report's memory.
                (writer := spawn.Process(target=formats.write, args=(name, Path(scratch, "log"), calls))).start()
                writer.join()
                size = sum(path.stat().st_size for path in Path(scratch).rglob("*"))
                found.append(measure([*OURS, "report", Path(scratch, "log")], runs=1))
        show(f"{name} ({size / 1e6:,.0f} MB)", *found[1], f"a tenth of the requests took {found[0][0]:.2f} s")


PARTS = {
    **{"report": report, "screen": on_screen, "start": start, "follow": follow},
    **{"shapes": other_shapes, "formats": other_formats},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--folder", type=Path, help="Keeps the generated logs, about 3 GB, for the next run.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        for part in arguments.parts or PARTS:
            # A child's peak memory counts its parent's, so no part may inherit another's logs.
            worker = multiprocessing.get_context("spawn").Process(target=PARTS[part], args=(folder,))
            worker.start()
            worker.join()


if __name__ == "__main__":
    main()
