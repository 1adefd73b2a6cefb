"""The start screen: the samples, the user's recent sessions, and a file picker."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.screen import Screen
from textual.widgets import DirectoryTree, Input, OptionList, Static
from textual.widgets.directory_tree import DirEntry
from textual.widgets.option_list import Option
from textual.widgets.tree import TreeNode

from prefixscope.logs.recent import RecentSession, recent_sessions
from prefixscope.prompts.inert import inert_line
from prefixscope.samples import SAMPLES, sample_path
from prefixscope.widgets.key_bar import KeyBar
from prefixscope.widgets.paint import paint_of


class FilePicker(DirectoryTree):
    ICON_NODE, ICON_NODE_EXPANDED, ICON_FILE = "▸ ", "▾ ", "  "

    def filter_paths(self, paths: Iterable[Path]) -> Iterable[Path]:
        return [path for path in paths if not path.name.startswith(".") or path.name == ".claude-trace"]

    def render_label(self, node: TreeNode[DirEntry], base_style: Style, style: Style) -> Text:
        label = super().render_label(node, base_style, style)
        label.plain = inert_line(label.plain)
        return label


class StartScreen(Screen[None]):
    DEFAULT_CSS = """
    StartScreen {
        #welcome { padding: 0 1; margin: 1 0; }
        Horizontal { height: 1fr; }
        OptionList, FilePicker, Input {
            border: round $border-blurred; border-title-color: $foreground;
            background: $background; scrollbar-size: 1 1;
            &:focus { border: round $primary; background-tint: 0%; }
        }
        OptionList { text-wrap: nowrap; text-overflow: ellipsis; }
        #samples { height: auto; }
        #recent, FilePicker { height: 1fr; max-height: 100%; }
        #lists { width: 3fr; }
        #files { width: 2fr; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", "Next list"),
        Binding("backspace", "parent", "Folder above", key_display="backspace"),
        Binding("q", "app.quit", "Quit"),
    ]

    @dataclass
    class Opened(Message):
        path: Path

    def __init__(self) -> None:
        super().__init__()
        self._recent: list[RecentSession] = []

    def compose(self) -> ComposeResult:
        paint = paint_of(self)
        about = "  See where a prompt cache breaks, and what that costs. Logs stay on this machine."
        yield Static(Text.assemble(("prefixscope", paint.accent), about), id="welcome")
        with Horizontal():
            with Vertical(id="lists"):
                labels = (Text.assemble(f"{name:<16}", (about, paint.muted)) for name, about in SAMPLES.items())
                yield OptionList(*labels, id="samples")
                yield OptionList(Option("Looking…", disabled=True), id="recent")
            with Vertical(id="files"):
                yield FilePicker(Path.cwd())
                yield Input(placeholder="A file, a folder or a wildcard")
        yield KeyBar()

    def on_mount(self) -> None:
        titles = {
            "#samples": "Synthetic samples",
            "#recent": "Your recent sessions",
            "FilePicker": "Files",
            "Input": "Path",
        }
        for selector, title in titles.items():
            self.query_one(selector).border_title = title
        self._look_for_sessions()

    @work(thread=True)
    def _look_for_sessions(self) -> None:
        self.call_later(self._list_sessions, recent_sessions(40))

    def _list_sessions(self, sessions: list[RecentSession]) -> None:
        self._recent, muted = sessions, paint_of(self).muted
        options = [
            Option(
                Text.assemble(
                    (f"{datetime.fromtimestamp(s.modified):%b %d %H:%M}  {s.tool:<17}", muted), inert_line(s.project)
                )
            )
            for s in sessions
        ]
        none = Option("None from Claude Code, Codex or DeepSeek Harness", disabled=True)
        self.query_one("#recent", OptionList).set_options(options or [none])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        at = event.option_index
        path = sample_path(list(SAMPLES)[at]) if event.option_list.id == "samples" else self._recent[at].path
        self.post_message(self.Opened(path))

    def on_directory_tree_file_selected(self, event: DirectoryTree.FileSelected) -> None:
        self.post_message(self.Opened(event.path))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if name := event.value.strip().strip("'\""):
            self.post_message(self.Opened(Path(name).expanduser()))

    def action_parent(self) -> None:
        picker = self.query_one(FilePicker)
        picker.path = Path(picker.path).parent
