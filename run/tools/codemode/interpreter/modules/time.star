"""Python's time, in the C locale."""

sleep, time_ns, monotonic_ns, perf_counter_ns = _sleep, _now, _elapsed, _elapsed

_fields = ["tm_year", "tm_mon", "tm_mday", "tm_hour", "tm_min", "tm_sec", "tm_wday", "tm_yday", "tm_isdst"]
_months = "January February March April May June July August September October November December".split()
_days = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_shorthands = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "D": "%m/%d/%y", "R": "%H:%M", "x": "%m/%d/%y", "X": "%H:%M:%S", "c": "%a %b %e %H:%M:%S %Y"}

def time():
    return _now() / 1e9

def monotonic():
    return _elapsed() / 1e9

perf_counter = monotonic

def struct_time(values):
    return _named(**dict(zip(_fields, values)))

def _at(secs, local):
    return _split_time(math.floor(time() if secs == None else secs), local)

def gmtime(secs = None):
    return struct_time(_at(secs, False))

def localtime(secs = None):
    return struct_time(_at(secs, True))

def mktime(t):
    return float(_join_time(True, *t[:6]))

def _spelled_out(format):
    return re.sub("%(.)", lambda found: _shorthands.get(found[1], found[0]), format)

def strftime(format, t = None):
    t = t or localtime()
    year, month, day, hour, minute, second, weekday, yearday = t[:8]
    zone, offset = _at(mktime(t), True)[9:]
    values = {
        "Y": str(year), "y": "%02d" % (year % 100), "m": "%02d" % month, "d": "%02d" % day, "e": "%2d" % day, "j": "%03d" % yearday,
        "H": "%02d" % hour, "I": "%02d" % (hour % 12 or 12), "M": "%02d" % minute, "S": "%02d" % second, "p": "AM" if hour < 12 else "PM",
        "B": _months[month - 1], "b": _months[month - 1][:3], "A": _days[weekday], "a": _days[weekday][:3],
        "w": str((weekday + 1) % 7), "u": str(weekday + 1), "s": "%d" % mktime(t), "%": "%",
        "Z": zone, "z": "%s%02d%02d" % ("-" if offset < 0 else "+", abs(offset) // 3600, abs(offset) // 60 % 60),
    }
    return re.sub("%(.)", lambda found: values.get(found[1], found[0]), _spelled_out(format))

def asctime(t = None):
    return strftime("%c", t)

def ctime(secs = None):
    return asctime(localtime(secs))

def _parser(found):
    if not found[1]:
        return r"\s+" if found[0].isspace() else re.escape(found[0])
    if found[1] == "%":
        return "%"
    forms = {"Y": r"\d{4}", "ymdeHIMS": r"\d\d?", "j": r"\d{1,3}", "f": r"\d{1,6}", "BbAaZ": "[a-z]+", "p": "am|pm", "z": r"z|[+-]\d\d:?\d\d"}
    known = [form for letters, form in forms.items() if found[1] in letters]
    return "(?P<%s>%s)" % (found[1], known[0]) if known else fail("strptime: bad directive " + found[0])

def strptime(string, format = "%c"):
    found = re.fullmatch(re.sub(r"%(.)|\s+|.", _parser, _spelled_out(format)), string, re.I)
    mismatch = "time data %r does not match format %r" % (string, format)
    given = found.groupdict() if found else fail(mismatch)
    number = lambda letter, default: int(given[letter]) if letter in given else default
    year, month, hour = number("Y", 1900), number("m", 1), number("H", 0)
    if "y" in given:
        year = number("y", 0) + (2000 if number("y", 0) < 69 else 1900)
    if "B" in given or "b" in given:
        names = [name.lower() if "B" in given else name.lower()[:3] for name in _months]
        name = given.get("B", given.get("b")).lower()
        month = names.index(name) + 1 if name in names else fail(mismatch)
    if "I" in given:
        hour = number("I", 0) % 12 + (12 if given.get("p", "").lower() == "pm" else 0)
    fields = (year, month, number("j", number("d", number("e", 1))), hour, number("M", 0), number("S", 0))
    t = _split_time(_join_time(False, *fields), False)
    if t[:6] != fields and "j" not in given:
        fail(mismatch)
    return struct_time(t[:8] + (-1,))
