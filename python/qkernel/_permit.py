"""Leave to make one call."""

import asyncio
import logging
from contextvars import ContextVar
from types import TracebackType
from typing import Any, Self

from ._answers import GatewayError, Stopped, refusal
from ._connection import Connection

_log = logging.getLogger("qkernel")
_parent: ContextVar[str | None] = ContextVar("qkernel_parent", default=None)


class Permit:
    """A context manager, sync or async, whose body runs only once the call's intent is on disk.

    Under `async with`, a stop cancels the body and raises `Stopped`. Sync code cannot be
    interrupted, so long work should call `check` as it goes.
    """

    def __init__(self, connection: Connection, ask: dict[str, Any], parent: str | None) -> None:
        self.cost: int | None = None
        """Set it to what the call really cost. That needs the host's token."""
        self.output: str | None = None
        """Set it to have the call's result sealed in the record."""
        self.traceparent: str | None = parent
        """The parent of the calls that this one causes."""
        self._connection, self._ask, self._name = connection, ask, ""
        self._has_failed = False

    def check(self) -> None:
        """Raises `Stopped` if the call must end."""
        try:
            _raise_any_stop(self._connection.post("/v1/watch", {"permit": self._name}))
        except GatewayError as error:
            raise Stopped(f"the call must end: {error}", error.reason) from error

    def __enter__(self) -> Self:
        self._take(self._connection.post("/v1/begin", self._ask, self.traceparent or _parent.get()))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        try:
            self._connection.post("/v1/finish", self._finish(error))
        except GatewayError as failure:
            _log.warning("the end of a call could not be reported: %s", failure)

    async def __aenter__(self) -> Self:
        parent = self.traceparent or _parent.get()
        self._take(await self._connection.apost("/v1/begin", self._ask, parent))
        self._deadline = await asyncio.timeout(None).__aenter__()
        self._watcher = asyncio.create_task(self._watch())
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._watcher.cancel()
        try:
            await self._deadline.__aexit__(kind, error, traceback)
        except TimeoutError:
            raise self._watcher.result() from None
        finally:
            try:
                await self._connection.apost("/v1/finish", self._finish(error))
            except GatewayError as failure:
                _log.warning("the end of a call could not be reported: %s", failure)

    async def _watch(self) -> Stopped:
        try:
            while True:
                watch = {"permit": self._name, "seconds": 20}
                _raise_any_stop(await self._connection.apost("/v1/watch", watch))
        except Stopped as stop:
            return stop
        except GatewayError as error:
            return Stopped(f"the call must end: {error}", error.reason)
        finally:
            task = asyncio.current_task()
            if task and not task.cancelling():
                self._deadline.reschedule(0)

    def _take(self, ruling: dict[str, Any]) -> None:
        if "permit" not in ruling:
            raise refusal(ruling)
        if ruling.get("observing"):
            _log.warning("OBSERVE MODE: %r: %s", ruling["request"], ruling["explanation"])
        self._name, self.traceparent = ruling["permit"], ruling["traceparent"]
        self._outer = _parent.get()
        _parent.set(self.traceparent)

    def _finish(self, error: BaseException | None) -> dict[str, Any]:
        _parent.set(self._outer)
        result = "failed" if self._has_failed else "succeeded"
        if error is not None:
            has_failed = isinstance(error, Exception) and not isinstance(error, Stopped)
            result = "failed" if has_failed else "cancelled"
        output = self.output and self.output[:65536].encode(errors="replace").decode()
        return {"permit": self._name, "result": result, "cost": self.cost, "output": output}


def _raise_any_stop(watched: dict[str, Any]) -> None:
    if stop := watched["stop"]:
        raise Stopped(f"the call must end: {stop['message']}", stop["reason"])
