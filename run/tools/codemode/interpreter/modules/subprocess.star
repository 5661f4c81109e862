"""Python's subprocess. Commands run as the bash tool's do, in the same sandbox."""

PIPE, STDOUT, DEVNULL = -1, -2, -3

def CompletedProcess(args, returncode, stdout = None, stderr = None):
    def check_returncode():
        if returncode != 0:
            fail(("Command %r returned non-zero exit status %d.\n%s" % (args, returncode, stderr or "")).strip())

    return struct(args = args, returncode = returncode, stdout = stdout, stderr = stderr, check_returncode = check_returncode)

def run(args, stdin = None, input = None, stdout = None, stderr = None, capture_output = False, shell = False, cwd = None,
        timeout = None, check = False, text = False, encoding = None, errors = None, env = None, universal_newlines = False):
    if capture_output:
        stdout, stderr = PIPE, PIPE
    if hasattr(stdin, "read"):
        input = stdin.read()
    words = [args] if type(args) == "string" else list(args)
    code, out, err = _host(
        "run",
        _encode(input, encoding) if type(input) == "string" else input or b"",
        script = words[0] if shell else "",
        argv = [] if shell else words,
        path = cwd or ".",
        env = os.environ if env == None else env,
        timeout = timeout,
        merge = stderr == STDOUT or (stdout == None and stderr == None),
    )

    def deliver(data, target):
        if target == PIPE:
            as_text = text or universal_newlines or encoding or errors
            return _decode(data, encoding, errors).replace("\r\n", "\n").replace("\r", "\n") if as_text else data
        if hasattr(target, "write"):
            target.write(data)
        elif target == None:
            _write(_decode(data, errors = "replace"))
        return None

    process = CompletedProcess(args, code, deliver(out, stdout), deliver(err, stderr))
    if check:
        process.check_returncode()
    return process

def call(args, **options):
    return run(args, **options).returncode

def check_call(args, **options):
    return run(args, check = True, **options).returncode

def check_output(args, **options):
    return run(args, stdout = PIPE, check = True, **options).stdout

def getstatusoutput(cmd):
    process = run(cmd, shell = True, stdout = PIPE, stderr = STDOUT, text = True)
    return process.returncode, process.stdout.removesuffix("\n")

def getoutput(cmd):
    return getstatusoutput(cmd)[1]
