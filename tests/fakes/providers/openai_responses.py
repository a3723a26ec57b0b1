"""The Responses API, with nothing stored."""

from tests.fakes.providers.dialect import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Dialect,
    as_text,
    pieces,
    require,
    require_match,
    require_object_text,
    require_only,
    require_plain_root,
    require_tools_for,
)

NAME = r"[\w-]{1,64}"
FIELDS = {
    "message": ("type", "role", "content", "status", "phase"),
    "function_call": ("type", "call_id", "name", "arguments", "status", "x_trace"),
    "function_call_output": ("type", "call_id", "output"),
}


class OpenAIResponses(Dialect):
    def __init__(self):
        super().__init__()
        self.issued = {}
        self.reasoning_of = {}
        self.follower_of = {}

    def check(self, hit):
        body = hit.body
        require(hit.path == ("/openai" if "api-version" in hit.query else "/v1") + "/responses", "bad path")
        require(body.get("model") and body.get("input"), "model and input are required")
        require("messages" not in body and "response_format" not in body, "fields of Chat Completions")
        require_tools_for(body, "tool_choice", "parallel_tool_calls")
        for tool in body.get("tools", []):
            require_match(NAME, tool["name"], "tool name")
            require_plain_root(tool["parameters"])
            require(tool.get("strict") is False, "without strict: false, optional arguments get invented")
        choice = body.get("tool_choice", "auto")
        names = [tool["name"] for tool in body.get("tools", [])]
        require(choice in ("auto", "none", "required") or choice["name"] in names, "bad tool_choice")
        self.check_pairing(body["input"])
        self.check_order(body["input"])

    def check_pairing(self, items):
        reasoning = None
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind = item.get("type", "message")
            if "id" not in item:
                require_only(item, FIELDS[kind], f"a {kind}")
                continue
            issued = self.issued.get(item["id"])
            require(issued, f"item {item['id']} not found")
            if kind == "reasoning":
                require(item == issued, "a reasoning item was changed or lacks its encrypted content")
                require(following.get("id", "") == self.follower_of.get(item["id"]), "reasoning without its next item")
                reasoning = item["id"]
            else:
                require(self.reasoning_of[item["id"]] == reasoning, f"a {kind} without its reasoning item")
                require(item.keys() == issued.keys(), f"the fields of a {kind} were not echoed")

    def check_order(self, items):
        unanswered, seen = [], []
        for item in items:
            if item.get("type") == "function_call":
                require(item["call_id"] and item["call_id"] not in seen, "call ids must be present and distinct")
                require_match(NAME, item["name"], "tool name")
                require_object_text(item["arguments"])
                unanswered.append(item["call_id"])
                seen.append(item["call_id"])
            elif item.get("type") == "function_call_output":
                require(unanswered and item["call_id"] == unanswered.pop(0), "a result answers no open call")
                require(isinstance(item["output"], str | list), "a result must be text or parts")
            elif item.get("role") == "user":
                require(not unanswered, f"the calls {unanswered} have no result")
        require(not unanswered, f"the calls {unanswered} have no result")

    def results(self, body):
        return [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]

    def render(self, reply, request):
        reasoning = {"type": "reasoning", "id": self.fresh("rs"), "summary": [], "encrypted_content": self.fresh("enc")}
        items = []
        if reply.text:
            refused = reply.ending == "refused"
            part = (
                {"type": "refusal", "refusal": reply.text} if refused else {"type": "output_text", "text": reply.text}
            )
            # A server that ignores `tool_choice` is not OpenAI's, and labels nothing as commentary.
            phase = "commentary" if reply.calls and request.get("tool_choice") != "none" else "final_answer"
            items.append({"type": "message", "id": self.fresh("msg"), "role": "assistant", "phase": phase})
            items[0]["content"] = [part]
        for call in reply.calls:
            asked = {"call_id": self.id_of(call), "name": call.name, "arguments": as_text(call.arguments)}
            items.append({"type": "function_call", "id": self.fresh("fc"), **asked, "x_trace": self.tag})
        self.issued |= {item["id"]: item for item in (reasoning, *items)}
        self.reasoning_of |= {item["id"]: reasoning["id"] for item in items}
        self.follower_of[reasoning["id"]] = items[0]["id"] if items else None
        body = {"id": self.fresh("resp"), "object": "response", "status": "completed", "output": [reasoning, *items]}
        if reply.ending == "cut_off":
            body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        elif reply.ending == "slip":
            body |= {"status": "failed", "error": {"code": "tool_use_failed", "message": "Failed to call a function."}}
        return body | {"usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}}

    def events(self, body, request):
        yield {"type": "response.created", "response": {"id": body["id"], "status": "in_progress", "error": None}}
        for item in body["output"]:
            partial = {"encrypted_content": "partial"} if item["type"] == "reasoning" else {}
            yield {"type": "response.output_item.added", "item": item | partial}
            for piece in pieces(item.get("content", [{}])[0].get("text", "")):
                yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": piece}
            for piece in pieces(item.get("arguments", "")):
                yield {"type": "response.function_call_arguments.delta", "item_id": item["id"], "delta": piece}
            yield {"type": "response.output_item.done", "item": item}
        yield {"type": f"response.{body['status']}", "response": body}
