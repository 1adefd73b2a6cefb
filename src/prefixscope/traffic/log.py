"""A loaded log."""

from collections.abc import Iterable
from operator import attrgetter

from prefixscope.caches.routes import Routes
from prefixscope.caches.visible import Visible
from prefixscope.logs.exchange import BAD_BODY, Exchange, Loss, Skipped
from prefixscope.prompts.blocks import Block, Kind, Piece, Store
from prefixscope.prompts.prompt import (
    BILLING,
    DEFAULT_LIFETIME,
    Opening,
    Prompt,
    Tree,
    markable_depth,
    tidy_marks,
)
from prefixscope.prompts.request import Request
from prefixscope.prompts.sections import Sectioner
from prefixscope.prompts.tokens import Tokenizer
from prefixscope.prompts.variation import Families, SystemText
from prefixscope.traffic.bodies import Run
from prefixscope.traffic.calibration import Calibrator
from prefixscope.traffic.drafts import Draft, Drafter
from prefixscope.traffic.stand_ins import StandIns
from prefixscope.traffic.system_texts import System

_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, IndexError)


class Log:
    """Requests in order of time, with the store and the tree that hold their prompts."""

    def __init__(self, records: Iterable[Exchange | Skipped], routes: Routes, tokenizer: Tokenizer) -> None:
        self.requests: list[Request] = []
        self.skipped: list[Skipped] = []
        self.damaged: list[Skipped] = []
        """Calls that count by their usage alone, since their request cannot be parsed."""
        self.losses: set[Loss] = set()
        self.notes: dict[str, None] = {}
        """What the readers say of their formats."""
        self.routes = routes
        self.store = Store(tokenizer)
        self.tree = Tree(self.store)
        self.sectioner = Sectioner(self.store)
        self.drafter = Drafter(self.tree, self.sectioner, routes.rulebook)
        self._stand_ins = StandIns(self.tree)
        self._calibrator = Calibrator(self.store)
        self._visible = Visible(self.tree)
        self._pieces: dict[SystemText, list[tuple[Piece, ...]]] = {}
        self._openings: dict[tuple[Run, System], Opening] = {}
        self._same_tools: dict[Run, Opening] = {}
        self._leading: dict[str, System] = {}
        self._records = 0
        with self.store.loading():
            drafts = self._drafts(records)
            self._families = Families((d.parsed.system.text, d.session_id, d.parsed.tools) for d in drafts if d.parsed)
            requests = [self._request(draft, index) for index, draft in enumerate(drafts)]
        self._calibrate(drafts, requests)

    def extend(self, records: Iterable[Exchange | Skipped]) -> list[Request] | None:
        """Add later requests. None means that they change how earlier ones read: load the log anew."""
        with self.store.loading():
            drafts = self._drafts(records)
            texts = {draft.parsed.system.text: draft.parsed.tools for draft in drafts if draft.parsed}
            if not all(text.family or self._families.absorb(text, tools) for text, tools in texts.items()):
                return None
            requests = [self._request(draft, index) for index, draft in enumerate(drafts, len(self.requests))]
        self._calibrate(drafts, requests)
        return requests

    def _drafts(self, records: Iterable[Exchange | Skipped]) -> list[Draft]:
        drafts = []
        for record in records:
            if isinstance(record, Skipped):
                self.skipped.append(record)
                continue
            try:
                drafts.append(self.drafter.draft(record, self._records))
                self.losses |= record.lost
                if record.damaged:
                    self.damaged.append(Skipped(record.origin, BAD_BODY))
                if record.note:
                    self.notes[record.note] = None
            except RecursionError:
                self.skipped.append(Skipped(record.origin, "the request is nested too deeply"))
            except _MALFORMED as error:
                self.skipped.append(Skipped(record.origin, f"not a request that a provider takes: {_why(error)}"))
            self._records += 1
        if first_time := next((draft.time for draft in drafts if draft.timed), None):
            for draft in drafts:
                draft.time = draft.time or first_time
        drafts.sort(key=attrgetter("time"))
        for draft in drafts:
            self._inherit_system(draft)
        return drafts

    def _inherit_system(self, draft: Draft) -> None:
        """A response's successor keeps its leading developer messages, though not its `instructions`."""
        if (parsed := draft.parsed) and draft.previous_id and (leading := self._leading.get(draft.previous_id)):
            parsed.system, parsed.leading = self.drafter.texts.joined(parsed.system, leading), leading
        if parsed and draft.response_id and parsed.leading.blocks:
            self._leading[draft.response_id] = parsed.leading

    def _request(self, draft: Draft, index: int) -> Request:
        unseen = [str(loss) for loss in (Loss.TEXT, Loss.TOOLS) if loss in draft.lost] if draft.lost else []
        markers_logged = draft.parsed is not None and Loss.MARKERS not in draft.lost
        if parsed := draft.parsed:
            opening = self._opening(parsed.tools, parsed.system)
            history, marks = parsed.history, parsed.marks
            if draft.response_id or draft.previous_id or draft.hidden:
                history, marks, hidden = self._stand_ins.whole_history(draft, history, marks)
                unseen += [hidden] if hidden else []
            lifetime = draft.automatic_marker
            if (
                not markers_logged
                and not marks
                and not opening.marks
                and (draft.usage is None or draft.usage.write != 0 or draft.usage.read)
            ):
                # Most clients mark the end of the system text and the newest message.
                opening = self.tree.opening(opening.blocks, tidy_marks([(len(opening.blocks), DEFAULT_LIFETIME)]))
                lifetime = DEFAULT_LIFETIME
            if lifetime is not None:
                marks = tidy_marks([(markable_depth(history), lifetime), *marks])
        else:
            opening = self.tree.opening((), ())
            history, marks = self._stand_ins.for_usage(draft, draft.usage.input if draft.usage else 0)
            unseen = ["the prompt"]
        return Request(
            index,
            draft.record,
            draft.origin,
            Prompt(draft.setup, opening, history, marks),
            draft.time,
            draft.timed,
            draft.first_token if draft.timed else None,
            draft.session_id,
            draft.service,
            draft.usage,
            draft.reply,
            draft.provider_diagnosis,
            draft.parsed is not None,
            tuple(unseen),
            markers_logged,
            draft.compacted,
        )

    def _opening(self, tools: Run, system: System) -> Opening:
        if (opening := self._openings.get((tools, system))) is not None:
            return opening
        if (pieces := self._pieces.get(system.text)) is None:
            pieces = self._pieces[system.text] = self.sectioner.system_pieces(system.text)
        blocks: list[Block] = list(tools.blocks)
        marks = list(tools.marks)
        opens = False
        for shape, block_pieces in zip(system.blocks, pieces, strict=False):
            if block_pieces[0].section == BILLING:
                blocks.append(self.store.block(Kind.SYSTEM, BILLING, False, block_pieces))
                opens = shape.opens
            else:
                blocks.append(self.store.block(Kind.SYSTEM, shape.role, opens or shape.opens, block_pieces))
                opens = False
            if shape.lifetime is not None:
                marks.append((len(blocks), shape.lifetime))
        if (same_tools := self._same_tools.get(tools)) is None:
            same_tools = self._same_tools[tools] = self.tree.opening(tools.blocks, ())
        opening = self._openings[tools, system] = self.tree.opening(tuple(blocks), tuple(marks), same_tools)
        return opening

    def _calibrate(self, drafts: list[Draft], requests: list[Request]) -> None:
        calibrator = self._calibrator
        with self.store.loading():
            seen = [self._visible.prompt(request.prompt, self.routes[request.prompt.setup]) for request in requests]
        for draft, request, prompt in zip(drafts, requests, seen, strict=True):
            total = draft.usage.input if draft.usage else draft.template_tokens
            request.scale = calibrator.calibrate(prompt, self.routes[prompt.setup], total)
            if prompt is not request.prompt:
                calibrator.measure(request.prompt.opening.path)
                calibrator.measure(request.prompt.history)
            for block in prompt.opening.blocks[prompt.opening.tool_count :]:
                calibrator.measure_block(block)  # the path may hold the same text cut into other pieces
        self.requests += requests


def _why(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"a message or tool lacks its {error} field"
    return str(error) if type(error) is ValueError else "a message or tool has the wrong type"
