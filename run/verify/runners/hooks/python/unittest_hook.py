"""Listens to unittest's TestResult, from which the results of Django and most other runners inherit."""
from __future__ import annotations

import os
import sys

report, FORGIVE = load("report")["report"], load("report")["FORGIVE"]
# Two projects in one workspace may have modules of the same name.
FOLDER = os.path.realpath(".") + "/"
OUTCOMES = {"startTest": "started", "addSuccess": "passed", "addFailure": "failed", "addError": "failed", "addSkip": "skipped",
            "addExpectedFailure": "skipped", "addUnexpectedSuccess": "failed"}


def named(test: object) -> tuple[str, str, str]:
    kind, whole = type(test).__name__, getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test
    if kind in ("_FailedTest", "ModuleSkipped"):
        return test._testMethodName, "", ""
    if kind == "_ErrorHolder":  # It reads like "setUpClass (module.Class)".
        return test.id().partition("(")[2].rstrip(")"), "", ""
    suite, _, name = whole.id().rpartition(".")
    if suite.partition(".")[0] == "__main__":
        suite = os.path.splitext(os.path.basename(sys.argv[0]))[0] + suite[len("__main__"):]
    if whole is not test:
        return suite, name, " " + test._subDescription()
    return suite, name, " (doc)" if type(test).__module__ == "doctest" else ""


def note(result: object, outcome: str, test: object) -> None:
    if report.claim(result):
        try:
            name = named(test)
        except Exception:  # A test's own id or a parameter's repr has failed, which by hand nobody would call.
            name = (type(test).__module__, type(test).__name__, "")
        name = (FOLDER + name[0], *name[1:])
        report.add(outcome, *name)
        if type(test).__name__ == "_SubTest" and outcome != "skipped":
            report.add(outcome, *name[:2])
        if FORGIVE:
            result.failfast = False


def wrap(owner: type, name: str, before: object) -> None:
    method = getattr(owner, name)

    def wrapped(self: object, *arguments: object, **keywords: object) -> object:
        if arguments or name == "stopTestRun":
            before(self, *arguments)
        return method(self, *arguments, **keywords)

    setattr(owner, name, wrapped)


def release(result: object) -> None:
    if report.runner is result:
        report.runner = None


def install(main: object) -> None:
    result = sys.modules["unittest.result"].TestResult
    for name, outcome in OUTCOMES.items():
        wrap(result, name, lambda self, test, *_, outcome=outcome: note(self, outcome, test))
    wrap(result, "addSubTest", lambda self, _, test, error=None: note(self, "failed" if error else "passed", test))
    wrap(result, "stopTestRun", release)
    run_tests = main.TestProgram.runTests

    def run_and_forgive(self: object) -> None:
        try:
            run_tests(self)
        except SystemExit as end:
            if end.code and report.runner is None and report.forgive():
                end.code = 0
            raise

    if FORGIVE:
        main.TestProgram.runTests = run_and_forgive
