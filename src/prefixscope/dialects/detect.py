"""Tell a request's dialect and model from its body and URL."""

import re
from urllib.parse import unquote

from prefixscope.dialects.anthropic import Anthropic
from prefixscope.dialects.base import Dialect
from prefixscope.dialects.bedrock import BedrockConverse
from prefixscope.dialects.gemini import Gemini
from prefixscope.dialects.openai_chat import OpenAIChat
from prefixscope.dialects.openai_responses import OpenAIResponses
from prefixscope.dialects.plain import PlainText
from prefixscope.dialects.wire import Body

ANTHROPIC, CHAT, RESPONSES = Anthropic(), OpenAIChat(), OpenAIResponses()
GEMINI, CONVERSE, PLAIN = Gemini(), BedrockConverse(), PlainText()

_CONVERSE_KEYS = frozenset(("toolConfig", "inferenceConfig", "modelId", "additionalModelRequestFields"))
_CONVERSE_CONTENT = re.compile(rb'"content":\s*\[\s*\{\s*"text":\s*"(?:[^"\\]++|\\.)*+"\s*\}')
_CHAT_SHAPE = re.compile(rb'"(?:tool_calls|image_url|tool_call_id)"\s*:')
_TOOL_SHAPE = re.compile(rb'"(input_schema|function)"\s*:')
_MODEL_IN_URL = re.compile(r"/(?:models?|deployments)/(.+?)(?::[a-zA-Z]{6,}|/(?:converse|invoke|chat|completions)|$)")


def detect_dialect(body: Body, url: str) -> Dialect | None:
    if "contents" in body:
        return GEMINI
    if "messages" not in body:
        if "input" in body or "previous_response_id" in body:
            return RESPONSES
        return PLAIN if "prompt" in body else None
    if "/converse" in url or not _CONVERSE_KEYS.isdisjoint(body):
        return CONVERSE
    if url.endswith("/chat/completions"):
        return CHAT
    if url.endswith("/messages") or "anthropic_version" in body:
        return ANTHROPIC
    if "model" not in body and _CONVERSE_CONTENT.search(body["messages"]):
        return CONVERSE
    if "system" in body:
        return ANTHROPIC
    # Text alone reads the same in both; tools, results and images tell them apart.
    if "tools" in body and (shape := _TOOL_SHAPE.search(body["tools"])):
        return ANTHROPIC if shape[1] == b"input_schema" else CHAT
    claude = b"claude" in bytes(body.get("model", b""))
    return ANTHROPIC if claude and not _CHAT_SHAPE.search(body["messages"]) else CHAT


def model_in_url(url: str) -> str | None:
    match = _MODEL_IN_URL.search(unquote(url))
    return match[1] if match else None
