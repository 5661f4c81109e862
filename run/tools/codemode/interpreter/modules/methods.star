"""What Python's built-in types and functions have, and Starlark's lack. A method is named TYPE_METHOD."""

def builtin_print(*values, sep = " ", end = "\n", file = None, flush = False):
    text = sep.join(["%s" % (value,) for value in values]) + end
    (file.write if file else _write)(text)

def builtin_sum(values, start = 0):
    for value in values:
        start = start + value
    return start

def builtin_round(number, ndigits = None):
    if ndigits == None:
        return number if type(number) == "int" else int("%.0f" % number)
    if ndigits < 0:
        unit = int("1" + "0" * -ndigits)
        rounded = builtin_round(number / unit) * unit
        return rounded if type(number) == "int" else float(rounded)
    return number if type(number) == "int" else float(("%." + str(ndigits) + "f") % number)

def builtin_view_file(path, mime_type = ""):
    # The content decides the type, since a wrong one would make the provider refuse every later request.
    _host("view", path = path)

string_encode = _encode
bytes_decode = _decode

def _missing(text, width):
    return max(0, width - len(list(text.codepoints())))

def string_ljust(text, width, fill = " "):
    return text + fill * _missing(text, width)

def string_rjust(text, width, fill = " "):
    return fill * _missing(text, width) + text

def string_center(text, width, fill = " "):
    missing = _missing(text, width)
    left = missing // 2 + (missing & width & 1)
    return fill * left + text + fill * (missing - left)

def string_zfill(text, width):
    sign = text[:1] if text[:1] in ("+", "-") else ""
    return sign + "0" * _missing(text, width) + text[len(sign):]

def bytes_hex(data):
    return "".join(["%02x" % byte for byte in data.elems()])

def bytes_count(data, part):
    return _decode(data, "latin-1").count(_decode(part, "latin-1"))

def bytes_startswith(data, prefix):
    return data[:len(prefix)] == prefix

def bytes_endswith(data, suffix):
    return data[max(0, len(data) - len(suffix)):] == suffix

def _refill(items, values):
    items.clear()
    items.extend(values)

def list_sort(items, key = None, reverse = False):
    _refill(items, sorted(items, key = key or (lambda item: item), reverse = reverse))

def list_reverse(items):
    _refill(items, items[::-1])

def list_count(items, value):
    return len([item for item in items if item == value])

list_copy = list
dict_copy = dict
