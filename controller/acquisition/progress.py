"""Shows a run's progress on standard error."""

from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from controller.acquisition.goal import Goal
from controller.results.result import Result
from controller.results.wording import with_error


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would end the program, and with it the run."""
        self.quiet = True


class ProgressBar:
    """A bar on a terminal; elsewhere a line for each fifth of the run."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._console = _Console(stderr=True, highlight=False, markup=False)
        columns = (BarColumn(), TextColumn("{task.description}", markup=False))
        self._bar = Progress(*columns, console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=1)
        self._fifths = -1
        if self._console.is_terminal:
            with suppress(OSError):
                self._bar.start()

    def show(self, result: Result) -> None:
        done = result.instrument_seconds / self._goal.seconds
        text = f"{result.instrument_seconds:.2f} s"
        if result.concentration_mM is not None and result.std_error_mM:
            text += f"  {with_error(result.concentration_mM, result.std_error_mM)} mM"
            if self._goal.precision and "below_detection_limit" not in result.flags:
                done = max(done, (self._goal.precision * result.concentration_mM / result.std_error_mM) ** 2)
        with suppress(OSError):  # a full log, or a terminal that has gone, is no reason to lose a run
            if self._console.is_terminal:
                self._bar.update(self._task, completed=done, description=text, refresh=True)
            elif int(5 * done) > self._fifths:
                self._fifths = int(5 * done)
                self._console.print(f"measuring: {min(done, 1):4.0%}  {text}")

    def close(self) -> None:
        if self._console.is_terminal:
            with suppress(OSError):
                self._bar.stop()
