"""tox and nox give their commands variables of their own choosing. This adds those by which the runners report."""
from __future__ import annotations

import os
import subprocess


def install(_: object) -> None:
    start = subprocess.Popen.__init__

    def start_with_variables(self: subprocess.Popen, *arguments: object, **keywords: object) -> None:
        if keywords.get("env") is not None and "ERRAND_TEST_REPORTS" in os.environ:
            env = keywords["env"] = dict(keywords["env"])
            env.update((name, value) for name, value in os.environ.items() if name.startswith("ERRAND_TEST_"))
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [HERE, env.get("PYTHONPATH")]))
        start(self, *arguments, **keywords)

    subprocess.Popen.__init__ = start_with_variables
