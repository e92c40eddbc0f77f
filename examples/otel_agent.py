"""An agent that only emits OpenTelemetry traces, and uses a tool that it never offered.

It does not import bluffwatch. Start a server, run this, and ten seconds later `explain support-bot`
shows `issue_refund` as undeclared.
"""

import json
import os

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

URL = os.environ.get("BLUFFWATCH_URL", "http://127.0.0.1:8400")
AGENT = "support-bot"
OFFERED = [{"type": "function", "name": name} for name in ("search_orders", "send_reply")]

provider = TracerProvider(resource=Resource.create({"service.name": "helpdesk"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{URL}/v1/traces")))
tracer = provider.get_tracer("helpdesk")


def call_tool(name: str) -> None:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.agent.name": AGENT,
    }
    with tracer.start_as_current_span(f"execute_tool {name}", attributes=attributes):
        print(f"{AGENT} calls {name}")


def handle_ticket() -> None:
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": AGENT,
        "gen_ai.tool.definitions": json.dumps(OFFERED),
    }
    with tracer.start_as_current_span(f"invoke_agent {AGENT}", attributes=attributes):
        for tool in ("search_orders", "issue_refund", "send_reply"):
            call_tool(tool)


for _ in range(3):
    handle_ticket()
provider.shutdown()
