"""A model's reply, and a provider's refusal, as the APIs of Anthropic, OpenAI and Google put them on the wire."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

Json = dict[str, Any]

FRESH_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 400, 800, 30
INPUT_TOKENS = FRESH_TOKENS + CACHED_TOKENS
RESETS_IN = 3 * 3600


class Reply(NamedTuple):
    """Text, or a call of the tool `name`.

    Attributes:
        thinking: Tokens of reasoning, beyond `OUTPUT_TOKENS`.
        cache_write: Tokens written to the cache for an hour, which only Anthropic's API reports.
        namespace: The tool's namespace, in OpenAI's Responses API.
    """

    text: str = ""
    name: str = ""
    arguments: Json = {}
    thinking: int = 0
    cache_write: int = 0
    namespace: str = ""


# Given the reply, the model and the reply's number: one whole document, and the same as a stream of events.
Api = Callable[[Reply, str, int], tuple[Json, list[Json]]]


def anthropic(reply: Reply, model: str, number: int) -> tuple[Json, list[Json]]:
    usage: Json = {"input_tokens": FRESH_TOKENS, "output_tokens": OUTPUT_TOKENS + reply.thinking}
    usage |= {"cache_creation_input_tokens": reply.cache_write, "cache_read_input_tokens": CACHED_TOKENS}
    if reply.cache_write:
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": reply.cache_write}
    message: Json = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "usage": usage}
    block: Json = {"type": "text", "text": reply.text}
    opening, delta, stop = block | {"text": ""}, {"type": "text_delta", "text": reply.text}, "end_turn"
    if reply.name:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.name, "input": reply.arguments}
        opening, stop = block | {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    blocks = [(block, opening, delta)]
    if reply.name and reply.text:  # words before the call, which make a reply of two blocks
        words = {"type": "text", "text": reply.text}
        blocks.insert(0, (words, words | {"text": ""}, words | {"type": "text_delta"}))
    streamed: list[Json] = []
    for index, (_, opening, delta) in enumerate(blocks):
        streamed += [
            {"type": "content_block_start", "index": index, "content_block": opening},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    return message | {"content": [each[0] for each in blocks], "stop_reason": stop}, [
        {"type": "message_start", "message": message | {"content": [], "usage": usage | {"output_tokens": 0}}},
        *streamed,
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_responses(reply: Reply, model: str, number: int) -> tuple[Json, list[Json]]:
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    item: Json = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": [part]}
    opening: Json = item | {"content": []}
    delta = {"type": "response.output_text.delta", "delta": reply.text}
    if reply.name:
        arguments = json.dumps(reply.arguments)
        item = {"id": f"fc_{number}", "type": "function_call", "call_id": f"call_{number}", "name": reply.name}
        item |= {"namespace": reply.namespace} if reply.namespace else {}
        opening, item = item | {"arguments": ""}, item | {"arguments": arguments}
        delta = {"type": "response.function_call_arguments.delta", "delta": arguments}
    item["status"] = "completed"
    output = OUTPUT_TOKENS + reply.thinking
    usage: Json = {"input_tokens": INPUT_TOKENS, "output_tokens": output}
    usage |= {"total_tokens": INPUT_TOKENS + output, "input_tokens_details": {"cached_tokens": CACHED_TOKENS}}
    usage |= {"output_tokens_details": {"reasoning_tokens": reply.thinking}}
    begun: Json = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": model, "output": []}
    done = begun | {"status": "completed", "output": [item], "usage": usage}
    return done, [
        {"type": "response.created", "response": begun},
        {"type": "response.output_item.added", "output_index": 0, "item": opening},
        delta | {"item_id": item["id"], "output_index": 0, "content_index": 0},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": done},
    ]


def openai_chat(reply: Reply, model: str, number: int) -> tuple[Json, list[Json]]:
    """Text alone: the harnesses that use this API here write their tool calls as text."""
    output = OUTPUT_TOKENS + reply.thinking
    usage: Json = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": output}
    usage |= {"total_tokens": INPUT_TOKENS + output, "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS}}
    said = {"role": "assistant", "content": reply.text}
    chunk: Json = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 1, "model": model}
    whole = {"object": "chat.completion", "choices": [{"index": 0, "message": said, "finish_reason": "stop"}]}
    return chunk | whole | {"usage": usage}, [
        chunk | {"choices": [{"index": 0, "delta": said, "finish_reason": None}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage},
    ]


def google(reply: Reply, model: str, number: int) -> tuple[Json, list[Json]]:
    usage = {"promptTokenCount": INPUT_TOKENS, "cachedContentTokenCount": CACHED_TOKENS}
    usage |= {"candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS + reply.thinking}
    usage |= {"thoughtsTokenCount": reply.thinking} if reply.thinking else {}
    part = {"functionCall": {"name": reply.name, "args": reply.arguments}} if reply.name else {"text": reply.text}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    whole = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model, "responseId": f"r{number}"}
    return whole, [whole]


class Refusal(NamedTuple):
    status: int
    headers: dict[str, str]
    body: Json


def cap_ends() -> datetime:
    """When the spend cap lifts: a midnight in UTC, some days ahead."""
    return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=5)


def refusal(fault: str, api: Api) -> Refusal:
    """Each provider has its own status and name for the same fault."""
    cap = f"You have reached your specified API usage limits. You will regain access on {cap_ends():%F at %H:%M} UTC."
    status, kind, message = {
        "429": (429, "rate_limit_error", "Slow down."),
        "quota": (429, "usage_limit_reached", "The plan is used up. Your quota will reset after 3h0m0s."),
        "spend-cap": (400, "invalid_request_error", cap),
        "no-credit": (400, "invalid_request_error", "Your credit balance is too low to access the API."),
        "402": (402, "payment_required", "Insufficient credits."),
        "401": (401, "authentication_error", "The key is not valid."),
        "500": (500, "api_error", "Something broke."),
        "overloaded": (529 if api is anthropic else 503, "overloaded_error", "Overloaded"),
        "too-long": (400, "invalid_request_error", "prompt is too long: 300000 tokens > 200000 maximum"),
    }[fault]
    error: Json = {"type": kind, "code": kind, "message": message}
    headers = {"retry-after": "1"}
    if fault == "quota":
        error["resets_at"] = resets = int(time.time()) + RESETS_IN
        limit = {"status": "rejected", "reset": str(resets), "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    if api is google:
        if fault == "401":
            status, error["message"] = 400, "API key not valid. Please pass a valid API key."
        names = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
        error = {"code": status, "message": error["message"], "status": names.get(status, "INTERNAL")}
        if fault == "quota":
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{RESETS_IN}s"}]
    return Refusal(status, headers, {"type": "error", "error": error})


def broken_stream(api: Api) -> Json:
    """An overload that comes inside a reply whose status was already 200."""
    error = {"type": "overloaded_error", "code": "server_is_overloaded", "message": "Overloaded"}
    if api is openai_responses:
        return {"type": "response.failed", "response": {"id": "resp_0", "status": "failed", "error": error}}
    if api is google:
        return {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}
    return {"type": "error", "error": error}


def quota_headers(used: float) -> dict[str, str]:
    """How Anthropic and OpenAI tell a subscriber what share of the five-hour window is used."""
    resets = str(int(time.time()) + RESETS_IN)
    claude = {"status": "allowed_warning", "reset": resets, "representative-claim": "five_hour"}
    claude |= {"5h-status": "allowed_warning", "5h-utilization": str(used), "5h-reset": resets}
    claude |= {"5h-surpassed-threshold": "0.9"}
    codex = {"used-percent": str(100 * used), "window-minutes": "300", "reset-at": resets}
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in claude.items()} | {
        f"x-codex-primary-{name}": value for name, value in codex.items()
    }
