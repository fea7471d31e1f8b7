"""Middleware for LangGraph agents."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, ExitStack
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from . import ApprovalNeeded, Denied, Gateway, Needs, Permit, Stopped

__all__ = ["CouncilMiddleware"]

Result = ToolMessage | Command[Any]


class CouncilMiddleware(AgentMiddleware):
    """Gets a permit for each tool call. A tool that `tools` does not list is `tool.use:<name>`.

    A denial is a tool error that the model reads. An escalation is an interrupt. A stop, or a
    gateway that is away, ends the run with an exception. List it last, so that no other middleware
    changes a call after it is checked.
    """

    def __init__(self, gateway: Gateway, tools: Mapping[str, Needs | str] | None = None) -> None:
        super().__init__()
        self._gateway = gateway
        self._needs = {
            name: Needs(needs) if isinstance(needs, str) else needs
            for name, needs in (tools or {}).items()
        }

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        with ExitStack() as stack:
            while True:
                permit, checked = self._prepare(request)
                try:
                    stack.enter_context(permit)
                    break
                except (ApprovalNeeded, Denied) as refusal:
                    if message := _answer(refusal, request):
                        return message
            return _noted(handler(checked), permit)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        async with AsyncExitStack() as stack:
            while True:
                permit, checked = self._prepare(request)
                try:
                    await stack.enter_async_context(permit)
                    break
                except (ApprovalNeeded, Denied) as refusal:
                    if message := _answer(refusal, request):
                        return message
            return _noted(await handler(checked), permit)

    def _prepare(self, request: ToolCallRequest) -> tuple[Permit, ToolCallRequest]:
        name, arguments = request.tool_call["name"], dict(request.tool_call["args"])
        if needs := self._needs.get(name):
            permit = self._gateway._permit_for(needs, arguments)
        else:
            permit = self._gateway.permit(f"tool.use:{name}", arguments)
        return permit, request.override(tool_call={**request.tool_call, "args": arguments})


def _answer(refusal: ApprovalNeeded | Denied, request: ToolCallRequest) -> ToolMessage | None:
    """What the model is told, or None to ask the gateway again."""
    call = request.tool_call
    if isinstance(refusal, Stopped):
        raise refusal
    if isinstance(refusal, ApprovalNeeded):
        # What the run is resumed with counts for nothing: only the gateway knows of an approval.
        interrupt(
            {"escalation": refusal.escalation, "explanation": str(refusal), "tool_call": call}
        )
        return None
    return ToolMessage(str(refusal), name=call["name"], tool_call_id=call["id"], status="error")


def _noted(result: Result, permit: Permit) -> Result:
    if isinstance(result, ToolMessage):
        permit.output, permit._has_failed = str(result.content), result.status == "error"
    return result
