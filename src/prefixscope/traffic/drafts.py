"""What is kept of one exchange until the whole log has been read."""

import json
from collections.abc import Hashable

from msgspec import Struct

from prefixscope.caches.routes import ENGINE, host_of
from prefixscope.caches.rules import IDEAL, Rulebook
from prefixscope.dialects.base import Dialect
from prefixscope.dialects.detect import PLAIN, RESPONSES, detect_dialect, model_in_url
from prefixscope.dialects.usage import read_diagnosis, read_usage
from prefixscope.dialects.wire import Body, Json, count, dig, parse
from prefixscope.logs.exchange import Exchange, Loss
from prefixscope.prompts.blocks import Block
from prefixscope.prompts.prompt import Setup, Tree
from prefixscope.prompts.sections import Sectioner
from prefixscope.prompts.usage import Usage
from prefixscope.traffic.bodies import BodyReader, Parsed
from prefixscope.traffic.system_texts import SystemTexts

AUTOMATIC_MARKER = "automatic_marker"
UNKNOWN_MODEL = "unknown"


class Draft(Struct, eq=False, gc=False):
    record: int
    origin: str
    setup: Setup
    parsed: Parsed | None
    time: float
    timed: bool
    first_token: float | None
    session_id: str | None
    service: str | None
    usage: Usage | None
    reply: tuple[Block, ...] | None
    provider_diagnosis: str | None
    lost: frozenset[Loss]
    compacted: bool
    automatic_marker: int | None = None
    hidden: str | None = None
    response_id: str | None = None
    previous_id: str | None = None
    template_tokens: int | None = None


class Drafter:
    def __init__(self, tree: Tree, sectioner: Sectioner, rulebook: Rulebook) -> None:
        self.texts = SystemTexts()
        self._tree = tree
        self._sectioner = sectioner
        self._rulebook = rulebook
        self._readers: dict[tuple[Dialect, bool], BodyReader] = {}
        self._setups: dict[Hashable, tuple[Setup, int | None]] = {}
        self._llama_cpp_servers: set[tuple[str, ...]] = set()
        self._latest_time = 0.0

    def reader(self, dialect: Dialect, lost: frozenset[Loss]) -> BodyReader:
        key = (dialect, Loss.KEY_ORDER in lost)
        if key not in self._readers:
            self._readers[key] = BodyReader(dialect, self._tree, self._sectioner, self.texts, sort_keys=key[1])
        return self._readers[key]

    def model(self, exchange: Exchange) -> str:
        """The model asked for; the one that answered where that is only a deployment or a router."""
        body, response, url = exchange.body or {}, exchange.response or {}, exchange.url or ""
        named = body.get("model") or body.get("modelId")
        asked = (parse(named) if named else None) or exchange.model or model_in_url(url)
        served = response.get("model") or response.get("modelVersion")
        if served and asked != served and not (asked and self._is_known(str(asked), url)):
            asked = served if not asked or self._is_known(str(served), url) else asked
        return str(asked or UNKNOWN_MODEL)

    def draft(self, exchange: Exchange, record: int) -> Draft:
        """Raises ValueError, TypeError, KeyError or AttributeError for a body that no provider would take."""
        body, response = exchange.body, exchange.response or {}
        model = self.model(exchange)
        dialect = detect_dialect(body, exchange.url or "") if body else None
        usage = exchange.usage or read_usage(response)
        session = exchange.session or (_session_in(body) if body else None)
        parsed = reply = None
        if body and dialect:
            reader = self.reader(dialect, exchange.lost)
            parsed = reader.read(body, model, session)
            if not (parsed.history or parsed.system.blocks or parsed.tools.blocks) and dialect is not RESPONSES:
                parsed = None
            elif len(response) > 1 and ((messages := dialect.reply(response)) or response.get("output") == []):
                reply = reader.run(messages, model).blocks
        if parsed is None and usage is None:
            raise ValueError("it has neither a prompt nor usage")
        setup, automatic_marker = self._setup(exchange, model, dialect, parsed)
        prefill_ms = dig(response, "timings", "prompt_ms")
        first_token_ms = exchange.ttft_ms or (prefill_ms if count(prefill_ms) else None)
        if exchange.time is not None:
            self._latest_time = exchange.time
        draft = Draft(
            record,
            exchange.origin,
            setup,
            parsed,
            self._latest_time,
            exchange.time is not None,
            float(first_token_ms) / 1000 if first_token_ms else None,
            session,
            exchange.service,
            usage,
            reply,
            read_diagnosis(response),
            exchange.lost,
            exchange.compacted,
            automatic_marker,
        )
        if body and dialect:
            draft.hidden = dialect.hidden_state(body)
            draft.template_tokens = None if usage else self._tree.store.tokenizer.count_request(body)
            if dialect is RESPONSES:
                previous_id = parse(body["previous_response_id"]) if "previous_response_id" in body else None
                draft.response_id = str(response["id"]) if response.get("id") else None
                draft.previous_id = str(previous_id) if previous_id else None
        return draft

    def _is_known(self, model: str, url: str) -> bool:
        return self._rulebook.rules(model, host_of(url)).name != IDEAL

    def _setup(
        self, exchange: Exchange, model: str, dialect: Dialect | None, parsed: Parsed | None
    ) -> tuple[Setup, int | None]:
        body = exchange.body or {}
        raw = tuple([(name, bytes(body[name])) for name in dialect.parameter_keys if name in body]) if dialect else ()
        shape = (bool(parsed.tools.blocks), bool(parsed.system.blocks), parsed.images) if parsed else (False,) * 3
        server = (exchange.url or "").split("/")[2:3]
        if dig(exchange.response, "timings", "cache_n") is not None:
            self._llama_cpp_servers.add((*server, model))
        from_llama_cpp = (*server, model) in self._llama_cpp_servers
        key = (model, exchange.url, dialect, hash(raw), shape, exchange.betas, from_llama_cpp)
        if key not in self._setups:
            parameters: Json = dialect.parameters({name: parse(value) for name, value in raw}) if dialect else {}
            automatic_marker = parameters.pop(AUTOMATIC_MARKER, None)
            parameters["images"] = "present" if shape[2] else None
            parameters["betas"] = (
                ",".join(sorted(map(str.strip, exchange.betas.split(",")))) if exchange.betas else None
            )
            parameters[ENGINE] = "llama.cpp" if from_llama_cpp else None
            named = tuple(
                (name, value if isinstance(value, str) else json.dumps(value, sort_keys=True))
                for name, value in sorted(parameters.items())
                if value is not None
            )
            setup = Setup(model, exchange.url or "", named, shape[0], shape[1], framed=dialect is not PLAIN)
            self._setups[key] = (setup, automatic_marker)
        return self._setups[key]


def _session_in(body: Body) -> str | None:
    """Claude Code names its session inside the user id, as JSON or after `_session_`."""
    user = dig(parse(body["metadata"]), "user_id") if "metadata" in body else None
    if not isinstance(user, str):
        return None
    if user.startswith("{"):
        try:
            return str(dig(parse(user), "session_id") or "") or None
        except ValueError:
            return None
    return user.partition("_session_")[2] or None
