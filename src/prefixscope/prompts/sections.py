"""Cut system text and injected context into named sections."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from prefixscope.prompts.blocks import Piece, Store
from prefixscope.prompts.inert import mask_private
from prefixscope.prompts.prompt import BILLING
from prefixscope.prompts.section_names import MAY_VARY, PERSONA, TIME, label_of, opening_name, pattern_name, title_name
from prefixscope.prompts.variation import BLOCK_BREAK, Slot, SystemText

BILLING_PREFIX = "x-anthropic-billing-header"

_HEADING = re.compile(r"#{1,4} +(\S.{0,70}?)\s*$|【(.{1,20})】\s*$|([a-z]+[A-Z]\w+): ")
_OPEN_TAG = re.compile(r"^[ \t]*<([^\W\d][\w-]{0,40})(?: [^<>\n]{0,200})?>", re.MULTILINE)
_MARKUP = frozenset("a b body br code div head html i li p pre script span style svg table td tr ul".split())  # noqa: SIM905

Skeleton = tuple[str | Slot, ...]
"""The sentences of a system text, with each volatile value replaced by its slot."""


class _Group(Struct):
    """The sentences under one heading or tag, or between two."""

    name: str
    start: int
    end: int = 0
    titled: bool = False


class _Span(Struct):
    name: str
    start: int
    end: int
    text: str = ""
    """Set where it is the same in every request, so that it is joined and hashed once."""
    text_at_end: str = ""
    """Without its last line break."""


class Sectioner:
    def __init__(self, store: Store) -> None:
        self.varying: set[str] = set()
        """The sections that the log shows changing."""
        self.names: dict[str, bool] = {}
        """Every section's name, and whether it occurs in histories."""
        self._store = store
        self._layouts: dict[Skeleton, list[list[_Span]]] = {}

    def system_pieces(self, text: SystemText) -> list[tuple[Piece, ...]]:
        """The pieces of each block of a system text."""
        parts = list(text.sentences)
        skeleton: list[str | Slot] = list(parts)
        for start, end, slot in reversed(text.family.volatile_spans(text) if text.family else []):
            parts[start:end] = ["".join(parts[start:end])]
            skeleton[start:end] = [slot]
        if (layout := self._layouts.get(key := tuple(skeleton))) is None:
            layout = self._layouts[key] = self._lay_out(key, parts)
        blocks = []
        for spans, unterminated in zip(layout, text.unterminated, strict=False):
            texts = [span.text or "".join(parts[span.start : span.end]) for span in spans]
            if unterminated:
                texts[-1] = spans[-1].text_at_end or texts[-1][:-1]
            named = zip(texts, spans, strict=True)
            blocks.append(tuple([self._store.piece(part, span.name) for part, span in named if part]))
        return blocks

    def context_pieces(self, text: str) -> tuple[Piece, ...]:
        """The pieces of a user's or developer's text: tagged context is a section, and the rest has none."""
        pieces = []
        done = 0
        unclosed = set(_MARKUP)
        for match in _OPEN_TAG.finditer(text) if "</" in text else ():
            if match.start() < done or match[1].lower() in unclosed:
                continue
            if (close := text.find(f"</{match[1]}>", match.end())) < 0:
                unclosed.add(match[1].lower())
                continue
            end = close + len(match[1]) + 3
            while text.startswith("\n", end):
                end += 1
            if match.start() > done:
                pieces.append(self._store.piece(text[done : match.start()]))
            name = _tag_name(match[1])
            self.names[name] = True
            pieces.append(self._store.piece(text[match.start() : end], name))
            done = end
        if done < len(text) or not pieces:
            pieces.append(self._store.piece(text[done:]))
        return tuple(pieces)

    def _lay_out(self, skeleton: Skeleton, parts: list[str]) -> list[list[_Span]]:
        used: Counter[str] = Counter()
        slot_names: dict[Slot, str] = {}

        def unique(name: str) -> str:
            used[name] += 1
            return name if used[name] == 1 or name in MAY_VARY else f"{name}-{used[name]}"

        def name_slot(slot: Slot, name: str) -> str:
            self.varying.add(slot_names.setdefault(slot, name))
            return slot_names[slot]

        breaks = [index for index, part in enumerate(skeleton) if part == BLOCK_BREAK]
        layout = []
        for start, end in zip([0, *(index + 1 for index in breaks)], [*breaks, len(parts)], strict=True):
            spans: list[_Span] = []
            for group in _groups(skeleton, parts, start, end, first=not used.keys() - {BILLING}):
                values = _values(skeleton, parts, group)
                slots = {slot for _, _, slot in values if isinstance(slot, Slot)}
                if whole := _whole_name(parts, group, values):
                    name = unique(whole)
                    for slot in slots:
                        name = name_slot(slot, name)
                    spans.append(_Span(name, group.start, group.end))
                    continue
                done, name = group.start, ""
                for first, last, value in [*values, (group.end, group.end, "")]:
                    if done < first and spans and not "".join(parts[done:first]).strip():
                        spans.append(_Span("", done, first))
                    elif done < first:
                        if not name or (name == PERSONA and not group.titled):
                            name = unique("instructions" if name else group.name)
                        spans.append(_Span(name, done, first))
                    if isinstance(value, Slot):
                        label = slot_names.get(value) or unique(value.name)
                        spans.append(_Span(name_slot(value, label), first, last))
                    elif value:
                        spans.append(_Span(value, first, last))
                    done = last
            for at, span in enumerate(spans):
                # Blank lines stay behind when a value moves, with the nearest text that is not one.
                near = (other.name for other in (*spans[at:], *spans[at::-1]) if other.name) if not span.name else ()
                steady = (name for name in near if name not in MAY_VARY and name not in self.varying)
                span.name = span.name or next(steady, "instructions")
                self.names.setdefault(span.name, False)
                if not any(isinstance(part, Slot) for part in skeleton[span.start : span.end]):
                    span.text = "".join(parts[span.start : span.end])
                    span.text_at_end = span.text[:-1] if span is spans[-1] else ""
            layout.append(spans)
        return layout


@lru_cache(1_024)
def _tag_name(tag: str) -> str:
    return title_name(mask_private(tag))


def _groups(skeleton: Skeleton, parts: list[str], start: int, end: int, first: bool) -> Iterator[_Group]:
    """Split one block at headings, and around tags that it has only once."""
    if start < end and parts[start].startswith(BILLING_PREFIX):
        yield _Group(BILLING, start, end)
        return
    text = "".join(parts[start:end])
    tags = Counter(_OPEN_TAG.findall(text))
    group = _Group("", start)
    open_tags: list[str] = []
    quoted_until = ""  # the end of a code fence, or of a repeated tag
    closed = False
    for index in range(start, end):
        part = parts[index]
        if part.isspace():
            continue
        title = None
        starts_line = index == start or parts[index - 1].endswith("\n")
        tag = _OPEN_TAG.match(part) if starts_line else None
        if quoted_until:
            quoted_until = "" if quoted_until in part else quoted_until
        elif starts_line and part.startswith("```"):
            quoted_until = "```" if part.count("```") == 1 else ""
        elif tag and (closing := f"</{tag[1]}>") in text:
            if tags[tag[1]] > 1 or tag[1].lower() in _MARKUP:
                quoted_until = "" if closing in part else closing
            elif not isinstance(skeleton[index], Slot) or closing in part:
                title = tag[1]
                open_tags.append(closing)
        elif starts_line and isinstance(skeleton[index], str) and (heading := _HEADING.match(part)):
            stands_apart = heading[3] is None or index == start or parts[index - 1].isspace()
            title = heading[heading.lastindex or 0] if stands_apart else None
        if title or closed:
            if group.name:
                yield _Group(group.name, group.start, index, group.titled)
            group = _Group("", index if group.name else group.start)
        if title:
            group.name, group.titled = title_name(mask_private(title)), True
        elif not group.name and not isinstance(skeleton[index], Slot) and not pattern_name(part):
            group.name = opening_name(mask_private(part), first and group.start == start)
        closed = bool(open_tags) and open_tags[-1] in part
        if closed:
            open_tags.pop()
    if group.start < end:
        yield _Group(group.name or "instructions", group.start, end, group.titled)


def _values(skeleton: Skeleton, parts: list[str], group: _Group) -> list[tuple[int, int, Slot | str]]:
    """The ranges of a group that vary or may, each with its slot or its pattern's name."""
    values: list[tuple[int, int, Slot | str]] = []
    for index in range(group.start, group.end):
        part = skeleton[index]
        if value := part if isinstance(part, Slot) else pattern_name(part):
            label = parts[index - 1].rstrip() if index > (values[-1][1] if values else group.start) else ""
            labelled = isinstance(value, Slot) and label.endswith((":", "：")) and not label_of(parts[index])
            values.append((index - 1 if labelled else index, index + 1, value))
    return values


def _whole_name(parts: list[str], group: _Group, values: list[tuple[int, int, Slot | str]]) -> str | None:
    """The name of a group that is one value, title included, and so is not cut further."""
    if group.name in MAY_VARY or group.name == BILLING:
        return group.name
    if not group.titled or len({value for _, _, value in values}) != 1:
        return None
    inside = {index for first, last, _ in values for index in range(first, last)}
    others = [parts[index] for index in range(group.start + 1, group.end) if index not in inside]
    if any(part.strip() and not part.lstrip().startswith("</") for part in others):
        return None
    value = values[0][2]
    return TIME if (value.name if isinstance(value, Slot) else value) == TIME else group.name
