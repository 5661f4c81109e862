"""Python's re. Positions count bytes, as Starlark's indexes do."""

I, L, M, S, U, X, A = 2, 4, 8, 16, 32, 64, 256
IGNORECASE, LOCALE, MULTILINE, DOTALL, UNICODE, VERBOSE, ASCII = I, L, M, S, U, X, A

_cache = {}
_escapes = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v", "a": "\a", "b": "\b", "\\": "\\"}

def _number(engine, group):
    number = engine.names.get(group, group)
    return number if type(number) == "int" and number >= 0 and number <= engine.groups else fail("no such group: %r" % group)

def _text(string, spans, number, default = None):
    return string[spans[2 * number]:spans[2 * number + 1]] if spans[2 * number] >= 0 else default

def _template(engine, template):
    """Returns a replacement as a list of texts and numbers of groups."""
    parts = []
    for i, piece in enumerate(split(r"\\(g<[^>]*>|[1-9][0-9]?|.)", template, flags = S) if "\\" in template else [template]):
        if i % 2 == 0:
            parts.append(piece)
        elif piece.startswith("g<") or piece.isdigit():
            group = piece if piece.isdigit() else piece[2:-1]
            parts.append(_number(engine, int(group) if group.isdigit() else group))
        elif piece.isalpha() and piece not in _escapes:
            fail("bad escape \\" + piece)
        else:
            parts.append(_escapes.get(piece, "\\" + piece))
    return parts

def _expand(parts, string, spans):
    return "".join([part if type(part) == "string" else _text(string, spans, part, "") for part in parts])

def _match(engine, string, spans):
    def group(*groups):
        texts = [_text(string, spans, _number(engine, each)) for each in groups or [0]]
        return texts[0] if len(texts) == 1 else tuple(texts)

    def span(group = 0):
        return spans[2 * _number(engine, group):][:2]

    return _match_object(
        group = group,
        groups = lambda default = None: tuple([_text(string, spans, number + 1, default) for number in range(engine.groups)]),
        groupdict = lambda default = None: {name: _text(string, spans, number, default) for name, number in engine.names.items()},
        span = span,
        start = lambda group = 0: span(group)[0],
        end = lambda group = 0: span(group)[1],
        expand = lambda template: _expand(_template(engine, template), string, spans),
        string = string,
    )

def _pattern(source, flags):
    engine = _regexp(source, flags)

    def first(before, after):
        def find(string, pos = 0, endpos = None):
            found = engine.find(string if endpos == None else string[:endpos], pos, 1, before, after)
            return _match(engine, string, found[0]) if found else None

        return find

    def finditer(string, pos = 0):
        return [_match(engine, string, spans) for spans in engine.find(string, pos, 0)]

    def findall(string, pos = 0):
        found = engine.find(string, pos, 0)
        if engine.groups < 2:
            return [_text(string, spans, engine.groups, "") for spans in found]
        return [tuple([_text(string, spans, number + 1, "") for number in range(engine.groups)]) for spans in found]

    def cut(string, limit, between):
        pieces, at, found = [], 0, engine.find(string, 0, limit)
        for spans in found:
            pieces.append(string[at:spans[0]])
            pieces.extend(between(spans))
            at = spans[1]
        return pieces + [string[at:]], len(found)

    def split(string, maxsplit = 0):
        return cut(string, maxsplit, lambda spans: [_text(string, spans, number + 1) for number in range(engine.groups)])[0]

    def subn(repl, string, count = 0):
        if type(repl) == "string":
            parts = _template(engine, repl)
            pieces, made = cut(string, count, lambda spans: [_expand(parts, string, spans)])
        else:
            pieces, made = cut(string, count, lambda spans: [repl(_match(engine, string, spans)) or ""])
        return "".join(pieces), made

    return struct(
        pattern = source,
        flags = flags,
        groups = engine.groups,
        groupindex = engine.names,
        search = first("", ""),
        match = first(r"\G", ""),
        fullmatch = first(r"\G", r"\z"),
        finditer = finditer,
        findall = findall,
        split = split,
        subn = subn,
        sub = lambda repl, string, count = 0: subn(repl, string, count)[0],
    )

def compile(pattern, flags = 0):
    if type(pattern) == "struct":
        return pattern
    if (pattern, flags) not in _cache:
        if len(_cache) >= 512:
            purge()
        _cache[pattern, flags] = _pattern(pattern, flags)
    return _cache[pattern, flags]

def purge():
    _cache.clear()

def search(pattern, string, flags = 0):
    return compile(pattern, flags).search(string)

def match(pattern, string, flags = 0):
    return compile(pattern, flags).match(string)

def fullmatch(pattern, string, flags = 0):
    return compile(pattern, flags).fullmatch(string)

def finditer(pattern, string, flags = 0):
    return compile(pattern, flags).finditer(string)

def findall(pattern, string, flags = 0):
    return compile(pattern, flags).findall(string)

def split(pattern, string, maxsplit = 0, flags = 0):
    return compile(pattern, flags).split(string, maxsplit)

def sub(pattern, repl, string, count = 0, flags = 0):
    return compile(pattern, flags).sub(repl, string, count)

def subn(pattern, repl, string, count = 0, flags = 0):
    return compile(pattern, flags).subn(repl, string, count)

def escape(pattern):
    return "".join(["\\" + char if char in "()[]{}?*+-|^$\\.&~# \t\n\r\v\f" else char for char in pattern.codepoints()])
