"""The Messages API, with thinking bound to its prefix."""

import hashlib
import json

from tests.fakes.providers.dialect import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Dialect,
    as_text,
    pieces,
    require,
    require_match,
    require_only,
    require_plain_root,
    require_tools_for,
)

NAME = r"[\w-]{1,128}"
THINKING = ("thinking", "redacted_thinking")
STOP_REASONS = {
    "cut_off": "max_tokens",
    "refused": "refusal",
    "pause": "pause_turn",
    "slip": "schema_enforcement_failed",
}
ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}


def unmarked(blocks):
    """A mark for the cache is no part of the content, and moves on with each request."""
    return [{key: part for key, part in block.items() if key != "cache_control"} for block in blocks]


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class Anthropic(Dialect):
    def __init__(self):
        super().__init__()
        self.paused = False

    def key_in(self, hit):
        return hit.headers.get("x-api-key") or super().key_in(hit)

    def error(self, failure):
        kind = failure.code or ERROR_TYPES.get(failure.status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": failure.message}}

    def signature(self, request, position, thought):
        earlier = [(message["role"], unmarked(blocks_of(message))) for message in request["messages"][:position]]
        prefix = [self.tag, request.get("system"), request.get("tools"), earlier, thought]
        return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()

    def check(self, hit):
        body, version = hit.body, hit.headers.get("anthropic-version")
        require(hit.path == "/v1/messages", "bad path")
        require(version in ("2023-06-01", "2026-10-21"), "anthropic-version is required")
        require(version == "2023-06-01" or not body.keys() & {"temperature", "top_p", "top_k"}, "sampling is refused")
        require(body.get("model") and body.get("messages") and body.get("max_tokens"), "a required field is missing")
        require(not body.keys() & {"parallel_tool_calls", "response_format", "stream_options"}, "foreign fields")
        require_tools_for(body, "tool_choice")
        for tool in body.get("tools", []):
            require_match(NAME, tool["name"], "tool name")
            require_plain_root(tool["input_schema"])
        choice = body.get("tool_choice", {"type": "auto"})
        named = choice["type"] == "tool" and choice["name"] in [tool["name"] for tool in body["tools"]]
        require(named or choice["type"] in ("auto", "any") or choice == {"type": "none"}, "bad tool_choice")
        require(body["messages"][0]["role"] == "user", "the first message must be the user's")
        require(body["messages"][-1]["role"] == "user" or self.paused, "this model does not support prefill")
        self.check_messages(body)

    def check_messages(self, body):
        unanswered, seen = [], []
        for position, message in enumerate(body["messages"]):
            require_only(message, ("role", "content"), "a message")
            require(message["role"] in ("user", "assistant"), f"bad role {message['role']!r}")
            blocks = blocks_of(message)
            require(blocks, "a message may not be empty")
            require(all(block["text"].strip() for block in blocks if block["type"] == "text"), "a blank text block")
            results = [block for block in blocks if block["type"] == "tool_result"]
            require([block["tool_use_id"] for block in results] == unanswered, f"results must answer {unanswered}")
            require(blocks[: len(results)] == results, "results must come ahead of text")
            require(all(block["content"] for block in results if block.get("is_error")), "an empty error result")
            if message["role"] == "assistant":
                self.check_turn(body, position, blocks)
            unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
            seen += unanswered
        require(not unanswered, f"the calls {unanswered} have no result")
        require(len(set(seen)) == len(seen), "tool_use ids must be unique")

    def check_turn(self, body, position, blocks):
        require(blocks[-1]["type"] not in THINKING, "a turn may not end in thinking")
        for block in blocks:
            if block["type"] == "thinking":
                signed = block["signature"] == self.signature(body, position, block["thinking"])
                require(signed, "The block is bound to a different conversation.")
                require([each["type"] for each in blocks[:2]] == list(THINKING), "thinking was moved or cut")
            elif block["type"] == "redacted_thinking":
                require(block["data"] == self.signature(body, position, "redacted"), "bad redacted thinking")
            elif block["type"] == "tool_use":
                require_only(block, ("type", "id", "name", "input", "caller"), "a call")
                require_match(r"[\w-]+", block["id"], "call id")
                require_match(NAME, block["name"], "tool name")
                require(isinstance(block["input"], dict), "input must be an object")
                # Thinking may be left out only where it has lost its prefix.
                still_bound = block.get("caller", {}).get("trace") == self.signature(body, position, "caller")
                require(not still_bound or blocks[0]["type"] == "thinking", "thinking was not echoed")
            else:
                require(block["type"] == "text", f"bad block {block['type']!r}")

    def results(self, body):
        blocks = [block for message in body["messages"] for block in blocks_of(message)]
        return [block["content"] for block in blocks if block["type"] == "tool_result"]

    def render(self, reply, request):
        def sign(thought):
            return self.signature(request, len(request["messages"]), thought)

        self.paused = reply.ending == "pause"
        thought = self.fresh("thought")
        content = [
            {"type": "thinking", "thinking": thought, "signature": sign(thought)},
            {"type": "redacted_thinking", "data": sign("redacted")},
            {"type": "text", "text": "" if reply.ending == "refused" else reply.text},
        ]
        for call in reply.calls:
            asked = {"id": self.id_of(call), "name": call.name, "input": call.arguments}
            content.append({"type": "tool_use", **asked, "caller": {"type": "direct", "trace": sign("caller")}})
        usage = {"input_tokens": INPUT_TOKENS - 70, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 50}
        return {
            "id": self.fresh("msg"),
            "type": "message",
            "role": "assistant",
            "content": content,
            "stop_reason": STOP_REASONS.get(reply.ending, "tool_use" if reply.calls else "end_turn"),
            "stop_details": {"type": "refusal", "explanation": reply.text} if reply.ending == "refused" else None,
            "usage": usage | {"output_tokens": OUTPUT_TOKENS},
        }

    def cut(self, events):
        return events[:-2]

    def events(self, body, request):
        stop = {key: body[key] for key in ("stop_reason", "stop_details")}
        opening = body | dict.fromkeys(stop) | {"content": [], "usage": body["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": opening}
        yield {"type": "ping"}
        for index, block in enumerate(body["content"]):
            start, deltas = split_block(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": stop, "usage": {"input_tokens": None, "output_tokens": OUTPUT_TOKENS}}
        yield {"type": "message_stop"}


def split_block(block):
    """The members that a block starts with, and the deltas that complete it."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
        return {"thinking": "", "signature": ""}, [
            *deltas,
            {"type": "signature_delta", "signature": block["signature"]},
        ]
    if block["type"] == "tool_use" and block["input"] != {}:
        text = as_text(block["input"])
        text = text if isinstance(text, str) else json.dumps(text)
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(text)]
    return {}, []
