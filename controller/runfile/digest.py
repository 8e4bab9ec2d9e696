"""The checksums of a run file, which also say how much of it is sure to be on the disk."""

import zlib
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt

from controller.runfile.layout import TABLES


class Prefix(NamedTuple):
    """The first rows of a table, and their CRC-32."""

    rows: NonNegativeInt = 0
    crc: int = 0

    def extended(self, rows: np.ndarray) -> Self:
        return type(self)(self.rows + len(rows), zlib.crc32(np.ascontiguousarray(rows).view(np.uint8).data, self.crc))


class Digest(BaseModel):
    """What is `written` outlives the process, and what is `synced` a power cut. Only a finished run has a `result`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    header: int
    result: int | None = None
    spectra: int | None = None
    written: dict[str, Prefix] = dict.fromkeys(TABLES, Prefix())
    synced: dict[str, Prefix] = dict.fromkeys(TABLES, Prefix())
