"""The only overrides of Nipype's private methods. Its public API gives neither guarantee.

A plugin's one public hook, ``status_callback``, is called only once a job has returned a result.
For a worker that the system killed, MultiProc therefore polls for ever; and for a job that left no
result, every plugin's crash report raises, which abandons the jobs that are still running.
"""

from concurrent.futures import Future
from typing import Any

from nipype.pipeline import engine as pe
from nipype.pipeline import plugins

from bids_hopf.basics.progress import LOGGER


class LogsCrashes:
    def _report_crash(self, node: pe.Node, result: dict[str, Any] | None = None) -> str:
        details = "".join((result or {}).get("traceback") or "")
        LOGGER.debug(f"{node.fullname} crashed: {details}")
        return details


class NoticesKills(plugins.MultiProcPlugin):
    killed = False

    def _async_callback(self, future: Future[Any]) -> None:
        if future.cancelled() or future.exception():
            self.killed = True
        else:
            super()._async_callback(future)

    def _get_result(self, taskid: int) -> Any:
        if self._task_obj[taskid].done():
            self._task_obj[taskid].result()  # raises if the worker died
        return super()._get_result(taskid)


def surviving_plugin(name: str, arguments: dict[str, Any]) -> Any:
    """Nipype's plugin of this name, able to outlive a job that died."""
    base = NoticesKills if name == "MultiProc" else getattr(plugins, f"{name}Plugin")
    return type(f"{name}Plugin", (LogsCrashes, base), {})(plugin_args=arguments)
