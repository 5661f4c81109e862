import sys


def check(path: str) -> None:
    with open(path, "rb") as source:
        try:
            compile(source.read(), path, "exec", dont_inherit=True)
        except SyntaxError as error:
            sys.exit(f"{path}:{error.lineno}: error: {error.msg}")


check(sys.argv[1])
