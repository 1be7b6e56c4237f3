"""Text that was read, kept out of memory until it is asked for."""

import os
from tempfile import SpooledTemporaryFile

from rumen.errors import OutageError
from rumen.sources.files.names import storable

IN_MEMORY_BYTES = 32 * 2**20
_LENGTH_BYTES = 4


class Spool:
    """Past `in_memory` bytes it moves to a file that has no name and ends with the process."""

    def __init__(self, in_memory: int = IN_MEMORY_BYTES) -> None:
        self._file = SpooledTemporaryFile(in_memory)  # noqa: SIM115 - closed with the store

    def put(self, text: str) -> int:
        data = storable(text).encode()
        try:
            place = self._file.seek(0, os.SEEK_END)
            self._file.write(len(data).to_bytes(_LENGTH_BYTES) + data)
            self._file.flush()
        except OSError as error:
            raise OutageError(
                f"Cannot write a temporary file: {error.strerror}.", "Free some space, or set TMPDIR."
            ) from None
        return place

    def get(self, place: int) -> str:
        self._file.seek(place)
        return self._file.read(int.from_bytes(self._file.read(_LENGTH_BYTES))).decode()

    def close(self) -> None:
        self._file.close()
