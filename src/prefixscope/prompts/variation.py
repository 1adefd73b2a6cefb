"""Learn which sentences of a log's system texts keep changing."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import accumulate, chain

from msgspec import Struct
from rapidfuzz.distance import Postfix, Prefix
from rapidfuzz.fuzz import ratio

from prefixscope.prompts.inert import mask_private
from prefixscope.prompts.section_names import CLOCK, TIME, label_of, pattern_name, title_name, value_name

BLOCK_BREAK = ""
"""Stands between the sentences of two system blocks."""

_MOST_SLOTS = 6
"""More varying sentences than this in one place are one free-form value, such as retrieved text."""
_ALIKE_ENOUGH = 2
"""A text and this many others that share only their start are versions of one."""
_LONG_TEXT = 2_000
_LINES = re.compile(r"[^\n]*\n|[^\n]+")
_SENTENCE_END = re.compile(r"(?<=[^\s.]{2}[.!?] )(?=[A-Z\u4e00-\u9fff])|(?<=[。！？；])(?=\w)")


class Sentences(dict[str, tuple[str, ...]]):
    """Splits texts into sentences that join up to the text again, and keeps each distinct line once."""

    def __init__(self) -> None:
        self._model = ""
        self._model_sentences: tuple[str, ...] = ()
        self._line_starts = [0]
        self._sentence_counts = [0]

    def of(self, text: str) -> tuple[str, ...]:
        """Long texts mostly differ from one model text in a few lines, and only those are looked at."""
        model, starts, counts = self._model, self._line_starts, self._sentence_counts
        head = max(0, bisect_left(starts, Prefix.similarity(model, text)) - 1)
        same_end = min(Postfix.similarity(model, text), min(len(model), len(text)) - starts[head])
        tail = min(bisect_right(starts, len(model) - same_end), len(starts) - 1)
        middle = text[starts[head] : len(text) - (len(model) - starts[tail])]
        if len(text) < _LONG_TEXT or 4 * len(middle) < len(text):
            inside = chain.from_iterable(map(self.__getitem__, _LINES.findall(middle)))
            return (*self._model_sentences[: counts[head]], *inside, *self._model_sentences[counts[tail] :])
        lines = _LINES.findall(text)
        split = list(map(self.__getitem__, lines))
        self._model, self._model_sentences = text, tuple(chain.from_iterable(split))
        self._line_starts = list(accumulate(map(len, lines), initial=0))
        self._sentence_counts = list(accumulate(map(len, split), initial=0))
        return self._model_sentences

    def __missing__(self, line: str) -> tuple[str, ...]:
        parts = [line] if line.startswith("#") else _SENTENCE_END.split(line)
        if len(parts) > 1 and line.endswith("\n"):  # the line break stays when the last sentence moves
            parts[-1:] = parts[-1][:-1], "\n"
        self[line] = sentences = tuple(parts)
        return sentences


class SystemText(Struct, eq=False):
    sentences: tuple[str, ...]
    """Each block ends with a line break here, so that its last sentence equals the same one further up."""
    unterminated: tuple[bool, ...]
    """For each block, whether it really lacks that line break."""
    family: "Family | None" = None


class Slot(Struct, eq=False):
    """A place in a system text whose content differs between requests."""

    values: list[str]
    """The first few."""
    name: str = ""
    free_form: bool = False
    changes: int = 0
    volatile: bool = False


Span = tuple[int, int, Slot]
"""A range of sentences, and the slot that they fill."""


class Family:
    """System texts that are versions of one another."""

    def __init__(self, first: SystemText) -> None:
        self.first = frozenset(first.sentences)
        self.length = sum(map(len, self.first))
        self.stable = set(self.first)
        self.texts = [first]
        self.uses: list[tuple[SystemText, str | None]] = []
        self._slots: dict[str, list[Slot]] = defaultdict(list)
        self._slot_of: dict[str, Slot] = {}
        self._free_form: dict[str, Slot] = {}
        self._spans: dict[SystemText, list[Span]] = {}

    def lacked_by(self, sentences: frozenset[str]) -> frozenset[str] | None:
        """The sentences of the first text that another lacks; None unless they share half of each."""
        shared = self.length - sum(map(len, lacked := self.first - sentences))
        return lacked if 2 * shared >= self.length and shared >= sum(map(len, sentences - self.first)) else None

    def add(self, text: SystemText, lacked: Iterable[str]) -> None:
        self.texts.append(text)
        self.stable.difference_update(lacked)
        text.family = self

    def volatile_spans(self, text: SystemText) -> list[Span]:
        return [span for span in self._spans.get(text, ()) if span[2].volatile]

    def learn(self) -> None:
        if len(self.texts) < 2:
            return
        runs = {text: list(self._runs(text)) for text in self.texts}
        for text, text_runs in runs.items():
            for anchor, indexes in text_runs:
                self._assign(anchor, [text.sentences[index] for index in indexes])
        self._spans = {text: list(self._find_spans(text, text_runs)) for text, text_runs in runs.items()}
        self._count_changes()
        sessions = {session for _, session in self.uses}
        for slot in {span[2] for spans in self._spans.values() for span in spans}:
            by_pattern = bool(slot.name) and not slot.free_form
            slot.name = slot.name or value_name([mask_private(value) for value in slot.values])
            # Two requests or sessions show little, but a clock or a labelled value that differs is no edit.
            telling = len(slot.values) > 1 and (
                (slot.name == TIME and all(map(CLOCK.search, slot.values)))
                or (2 in (len(self.uses), len(sessions)) and all(map(label_of, slot.values)))
            )
            slot.volatile = slot.changes > 1 or (slot.changes > 0 and (by_pattern or telling))

    def absorb(self, text: SystemText) -> bool:
        """Take in a later text if it differs only in slots that are known to be volatile."""
        if not self.stable.issubset(text.sentences):
            return False
        runs = list(self._runs(text))
        for anchor, indexes in runs:
            self._assign(anchor, [text.sentences[index] for index in indexes])
        self._spans[text] = spans = list(self._find_spans(text, runs))
        text.family = self
        return all(slot.volatile for _, _, slot in spans)

    def _runs(self, text: SystemText) -> Iterator[tuple[str, list[int]]]:
        """Each run of sentences that not every version has, with the stable sentence before it."""
        sentences, stable = text.sentences, self.stable
        anchor = BLOCK_BREAK
        run: list[int] = []
        for index in [index for index, sentence in enumerate(sentences) if sentence not in stable]:
            if not sentences[index].strip():
                continue
            previous = index - 1
            while previous >= 0 and sentences[previous].isspace():
                previous -= 1
            if not run or previous != run[-1]:
                if run:
                    yield anchor, run
                anchor, run = sentences[previous] if previous >= 0 else BLOCK_BREAK, []
            run.append(index)
        if run:
            yield anchor, run

    def _assign(self, anchor: str, sentences: list[str]) -> None:
        taken: set[Slot] = set()
        for sentence in sentences:
            slot = self._slot_of.get(sentence)
            if (slot is None or slot in taken) and (name := pattern_name(sentence)):
                slots = self._slots[f"\0{name}"]
                slots[:] = slots or [Slot([sentence], name)]
                self._slot_of[sentence] = slots[0]
                continue
            if anchor in self._free_form:
                continue
            if slot is None or slot in taken:
                slots = self._slots[anchor]
                scored = [(_likeness(other.values[0], sentence), other) for other in slots if other not in taken]
                likeness, slot = max(scored, key=lambda pair: pair[0], default=(0, None))
                if slot is None or likeness < 60:
                    slots.append(slot := Slot([]))
                if len(slots) > _MOST_SLOTS:
                    label = label_of(mask_private(anchor)) if anchor.rstrip().endswith((":", "：")) else None
                    self._free_form[anchor] = Slot([], title_name(label) if label else "context", free_form=True)
                if len(slot.values) < 8:
                    slot.values.append(sentence)
                if (former := self._slot_of.get(sentence)) and sentence in former.values[1:]:
                    former.values.remove(sentence)
                self._slot_of[sentence] = slot
            taken.add(slot)

    def _find_spans(self, text: SystemText, runs: list[tuple[str, list[int]]]) -> Iterator[Span]:
        for anchor, indexes in runs:
            free_form = self._free_form.get(anchor)
            start = None
            for index in indexes:
                slot = self._slot_of.get(text.sentences[index])
                if slot is None or (free_form and not pattern_name(text.sentences[index])):
                    start = index if start is None else start
                    continue
                if free_form and start is not None:
                    yield start, index, free_form
                start = None
                yield index, index + 1, slot
            if free_form and start is not None:
                yield start, indexes[-1] + 1, free_form

    def _count_changes(self) -> None:
        """Sessions that keep an old version while new ones start with the next do not count as changes."""
        values = {
            text: {(slot, text.sentences[start:end]) for start, end, slot in spans}
            for text, spans in self._spans.items()
        }
        latest = self.uses[0][0]
        by_session: dict[str | None, SystemText] = {}
        for text, session in self.uses:
            if session is None or by_session.get(session) is not text:
                for slot in {slot for slot, _ in values[text] ^ values[latest]}:
                    slot.changes += 1
                by_session[session] = latest = text


def _likeness(first: str, second: str) -> float:
    labels = label_of(first), label_of(second)
    if all(labels):
        return 100 if labels[0] == labels[1] else 0
    return ratio(first[:300], second[:300])


class Families:
    """Groups system texts into families, and has each learn its slots."""

    def __init__(self, uses: Iterable[tuple[SystemText, str | None, Hashable]]) -> None:
        """`uses` gives each request's text, session id and tools, in order of time."""
        self._owner: dict[str, Family] = {}
        self._latest: Family | None = None
        self._alike_at_start: dict[Hashable, list[Family]] = defaultdict(list)
        """Texts that are mostly retrieved content share little but their first sentence and their tools."""
        uses = list(uses)
        families = []
        for text, tools in {text: tools for text, _, tools in uses}.items():
            if found := self._find(text):
                found[0].add(text, found[1])
            else:
                families.append((self._start_family(text), tools))
        for family, tools in families:
            if len(family.texts) == 1:
                self._alike(family.texts[0], tools).append(family)
        for leader, *others in self._alike_at_start.values():
            for other in others if len(others) >= _ALIKE_ENOUGH else ():
                leader.add(other.texts[0], leader.stable - other.first)
        for text, session, _ in uses:
            if text.family:
                text.family.uses.append((text, session))
        for family, _ in families:
            family.learn()

    def absorb(self, text: SystemText, tools: Hashable) -> bool:
        """Place a text that arrived later. False means that it changes what was learnt."""
        if found := self._find(text):
            return found[0].absorb(text)
        if len(alike := self._alike(text, tools)) > _ALIKE_ENOUGH:
            return alike[0].absorb(text)
        alike.append(self._start_family(text))
        return len(alike) <= _ALIKE_ENOUGH

    def _start_family(self, text: SystemText) -> Family:
        text.family = self._latest = family = Family(text)
        self._owner.update(dict.fromkeys(family.first, family))
        return family

    def _alike(self, text: SystemText, tools: Hashable) -> list[Family]:
        return self._alike_at_start[next((sentence for sentence in text.sentences if sentence.strip()), ""), tools]

    def _find(self, text: SystemText) -> tuple[Family, frozenset[str]] | None:
        sentences = frozenset(text.sentences)

        def candidates() -> Iterator[Family | None]:
            yield self._latest
            yield from (family for family, _ in Counter(map(self._owner.get, sentences)).most_common(3))

        for family in filter(None, candidates()):
            if (lacked := family.lacked_by(sentences)) is not None:
                self._latest = family
                return family, lacked
        return None
