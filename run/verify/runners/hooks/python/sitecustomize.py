"""Python imports this as it starts. It waits for a test runner to be imported, and then has that runner report to errand."""
from __future__ import annotations

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
HOOKS = {"unittest.main": "unittest_hook", "_pytest.config": "pytest_hook", "tox": "tox_hook", "nox": "tox_hook"}
_loaded: dict[str, dict] = {}


def load(name: str) -> dict:
    """Runs a file of this folder without making it a module that the project could see."""
    if name not in _loaded:
        path = os.path.join(HERE, name + ".py")
        _loaded[name] = {"__name__": "errand." + name, "HERE": HERE, "load": load}
        with open(path, "rb") as source:
            exec(compile(source.read(), path, "exec"), _loaded[name])
    return _loaded[name]


class Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in HOOKS:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        hook = HOOKS.pop(name)  # Another finder may ask all the others in its turn.
        try:
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        finally:
            HOOKS[name] = hook
        if spec and type(spec.loader).__name__ == "SourceFileLoader":
            execute = spec.loader.exec_module

            def execute_and_hook(module: object) -> None:
                execute(module)
                load(hook)["install"](module)

            spec.loader.exec_module = execute_and_hook
        return spec


sys.path[:] = [entry for entry in sys.path if entry != HERE]
sys.path_importer_cache.pop(HERE, None)
if os.environ.get("ERRAND_TEST_REPORTS"):
    sys.meta_path.insert(0, Finder())

# The project or the system may have a module of this name, which this one has hidden.
_own = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError as error:
    if error.name != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _own)
