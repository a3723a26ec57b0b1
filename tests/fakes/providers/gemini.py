"""generateContent, with signatures required as on Gemini 3."""

from tests.fakes.providers.dialect import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Dialect,
    pieces,
    require,
    require_match,
    require_only,
    require_plain_root,
    require_tools_for,
)

NAME = r"[A-Za-z_][\w.:-]{0,127}"
SKIP = "skip_thought_signature_validator"
FINISH_REASONS = {"cut_off": "MAX_TOKENS", "refused": "SAFETY", "slip": "MALFORMED_FUNCTION_CALL"}
STATUSES = {401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
BODY_FIELDS = ("contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings")


class Gemini(Dialect):
    version_path = "/v1beta"
    model_key = "modelVersion"

    def __init__(self):
        super().__init__()
        self.signatures = set()

    def is_streamed(self, hit):
        return hit.path.endswith(":streamGenerateContent")

    def key_in(self, hit):
        return hit.headers.get("x-goog-api-key")

    def error(self, failure):
        status = failure.code or STATUSES.get(failure.status, "INVALID_ARGUMENT")
        return {"error": {"code": failure.status, "message": failure.message, "status": status}}

    def check(self, hit):
        body = hit.body
        require_match(r"/v1beta/models/[^/]+:(generateContent|streamGenerateContent)", hit.path, "path")
        require(self.is_streamed(hit) == (hit.query.get("alt") == "sse"), "alt=sse goes with streaming")
        require_only(body, (*BODY_FIELDS, "continuationToken"), "the body")
        require_tools_for(body, "toolConfig")
        declarations = [each for tool in body.get("tools", []) for each in tool.get("functionDeclarations", [])]
        for declaration in declarations:
            require_only(declaration, ("name", "description", "parametersJsonSchema"), "a declaration")
            require_match(NAME, declaration["name"], "tool name")
            require_plain_root(declaration["parametersJsonSchema"])
        if declarations and any("functionDeclarations" not in tool for tool in body["tools"]):
            require(body["toolConfig"]["includeServerSideToolInvocations"], "built-in tools beside declared ones")
        config = body.get("toolConfig", {}).get("functionCallingConfig", {"mode": "AUTO"})
        require(config["mode"] in ("AUTO", "ANY", "NONE", "VALIDATED"), "bad mode")
        require(set(config.get("allowedFunctionNames", ())) <= {each["name"] for each in declarations}, "bad choice")
        require(body["contents"][0]["role"] == body["contents"][-1]["role"] == "user", "the user starts and ends")
        self.check_contents(body["contents"])

    def check_contents(self, contents):
        unanswered, seen = [], []
        for content in contents:
            require_only(content, ("role", "parts"), "a content")
            require(content["role"] in ("user", "model") and content["parts"], "a content needs a role and parts")
            for part in content["parts"]:
                kinds = ("text", "inlineData", "functionCall", "functionResponse")
                require_only(part, (*kinds, "thought", "thoughtSignature"), "a part")
                require(part != {"text": ""}, "an empty text part")
                require(part.get("thoughtSignature", SKIP) in {SKIP, *self.signatures}, "a corrupted signature")
            results = [part["functionResponse"] for part in content["parts"] if "functionResponse" in part]
            require([(each.get("id"), each["name"]) for each in results] == unanswered, f"expected {unanswered}")
            require(all(isinstance(each["response"], dict) for each in results), "a response must be an object")
            asking = [part for part in content["parts"] if "functionCall" in part]
            require(not asking or "thoughtSignature" in asking[0], "the first call lacks its thought signature")
            calls = [part["functionCall"] for part in asking]
            for call in calls:
                require_only(call, ("id", "name", "args"), "a call")
                require_match(NAME, call["name"], "tool name")
                require(isinstance(call.get("args", {}), dict), "args must be an object")
            unanswered = [(call.get("id"), call["name"]) for call in calls]
            seen += [call["id"] for call in calls if "id" in call]
        require(not unanswered, f"the calls {unanswered} have no result")
        require(all(seen) and len(set(seen)) == len(seen), "call ids must be distinct and not empty")

    def results(self, body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        responses = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        return [response.get("output", response.get("error")) for response in responses]

    def render(self, reply, request):
        candidate = {"index": 0, "finishReason": FINISH_REASONS.get(reply.ending, "STOP")}
        if reply.ending == "refused":
            candidate["finishMessage"] = reply.text
        elif reply.ending != "slip":
            said = [{"text": reply.text}] if reply.text else []
            calls = [{"functionCall": function_call(call)} for call in reply.calls]
            for part in (calls or said)[:1]:
                part["thoughtSignature"] = self.fresh("signature")
                self.signatures.add(part["thoughtSignature"])
            thought = {"text": self.fresh("thought"), "thought": True}
            candidate["content"] = {"role": "model", "parts": [thought, *said, *calls]}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS - 4, "thoughtsTokenCount": 4}
        return {"candidates": [candidate], "usageMetadata": usage, "responseId": self.fresh("response")}

    def events(self, body, request):
        [candidate] = body["candidates"]
        for whole in candidate.get("content", {}).get("parts", []):
            for part in split_part(whole):
                content = {"role": "model", "parts": [part]}
                yield {"candidates": [{"index": 0, "content": content}], "usageMetadata": {"promptTokenCount": 1}}
        yield body | {"candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]}


def function_call(call):
    """Gemini leaves out empty arguments, and often the id."""
    args = {} if call.arguments == {} else {"args": call.arguments}
    return {"name": call.name, **args} | ({} if call.id is None else {"id": call.id})


def split_part(part):
    if "text" not in part:
        return [part]
    marks = {"thought": True} if part.get("thought") else {}
    signature = [part | {"text": ""}] if "thoughtSignature" in part else []
    return [{"text": piece, **marks} for piece in pieces(part["text"])] + signature
