"""Python's os.path, for POSIX paths."""

sep = "/"

def isabs(path):
    return path.startswith("/")

def join(path, *parts):
    for part in parts:
        if isabs(part):
            path = part
        else:
            path += part if path == "" or path.endswith("/") else "/" + part
    return path

def split(path):
    at = path.rfind("/") + 1
    return path[:at].rstrip("/") or path[:at], path[at:]

def dirname(path):
    return split(path)[0]

def basename(path):
    return split(path)[1]

def splitext(path):
    if "." not in basename(path).lstrip("."):
        return path, ""
    at = path.rfind(".")
    return path[:at], path[at:]

def splitdrive(path):
    return "", path

def _names(path):
    return [name for name in path.split("/") if name not in ("", ".")]

def normpath(path):
    slashes = len(path) - len(path.lstrip("/"))
    root, names = "/" * (slashes if slashes < 3 else 1), []
    for name in _names(path):
        if name == ".." and names and names[-1] != "..":
            names.pop()
        elif name != ".." or not root:
            names.append(name)
    return root + "/".join(names) or "."

def abspath(path):
    return normpath(path if isabs(path) else join(os.getcwd(), path))

def realpath(path):
    return _host("realpath", path = path)

def _shared(lists):
    count = 0
    for names in zip(*lists):
        if len(set(names)) > 1:
            break
        count += 1
    return count

def relpath(path, start = "."):
    target, origin = _names(abspath(path)), _names(abspath(start))
    count = _shared([target, origin])
    return "/".join([".."] * (len(origin) - count) + target[count:]) or "."

def commonpath(paths):
    if len(set([isabs(path) for path in paths])) != 1:
        fail("commonpath needs paths that are all absolute or all relative")
    lists = [_names(path) for path in paths]
    return ("/" if isabs(paths[0]) else "") + "/".join(lists[0][:_shared(lists)])

def _kind(path, op = "stat"):
    found = path and _host(op, path = path)
    return found["mode"] >> 12 if found else None

def exists(path):
    return _kind(path) != None

def lexists(path):
    return _kind(path, "lstat") != None

def isdir(path):
    return _kind(path) == 0o4

def isfile(path):
    return _kind(path) == 0o10

def islink(path):
    return _kind(path, "lstat") == 0o12

def ismount(path):
    # Most mount points are outside the workspace, where only a command may look.
    script = '[ ! -L "$0" ] && cd -P "$0" && pwd && df -P .'
    lines = subprocess.run(["sh", "-c", script, abspath(path)], capture_output = True, text = True).stdout.splitlines()
    return len(lines) > 2 and lines[-1].endswith(" " + lines[0])

def samefile(first, second):
    return realpath(first) == realpath(second)

def getsize(path):
    return os.stat(path).st_size

def getmtime(path):
    return os.stat(path).st_mtime

getatime, getctime = getmtime, getmtime

def expanduser(path):
    return os.getenv("HOME", "~").rstrip("/") + path[1:] if path == "~" or path.startswith("~/") else path

def expandvars(path):
    return re.sub(r"\$(\w+)|\$\{([^}]*)\}", lambda found: os.getenv(found.group(1) or found.group(2), found.group()), path)
