"""Python's shutil."""

def _into(src, dst):
    return _path.join(dst, _path.basename(src.rstrip("/"))) if _path.isdir(dst) else dst

def copyfile(src, dst):
    if _path.exists(dst) and _path.samefile(src, dst):
        fail("%r and %r are the same file" % (src, dst))
    _host("copy", path = src, to = dst)
    return dst

def copymode(src, dst):
    os.chmod(dst, os.stat(src).st_mode & 0o777)

def copystat(src, dst):
    copymode(src, dst)
    os.utime(dst, (_path.getmtime(src),) * 2)

def copy(src, dst):
    dst = copyfile(src, _into(src, dst))
    copymode(src, dst)
    return dst

def copy2(src, dst):
    dst = copyfile(src, _into(src, dst))
    copystat(src, dst)
    return dst

def ignore_patterns(*patterns):
    return lambda _, names: set([name for name in names for pattern in patterns if glob.fnmatch(name, pattern)])

def copytree(src, dst, symlinks = False, ignore = None, copy_function = copy2, dirs_exist_ok = False):
    entries = os.scandir(src)
    ignored = ignore(src, [entry.name for entry in entries]) if ignore else []
    os.makedirs(dst, exist_ok = dirs_exist_ok)
    for entry in entries:
        target = _path.join(dst, entry.name)
        if entry.name in ignored:
            continue
        elif symlinks and entry.is_symlink():
            os.symlink(os.readlink(entry.path), target)
        elif entry.is_dir():
            copytree(entry.path, target, symlinks, ignore, copy_function, dirs_exist_ok)
        else:
            copy_function(entry.path, target)
    return dst

def rmtree(path, ignore_errors = False):
    error = catch(_host, "rmtree", path = path)[1]
    if error and not ignore_errors:
        fail(error)

def move(src, dst):
    dst = _into(src, dst)
    error = catch(os.rename, src, dst)[1]
    if error and "cross-device" not in error:
        fail(error)
    if error and _path.islink(src):
        os.symlink(os.readlink(src), dst)
        os.remove(src)
    elif error and _path.isdir(src):
        copytree(src, dst, symlinks = True)
        rmtree(src)
    elif error:
        copy2(src, dst)
        os.remove(src)
    return dst

def which(cmd):
    # The folders on the PATH are outside the workspace, where only a command may look.
    return subprocess.run(["which", cmd], capture_output = True, text = True).stdout.strip() or None

def disk_usage(path):
    table = subprocess.run(["df", "-Pk", _path.abspath(path)], capture_output = True, text = True, check = True).stdout
    total, used, free = [int(blocks) * 1024 for blocks in re.search(r" (\d+) +(\d+) +(\d+) +(?:\d+%|-) ", table).groups()]
    return _named(total = total, used = used, free = free)

def get_terminal_size(fallback = (80, 24)):
    return _named(columns = int(os.getenv("COLUMNS") or fallback[0]), lines = int(os.getenv("LINES") or fallback[1]))
