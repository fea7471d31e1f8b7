"""What the gateway can say."""

from dataclasses import dataclass
from typing import Any, Literal, Self


@dataclass(frozen=True)
class Decision:
    """An answer, which is no leave to act. It is true only for `allow`."""

    decision: Literal["allow", "deny", "escalate"]
    reason: str
    explanation: str
    request: str

    def __bool__(self) -> bool:
        return self.decision == "allow"

    @classmethod
    def _of(cls, ruling: dict[str, Any]) -> Self:
        return cls(ruling["decision"], ruling["reason"], ruling["explanation"], ruling["request"])


class Refused(Exception):
    """The call must not go ahead. `reason` is a stable name, such as `outside_mandate`."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class Denied(Refused):
    """The call is not allowed."""


class Stopped(Denied):
    """The agent was stopped or lost its mandate, or its running call was told to end."""


class ApprovalNeeded(Refused):
    """A person must approve `escalation`. The same call then gets one permit."""

    def __init__(self, message: str, reason: str = "", escalation: str = "") -> None:
        super().__init__(message, reason)
        self.escalation = escalation


class GatewayError(Refused):
    """There is no decision: the gateway is away, or did not accept the caller or its message."""


def refusal(ruling: dict[str, Any]) -> Refused:
    request, reason, why = ruling["request"], ruling["reason"], ruling["explanation"]
    if ruling["decision"] == "escalate":
        return ApprovalNeeded(f"{request} needs approval: {why}", reason, ruling["escalation"])
    kind = Stopped if reason in _ENDINGS else Denied
    return kind(f"{request} is not allowed: {why}", reason)


_ENDINGS = {
    "stopped",
    "provisional_stop",
    "mandate_revoked",
    "provisional_revocation",
    "mandate_expired",
    "principal_removed",
}
