"""The checkpoints of an unfinished training, from which `--resume` goes on."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from firmware_bridge.errors import InputError
from firmware_bridge.settings import Stored, validate
from policies.training.recipes import Trained


class _Terms(Stored):
    format_version: Literal[1] = 1
    seed: int
    options: dict[str, Any]


class Workspace:
    """`out/checkpoints`. It remembers the seed, and refuses to go on under other `options`."""

    def __init__(self, out: Path, options: Mapping[str, Any], seed: int | None, resume: bool) -> None:
        self.folder = out / "checkpoints"
        path, given = self.folder / "training.json", json.loads(json.dumps(options))
        if not path.exists():
            if resume:
                raise InputError(f"{out}: holds no unfinished training; leave out --resume")
            if self.folder.is_dir() and any(self.folder.iterdir()):
                raise InputError(f"{self.folder}: holds other files; choose another --out")
            self.seed = secrets.randbits(32) if seed is None else seed
            save_whole(path, _Terms(seed=self.seed, options=given).model_dump_json().encode())
            return
        if not resume:
            raise InputError(f"{out}: holds an unfinished training; add --resume, or delete {self.folder}")
        try:
            values = json.loads(path.read_bytes())
        except (OSError, ValueError):
            raise InputError(f"{path}: damaged; delete {self.folder} and train again") from None
        terms = validate(_Terms, values, str(path))
        self.seed = terms.seed
        changed = [name for name, value in given.items() if terms.options.get(name) != value]
        if changed := changed + ["seed"] * (seed not in (None, terms.seed)):
            raise InputError(f"{out}: its training began with another {' and '.join(changed)}; repeat that command")

    def finished(self, name: str) -> Trained | None:
        model = self.folder / f"{name}.onnx"
        if not model.exists():
            return None
        return Trained(model.read_bytes(), [tuple(row) for row in json.loads(model.with_suffix(".json").read_text())])

    def keep(self, name: str, trained: Trained) -> None:
        save_whole(self.folder / f"{name}.json", json.dumps(trained.curve).encode())
        save_whole(self.folder / f"{name}.onnx", trained.model)

    def clear(self) -> None:
        shutil.rmtree(self.folder)


def save_whole(path: Path, content: bytes) -> None:
    """The file appears whole or not at all."""
    partial = path.with_suffix(f".{os.getpid()}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave the name on an empty file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); give --out a folder you can write to"
        ) from None
