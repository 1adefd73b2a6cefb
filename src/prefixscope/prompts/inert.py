"""Make log text safe to show. One character always maps to one, so offsets survive."""

import re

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

# Each alternative has one group: the part to hide.
_CREDENTIAL = re.compile(
    r"""
      \b(?:sk|pk|rk|xai|gsk|hf|gh[pousr]|github_pat|glpat|npm|pypi|r8|pplx|xox[abeprs])[-_]((?=[\w-]{0,200}[\dA-Z])[\w-]{16,})
    | \b(?:AKIA|ASIA)([A-Z0-9]{16})\b
    | \bAIza([\w-]{30,})
    | \bya29\.([\w.-]{20,})
    | (?<![\w-])eyJ([\w-]{8,}\.[\w-]{8,}\.[\w-]*)
    | \b(?:[Bb]earer|Basic)\ ((?=[\w.~+/-]{0,200}[\d=])[\w.~+/=-]{12,})
    | ://[^\s/:@]{0,100}:([^\s/@]{1,200})@
    | PRIVATE\ KEY-----([\w\s+/=\\]{20,})
    | (?i:api[-_]?key|secret(?:[-_]?(?:access[-_]?)?key)?|token|passw(?:or)?d|[?&]key|[?&]sig(?:nature)?)
      \\?["']?\ ?[:=]\ ?\\?["']?((?=[^\s"'&\\]{0,200}\d)[^\s"'&\\,;()]{8,})
    """,
    re.VERBOSE | re.ASCII,
)


def mask_credentials(text: str) -> str:
    """Hide what looks like a key or a password. Mask a whole text before cutting an excerpt from it."""
    return _CREDENTIAL.sub(_hide, text)


def _hide(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    hidden = re.sub(r"[^\n]", "•", match.string[start:end])
    return match.string[match.start() : start] + hidden + match.string[end : match.end()]


def inert(text: str) -> str:
    """Text with credentials masked and control characters drawn. Newlines and tabs stay."""
    return mask_credentials(text).translate(_VISIBLE)


def inert_line(text: str) -> str:
    """As `inert`, on one line."""
    return mask_credentials(text).translate(_ONE_LINE)
