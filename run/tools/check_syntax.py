import ast
import sys


def check(path: str) -> None:
    with open(path, "rb") as source:
        try:
            ast.parse(source.read())
        except SyntaxError as error:
            sys.exit(f"{path}:{error.lineno}: error: {error.msg}")


check(sys.argv[1])
