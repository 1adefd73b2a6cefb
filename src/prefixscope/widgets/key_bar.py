"""The line of keys at the foot of a screen."""

from collections.abc import Iterable

from rich.style import Style
from rich.text import Text
from textual import events

from prefixscope.widgets.labels import Drawn
from prefixscope.widgets.paint import Paint


def key_hint(key: str, meaning: str, paint: Paint) -> Text:
    return Text.assemble((key, paint.accent), (f" {meaning}", paint.muted))


def key_line(hints: Iterable[Text], width: int, gap: int) -> Text:
    """Hints that do not fit are left out from the middle."""
    kept = list(hints)
    while len(kept) > 2 and sum(hint.cell_len + gap for hint in kept) - gap > width:
        del kept[-3]
    return Text(" " * gap).join(kept)


class KeyBar(Drawn):
    """The keys that apply now. Textual's Footer mounts a widget for each, which stalls the start of a drag."""

    DEFAULT_CSS = "KeyBar { dock: bottom; height: 1; padding: 0 1; background: $surface; }"
    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())
        self.draw(self._line)

    def _line(self, paint: Paint, width: int) -> Text:
        hints: dict[str, Text] = {}
        palette = Text()
        for _, binding, _, _ in self.screen.active_bindings.values():
            is_palette = binding.key == self.app.COMMAND_PALETTE_BINDING
            if is_palette or (binding.show and binding.action not in hints):
                hint = key_hint(self.app.get_key_display(binding), binding.description, paint)
                hint.stylize(Style.from_meta({"key": binding.key}))
                if is_palette:
                    palette = hint
                else:
                    hints[binding.action] = hint
        roomy = sum(hint.cell_len + 2 for hint in hints.values()) - 2 <= width
        line = key_line(hints.values(), width, gap=1 + roomy)
        room = width - line.cell_len - palette.cell_len
        return Text.assemble(line, " " * room, palette) if room > 2 else line

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)
