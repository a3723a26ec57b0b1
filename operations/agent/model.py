"""Gets a model's next turn: the request, its retries, and then the fallback."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from engine import StepContext, StepError, Value, published_cost
from operations.agent.answers import CallsInText
from operations.agent.budget import Budget, with_estimates
from operations.agent.costs import no_price, totals_of
from operations.agent.effect import KEPT_HEADERS, ModelCall, reading_of
from operations.agent.settings import AgentSettings
from operations.http import addresses
from operations.models.overflow import exchanges_to_drop, filled_context
from operations.models.providers.attachments import with_data
from operations.models.providers.base import Reading, Settings
from operations.models.providers.conversation import Conversation
from operations.models.providers.errors import ProviderError, error_from_response
from operations.models.providers.messages import Message, Turn, Usage
from operations.models.providers.shapes import json_or_none, parsed_body
from operations.models.providers.thinking import ThinkingFilter, split_thinking, starts_inside_thought

if TYPE_CHECKING:
    from operations.models.connections import ModelConnection

ATTEMPTS = 3
_FIRST_DELAY_SECONDS = 0.5
_QUOTED_CHARS = 500
_MODEL_NAME_CHARS = 200
_MOST_PIECES = 32
_ADVICE = {
    "bad_key": "check the connection's api_key",
    "context": 'no earlier exchange is left to drop, so shorten the prompt, lower "max_result_chars", or use a model'
    " with a larger context",
    "unknown_model": 'check "model"',
}
# The address and name of each model that has sent `</think>` without `<think>`. This affects only what a stream shows.
_thinks_unannounced: set[tuple[str, str]] = set()

_Objection: TypeAlias = Callable[[Turn], str | None]


class Model:
    """The model of one run of an `agent` step. `history` begins with the messages of the session's `exchanges`."""

    def __init__(
        self,
        settings: AgentSettings,
        request_settings: Settings,
        history: Iterable[Message],
        budget: Budget,
        step: StepContext,
        exchanges: Sequence[Sequence[Message]],
    ) -> None:
        self._exchanges = exchanges
        self.calls_in_text = CallsInText(request_settings.tools, settings.output)
        self._paused_text = ""
        # `_read` sets these for the latest outcome, because a StepError from the journal cannot carry them.
        self._has_replied = self._is_too_long = False
        self._step = step
        self._budget = budget
        self._fallback = settings.fallback
        self._has_fallen_back = False
        # Takes in the values that a fork or a resume has given meanwhile. See `run_agent`.
        self.renew: Callable[[], object] | None = None
        self.answers_client = False
        self._round = 0
        self._has_estimated = False
        # The body that `_send_counted` has read last, with its reading, so that `_reading` need not read it again.
        self._counted: tuple[Value, Reading] | None = None
        self._connect(str(settings.connection), request_settings, history)

    def _connect(self, name: str, settings: Settings, history: Iterable[Message]) -> None:
        connection: ModelConnection = self._step.connection(name)
        settings = settings._replace(
            base_url=connection.base_url, api_version=connection.api_version, media_types=connection.media_types
        )
        host = settings.host.rpartition("@")[2].partition(":")[0]
        # Its published prices depend on this.
        self._host = host if "." in host and not host[-1].isdigit() else ""
        self._price = connection.price_of(settings.model)
        self._name, self._connection, self._url = name, connection, ""
        self._dropped = 0
        self._headers = {"content-type": "application/json", **connection.headers}
        self.conversation = Conversation(connection.provider, f"{name}/{settings.model}", settings, history)

    def change(self, settings: AgentSettings, request: Settings, history: Iterable[Message]) -> None:
        """Go on with other settings, and with a history that differs at most in its prompt."""
        step, dropped = self._step, self._dropped
        if self._has_fallen_back and (fallback := settings.fallback):
            model = step.render(fallback.model) if fallback.model else request.model
            request = request._replace(model=model, options=step.render(fallback.options))
        self.calls_in_text = CallsInText(request.tools, settings.output)
        self._connect(self._name, request, history)
        self._dropped = dropped
        self.conversation.leave_out(sum(map(len, self._exchanges[:dropped])))

    def next_turn(self, tool_choice: str | None, objection: _Objection) -> Turn:
        """Gives a turn that has ended normally. If `objection` gives a text for it, the call fails with that text."""
        self._round += 1
        try:
            return self._logged_turn(tool_choice, objection)
        except StepError as error:
            if self._fallback is None or self._has_replied:
                raise
            first = error
        step, fallback, before = self._step, self._fallback, self.conversation
        self._fallback, self._paused_text, self._has_fallen_back = None, "", True
        model = step.render(fallback.model) if fallback.model else before.settings.model
        step.log(f'The fallback "{model}" takes over, because {first.message}', "warning")
        settings = before.settings._replace(model=model, options=step.render(fallback.options))
        try:
            self._connect(str(fallback.connection or self._name), settings, before.history)
            return self._logged_turn(tool_choice, objection)
        except StepError as error:
            error.message = f"{first.message}; then, as the fallback, {error.message}"
            error.causes = first.causes + error.causes
            raise

    def _logged_turn(self, tool_choice: str | None, objection: _Objection) -> Turn:
        with self._step.section(f"round {self._round}", **self._about(self._round == 1)) as added:
            if self.renew and self.renew():
                added |= self._about(with_prompts=True)
            added["totals"] = {"input_tokens": 0, "output_tokens": 0} | ({"cost": 0} if self._price else {})
            pieces: list[Reading] = []
            read = partial(self._read, added, objection, pieces)
            while isinstance(turn := self._with_retries(tool_choice, pieces, read), Reading):
                pieces.append(turn)
            self._paused_text = turn.text if turn.ending == "pause" else ""
            return turn

    def _about(self, with_prompts: bool) -> dict[str, Value]:
        conversation, settings = self.conversation, self.conversation.settings
        about: dict[str, Value] = {"role": "model", "model": settings.model, "provider": conversation.provider.vendor}
        if self._host:
            about["host"] = self._host
        if with_prompts:
            prompt: Any = conversation.history[sum(map(len, self._exchanges))]
            about["prompt"] = prompt["text"]
            if "attachments" in prompt:
                about["attachments"] = [one["file"].name for one in prompt["attachments"]]
            if settings.system:
                about["system"] = self._step.output.preview(settings.system)
        return about

    def _request(self, tool_choice: str | None, pieces: list[Reading]) -> dict[str, Value]:
        request = self.conversation.request(tool_choice)
        if pieces:
            request = request._replace(text=self._connection.provider.continuing(request.text, pieces[-1].continuation))
        if not self._url:
            url = addresses.join(self._connection.base_url, request.path)
            self._url = addresses.with_query(url, addresses.encode_fields(request.query))
        # The body comes last, so that the journal keeps only what each round adds to it.
        return {"method": "POST", "url": self._url, "headers": self._headers, "body": request.text}

    def _with_retries(
        self, tool_choice: str | None, pieces: list[Reading], read: Callable[[Value], Turn | Reading]
    ) -> Turn | Reading:
        step, attempt, causes = self._step, 1, list[Any]()
        while True:
            self._has_replied = self._is_too_long = False
            if self.renew:
                self.renew()
            request, self._call = self._request(tool_choice, pieces), ModelCall(self.conversation)
            try:
                is_counted = self._budget.is_limited or self._budget.needs_cost
                send = partial(self._send_counted if is_counted else self._send, request)
                return step.effect(self._call, request, send, repeatable=True, read=read)  # type: ignore[no-any-return]
            except StepError as error:
                # `resume` goes back to the first attempt.
                error.causes = causes = causes + error.causes
                if self._is_too_long:
                    self._drop_exchanges()
                    pieces.clear()
                    continue
                if not (error.retryable and attempt < ATTEMPTS and self._waited(attempt, error)):
                    tries = f" after {attempt} attempts" if attempt > 1 else ""
                    model = self.conversation.settings.model
                    error.message = f'the model "{model}" on "{self._name}" failed{tries}: {error.message}'
                    raise
            attempt += 1

    def _drop_exchanges(self) -> None:
        self._dropped += exchanges_to_drop(self._exchanges[self._dropped :])
        self.conversation.leave_out(sum(map(len, self._exchanges[: self._dropped])))
        self._step.log(
            "The conversation is too long for the model's context, so it is asked again without the oldest"
            f" {self._dropped} of {len(self._exchanges)} earlier exchanges. The session keeps them",
            "warning",
        )

    def _waited(self, attempt: int, error: StepError) -> bool:
        """Waits before the next attempt. False if a time-out came first.

        A step's `retry` has other delays and other log rows, and stored runs hold both, so the two share no code.
        """
        step = self._step
        backoff = _FIRST_DELAY_SECONDS * 2 ** (attempt - 1) * step.random.uniform(0.75, 1)
        delay = backoff if error.retry_after is None else error.retry_after
        try:
            with step.section(f"attempt {attempt} of {ATTEMPTS}", failure=error.message, delay=round(delay, 3)):
                step.sleep(delay)
        except StepError as late:
            # The request itself may have failed on the same time-out, which is then not said twice.
            if late.message not in error.message:
                error.message = f"{error.message} (not tried again: {late.message})"
            return False
        return True

    def _send_counted(self, request: dict[str, Value]) -> Value:
        """`_send`, with an estimate of missing token counts and with the published cost.

        Both are journaled, so a replay stops at the same call.
        """
        if self._budget.limits_cost and self._cost_of(Reading("", [], [], Usage(1, 1))) is None:
            raise StepError(no_price(self.conversation.settings.model, self._name), retryable=False)
        outcome = self._send(request)
        if outcome["status"] < 300:
            with suppress(ProviderError):
                reading = self.conversation.reading(outcome["body"])
                self._counted = outcome["body"], reading
                if self._budget.is_limited and not all(reading.usage):
                    reading = reading._replace(usage=with_estimates(reading.usage, request["body"], reading.parts))
                    outcome["estimate"] = reading.usage._asdict()
                if self._budget.needs_cost and not self._price:
                    outcome["cost"] = self._cost_of(reading)
        return outcome

    def _cost_of(self, reading: Reading) -> float | None:
        if self._price:
            is_known = any(reading.usage) or not (self._price.input or self._price.output)
            return self._price.of(totals_of(reading)) if is_known else None
        if not (self._budget.needs_cost and any(reading.usage)):
            return None
        # On Azure, only the reply names the model behind a deployment.
        row = self._about(with_prompts=False) | {"totals": totals_of(reading)}
        cost = published_cost(row | {"model": reading.model}, time.time()) if reading.model else None
        return published_cost(row, time.time()) if cost is None else cost

    def _send(self, request: dict[str, Value]) -> Value:
        step, connection = self._step, self._connection
        if self.conversation.files:
            request = request | {"body": with_data(request["body"], self.conversation.files)}
        if not self.conversation.settings.stream:
            return _outcome(connection.send(request, step, repeatable=True))
        stream = connection.provider.stream()
        shown = ThinkingFilter(is_expected=self._identity in _thinks_unannounced)
        gate = self.calls_in_text.gate() if self.conversation.settings.tools else None

        show = partial(step.output.stream, reply=self._round if self.answers_client else None)

        def take(chunk: bytes) -> None:
            step.check_stop()
            text = shown.feed(stream.feed(chunk))
            show(gate.feed(text) if gate else text)

        try:
            response = connection.send(request, step, repeatable=True, on_chunk=take)
            if response["status"] >= 300:
                return _outcome(response)
            # Not every server labels its stream as one.
            take(response["body"].encode())
            body = stream.finish()
            show(gate.feed(shown.finish()) + gate.finish() if gate else shown.finish())
            return {"status": response["status"], "body": body}
        except ProviderError as error:
            if error.reported:
                # It is then read, replayed and recorded as the same error is without streaming.
                return {"status": 200, "body": {"error": error.reported}}
            raise _step_error(error) from None
        finally:
            show("", last=True)

    @property
    def _identity(self) -> tuple[str, str]:
        return self._connection.base_url, self.conversation.settings.model

    def _read(
        self, added: dict[str, Value], objection: _Objection, pieces: list[Reading], outcome: Value
    ) -> Turn | Reading:
        """The turn, or the reply so far if it is to be continued."""
        reading = self._reading(outcome)
        cost, totals = outcome["cost"] if "cost" in outcome else self._cost_of(reading), added["totals"]
        self._budget.spend(reading.usage, reading.cached_tokens, cost)
        for name, number in (totals_of(reading) if cost is None else totals_of(reading) | {"cost": cost}).items():
            totals[name] = totals.get(name, 0) + number
        if reading.model:
            added["model"] = self._step.cut(reading.model, _MODEL_NAME_CHARS)
        if pieces:
            reading = reading.after(pieces[-1])
        if reading.ending == "continued":
            if len(pieces) + 1 < _MOST_PIECES and self._budget.left > 0:
                self._has_replied = True
                return reading
            limit = f"it was unfinished after {_MOST_PIECES} requests"
            reading = reading._replace(
                ending="cut_off", reason=limit if self._budget.left > 0 else self._budget.used_up()
            )
        turn = self._turn(reading, outcome, added)
        if turn.ending == "bad_generation":
            raise _step_error(ProviderError("bad_generation", turn.reason, retryable=True))
        if turn.ending == "cut_off" and filled_context(reading, outcome.get("body"), self.conversation.settings):
            self._has_replied = not self._can_drop
            raise self._failure(ProviderError("context", "its reply was cut off"))
        self._has_replied = True
        if problem := self._problem_with(turn) or objection(turn):
            raise StepError(problem, retryable=False)
        return turn

    def _reading(self, outcome: Value) -> Reading:
        try:
            if "reply" in outcome:
                reading = reading_of(outcome["reply"])
            elif outcome["status"] >= 300:
                raise error_from_response(outcome["status"], outcome["headers"], outcome["body"])
            elif self._counted and self._counted[0] is outcome["body"]:
                reading = self._counted[1]
            else:
                reading = self.conversation.reading(outcome["body"])
        except ProviderError as error:
            raise self._failure(error) from None
        if estimate := outcome.get("estimate"):
            reading = reading._replace(usage=Usage(**estimate))
            if not self._has_estimated:
                self._step.log(f'"{self._name}" reports no token usage, so max_total_tokens counts an estimate')
            self._has_estimated = True
        return reading

    def _failure(self, error: ProviderError) -> StepError:
        self._is_too_long = error.cause == "context" and self._can_drop
        return StepError(error.message, status=error.status) if self._is_too_long else _step_error(error)

    @property
    def _can_drop(self) -> bool:
        # An older release's journal goes on from the failure.
        return self._dropped < len(self._exchanges) and not self._step.took_older_outcome

    def _turn(self, reading: Reading, outcome: Value, added: dict[str, Value]) -> Turn:
        conversation, said = self.conversation, reading.text
        # An older release took all that was said for the answer, and its journal goes on from there.
        is_older = self._step.took_older_outcome
        thinking, text = ("", reading.commentary + said) if is_older else split_thinking(said)
        if text != said:
            reading = reading._replace(text=text)
            if starts_inside_thought(said):
                _thinks_unannounced.add(self._identity)
        # The model needs its thinking back only between tool calls, so a final answer is kept without its raw parts.
        is_bare = "reply" in outcome or (len(text) < len(said) and reading.ending == "answer" and not reading.calls)
        turn = conversation.adopt(reading) if is_bare else conversation.turn_of(reading)
        if self._call.has_old_answer and "prefix" in (raw := turn.message.get("raw", {})):
            # The provider has bound this turn's thinking to another prompt than today's.
            raw["prefix"] = ""
        if thinking:
            added["reasoning"] = thinking
        if reading.commentary:
            added["commentary"] = reading.commentary
        if text:
            added["reply"] = text
        if self._paused_text and not is_older:
            # Words before a pause would spoil data that is whole without them.
            is_whole = conversation.settings.output and isinstance(json_or_none(text), dict | list)
            return turn if is_whole else turn._replace(before=self._paused_text)
        return turn

    def _problem_with(self, turn: Turn) -> str | None:
        if turn.ending not in ("refused", "cut_off"):
            return None
        reason = self._step.cut(turn.reason, _QUOTED_CHARS)
        if turn.ending == "refused":
            return "it refused to answer" + (f": {reason}" if reason else "")
        advice = 'raise its limit on output tokens under "options", or ask for less'
        return f"its reply was cut off ({reason or 'length'}); {advice}"


def _outcome(response: Value) -> dict[str, Value]:
    if response["status"] < 300:
        # As text, it would be journaled with the server's indentation and with every quote escaped.
        return {"status": response["status"], "body": parsed_body(response["body"])}
    headers = {name: value for name, value in response["headers"].items() if name in KEPT_HEADERS}
    return {"status": response["status"], "headers": headers, "body": response["body"]}


def _step_error(error: ProviderError) -> StepError:
    message = error.message
    if error.cause in _ADVICE:
        message = f"{message.rstrip('.')}; {_ADVICE[error.cause]}"
    return StepError(message, status=error.status, retryable=error.retryable, retry_after=error.retry_after)
