"""Make log text safe to show. One character always maps to one, so offsets survive."""

import re
from collections.abc import Iterable, Iterator

MASK = "•"

_VISIBLE = {
    **{code: 0x2400 + code for code in range(0x20) if chr(code) not in "\n\t"},
    0x7F: 0x2421,
    # C1 controls, lone surrogates, line separators, direction overrides and the two characters XML forbids.
    **dict.fromkeys(
        (*range(0x80, 0xA0), *range(0xD800, 0xE000), *range(0x2028, 0x202F), *range(0x2066, 0x206A), 0xFFFE, 0xFFFF),
        0xFFFD,
    ),
}
_ONE_LINE = _VISIBLE | {ord("\n"): ord("↵"), ord("\t"): ord("→")}

# In each alternative, the last group is the part to hide. A word also starts after an escape in JSON or a URL.
_CREDENTIAL = re.compile(
    r"""
    (?: (?<![A-Za-z0-9]) | (?<=\\[nrt]) | (?<=%[0-9A-F]{2}) ) (?:
        (?:[spr]k|xai|gsk|hf|gh[pousr]|github_pat|glpat|npm|pypi|r8|pplx|xox[abeprs]|xapp|whsec|tvly|nvapi)[-_]
            ((?=[\w-]{0,200}[\dA-Z])[\w-]{16,} | (?<=sk-)[\w-]{20,})
      | (?:AKIA|ASIA)([A-Z0-9]{16,})
      | AIza([\w-]{30,})
      | (?:ya29|SG)\.([\w.-]{20,})
      | eyJ([\w-]{8,200}+\.[\w.-]{8,} | [\w-]{201}[\w.-]*)
      | (?:[Bb]earer|Basic)\ ((?=[\w.~+/-]{0,200}[\d=_] | [\w.~+/-]{20})[\w.~+/=-]{12,})
      | hooks\.slack\.com/services/([\w/]{10,})
    )
    | ://[^\s/:@]{0,100}:([^\s/]{1,200})@
    | PRIVATE\ KEY(?:\ BLOCK)?-----((?:[\w\s+/=\\:,]|-(?!-)){20,})
    | (?i:authorization)\\?["']?:\ ?\\?["']?(?:[A-Za-z]{3,10}\ )?((?=[\w.~+/-]{0,200}[\d=_-])[\w.~+/=-]{12,})
    | (?i:cookie)\\?["']?:\ ?\\?["']?([\w.-]{1,100}=[^\n"'\\]+)
    | (?i:(?:api|access|account|private|secret)[-_\ ]?key|secret|token|passw(?:or)?d|密码|密钥
        |[?&]key|[?&]sig(?:nature)?)
      (?:\\?["']?\ ?[:=：]\ ?|\ is\ )\\?["']?((?=[!#-%(-\[\]-~]{0,200}\d)[!#-%*+\--:<-\[\]-~]{8,})
    | (?i:api[-_]?key|secret(?:[-_]?(?:access[-_]?)?key)?|passw(?:or)?d|_token)
      (?: \\?["']?\ ?[:=]\ ?\\?["']([^\n"'\\]{6,200})(?=\\?["']) | (?:=|:\ (?=[\w-]{12}))([^\s"'&\\,;(){}$<]{6,}) )
    """,
    re.VERBOSE | re.ASCII,
)

_SLASH = r"(?:[/\\]{1,4}|%2[Ff]|%5[Cc])"
_USER = r"(?:(?!%2[Ff]|%5[Cc])[^\s/\\\"`<>|:;,()\[\]，。]){1,64}"
_HOME = re.compile(
    rf"""
      (?:[/\\]|%2[Ff]|%5[Cc]) (?:home|Users|(?<=\\)(?i:users)|(?<=:/)users|Documents\ and\ Settings) {_SLASH}
      ({_USER} (?:(?:\ [A-Z]{_USER}){{1,2}} | \ {_USER}(?=\\))?)
    | (?<![^\W_])-(?:home|Users)-([\w.]{{1,64}})  # a project folder of Claude Code
    | (?<![\w~])~([a-z][\w.-]{{0,63}})/
    """,
    re.VERBOSE,
)
# Chinese has no spaces to end an address, so its letters count only where no others stand before the sign.
_LETTER = r"0-9A-Za-zÀ-ԯḀ-ỿ"
_DOMAIN = re.compile(rf"(?:@|%40)(?:[{_LETTER}-]{{1,63}}\.){{1,8}}(?![\d.])[{_LETTER}-]{{2,63}}")
_MAILBOX_BACKWARDS = re.compile(rf"[{_LETTER}_.+%'-]+|\w{{1,8}}")
_LONGEST_MAILBOX = 64


def mask_credentials(text: str) -> str:
    """Hide what looks like a key or a password. Mask a whole text before cutting an excerpt from it."""
    return _hide(text, _last_groups(_CREDENTIAL, text))


def credential_start(text: str, at: int) -> int:
    """From where to mask, so that a credential around that place is recognised. Only a private key spans lines."""
    reach = max(0, at - 4_000)
    return reach if "PRIVATE KEY" in text[reach : at + 11] else max(reach, text.rfind("\n", reach, at))


def mask_private(text: str) -> str:
    """As `mask_credentials`, with e-mail addresses and the user's name in home paths: for text that is passed on."""
    return _hide(text, sorted([*_last_groups(_CREDENTIAL, text), *_last_groups(_HOME, text), *_addresses(text)]))


def _last_groups(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    return (match.span(match.lastindex or 0) for match in pattern.finditer(text))


def _addresses(text: str) -> Iterator[tuple[int, int]]:
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        if mailbox := _MAILBOX_BACKWARDS.match(text[max(0, at - _LONGEST_MAILBOX) : at][::-1]):
            yield at - mailbox.end(), domain.end()


def _hide(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """The spans come in order, and may overlap."""
    parts: list[str] = []
    done = 0
    for start, end in spans:
        if end > done:
            parts += text[done:start], re.sub(r"[^\n]", MASK, text[max(start, done) : end])
            done = end
    return "".join([*parts, text[done:]])


def inert(text: str) -> str:
    """Text with credentials masked and control characters drawn. Newlines and tabs stay."""
    return mask_credentials(text).translate(_VISIBLE)


def inert_line(text: str) -> str:
    """As `inert`, on one line."""
    return mask_credentials(text).translate(_ONE_LINE)


def brief(text: str, length: int) -> str:
    """The start of a name, on one line. Where it is cut, all that is private is masked first, or half would remain."""
    return inert_line(text if len(text) <= length else mask_private(text[: length + 400])[: length - 1] + "…")
