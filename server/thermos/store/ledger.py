"""A task's stored ledger."""

from collections import deque
from pathlib import Path

from attrs import frozen

from thermos.cache.ledger import RequestRecord
from thermos.cache.state import Warmth
from thermos.store.log import AppendLog


@frozen
class Booking:
    id: str
    """A request is booked once accepted and again when it ends, so a crash hides no spending."""
    record: RequestRecord
    warmth: Warmth | None = None
    """The task's own cache after this request. Absent for a side request."""


class Ledger:
    def __init__(self, path: Path) -> None:
        self._log = AppendLog(path, Booking)
        self._unsaved: deque[Booking] = deque()
        self.bookings = {booking.id: booking for booking in self._log.read()}
        self.total_usd: float = sum(record.usd or 0 for record in self.records())

    def damage(self) -> str | None:
        if not self._log.damaged_lines:
            return None
        return f"{self._log.damage()} This task may have cost more than is shown."

    def records(self) -> list[RequestRecord]:
        return [booking.record for booking in self.bookings.values()]

    def known_total(self) -> float | None:
        """None where there have been requests, but none with a known price."""
        priced = any(booking.record.usd is not None for booking in self.bookings.values())
        return self.total_usd if priced or not self.bookings else None

    def book(self, booking: Booking) -> None:
        """One that cannot be written, to a full disk say, is written with the next."""
        earlier = self.bookings.get(booking.id)
        self.total_usd += (booking.record.usd or 0) - ((earlier and earlier.record.usd) or 0)
        self.bookings[booking.id] = booking
        self._unsaved.append(booking)
        self.save()

    def save(self) -> None:
        while self._unsaved:
            self._log.append(self._unsaved[0])
            self._unsaved.popleft()
