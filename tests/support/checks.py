"""`rumen doctor`, in this process."""

from rumen.doctor import examine


def troubles(settings):
    """The checks that warn or fail, by name."""
    return {check.name: check for check in examine(settings, settings).all if check.level != "ok"}
