"""The one way for log text into an export: masked, or with `redact` replaced by numbered stand-ins."""

import re
import shlex
from collections import defaultdict
from pathlib import Path

from msgspec.structs import asdict, replace

from prefixscope.analysis import Analysis
from prefixscope.caches.call import Call
from prefixscope.caches.rules import default_settings_path
from prefixscope.diagnosis.causes import Blame, Cause
from prefixscope.diagnosis.verdict import Verdict
from prefixscope.prompts.inert import brief, inert_line, mask_private
from prefixscope.prompts.prompt import HISTORY, TOOLS
from prefixscope.prompts.section_names import TIME
from prefixscope.prompts.tool_order import UNLISTED
from prefixscope.reports.notices import notices
from prefixscope.whatif.edit import Edit
from prefixscope.whatif.layout import BEFORE
from prefixscope.whatif.move import Move
from prefixscope.whatif.plan import Plan, arguments_of
from prefixscope.whatif.simulation import Simulation

HIDDEN = "(hidden)"
_OWN_SECTIONS = frozenset((TOOLS, HISTORY, TIME, "system"))
_LONGEST_NAME = 48
# A model's name is public if it has only these words. A fine-tune or a deployment has others.
_PUBLIC_MODEL = re.compile(
    r"(?:(?:anthropic|claude|opus|sonnet|haiku|openai|gpt|codex|mini|nano|turbo|google|gemini|flash|pro|lite"
    r"|deepseek|chat|reasoner|latest|preview|us|eu|global|[ovr]?\d{1,2}o?|20\d\d(?:\d{4})?)(?:[-./:@]|$))+"
)


class Privacy:
    def __init__(self, analysis: Analysis, redact: bool) -> None:
        self.redact = redact
        self._analysis = analysis
        self._stand_ins: dict[str, dict[str, str]] = defaultdict(dict)

    def _stand_in(self, kind: str, name: str) -> str:
        known = self._stand_ins[kind]
        return known.setdefault(name, f"{kind}-{len(known) + 1}")

    def name(self, kind: str, name: str) -> str:
        return self._stand_in(kind, name) if self.redact else inert_line(mask_private(name))

    def text(self, text: str) -> str:
        return HIDDEN if self.redact else mask_private(text)

    def model(self, name: str) -> str:
        return name if not name or _PUBLIC_MODEL.fullmatch(name) else self.name("model", name)[:_LONGEST_NAME]

    def section(self, name: str) -> str:
        return name if name in _OWN_SECTIONS else self.name("section", name)

    def blame(self, blame: Blame, verdict: Verdict) -> Blame:
        """A copy that is safe to put into words."""
        section = blame.section and self.section(blame.section)
        sides = ((blame.before, verdict.compared), (blame.after, verdict.call))
        subject = mask_private(blame.subject)
        if verdict.is_change(blame):
            before, after = (text and (HIDDEN if self.redact else masked_piece(text, call)) for text, call in sides)
            subject = blame.subject and self.name("tool", blame.subject)
        elif blame.cause is Cause.MODEL_CHANGED:
            model = verdict.call.route.server[0] == blame.after
            before, after = (self.model(text) if model else self.name("host", text) for text, _ in sides)
        elif blame.cause is Cause.PARAMETER_CHANGED:
            before, after = (self.text(text) for text, _ in sides)
        else:
            before, after = (mask_private(text) for text, _ in sides)
        return replace(blame, section=section, before=before, after=after, subject=subject)

    def edit(self, edit: Edit) -> Edit:
        def safe(field: str, value: object) -> object:
            if isinstance(value, tuple):
                return tuple(safe(field, item) for item in value)
            if not isinstance(value, str) or value == UNLISTED or field in ("unit", "name"):
                return value
            if field == "place":
                return BEFORE + self.section(value.removeprefix(BEFORE)) if value.startswith(BEFORE) else value
            if field in ("section", "sections"):
                return self.section(value)
            return self.name("tool", value) if field in ("tool", "order") else self.text(value)

        return replace(edit, **{field: safe(field, value) for field, value in asdict(edit).items()})

    def file(self, path: str) -> str:
        return "stdin" if path == "-" else self.name("file", Path(path).resolve().name)

    def command(self, plan: Plan) -> str:
        """`simulate` for a plan, to be run in the log's folder: the way there is nobody else's business."""
        paths = [path if path == "-" else re.sub("^-", "./-", self.file(path)) for path in self._analysis.paths]
        given = self._analysis.options
        options: list[str] = []
        for flag, value in zip(given[::2], given[1::2], strict=True):
            shown = (
                value if flag == "--rules" else self.file(value) if Path(value).exists() else self.name("model", value)
            )
            options += flag, shown
        edits = arguments_of(tuple(map(self.edit, plan)))
        return inert_line(shlex.join(["prefixscope", "simulate", *paths, *options, *edits]))

    def notes(self, simulation: Simulation) -> list[str]:
        moved = {name for edit in simulation.plan if isinstance(edit, Move) for name in edit.sections}
        return [_renamed(note, {name: self.section(name) for name in moved}) for note in simulation.notes]

    def notices(self) -> list[str]:
        models = {brief(model, 60): self.model(model) for model in self._analysis.tokens_by_model if model}
        names = models | {str(default_settings_path()): "your settings.toml"}
        return [mask_private(_renamed(notice, names)) for notice in notices(self._analysis)]


def _renamed(text: str, names: dict[str, str]) -> str:
    """For sentences that were written elsewhere, with log text already in them."""
    any_name = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.sub(rf"(?<!\S)(?:{any_name})(?![\w-])", lambda found: names[found[0]], text)


def masked_piece(text: str, call: Call | None) -> str:
    """Masked as a part of its block, since a key can span several pieces."""
    block = next((block for block in call.prompt.blocks if text in block.texts), None) if call else None
    if block is None:
        return mask_private(text)
    start = sum(map(len, block.texts[: block.texts.index(text)]))
    return mask_private(block.text)[start : start + len(text)]
