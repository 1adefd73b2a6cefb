"""A self-hosted model's own tokenizer and chat template, from Hugging Face or a folder."""

import json
import os
from collections.abc import Mapping
from datetime import datetime
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NoReturn

from msgspec import Raw

from prefixscope.dialects.wire import parse
from prefixscope.errors import InputError
from prefixscope.prompts.tokens import Tokenizer

_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_SYSTEM, _QUESTION, _ANSWER, _FOLLOW_UP = "SYSTEMTEXT", "QUESTIONTEXT", "ANSWERTEXT", "FOLLOWUPTEXT"


class TemplateTokenizer(Tokenizer):
    """The frames around messages are read off the template, and a whole request's total is rendered through it."""

    exact = True

    def __init__(self, name: str) -> None:
        try:
            import tokenizers
            from jinja2.sandbox import ImmutableSandboxedEnvironment
        except ImportError:
            raise InputError("--tokenizer needs the tokenizer extra: install prefixscope[tokenizer]") from None
        self.name = name
        folder = _folder(name)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / _FILES[0])).compile()
            config = json.loads((folder / _FILES[1]).read_bytes())
            source = (
                (folder / _FILES[2]).read_text("utf-8") if (folder / _FILES[2]).exists() else config["chat_template"]
            )
            if isinstance(source, list):
                source = next(entry["template"] for entry in source if entry["name"] == "default")
            environment = ImmutableSandboxedEnvironment(
                trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
            )
            environment.filters["tojson"] = lambda value, **options: json.dumps(
                value, **{"ensure_ascii": False} | options
            )
            special = {k: v["content"] if isinstance(v, dict) else v for k, v in config.items() if k.endswith("_token")}
            helpers = {"raise_exception": _refuse, "strftime_now": datetime.now().strftime}
            self._template = environment.from_string(source, special | helpers)
            self._probe()
        except Exception as error:  # tokenizers raises plain Exception, and a template can raise anything
            raise InputError(f"{name}: no usable tokenizer and chat template: {error}") from None

    def encode(self, text: str) -> list[int]:
        whole = text.encode("utf-8", "replace").decode()  # without lone surrogates
        return list(self._tokenizer.encode(whole, add_special_tokens=False, padding=None, truncation=None).ids)

    def split(self, text: str) -> list[str]:
        stream = self._tokenizer.decode_stream()
        ends = list(accumulate(len(stream.step(token) or "") for token in self.encode(text)))
        ends[-1:] = [len(text)] * bool(ends)  # a normaliser may have changed the length
        return [text[start:end] for start, end in pairwise([0, *ends])]

    def frame(self, role: str) -> tuple[str, ...]:
        return self._frames["assistant" if role == "assistant" else "user"]

    def template_overhead(self, has_system: bool) -> tuple[int, int]:
        return self._leads[has_system], self._closing

    def count_request(self, body: Mapping[str, Raw]) -> int | None:
        if "messages" not in body or "system" in body:
            return None
        messages = parse(body["messages"])
        for message in messages:
            if isinstance(parts := message.get("content"), list):
                message["content"] = "\n".join(part.get("text", "") for part in parts)
            for call in message.get("tool_calls") or ():  # servers hand templates the parsed arguments
                if isinstance(arguments := call["function"].get("arguments"), str) and arguments.startswith("{"):
                    call["function"]["arguments"] = parse(arguments)
        try:
            text = self._render(messages, parse(body["tools"]) if "tools" in body else None)
        except Exception:  # the template refuses these messages; the estimate from frames stands
            return None
        return self.count(text)

    def _render(self, messages: list[Any], tools: Any = None) -> str:
        return self._template.render(messages=messages, tools=tools, add_generation_prompt=True)

    def _probe(self) -> None:
        turns = [
            {"role": r, "content": c} for r, c in (("user", _QUESTION), ("assistant", _ANSWER), ("user", _FOLLOW_UP))
        ]
        start, _, rest = self._render(turns).partition(_QUESTION)
        to_assistant, _, rest = rest.partition(_ANSWER)
        to_user, _, end = rest.partition(_FOLLOW_UP)
        self._frames = {"assistant": tuple(self.split(to_assistant)), "user": tuple(self.split(to_user))}
        self._closing = self.count(end)
        frame = len(self._frames["user"])
        self._leads = dict.fromkeys((False, True), self.count(start) - frame)
        try:
            with_system = self._render([{"role": "system", "content": _SYSTEM}, *turns])
        except ValueError:  # this model takes no system text
            return
        self._leads[True] = self.count(with_system.partition(_SYSTEM)[0]) - frame


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def _folder(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        folder = Path(hf_hub_download(name, _FILES[0])).parent
        if "chat_template" not in json.loads(Path(hf_hub_download(name, _FILES[1])).read_bytes()):
            hf_hub_download(name, _FILES[2])
    except EntryNotFoundError:
        raise InputError(f"{name}: Hugging Face has no tokenizer.json and chat template under this name") from None
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise InputError(f"{name}: not a folder, and not fetched from Hugging Face: {type(error).__name__}") from None
    return folder
