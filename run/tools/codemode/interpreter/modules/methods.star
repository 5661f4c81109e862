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

def builtin_isinstance(value, kinds):
    names = _type_names(kinds if type(kinds) == "tuple" else (kinds,))
    parent = {"bool": "int", "named tuple": "tuple"}.get(type(value))
    if not all([type(name) == "string" for name in names]):
        fail("isinstance: the second argument must be a type or a tuple of types")
    return type(value) in names or parent in names

def builtin_map(function, *iterables):
    return [function(*items) for items in zip(*[list(iterable) for iterable in iterables])]

def builtin_filter(function, values):
    return [value for value in values if (function(value) if function else value)]

def builtin_pow(base, exp, mod = None):
    if type(base) != "int" or type(exp) != "int" or exp < 0:
        if mod != None or (base == 0 and exp < 0) or (base < 0 and exp != int(exp)):
            fail("pow: these arguments have no result here")
        return math.pow(base, exp)
    result = 1
    for bit in builtin_bin(exp)[2:].elems():
        result = result * result * (base if bit == "1" else 1)
        if mod != None:
            result %= mod
    return result

def builtin_divmod(a, b):
    return a // b, a % b

def _in_base(number, prefix, format):
    if type(number) != "int":
        fail("got %s, want int" % type(number))
    return ("-" if number < 0 else "") + prefix + format % abs(number)

def builtin_hex(number):
    return _in_base(number, "0x", "%x")

def builtin_oct(number):
    return _in_base(number, "0o", "%o")

def builtin_bin(number):
    return _in_base(number, "0b", "%b")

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

def _refill(items, values):
    items.clear()
    items.extend(values)

def list_set_slice(items, bounds, values):
    before = items[:bounds[0] or 0]
    _refill(items, before + list(values) + items[len(before) + len(items[bounds[0]:bounds[1]]):])

def list_sort(items, key = None, reverse = False):
    _refill(items, sorted(items, key = key or (lambda item: item), reverse = reverse))

def list_reverse(items):
    _refill(items, items[::-1])

def list_count(items, value):
    return len([item for item in items if item == value])

list_copy = list
dict_copy = dict
