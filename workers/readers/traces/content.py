"""The little that is taken from a span's content: offered tools, and a final answer."""

import re

import orjson

MAX_JSON_LENGTH = 2**20
# An answer states its confidence near its beginning or its end.
_HEAD, _TAIL = 4_000, 16_000
_MAX_WRAPPERS = 8

_TEXT = (None, "text", "output_text")
_WRAPPERS = ("structured_response", "outputs", "output", "messages")
_TOOL_CALL = re.compile(
    r'"type": ?"(?:tool_call|function_call|tool_use)"|"(?:tool_calls|function_call)": ?[\[{]\s*["{]'
)
_ANSWERING_TOOL = re.compile(r'"name": ?"(?:final_result|final_answer|set_model_response)')


def parsed(value: object, longest: int = MAX_JSON_LENGTH) -> object:
    """Structured attributes often travel as JSON text, which an SDK may have cut short."""
    if not isinstance(value, str):
        return value
    try:
        return orjson.loads(value) if len(value) <= longest else None
    except orjson.JSONDecodeError:
        return None


def tool_names(offer: object) -> list[object]:
    """The names in a list of tools or in a single one, each a definition or just a name."""
    if isinstance(offer, str) and offer.startswith(("[", "{")):
        offer = parsed(offer)
    return [_tool_name(each) for each in (offer if isinstance(offer, list) else [offer])]


def _tool_name(tool: object) -> object:
    if isinstance(tool, str) and tool.startswith("{"):
        tool = parsed(tool)
    if not isinstance(tool, dict):
        return tool
    function = tool.get("function")
    return function.get("name") if isinstance(function, dict) else tool.get("name")


def as_text(output: object) -> str:
    try:
        return output if isinstance(output, str) else orjson.dumps(output, default=str).decode()
    except orjson.JSONEncodeError:
        return ""


def is_a_step(output: str, asks_for_tools: bool) -> bool:
    """Whether a model's output asks for a tool, other than one that carries the answer."""
    asks_for_tools = asks_for_tools or bool(_TOOL_CALL.search(output))
    return asks_for_tools and not _ANSWERING_TOOL.search(output)


def final_words(output: str) -> str:
    """The agent's own words in a final output, as far as they could state a confidence."""
    if output.startswith(("{", "[")):
        # In a conversation that cannot be parsed, the last confidence may be another speaker's.
        structure = parsed(output, 4 * MAX_JSON_LENGTH)
        if structure is None and '"messages"' in output:
            return ""
        output = output if structure is None else as_text(_said(_last_word(structure)))
    return f"{output[:_HEAD]}\n\n{output[-_TAIL:]}" if len(output) > _HEAD + _TAIL else output


def _has_confidence(members: dict[str, object]) -> bool:
    return "confidence" in " ".join(members).lower()


def _said(value: object) -> object:
    """The text of an assistant's last message, without its reasoning. Else the value itself."""
    message = value[-1] if isinstance(value, list) and value else value
    if isinstance(message, dict):
        message = message.get("data") or message.get("kwargs") or message
    if not isinstance(message, dict) or _has_confidence(message):
        return value
    if (message.get("role") or message.get("type")) not in ("assistant", "ai", "model"):
        return value
    parts = message.get("parts") or message.get("content")
    if not isinstance(parts, list):
        return parts if isinstance(parts, str) else value
    shown = (each for each in parts if isinstance(each, dict) and not each.get("thought"))
    texts = (one.get("content") or one.get("text") for one in shown if one.get("type") in _TEXT)
    return "\n".join(each for each in texts if isinstance(each, str)) or value


def _last_word(value: object) -> object:
    """A graph's output is its whole state, and only the last message is this agent's answer."""
    for _ in range(_MAX_WRAPPERS):
        if not isinstance(value, dict) or _has_confidence(value):
            break
        if "approvals" in value and "calls" in value:
            return ""  # Pydantic AI's run has paused.
        key = next((key for key in _WRAPPERS if value.get(key)), None)
        if key is None:
            break
        value = value[key]
        if key == "messages" and isinstance(value, list):
            return value[-1]
    return value
