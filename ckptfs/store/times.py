"""Moments as people type them: `10m`, `2 hours ago`, `14:30`, `2026-03-01T14:30`."""

import re
from datetime import datetime, time, timedelta

from ckptfs.config import parse_duration
from ckptfs.errors import BadInput

_CLOCK = r"(\d{1,2})(?::(\d\d)(?::(\d\d(?:\.\d+)?))?)?\s*(am|pm)?"
_DATE = r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})"


def parse_moment(text: str, now: datetime | None = None) -> int:
    """Nanoseconds since the epoch. Times are local; a bare time is its latest occurrence."""
    try:
        moment = _parse(text.strip().lower(), now or datetime.now())
        return max(0, min(round(moment.timestamp() * 1e6) * 1000, 2**62))
    except (ValueError, OverflowError):
        ambiguous = re.match(r"\s*\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}", text)
        raise BadInput(
            f"{text!r} could have the day or the month first."
            if ambiguous
            else f"{text!r} is not a time.",
            "Write it like 10m, 14:30 or 2026-03-01T14:30.",
        ) from None


def format_moment(time_ns: int) -> str:
    """How the API gives a time: ISO 8601, local, with its offset."""
    return datetime.fromtimestamp(time_ns / 1e9).astimezone().isoformat(timespec="milliseconds")


def _parse(text: str, now: datetime) -> datetime:
    if text in ("now", "today", "yesterday"):
        midnight = datetime.combine(now, time())
        return {"now": now, "today": midnight, "yesterday": midnight - timedelta(days=1)}[text]
    if (seconds := parse_duration(text.removesuffix("ago"))) is not None:
        return datetime.fromtimestamp(now.timestamp() - seconds)
    if match := re.fullmatch(rf"{_DATE}(?:[t _]+{_CLOCK})?", text):
        year, month, day = map(int, match.groups()[:3])
        return datetime(year, month, day) + _since_midnight(*match.groups()[3:])
    if (match := re.fullmatch(_CLOCK, text)) and (match[2] or match[4]):
        moment = datetime.combine(now, time()) + _since_midnight(*match.groups())
        return moment if moment <= now else moment - timedelta(days=1)
    return datetime.fromisoformat(text.upper())


def _since_midnight(*clock: str | None) -> timedelta:
    hour, minute, second = (float(part or 0) for part in clock[:3])
    half = clock[3]
    if hour > (12 if half else 23) or minute > 59 or second >= 60:
        raise ValueError(clock)
    if half:
        hour = hour % 12 + (12 if half == "pm" else 0)
    return timedelta(hours=hour, minutes=minute, seconds=second)
