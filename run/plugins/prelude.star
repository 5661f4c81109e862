"""What every plugin starts with: the function that adds a tool, and the ends that errand calls."""

_errand_tools = {}

def tool(name, description, run, parameters = {"type": "object"}, timeout = 300):
    if name in _errand_tools:
        fail("two tools are named " + name)
    if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.A):
        fail("a tool's name has at most 64 letters, digits, dashes and underscores, unlike %r" % name)
    _errand_tools[name] = (run, {"name": name, "description": description, "schema": parameters, "timeout": timeout})

def _errand_list_tools():
    return [definition for _, definition in _errand_tools.values()]

def _errand_run_tool(name, arguments):
    result = _errand_tools[name][0](arguments)
    return "" if result == None else result if type(result) == "string" else json.dumps(result, ensure_ascii = False)

def _errand_rewrite(request):
    result = before_request(request)
    return request if result == None else result

def _errand_observe(response):
    after_response(response)
