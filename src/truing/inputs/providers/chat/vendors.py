"""Where each vendor keeps a reply's text, tokens, tool calls and ending."""

from collections.abc import Mapping
from typing import Any

import msgspec

from truing.errors import InputError
from truing.inputs.providers.chat.reply import (
    Block,
    Content,
    Reply,
    Token,
    blocks_of,
    final_blocks,
    final_text,
)
from truing.inputs.providers.prediction import convert


class _Function(msgspec.Struct):
    arguments: Any = None


class _Call(msgspec.Struct):
    function: _Function | None = None


class _Message(msgspec.Struct):
    content: Content = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None

    @property
    def calls(self) -> list[Any]:
        functions = [call.function or _Function() for call in self.tool_calls or []]
        return [each.arguments for each in (*functions, self.function_call) if each]

    @property
    def thought(self) -> str | None:
        given = self.reasoning if isinstance(self.reasoning, str) else None
        return given or self.reasoning_content or self.thinking


class _Logprobs(msgspec.Struct):
    content: list[Token] | None = None


class _Choice(msgspec.Struct):
    finish_reason: str | None = None
    message: _Message | None = None
    delta: Any = None
    logprobs: _Logprobs | None = None


class _Completion(msgspec.Struct):
    model: str | None = None
    object: str | None = None
    choices: list[_Choice] = []


def chat_completion(payload: Mapping[str, Any]) -> Reply:
    """Read OpenAI's Chat Completions, which many other servers offer too."""
    response = convert(payload, _Completion, "the chat response")
    choice = response.choices[0] if response.choices else _Choice("stop")
    message = choice.message or _Message()
    if response.object == "chat.completion.chunk" or (choice.delta and not choice.message):
        return Reply(model=response.model, ending=None)
    return Reply(
        model=response.model,
        ending="refusal" if message.refusal else choice.finish_reason or "no_finish_reason",
        text=final_text(message.content),
        tokens=choice.logprobs.content if choice.logprobs else None,
        reasoning=message.thought,
        calls=message.calls,
    )


class _Item(msgspec.Struct):
    type: str
    status: str | None = None
    phase: str | None = None
    content: Any = None
    arguments: Any = None


class _Incomplete(msgspec.Struct):
    reason: str | None = None


class _Response(msgspec.Struct):
    model: str | None = None
    status: str | None = None
    output: list[_Item] = []
    incomplete_details: _Incomplete | None = None
    prompt: dict[str, Any] | None = None


def openai_response(payload: Mapping[str, Any]) -> Reply:
    """Read OpenAI's Responses API."""
    response = convert(payload, _Response, "the response")
    if response.status == "failed":
        raise InputError("The provider says that this call failed. Repeat it, and pass the result.")
    items = [item for item in response.output if item.type != "reasoning"]
    last = items[-1] if items else _Item("")
    is_final = last.type == "message" and last.phase != "commentary"
    content = convert(last.content if is_final else [], list[Block | str], "the message")
    status = response.status if response.status not in (None, "completed") else last.status
    ending = (response.incomplete_details or _Incomplete()).reason or status or response.status
    return Reply(
        model=response.model,
        ending="refusal" if blocks_of(content, "refusal") else ending,
        text=final_text(content),
        tokens=[token for block in final_blocks(content) for token in block.logprobs or []],
        calls=[item.arguments for item in items if item.type == "function_call"],
        prompt=response.prompt,
    )


class _Anthropic(msgspec.Struct):
    model: str | None = None
    stop_reason: str | None = None
    content: Content = None


def anthropic(payload: Mapping[str, Any]) -> Reply:
    """Read Anthropic's Messages, which have no log-probabilities."""
    message = convert(payload, _Anthropic, "the Anthropic message")
    return Reply(
        model=message.model,
        ending=message.stop_reason,
        text=final_text(message.content),
        calls=[block.input for block in blocks_of(message.content, "tool_use")],
    )


class _Ollama(msgspec.Struct):
    model: str | None = None
    done: bool | None = None
    done_reason: str | None = None
    message: _Message | None = None
    response: str | None = None
    thinking: str | None = None
    logprobs: list[Token] | None = None


def ollama(payload: Mapping[str, Any]) -> Reply:
    """Read Ollama's own chat and generate."""
    response = convert(payload, _Ollama, "the Ollama response")
    message = response.message or _Message(response.response, thinking=response.thinking)
    return Reply(
        model=response.model,
        ending=(response.done_reason or "stop") if response.done else None,
        text=final_text(message.content),
        tokens=response.logprobs,
        reasoning=message.thought,
        calls=message.calls,
    )


class _Metadata(msgspec.Struct):
    model_name: str | None = None
    model: str | None = None
    finish_reason: str | None = None
    stop_reason: str | None = None
    bedrock_reason: str | None = msgspec.field(default=None, name="stopReason")
    done_reason: str | None = None
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    logprobs: _Logprobs | list[Token] | None = None
    logprobs_result: list[Token] | None = None


class _LangChain(msgspec.Struct):
    type: str = "ai"
    content: Content = None
    response_metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    additional_kwargs: dict[str, Any] = {}
    tool_calls: list[dict[str, Any]] = []
    invalid_tool_calls: list[dict[str, Any]] = []


def langchain(payload: Mapping[str, Any]) -> Reply:
    """Read a LangChain message, whose metadata keeps the names that its vendor uses."""
    message = convert(payload, _LangChain, "the LangChain message")
    if message.type not in ("ai", "AIMessageChunk"):
        raise InputError("This LangChain message is not the model's. Pass the AIMessage.")
    about, extra = message.response_metadata, message.additional_kwargs
    ending = (
        (about.incomplete_details and about.incomplete_details.reason)
        or about.finish_reason
        or about.stop_reason
        or about.bedrock_reason
        or about.done_reason
        or about.status
        or ("stop" if message.type == "ai" else None)
    )
    tokens = about.logprobs.content if isinstance(about.logprobs, _Logprobs) else about.logprobs
    reasoning = extra.get("reasoning_content")
    return Reply(
        model=about.model_name or about.model,
        ending="refusal"
        if extra.get("refusal") or blocks_of(message.content, "refusal")
        else ending,
        text=final_text(message.content),
        tokens=tokens or about.logprobs_result,
        reasoning=reasoning if isinstance(reasoning, str) else None,
        calls=[call.get("args") for call in (*message.tool_calls, *message.invalid_tool_calls)],
    )
