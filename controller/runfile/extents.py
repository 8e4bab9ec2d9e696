"""Finds where an untrusted HDF5 file keeps its data, so that nothing is read that the file does not itself hold."""

import io
import itertools
import os
from typing import Any

import h5py
import numpy as np


def attribute(file: h5py.File, name: str) -> bytes | int | None:
    """A short string or an integer at the root; None for anything else."""
    if name not in file.attrs:
        return None
    stored = file.attrs.get_id(name)
    plain = stored.shape == () and stored.dtype.kind in "Si" and stored.dtype.itemsize <= 64
    return file.attrs[name].item() if plain else None


def read_text(file: h5py.File, source: io.FileIO, name: str, max_bytes: int) -> bytes:
    dataset = _dataset(file, name)
    size, address = dataset.get_type().get_size(), dataset.get_offset()
    if dataset.shape != () or address is None or size > max_bytes:
        raise ValueError(f"'{name}' is not a text of at most {max_bytes >> 10} KiB within the file")
    return _read(source, address, size).rstrip(b"\0")


class Table:
    """The rows that a table had when it was opened. They never move, whatever a writer then does to the index.

    Given `rows`, it is only that many of them.
    """

    def __init__(self, file: h5py.File, source: io.FileIO, name: str, dtype: np.dtype, rows: int | None = None) -> None:
        dataset = _dataset(file, name)
        layout = dataset.get_create_plist()
        if dataset.rank != 1 or layout.get_layout() != h5py.h5d.CHUNKED or layout.get_nfilters():
            raise ValueError(f"'{name}' is not an uncompressed, chunked table within the file")
        if dataset.dtype != dtype:
            raise ValueError(f"'{name}' does not have the fields {', '.join(dtype.names or ())}")
        self._source, self._dtype = source, dtype
        (self.rows,), (self._chunk_rows,) = dataset.shape, layout.get_chunk()
        if rows is not None:
            if rows > self.rows:
                raise ValueError(f"'{name}' has lost its rows from {self.rows}")
            self.rows = rows
        file_bytes = os.fstat(source.fileno()).st_size
        if self.rows * dtype.itemsize > file_bytes:
            raise ValueError(f"'{name}' declares {self.rows} rows, more than the file holds")
        self._addresses: dict[int, int] = {}
        visits = itertools.count()

        def note(chunk: Any) -> bool | None:
            self._addresses[chunk.chunk_offset[0]] = chunk.byte_offset
            return next(visits) > file_bytes >> 10 or None  # True ends the walk of an index that loops

        if self.rows:
            dataset.chunk_iter(note)
        for first in range(0, self.rows, self._chunk_rows):
            if self._addresses.get(first, file_bytes) >= file_bytes:
                raise ValueError(f"'{name}' has lost its rows from {first}")

    def read(self, start: int, stop: int) -> np.ndarray:
        data, row_bytes = bytearray(), self._dtype.itemsize
        while start < stop:
            skipped = start % self._chunk_rows
            rows = min(stop - start, self._chunk_rows - skipped)
            data += _read(self._source, self._addresses[start - skipped] + skipped * row_bytes, rows * row_bytes)
            start += rows
        return np.frombuffer(data, self._dtype)


def _dataset(file: h5py.File, name: str) -> h5py.h5d.DatasetID:
    if name.encode() not in file.id:
        raise ValueError(f"'{name}' is missing")
    if file.id.links.get_info(name.encode()).type != h5py.h5l.TYPE_HARD:
        raise ValueError(f"'{name}' is a link, which is not followed")
    return h5py.h5d.open(file.id, name.encode())


def _read(source: io.FileIO, address: int, size: int) -> bytes:
    data = os.pread(source.fileno(), size, address)
    if len(data) < size:
        raise ValueError("it is cut short")
    return data
