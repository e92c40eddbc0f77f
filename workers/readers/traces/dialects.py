"""How each convention and framework marks its spans. A new one is one entry in `DIALECTS`.

Rules read a span's attributes, with these beside them: `@name`, `@scope`, `@server`, `@root`,
`@error`, which holds the status message and what exceptions said, and those of `FROM_EVENTS`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

from bluffwatch.schemas.events.spans import SpanRole
from bluffwatch.workers.readers.traces.raw import Attributes

ANY = r"[\s\S]"
# Older conventions put the output in a span's event. By event, what each attribute stands in for.
FROM_EVENTS = {
    "gen_ai.choice": {"message": "@choice", "finish_reason": "gen_ai.response.finish_reasons"},
    "gen_ai.content.completion": {"gen_ai.completion": "gen_ai.completion"},
    "gen_ai.client.inference.operation.details": {
        "gen_ai.output.messages": "gen_ai.output.messages"
    },
}
# What a framework calls every agent that was given no name.
NO_NAMES = ("LangGraph", "Strands Agents")


class When:
    """True if each attribute begins as its pattern says, or is absent where that is None."""

    def __init__(self, patterns: Mapping[str, str | None]) -> None:
        self.keys = tuple(patterns)
        self.needs = frozenset(key for key, text in patterns.items() if text)
        self._tests = [(key, text and re.compile(text).match) for key, text in patterns.items()]

    def holds(self, attributes: Attributes) -> bool:
        for key, matches in self._tests:
            value = attributes.get(key)
            if value is None:
                if matches:
                    return False
            elif not (matches and matches(value if type(value) is str else str(value))):
                return False
        return True


# An attribute, or the first group of a pattern that matches the whole of one.
Source = str | tuple[str, str]


@dataclass(frozen=True, kw_only=True, eq=False)
class Dialect:
    """A span may be in several. For each field, the first source that has a value gives it."""

    name: str
    # Any of these attributes shows the dialect, and so does the instrumentation's name.
    marks: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    # The first that holds. A framework's own tool needs the framework's mark, never just a name.
    roles: tuple[tuple[SpanRole, When], ...] = ()
    withheld: tuple[When, ...] = ()
    no_result: tuple[When, ...] = ()
    tool: tuple[Source, ...] = ()
    call_id: tuple[Source, ...] = ()
    agent: tuple[Source, ...] = ()
    # These name the agent only on its own span.
    own_name: tuple[Source, ...] = ()
    agent_id: tuple[Source, ...] = ()
    # A part of the service that stands in for it, where no agent is named.
    unit: tuple[Source, ...] = ()
    version: tuple[Source, ...] = ()
    context: tuple[Source, ...] = ()
    response_id: tuple[Source, ...] = ()
    output: tuple[str, ...] = ()
    # Lists of tools, or single ones under a key that counts up from 0.
    offers: tuple[str, ...] = ()
    # Whether a model asked for a tool, where its output does not show that.
    asks_for_tools: tuple[When, ...] = ()

    def role_of(self, attributes: Attributes) -> SpanRole:
        for role, when in self.roles:
            if when.holds(attributes):
                return role
        return "other"


def any_holds(tests: tuple[When, ...], attributes: Attributes) -> bool:
    return bool(tests) and any(when.holds(attributes) for when in tests)


def _is(key: str, *values: str) -> When:
    return When({key: f"(?i:{'|'.join(values)})$"})


def _metadata(name: str) -> tuple[str, ...]:
    """Where each of LangChain's three instrumentations puts one item of a run's metadata."""
    places = ("metadata", "langsmith.metadata", "traceloop.association.properties")
    return tuple(f"{place}.{name}" for place in places)


_OPERATION, _KIND, _TOOL = "gen_ai.operation.name", "openinference.span.kind", "gen_ai.tool.name"
_DESCRIPTION = "gen_ai.tool.description"
_LC_AGENT, _LC_PLACE = _metadata("lc_agent_name"), _metadata("langgraph_checkpoint_ns")
_LC_RESULTS = ("output.value", "gen_ai.tool.call.result", "gen_ai.completion")
_LC_TRANSFER = r"(execute_tool )?transfer_(back_)?to_"
_OI_LANGCHAIN = "openinference.instrumentation.langchain"
_ADK_RESULT = "gcp.vertex.agent.tool_response"
_MCP_CALL = {"mcp.method.name": "tools/call$"}


class _NamedGraph(When):
    """An agent's name is on all its runs, and is also the name of the outermost."""

    def __init__(self, key: str) -> None:
        super().__init__({key: ANY, _TOOL: None, "tool.name": None})

    def holds(self, attributes: Attributes) -> bool:
        name = attributes.get("traceloop.entity.name") or attributes["@name"]
        return attributes.get(self.keys[0]) == name and super().holds(attributes)


# Frameworks come before the conventions that they refine.
DIALECTS = (
    Dialect(
        name="MCP",
        marks=("mcp.method.name",),
        roles=(
            ("served", When(_MCP_CALL | {"@server": "True"})),
            ("tool", When(_MCP_CALL)),
            ("other", When({})),
        ),
        tool=(_TOOL, "mcp.tool.name", ("@name", r".*tools/call (.+)")),
    ),
    Dialect(
        name="Pydantic AI",
        scopes=("pydantic-ai",),
        roles=(
            ("framework", When({"logfire.msg": "running output function"})),
            ("agent", When({"agent_name": ANY})),
        ),
        withheld=(
            When({"pydantic_ai.tool.deferral.name": "ApprovalRequired"}),
            When({"@error": r"(?s).*\bApprovalRequired\b"}),
        ),
        own_name=("agent_name",),
        output=("final_result",),
    ),
    Dialect(
        name="LangGraph",
        marks=(*_LC_AGENT, *_LC_PLACE),
        scopes=(_OI_LANGCHAIN,),
        roles=(
            *(
                ("framework", When({"@name": _LC_TRANSFER, key: ANY}))
                for key in (*_metadata("__handoff_destination"), *_metadata("__is_handoff_back"))
            ),
            *(
                ("framework", When({"@name": _LC_TRANSFER, key: r'(?s).*"goto": ?["\[]'}))
                for key in _LC_RESULTS
            ),
            *(("agent", _NamedGraph(key)) for key in _LC_AGENT),
            # This instrumentation calls every run an agent that has that word in its name.
            ("other", When({_KIND: "AGENT", "@scope": _OI_LANGCHAIN, "agent.name": None})),
        ),
        withheld=(When({"@error": r"(?s).*\b(Graph|Node)Interrupt\b"}),),
        agent=_LC_AGENT,
        unit=tuple(
            (key, r"(?:.*\|)?(?!tools:)([^|:]+):[^|]*\|(?:tools|agent|model):[^|]*")
            for key in _LC_PLACE
        ),
        context=_metadata("thread_id"),
    ),
    Dialect(
        name="OpenAI Agents",
        scopes=("openinference.instrumentation.openai_agents",),
        roles=(
            ("framework", When({_KIND: "TOOL", "@name": "handoff", "tool.name": None})),
            ("other", When({_KIND: "AGENT", "@root": "True", "graph.node.id": None})),
        ),
        withheld=(When({"@error": r"(?s).*was manually rejected by user"}),),
        no_result=(When({"input.mime_type": ANY, "output.value": None}),),
        own_name=("graph.node.id", "@name"),
    ),
    Dialect(
        name="OpenAI Agents",
        scopes=("opentelemetry.instrumentation.openai_agents",),
        no_result=(When({"gen_ai.tool.call.arguments": ANY, "gen_ai.tool.call.result": None}),),
    ),
    Dialect(
        name="Google ADK",
        marks=("gcp.vertex.agent.event_id", "gcp.vertex.agent.invocation_id"),
        scopes=("gcp.vertex.agent", "openinference.instrumentation.google_adk"),
        roles=(
            (
                "framework",
                When({"gen_ai.tool.type": "TransferToAgentTool$", _TOOL: "transfer_to_agent$"}),
            ),
            (
                "framework",
                When({"gen_ai.tool.type": "SetModelResponseTool$", _TOOL: "set_model_response$"}),
            ),
            *(
                ("framework", When({_TOOL: f"{name}$", _DESCRIPTION: description}))
                for name, description in (
                    ("transfer_to_agent", "Transfer the (question|query) to another agent"),
                    ("exit_loop", "Exits the loop"),
                )
            ),
            ("agent", When({"@name": r"agent_run \["})),
            ("model", When({"@name": "call_llm$"})),
        ),
        withheld=(When({_ADK_RESULT: r'\{"error": ?"This tool call (requires conf|is rejected)'}),),
        own_name=(("@name", r"agent_run \[(.+)\]"),),
        output=("gcp.vertex.agent.llm_response",),
    ),
    Dialect(
        name="smolagents",
        scopes=("openinference.instrumentation.smolagents",),
        roles=(("framework", When({"@name": "FinalAnswerTool$", "tool.name": "final_answer$"})),),
        own_name=(("@name", r"(?!(?:Code|ToolCalling|MultiStep)Agent\.)(.+)\.run"),),
    ),
    Dialect(
        name="Microsoft Agent Framework",
        scopes=("agent_framework",),
        roles=(("framework", When({_TOOL: "handoff_to_", _DESCRIPTION: "Hand ?off to"})),),
    ),
    Dialect(
        name="AutoGen",
        scopes=("autogen-core",),
        roles=(("framework", When({_TOOL: "transfer_to_", _DESCRIPTION: "Handoff to "})),),
    ),
    Dialect(
        name="Strands Agents",
        scopes=("strands.telemetry.tracer",),
        roles=(
            ("framework", When({_TOOL: "handoff_to_agent$", _DESCRIPTION: "Transfer control to"})),
            ("framework", When({_DESCRIPTION: "IMPORTANT: This StructuredOutputTool"})),
        ),
        offers=("gen_ai.agent.tools",),
    ),
    Dialect(
        name="Vercel AI",
        marks=("ai.operationId", "ai.toolCall.name"),
        roles=(
            ("tool", When({"ai.toolCall.name": ANY})),
            ("model", When({"ai.operationId": r".*\.do(Generate|Stream)$"})),
            ("agent", When({"ai.operationId": r"ai\.(generate|stream)(Text|Object)$"})),
        ),
        tool=("ai.toolCall.name",),
        call_id=("ai.toolCall.id",),
        agent=("ai.telemetry.functionId",),
        response_id=("ai.response.id",),
        output=("ai.response.object", "ai.response.text"),
        offers=("ai.prompt.tools",),
        asks_for_tools=(When({"ai.response.finishReason": "tool"}),),
    ),
    Dialect(
        name="Spring AI",
        marks=("spring.ai.kind",),
        roles=(
            ("tool", _is("spring.ai.kind", "tool_call")),
            ("agent", _is("spring.ai.kind", "chat_client")),
        ),
        tool=("spring.ai.tool.definition.name", ("@name", "tool_call (.+)")),
        context=("spring.ai.chat.client.conversation.id",),
        offers=("spring.ai.chat.client.tool.names",),
    ),
    Dialect(
        name="LangSmith",
        marks=("langsmith.span.kind",),
        roles=(
            ("tool", _is("langsmith.span.kind", "tool")),
            ("model", _is("langsmith.span.kind", "llm")),
        ),
        tool=(_TOOL, "langsmith.trace.name", "@name"),
        output=("gen_ai.completion",),
    ),
    Dialect(
        name="OpenLLMetry",
        marks=("traceloop.span.kind", "traceloop.workflow.name", "llm.request.type"),
        roles=(
            ("tool", _is("traceloop.span.kind", "tool")),
            ("agent", _is("traceloop.span.kind", "agent")),
            ("other", When({"gen_ai.agent.name": "LangGraph$", "traceloop.span.kind": "workflow"})),
            ("model", _is("llm.request.type", "chat", "completion")),
        ),
        tool=(_TOOL, "traceloop.entity.name", ("@name", r"(.+)\.tool")),
        own_name=("traceloop.entity.name",),
        output=("traceloop.entity.output", "gen_ai.completion.0.content"),
        asks_for_tools=(When({"gen_ai.completion.0.tool_calls.0.name": ANY}),),
    ),
    Dialect(
        name="OpenTelemetry GenAI",
        marks=(_OPERATION, _TOOL, "gen_ai.agent.name", "gen_ai.agent.id", "gen_ai.system"),
        roles=(
            # Google's ADK adds this span around calls that each have their own.
            ("framework", When({_TOOL: r"\(merged tools\)$"})),
            ("tool", _is(_OPERATION, "execute_tool")),
            ("agent", _is(_OPERATION, "invoke_agent")),
            ("model", _is(_OPERATION, "chat", "generate_content", "text_completion", "call_llm")),
            ("tool", When({_OPERATION: None, _KIND: None, _TOOL: ANY})),
            ("agent", When({_OPERATION: None, "@name": "invoke_agent"})),
        ),
        tool=(_TOOL, "tool.name", ("@name", "execute_tool (.+)")),
        own_name=(("@name", "invoke_agent (.+)"),),
        output=("gen_ai.output.messages", "gen_ai.output", "gen_ai.completion", "@choice"),
        asks_for_tools=(When({"gen_ai.response.finish_reasons": "(?i).*(tool|function)"}),),
    ),
    Dialect(
        name="OpenInference",
        marks=(_KIND,),
        roles=(
            ("tool", _is(_KIND, "TOOL")),
            ("agent", _is(_KIND, "AGENT")),
            ("model", _is(_KIND, "LLM")),
        ),
        tool=("tool.name", "@name"),
        call_id=("tool.id", "tool_call.id"),
        own_name=("graph.node.name",),
        output=("llm.output_messages.0.message.content", "output.value"),
        asks_for_tools=(
            When({"llm.output_messages.0.message.tool_calls.0.tool_call.function.name": ANY}),
        ),
    ),
)

# What is read on any span, whatever else it has. It shows no dialect.
COMMON = Dialect(
    name="",
    roles=(("tool", When({"@name": "execute_tool ."})),),
    tool=(("@name", "execute_tool (.+)"),),
    call_id=("gen_ai.tool.call.id",),
    agent=("gen_ai.agent.name", "agent.name"),
    agent_id=("gen_ai.agent.id",),
    version=("gen_ai.agent.version", "agent.version"),
    context=("gen_ai.conversation.id", "session.id"),
    response_id=("gen_ai.response.id",),
    offers=(
        "gen_ai.tool.definitions",
        "llm.request.functions.0.name",
        "llm.tools.0.tool.json_schema",
    ),
)
_RULES = [each.name for each in fields(Dialect) if each.name not in ("name", "marks", "scopes")]
# A name or context that the program has set itself comes before a framework's.
_COMMON_FIRST = ("agent", "context")
_MARKS = frozenset(mark for dialect in DIALECTS for mark in dialect.marks)


def dialect_of(attributes: Attributes, scope: str) -> Dialect:
    """All the dialects that a span is in, as one, under the name of the first.

    Spans come in few shapes, so this is kept, with only the rules that such a span could meet.
    """
    return _combined(KEYS.intersection(attributes), scope[:100])


@lru_cache(maxsize=1024)
def _combined(keys: frozenset[str], scope: str) -> Dialect:
    found = [each for each in DIALECTS if scope in each.scopes or keys.intersection(each.marks)]
    rules: dict[str, Any] = {}
    for name in _RULES:
        order = [COMMON, *found] if name in _COMMON_FIRST else [*found, COMMON]
        rules[name] = tuple(
            rule for each in order for rule in getattr(each, name) if _needs(rule) <= keys
        )
    return Dialect(name=found[0].name if found else "", **rules)


def _subject(rule: Any) -> When | str:
    """A rule's test, or the attribute that it reads."""
    if isinstance(rule, tuple):
        rule = rule[0] if isinstance(rule[1], str) else rule[1]
    assert isinstance(rule, When | str)
    return rule


def _needs(rule: object) -> frozenset[str]:
    subject = _subject(rule)
    return subject.needs if isinstance(subject, When) else frozenset([subject])


def _keys_of(rule: object) -> tuple[str, ...]:
    subject = _subject(rule)
    return subject.keys if isinstance(subject, When) else (subject,)


# Every attribute that some rule reads.
KEYS = _MARKS.union(
    key
    for dialect in (*DIALECTS, COMMON)
    for name in _RULES
    for rule in getattr(dialect, name)
    for key in _keys_of(rule)
)
