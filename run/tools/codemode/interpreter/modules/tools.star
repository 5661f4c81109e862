"""errand's other tools. tools.NAME(**arguments) returns a tool's text, and fails if the tool does."""

def list(query = ""):
    return _host("list_tools", query = query)

def describe(name):
    return _host("describe_tool", name = name)

def call(name, arguments = None):
    return struct(**_host("call_tool", name = name, arguments = arguments or {}))

def _getattr(name):
    def run(*arguments, **more):
        result = call(name, dict(*arguments, **more))
        return result.text if result.ok else fail("%s: %s" % (name, result.text))

    return run
