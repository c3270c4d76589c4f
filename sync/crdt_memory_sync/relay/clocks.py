"""Other agents' clocks, from the dates on their reports.

A report may have lain on the stream for weeks, so an early date alone shows nothing. But a frame
that was not there when this agent last looked was written between then and now.
"""


class ReportedClocks:
    """Times are microseconds since 1970."""

    def __init__(self) -> None:
        self.skews: dict[bytes, float] = {}  # By member: at least how many seconds it is ahead.
        self._look = (b"", 0, 0)  # The stream, its last frame, and when it was asked for those.
        self._earlier_look = self._look

    def on_stream(self, stream: bytes, last: int, time: int) -> None:
        self._earlier_look, self._look = self._look, (stream, last, time)

    def on_report(self, sender: bytes, dated: int, sequence: int, time: int) -> None:
        stream, last, looked = self._earlier_look
        if dated > time:
            self.skews[sender] = (dated - time) / 1e6
        elif stream == self._look[0] and sequence > last:
            self.skews[sender] = min(dated - looked, 0) / 1e6
        else:
            self.skews.pop(sender, None)
