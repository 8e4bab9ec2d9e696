"""The kinds of file that commands write: what each may be called, and how an earlier one is recognised."""

from typing import NamedTuple


class Kind(NamedTuple):
    """`start` is a regular expression for an earlier file's bytes. A kind without one replaces nothing."""

    name: str
    suffixes: tuple[str, ...]
    start: bytes | None = None


def csv_table(name: str, header: bytes | None = None) -> Kind:
    """A CSV file, known by its header."""
    return Kind(name, (".csv",), header and rb"(\xef\xbb\xbf)?" + header + rb"\r?\n")


RUN = Kind("a run file", (".h5", ".hdf5"))
FIGURE = Kind("a plot", (".png", ".svg", ".pdf"), rb"(\x89PNG|<\?xml|%PDF).*?Matplotlib")
CACHE = Kind("a cache", (".json", ".npz"), b"")

# Each of these promises a format. Any other ending, such as .txt or none, promises nothing and is the user's to choose.
FORMAT_SUFFIXES = frozenset(
    {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".toml", ".yaml", ".yml", ".xml"}
    | {".h5", ".hdf5", ".npy", ".npz", ".mat", ".onnx", ".pt", ".dx", ".jdx", ".jcamp", ".seq", ".uf2", ".wav"}
    | {".png", ".svg", ".pdf", ".jpg", ".jpeg", ".tif", ".tiff", ".html", ".htm", ".docx", ".zip", ".gz"}
)
