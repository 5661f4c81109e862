"""The report of one Python process. Tests replace functions such as open, so it keeps its own."""
from __future__ import annotations

import os
from json.encoder import encode_basestring_ascii as quoted
from os import getpid, write

FORGIVE = bool(os.environ.get("ERRAND_TEST_FORGIVE"))


class Report:
    def __init__(self) -> None:
        self.descriptor: int | None = None
        self.process = getpid()
        # The runner that is at work. What its tests run in their turn is not reported.
        self.runner: object = None
        self.failures = 0

    def claim(self, runner: object) -> bool:
        if self.runner is not None:
            return self.runner is runner
        if self.descriptor is None:
            folder = os.environ.pop("ERRAND_TEST_REPORTS", None)
            if not folder or not os.path.isdir(folder):
                return False
            self.descriptor = os.open(os.path.join(folder, "hook-python-" + os.urandom(8).hex()), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            paths = [path for path in os.environ.pop("PYTHONPATH", HERE).split(os.pathsep) if path != HERE]
            if paths:
                os.environ["PYTHONPATH"] = os.pathsep.join(paths)
        self.runner = runner
        return True

    def line(self, text: str) -> None:
        if getpid() == self.process:
            try:
                write(self.descriptor, text.encode() + b"\n")
            except OSError:
                pass  # A test has closed every file, and the tests after it count as not run.

    def add(self, outcome: str, suite: str, name: str = "", case: str = "") -> None:
        self.failures += outcome == "failed"
        self.line('{"outcome":"%s","suite":%s,"name":%s,"case":%s}' % (outcome, quoted(suite), quoted(name), quoted(case[:10000])))

    def forgive(self) -> bool:
        if FORGIVE and self.failures:
            self.line("errand: forgiven")
        return FORGIVE and self.failures > 0


report = Report()
