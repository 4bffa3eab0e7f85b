"""The Z-stack's benchmark."""

from harness import runner
from harness.rows import Row
from harness.session import Session

from . import calls, gateway_cpu, stack


def declare(session: Session) -> list[Row]:
    """Echoes on the stack alone and the gateway's CPU against load, beside kernel TCP; and calls
    between two nodes, beside HTTP between two nginx sidecars."""
    return [*stack.rows(session), *gateway_cpu.rows(session), *calls.rows(session)]


runner.run("zstack", declare)
