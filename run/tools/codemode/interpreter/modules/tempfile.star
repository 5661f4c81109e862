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

def TemporaryDirectory(suffix = None, prefix = None, dir = None):
    path = mkdtemp(suffix, prefix, dir)
    return struct(name = path, cleanup = lambda: shutil.rmtree(path))
