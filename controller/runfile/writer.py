"""Writes a run file while the run goes on."""

import errno
import os
import secrets
import shutil
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import h5py
import numpy as np

from controller.files.outputs import refuse_existing, writing
from controller.results.result import Result
from controller.runfile.header import Header
from controller.runfile.layout import FORMAT, READ_TICKS, STORED_ESTIMATE, STORED_TICK, TABLES, TEXT_BYTES
from controller.runfile.ordered_file import PAGE_BYTES, OrderedFile
from firmware_bridge.errors import InstrumentFault, SpincountWarning

# Left free for the rest of the system, and for file systems that need new blocks to overwrite old ones.
RESERVE_BYTES = 4 << 20


class RunWriter:
    """Makes a new run file, which is intact at every instant. It never opens an existing one."""

    def __init__(self, path: Path, header: Header) -> None:
        refuse_existing(path)
        self._path = path.absolute()
        self._ticks = 0
        self._failure: OSError | None = None
        scratch = path.with_name(f".{secrets.token_hex(8)}.part")
        with writing(path), ExitStack() as stack:
            self._require_room()
            self._disk = OrderedFile(stack.enter_context(scratch.open("x+b", buffering=0)).fileno())
            try:
                self._file = stack.enter_context(
                    h5py.File(
                        self._disk,
                        "w",
                        libver="earliest",
                        rdcc_nbytes=0,
                        alignment_threshold=1,
                        alignment_interval=PAGE_BYTES,
                    )
                )
                self._lay_out(header)
                _name(scratch, path)
            finally:
                scratch.unlink(missing_ok=True)
            self._open = stack.pop_all()

    def _lay_out(self, header: Header) -> None:
        file = self._file
        file.attrs.update(format=np.bytes_(FORMAT), format_version=header.format_version)
        self._tables = {
            name: file.create_dataset(name, (0,), row, maxshape=(None,), chunks=(rows,), fill_time="never")
            for name, (row, rows) in TABLES.items()
        }
        file["header"] = _text(text := header.model_dump_json(exclude={"format_version"}).encode(), len(text))
        self._text_addresses = {
            name: file.create_dataset(name, data=_text(b"", size)).id.get_offset() for name, size in TEXT_BYTES.items()
        }
        file.flush()
        self._disk.commit()

    def _require_room(self) -> None:
        if shutil.disk_usage(self._path.parent).free < RESERVE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def append_ticks(self, ticks: np.ndarray) -> None:
        """Once this returns, the ticks outlive the process. After a fault the file holds the earlier ones."""
        try:
            self._require_room()
        except OSError as error:
            self._failure = error
        self._append("ticks", ticks[list(STORED_TICK.fields or ())].astype(STORED_TICK))
        self.flush()
        if failure := self._failure:
            full = failure.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            cause, fix = ("is full", "free some space") if full else ("cannot be written", "check it")
            raise InstrumentFault(
                f"the disk of {self._path.parent} {cause} ({failure.strerror}). The run so far is kept; {fix}"
            )
        self._ticks += len(ticks)

    def append_estimate(self, ticks: int, concentration_mM: float, std_error_mM: float) -> None:
        self._append("estimates", np.array([(ticks, concentration_mM, std_error_mM)], STORED_ESTIMATE))

    def append_steps(self, steps: np.ndarray) -> None:
        self._append("field", steps)

    def _append(self, name: str, rows: np.ndarray) -> None:
        if not self._failure:
            table = self._tables[name]
            start = len(table)
            table.resize((start + len(rows),))
            table[start:] = rows

    def reread(self) -> Iterator[np.ndarray]:
        """The ticks written so far, a block at a time."""
        for first in range(0, self._ticks, READ_TICKS):
            yield self._tables["ticks"][first : min(first + READ_TICKS, self._ticks)]

    def flush(self) -> None:
        """After this, what was appended outlives the process. A failure is raised by the next `append_ticks`."""
        if not self._failure:
            self._file.flush()
            try:
                self._disk.commit()
            except OSError as error:
                self._failure = error

    def close(self, result: Result, traffic: str) -> None:
        if result.fault:
            result = result.model_copy(update={"fault": result.fault[:4000]})
        texts = {
            "traffic": traffic.replace("\0", "").encode()[-TEXT_BYTES["traffic"] :].decode(errors="ignore"),
            "result": result.model_dump_json() + "\n",  # the line's end shows that it is whole
        }
        with self._open:
            self.flush()
            try:
                for name, text in texts.items():
                    self._disk.write_through(self._text_addresses[name], text.encode()[: TEXT_BYTES[name]])
            except OSError as error:
                message = f"{self._path}: the result was not stored ({error.strerror}); `spincount reanalyse` gives it"
                warnings.warn(message, SpincountWarning, stacklevel=2)


def _text(text: bytes, size: int) -> np.ndarray:
    return np.array(text, h5py.string_dtype("utf-8", size))


def _name(scratch: Path, path: Path) -> None:
    try:
        os.link(scratch, path)  # unlike a rename, it cannot replace a file
    except OSError:  # FAT has no links
        refuse_existing(path)
        scratch.rename(path)
