"""Holds back HDF5's writes, and makes them in an order of which every prefix is an intact file.

docs/how-it-works/durability.md gives the argument. It holds for tables that only grow, in HDF5's earliest
format (no checksums), with each structure on a page of its own. A disk keeps no order between two syncs, so a step that
the file could not be opened without is synced before the next.
"""

import io
import itertools
import os
from typing import Any

# The kernel lets a signal cut a write short only between pages.
PAGE_BYTES = 4096
_NODE, _NODE_LEVEL = b"TREE", 5
_MAX_SPARE_BYTES = 16 << 20


class OrderedFile(io.RawIOBase):
    """The file object that h5py writes to. HDF5 does not recover from a failed write, and here it never meets one."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._position = self._size = self._disk_bytes = 0
        self._pending: dict[int, bytes] = {}
        self._nodes: set[int] = set()
        self._skeleton_bytes = 0  # the first commit makes every object header

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._size if whence == os.SEEK_END else 0)
        return self._position

    def tell(self) -> int:
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self._size = max(self._size, size or 0)
        return self._size

    def write(self, data: Any) -> int:
        self._pending[self._position] = held = bytes(data)
        self.truncate(self._position + len(held))
        return len(held)

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self._position
        view[:] = os.pread(self._descriptor, len(view), start).ljust(len(view), b"\0")
        for address, data in self._pending.items():
            first, last = max(address, start), min(address + len(data), start + len(view))
            if first < last:
                view[first - start : last - start] = data[first - address : last - address]
        return len(view)

    def commit(self) -> None:
        """Writes what was held back. After an OSError the file is intact, and must get no further commit."""
        if self._size > self._disk_bytes:
            self._grow()
        new_nodes = {address for address, data in self._pending.items() if data.startswith(_NODE)} - self._nodes
        for (step, _), addresses in itertools.groupby(sorted(sorted(self._pending), key=self._turn), self._turn):
            if new_nodes and step >= 2:  # a lost node would take old rows with it; the digest notices lost new rows
                self.sync()
            for address in reversed(list(addresses)):  # a table's length is in the first piece of its header
                self.write_through(address, self._pending[address])
        self._nodes |= new_nodes
        self._skeleton_bytes = self._skeleton_bytes or self._size
        self._pending.clear()

    def _grow(self) -> None:
        """HDF5 refuses a file that is shorter than its superblock says. Growing ahead of need makes this sync rare."""
        try:
            os.ftruncate(self._descriptor, size := self._size + min(self._size, _MAX_SPARE_BYTES))
        except OSError:  # near a limit
            os.ftruncate(self._descriptor, size := self._size)
        self._disk_bytes = size
        self.sync()

    def trim(self) -> None:
        """Gives back the spare room."""
        self._disk_bytes = min(self._size, self._disk_bytes)
        os.ftruncate(self._descriptor, self._disk_bytes)

    def sync(self) -> None:
        os.fsync(self._descriptor)

    def write_through(self, address: int, data: bytes) -> None:
        while data:
            written = os.pwrite(self._descriptor, data, address)
            address, data = address + written, data[written:]

    def _turn(self, address: int) -> tuple[int, int]:
        """Nothing is pointed to before it is there."""
        if address == 0:  # the superblock, which says where the file ends
            return 1, 0
        if address in self._nodes:  # parents first: a node that splits keeps its entries until its sibling is found
            return 2, -self._pending[address][_NODE_LEVEL]
        if address < self._skeleton_bytes:  # the tables' headers
            return 3, 0
        return 0, 0  # new rows and new nodes
