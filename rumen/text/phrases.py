"""Numbers and times in sentences."""

from datetime import timedelta


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def span(length: timedelta) -> str:
    if length >= timedelta(days=2):
        return count(length.days, "day")
    minutes = max(0, length // timedelta(minutes=1))
    return count(minutes // 60, "hour") if minutes >= 120 else count(minutes, "minute")
