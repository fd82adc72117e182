"""A log of what is said to and by each instrument. Sound and an operator's prompts are never in it."""

import logging

TRAFFIC = logging.getLogger("micbench_instruments.traffic")
SENT, RECEIVED, FAILED = ">", "<", "!"


def log_traffic(instrument: str, direction: str, content: object) -> None:
    TRAFFIC.debug("%s %s %r", instrument, direction, content)
