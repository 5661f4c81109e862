"""Python's glob."""

def escape(pathname):
    return re.sub(r"([*?[])", r"[\1]", pathname)

def _translate(found):
    token = found.group()
    if token in ("*", "?"):
        return ".*" if token == "*" else "."
    if len(token) < 3 or token[0] != "[":
        return re.escape(token)
    members = token[1:-1].replace("\\", "\\\\").replace("^", "\\^")
    return "[^" + members[1:] + "]" if members[0] == "!" else "[" + members + "]"

def fnmatch(name, pattern):
    """Reports whether one name matches, as Python's fnmatch.fnmatchcase does."""
    return _compile(pattern).fullmatch(name) != None

def _compile(pattern):
    return re.compile(re.sub(r"\[(?>!?\]?)[^]]*\]|.", _translate, pattern, flags = re.S), re.S)

def glob(pathname, root_dir = None, recursive = False, include_hidden = False):
    def real(path):
        return _path.join(root_dir or ".", path)

    def entries(folder, hidden):
        found = os.scandir(real(folder)) if _path.isdir(real(folder)) else []
        return [entry for entry in found if hidden or include_hidden or not entry.name.startswith(".")]

    def descend(folder, last):
        found = []
        for entry in entries(folder, False):
            path, is_folder = _path.join(folder, entry.name), entry.is_dir(follow_symlinks = False)
            if last or is_folder:
                found.append(path)
            if is_folder:
                found.extend(descend(path, last))
        return found

    paths, parts = ["/" if _path.isabs(pathname) else ""], pathname.lstrip("/").split("/")
    for i, part in enumerate(parts):
        last, matches = i == len(parts) - 1, []
        if part == "**" and recursive:
            for path in paths:
                matches.extend([_path.join(path, "")] + descend(path, last))
        elif re.search(r"[*?[]", part):
            pattern = _compile(part)
            for path in paths:
                matches.extend([
                    _path.join(path, entry.name)
                    for entry in entries(path, part.startswith("."))
                    if pattern.fullmatch(entry.name) and (last or catch(entry.is_dir)[0])
                ])
        else:
            matches = [_path.join(path, part) for path in paths]
        paths = matches
    if parts[-1] == "**" or not re.search(r"[*?[]", parts[-1]):
        paths = [path for path in paths if path and _path.lexists(real(path))]
    return paths

iglob = glob
