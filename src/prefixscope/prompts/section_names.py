"""Short names for sections, from what their text says in English or Chinese."""

import re

from rapidfuzz.distance import Prefix

TIME = "time"
PERSONA = "persona"
WORKING_DIRECTORY = "cwd"
GIT_STATUS = "git-status"
MAY_VARY = frozenset((TIME, WORKING_DIRECTORY, GIT_STATUS))
"""Found by pattern, since one session does not show them changing."""

_LONGEST = 20
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
CLOCK = re.compile(r"(?<![\d:])\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?![\d:])|\d{1,2}[点时]\d{1,2}分(?:\d{1,2}秒)?")
DATE = re.compile(
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\b\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d{{4}}\s?年\s?\d\d?\s?月|\d\d?月\d\d?[日号]"
    rf"|\b{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\b\d\d?(?:st|nd|rd|th)? {_MONTH},? \d{{4}}",
    re.IGNORECASE,
)
EPOCH = re.compile(r"\b1\d{9}(?:\d{3}|\.\d+)?\b")
_NOW = re.compile(
    r"current[ _-](?:\w+ )?(?:date|time)|today(?:'s date|’s date| is|:)|(?:time|date) (?:now|is)"
    r"|it is (?:now|currently)|^\W*(?:now|date|time|datetime|timestamp)\W*[:=>]"
    r"|当前(?:日期|时间)|现在(?:是|的?时间)|今天(?:是|的?日期)|^\W*(?:日期|时间)[：:]",
    re.IGNORECASE,
)
_DIRECTORY = re.compile(
    r"(?:(?:working|current) dir(?:ectory)?|\bcwd|工作目录|当前目录)\W{0,3}(?: is)?[:：=> ]\s*[`'\"]?(?:[/~]|[A-Z]:\\)",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"\W*(?:you are|you're|you’re|act as|your name is|你是|您是|你将扮演|你扮演)", re.IGNORECASE)
_KNOWN_TITLES = (
    (PERSONA, re.compile(r"(?:your-)?(?:persona|role|identity)|who-you-are|角色(?:设定)?|人设|身份")),
    (TIME, re.compile(r"(?:current-|todays?-)?(?:date|time|datetime|date-time)|now|today|(?:当前)?(?:时间|日期)")),
    (GIT_STATUS, re.compile(r"git-(?:status|state)|git-状态")),
)
_RESERVED = {"tools": "tool-notes", "history": "history-notes"}
_FILLER = frozenset(
    "a an the and or of to in on for is are was be you your this that it with as at by has have s".split()  # noqa: SIM905
)
_LABEL = re.compile(r"\W{0,4}([^\W\d][\w '’-]{0,30}?)[*`\"]{0,2}\s?(?:[:=]\s|：|:$|>)")


def pattern_name(sentence: str) -> str | None:
    """The name of a sentence that gives the present time or the working directory."""
    if len(sentence) > 300:
        return None
    if _NOW.search(sentence) and (tells_time(sentence) or EPOCH.search(sentence)):
        return TIME
    return WORKING_DIRECTORY if _DIRECTORY.search(sentence) else None


def tells_time(sentence: str) -> bool:
    return bool(CLOCK.search(sentence) or DATE.search(sentence))


def label_of(sentence: str) -> str | None:
    """`Customer` in `Customer: C-12`."""
    match = _LABEL.match(sentence)
    return match[1] if match else None


def title_name(title: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title[:200]).lower())
    words = [word for word in words if word not in _FILLER and not word.isdigit()] or words
    whole = "-".join(words)
    for name, pattern in _KNOWN_TITLES:
        if pattern.fullmatch(whole):
            return name
    name = words[0][: _LONGEST if words[0].isascii() else _LONGEST // 2] if words else "text"
    for word in words[1:3]:
        if len((longer := f"{name}-{word}").encode()) > _LONGEST:
            break
        name = longer
    return _RESERVED.get(name, name)


def opening_name(text: str, first: bool) -> str:
    """The name of text that has no heading."""
    if _INTRODUCTION.match(text):
        return PERSONA if first else "instructions"
    return "instructions" if first else title_name(" ".join(text.split()[:6]))


def value_name(values: list[str]) -> str:
    """The name of a varying sentence, from the words that its values share. It never quotes a value."""
    if all(tells_time(value) for value in values) and len({DATE.sub("", CLOCK.sub("", v)) for v in values}) < len(
        values
    ):
        return TIME
    if len(labels := {label_of(value) for value in values}) == 1 and (label := labels.pop()):
        return title_name(label)
    words = re.compile(r"(?<!\S)[^\W\d_]{2,}(?=[ ,.，。]|$)|[\u4e00-\u9fff]{2,}")  # never part of a key or an id
    shared = [word for word in words.findall(values[0]) if all(word in value for value in values)]
    common = min(Prefix.similarity(values[0], value) for value in values)
    lead = words.findall(values[0][:common].rpartition(" ")[0])[-1:] if len(values) > 1 else []
    if lead and lead[0].lower() not in _FILLER:
        return title_name(lead[0])
    if lead and all(map(_INTRODUCTION.match, values)):
        return PERSONA
    return title_name(" ".join([word for word in shared if word.lower() not in _FILLER][:2]) or "value")
