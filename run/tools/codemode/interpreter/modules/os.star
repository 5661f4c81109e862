"""Python's os, on the services of errand's gate."""

path = _path
name, sep, pathsep, linesep, curdir, pardir, extsep, devnull = "posix", "/", ":", "\n", ".", "..", ".", "/dev/null"
F_OK, X_OK, W_OK, R_OK = 0, 1, 2, 4
O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND = 0, 1, 2, 64, 128, 512, 1024
altsep = None
getpid, getppid, getuid, geteuid, getgid, getegid = _getpid, _getppid, _getuid, _geteuid, _getgid, _getegid
SEEK_SET, SEEK_CUR, SEEK_END = 0, 1, 2

environ = _callable_dict(_host("environ"))

def getenv(key, default = None):
    return environ.get(key, default)

def putenv(key, value):
    environ[key] = value

def unsetenv(key):
    environ.pop(key, None)

def get_exec_path():
    return getenv("PATH", "/bin:/usr/bin").split(pathsep)

def getcwd():
    return _host("chdir", path = ".")

def chdir(path):
    _host("chdir", path = path)

def system(command):
    return subprocess.run(command, shell = True).returncode << 8

def kill(pid, signal):
    subprocess.run("kill -%d %d" % (signal, pid), shell = True, capture_output = True, text = True, check = True)

def _stat(path, op):
    found = _host(op, path = path)
    if not found:
        fail(path + ": no such file or directory")
    seconds = found["mtime_ns"] / 1e9
    return struct(st_mode = found["mode"], st_size = found["size"], st_mtime_ns = found["mtime_ns"], st_mtime = seconds, st_atime = seconds, st_ctime = seconds)

def stat(path, follow_symlinks = True):
    return _stat(path, "stat" if follow_symlinks else "lstat")

def lstat(path):
    return _stat(path, "lstat")

def access(path, mode):
    found = _host("stat", path = path)
    return found != None and (found["mode"] >> 6) & mode == mode

def listdir(path = "."):
    return [name for name, _ in _host("list", path = path)]

def _entry(folder, name, kind):
    full, link = _path.join(folder, name), kind == "link"
    return struct(
        name = name,
        path = full,
        is_symlink = lambda: link,
        is_dir = lambda follow_symlinks = True: kind == "folder" or (link and follow_symlinks and _path.isdir(full)),
        is_file = lambda follow_symlinks = True: kind == "file" or (link and follow_symlinks and _path.isfile(full)),
        stat = lambda follow_symlinks = True: stat(full, follow_symlinks),
    )

def scandir(path = "."):
    return [_entry(path, name, kind) for name, kind in _host("list", path = path)]

def walk(top, topdown = True, onerror = None, followlinks = False):
    # Each step is taken when the loop asks for it, so that removing a name from its folders prunes the walk.
    pending = [(top, None)] if _path.isdir(top) else []

    def below(folder, folders, links):
        pending.extend([(_path.join(folder, name), None) for name in folders[::-1] if followlinks or name not in links])

    def step():
        while pending:
            folder, seen = pending.pop()
            if seen and not topdown:
                return folder, seen[0], seen[1]
            if seen:
                below(folder, seen[0], seen[2])
                continue
            entries, error = catch(scandir, folder)
            if error:
                if onerror:
                    onerror(error)
                continue
            folders, files, links = [], [], [entry.name for entry in entries if entry.is_symlink()]
            for entry in entries:
                (folders if catch(entry.is_dir)[0] else files).append(entry.name)
            pending.append((folder, (folders, files, links)))
            if topdown:
                return folder, folders, files
            below(folder, folders, links)
        return None

    return _generate(step)

def mkdir(path, mode = 0o777):
    _host("mkdir", path = path, permissions = mode)

def makedirs(name, mode = 0o777, exist_ok = False):
    if exist_ok and _path.isdir(name):
        return
    parent = _path.dirname(name.rstrip("/"))
    if parent and not _path.exists(parent):
        makedirs(parent, exist_ok = True)
    mkdir(name, mode)

def remove(path):
    _host("remove", path = path)

def rmdir(path):
    _host("rmdir", path = path)

def removedirs(name):
    rmdir(name)
    parent = _path.dirname(name.rstrip("/"))
    if parent and _path.abspath(parent) != getcwd() and not listdir(parent):
        removedirs(parent)

def rename(src, dst):
    _host("rename", path = src, to = dst)

unlink, replace = remove, rename

def renames(old, new):
    makedirs(_path.dirname(new) or ".", exist_ok = True)
    rename(old, new)
    parent = _path.dirname(old)
    if parent and not listdir(parent):
        removedirs(parent)

def link(src, dst):
    _host("link", path = src, to = dst)

def symlink(src, dst):
    _host("symlink", path = dst, to = src)

def readlink(path):
    found = _host("lstat", path = path)
    return found["target"] if found and found["target"] else fail(path + ": not a symbolic link")

def chmod(path, mode):
    _host("chmod", path = path, permissions = mode)

def utime(path, times = None):
    _host("utime", path = path, times = times or (time.time(), time.time()))

def truncate(path, length):
    _host("truncate", path = path, size = length)

# A descriptor is the place of a file in this list, after the three standard streams.
_files = [None, None, None]

def open(path, flags, mode = 0o777):
    size = stat(path).st_size if _path.exists(path) else None
    if size == None and not flags & O_CREAT:
        fail(path + ": no such file or directory")
    if not flags & (O_WRONLY | O_RDWR):
        how = "rb"
    elif flags & O_EXCL:
        how = "xb"
    elif flags & O_TRUNC or not size:
        how = "wb"
    else:
        how = "ab" if flags & O_APPEND else fail("os.open: to write to a file that has content, give O_TRUNC or O_APPEND")
    _files.append(_open(_path.abspath(path), how))
    if size == None and mode != 0o777:
        chmod(path, mode)
    return len(_files) - 1

def _file(fd):
    return _files[fd] if fd > 2 and fd < len(_files) else fail("bad file descriptor")

def read(fd, n):
    return _file(fd).read(n)

def write(fd, data):
    return _file(fd).write(data)

def ftruncate(fd, length):
    truncate(_file(fd).name, length)

def fsync(fd):
    _file(fd).flush()

def close(fd):
    _file(fd).close()

def fdopen(fd, mode = "r", **options):
    close(fd)
    return _open(_file(fd).name, mode.replace("w", "a"), **options)
