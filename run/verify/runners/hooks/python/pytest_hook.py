"""Adds a plugin to pytest. PYTEST_ADDOPTS would not do: pytest fails if a script has taken the plugin off the path."""
from __future__ import annotations

report, FORGIVE = load("report")["report"], load("report")["FORGIVE"]


def named(node: str, root: str) -> tuple[str, str, str]:
    file, _, rest = node.partition("::")
    file = root + file
    name, bracket, parameters = rest.partition("[")
    return (file, name, bracket + parameters) if name else (file, "(file)", "")


class Plugin:
    def __init__(self, to: object) -> None:
        self.to, self.root = to, ""

    def pytest_configure(self, config: object) -> None:
        self.root = str(config.rootdir) + "/"
        if FORGIVE:
            config.option.maxfail, config.option.continue_on_collection_errors = 0, True

    def pytest_collectreport(self, report: object) -> None:
        if not report.passed:
            self.to.add(report.outcome, named(report.nodeid or "pytest", self.root)[0])

    def pytest_runtest_logreport(self, report: object) -> None:
        suite, name, case = named(report.nodeid, self.root)
        if hasattr(report, "context") and hasattr(report.context, "kwargs"):  # It is a subtest.
            case += " [%s %s]" % (report.context.msg or "", dict(report.context.kwargs))
        elif getattr(report, "location", None) and report.location[2].startswith("[doctest]"):
            case = " (doc)"
        if report.outcome != "passed" or report.when == "call":
            self.to.add(report.outcome, suite, name, case)
        elif report.when == "setup":
            self.to.add("started", suite, name, case)

    def pytest_sessionfinish(self, session: object) -> None:
        # A plugin, such as the one for coverage, fails the run by adding to the count.
        if session.exitstatus == 1 and session.testsfailed <= self.to.failures and self.to.forgive():
            session.exitstatus = 0

    def pytest_unconfigure(self) -> None:
        self.to.runner = None


def install(module: object) -> None:
    get_config = module.get_config

    def get_config_with_plugin(*arguments: object, **keywords: object) -> object:
        config = get_config(*arguments, **keywords)
        if report.claim(config):
            config.pluginmanager.register(Plugin(report), "errand")
        return config

    module.get_config = get_config_with_plugin
