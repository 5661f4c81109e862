"""Python's tempfile, in the folder that errand removes when the session ends."""

def gettempdir():
    return _host("tempdir")

def gettempprefix():
    return "tmp"

def mktemp(suffix = None, prefix = None, dir = None):
    name = (gettempprefix() if prefix == None else prefix) + _host("random") + (suffix or "")
    return _path.abspath(_path.join(dir or gettempdir(), name))

def mkdtemp(suffix = None, prefix = None, dir = None):
    path = mktemp(suffix, prefix, dir)
    os.mkdir(path, 0o700)
    return path

def mkstemp(suffix = None, prefix = None, dir = None, text = False):
    path = mktemp(suffix, prefix, dir)
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), path

def NamedTemporaryFile(mode = "wb", encoding = None, newline = None, suffix = None, prefix = None, dir = None, delete = True):
    """Returns a file to write. It outlives its close, whatever delete says."""
    return _open(mktemp(suffix, prefix, dir), mode.replace("+", ""), encoding = encoding, newline = newline)

def TemporaryFile(mode = "w+b", encoding = None, newline = None, suffix = None, prefix = None, dir = None):
    """Returns a file to write at its end, and to read after a seek."""
    writer, readers = NamedTemporaryFile(mode, encoding, newline, suffix, prefix, dir), []

    def reader():
        if not readers:
            readers.append(_open(writer.name, "rb" if "b" in mode else "r", encoding = encoding, newline = newline))
            readers[0].seek(0, os.SEEK_END)
        return readers[0]

    def write(data):
        if readers and readers.pop().read(1):
            fail("a TemporaryFile can be written only at its end")
        return writer.write(data)

    def reading(name):
        return lambda *args: getattr(reader(), name)(*args)

    methods = {name: reading(name) for name in ["read", "readline", "readlines", "seek", "tell"]}
    return struct(name = writer.name, write = write, flush = writer.flush, close = writer.close, **methods)

def TemporaryDirectory(suffix = None, prefix = None, dir = None):
    path = mkdtemp(suffix, prefix, dir)
    return struct(name = path, cleanup = lambda: shutil.rmtree(path))
