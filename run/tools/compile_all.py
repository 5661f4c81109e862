"""Reads a JSON list of sources, and prints the first error of each, or null."""
import json
import sys
import warnings


def error_in(source: str) -> "dict[str, object] | None":
    try:
        compile(source, "source", "exec", dont_inherit=True)
    except SyntaxError as error:
        return {"Line": error.lineno or 1, "Message": error.msg}
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


warnings.simplefilter("ignore")
json.dump([error_in(source) for source in json.load(sys.stdin)], sys.stdout)
