"""What a response says about the cache, in any dialect."""

from typing import Any

from prefixscope.dialects.gemini import field
from prefixscope.dialects.wire import Json, as_list, count, dig
from prefixscope.prompts.usage import Usage


def usage_of(total: Any, read: Any, write: Any, write_long: Any, output: Any, *, inclusive: bool) -> Usage | None:
    """`inclusive` says whether the provider's input figure already holds the cache's share."""
    total, read, write = count(total), count(read), count(write)
    if total is None:
        return None
    if not inclusive:
        total += (read or 0) + (write or 0)
    if not total:
        return None
    read = read and min(read, total)
    write = write and min(write, total - (read or 0))  # OpenRouter can report the same tokens as read and written
    long = count(write_long)
    return Usage(total, read, write, long and min(long, write or 0), count(output))


def read_usage(response: Json) -> Usage | None:
    if usage := field(response, "usageMetadata"):
        output = (count(field(usage, "candidatesTokenCount")) or 0) + (count(field(usage, "thoughtsTokenCount")) or 0)
        total, read = field(usage, "promptTokenCount"), field(usage, "cachedContentTokenCount")
        # Gemini's JSON leaves out every zero, so in a whole usage record no cached count means none were read.
        read = read or (0 if field(usage, "totalTokenCount") else None)
        return usage_of(total, read, None, None, output or None, inclusive=True)
    usage = response.get("usage")
    if (cached := dig(response, "timings", "cache_n")) is not None:
        timings = response["timings"]
        return usage_of(timings.get("prompt_n"), cached, None, None, timings.get("predicted_n"), inclusive=False)
    if not isinstance(usage, dict):
        return None
    if "inputTokens" in usage:
        long = next((dig(d, "inputTokens") for d in as_list(usage.get("cacheDetails")) if dig(d, "ttl") == "1h"), None)
        read = usage.get("cacheReadInputTokens", usage.get("cacheReadInputTokenCount"))
        write = usage.get("cacheWriteInputTokens", usage.get("cacheWriteInputTokenCount"))
        return usage_of(usage["inputTokens"], read, write, long, usage.get("outputTokens"), inclusive=False)
    long = dig(usage, "cache_creation", "ephemeral_1h_input_tokens")
    if "prompt_tokens" in usage or "input_tokens_details" in usage:
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
        reads = (
            dig(details, "cached_tokens"),
            usage.get("prompt_cache_hit_tokens"),
            usage.get("cache_read_input_tokens"),
        )
        writes = dig(details, "cache_write_tokens"), usage.get("cache_creation_input_tokens")
        return usage_of(
            usage.get("prompt_tokens", usage.get("input_tokens")),
            next((read for read in reads if read is not None), None),
            next((write for write in writes if write is not None), None),
            long or dig(details, "cache_write_tokens_details", "ttl_12h_tokens"),
            usage.get("completion_tokens", usage.get("output_tokens")),
            inclusive=True,
        )
    read, write = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    return usage_of(usage.get("input_tokens"), read, write, long, usage.get("output_tokens"), inclusive=False)


def read_diagnosis(response: Json) -> str | None:
    """The provider's own reason for a miss."""
    if miss := dig(response, "diagnostics", "cache_miss_reason"):
        reason, tokens = dig(miss, "type"), dig(miss, "cache_missed_input_tokens")
    elif dig(miss := response.get("prompt_cache_diagnostics"), "type") == "cache_miss":
        reason, tokens = dig(miss, "reason"), dig(miss, "cache_missed_tokens")
    else:
        return None
    return f"{reason} ({missed:,} tokens)" if (missed := count(tokens)) else str(reason)
