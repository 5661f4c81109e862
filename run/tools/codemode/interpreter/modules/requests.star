"""The common part of Python's requests. Each address, redirects included, passes errand's gate."""

_json = json

def _pairs(values):
    pairs = values.items() if type(values) == "dict" else values or []
    return [(key, str(each)) for key, value in pairs for each in (value if type(value) in ("list", "tuple") else [value]) if each != None]

def _quote(text):
    escape = lambda found: "".join(["%%%02X" % byte for byte in bytes(found.group()).elems()])
    return re.sub(r"[^A-Za-z0-9_.~ -]", escape, text).replace(" ", "+")

def _form(values):
    return values if type(values) == "string" else "&".join([_quote(key) + "=" + _quote(value) for key, value in _pairs(values)])

def _response(reply, content):
    code, headers = reply["status"], reply["headers"]
    charset = re.search(r"charset=\"?([\w-]+)", headers.get("content-type", ""), re.I)
    encoding = charset.group(1) if charset else "utf-8"

    def raise_for_status():
        if code >= 400:
            fail("%d %s Error: %s for url: %s" % (code, "Client" if code < 500 else "Server", reply["reason"], reply["url"]))

    return struct(
        status_code = code,
        ok = code < 400,
        reason = reply["reason"],
        url = reply["url"],
        headers = _headers(headers),
        content = content,
        encoding = encoding,
        text = catch(_decode, content, encoding, "replace")[0] or _decode(content, errors = "replace"),
        history = [_response(earlier, b"") for earlier in reply["history"] or []],
        is_redirect = code in (301, 302, 303, 307, 308) and "location" in headers,
        json = lambda: _json.loads(content),
        raise_for_status = raise_for_status,
        close = lambda: None,
    )

def request(method, url, params = None, data = None, json = None, headers = None, cookies = None, auth = None, timeout = None, allow_redirects = True):
    sent = {}
    if params:
        url, mark, fragment = url.partition("#")
        url += ("&" if "?" in url else "?") + _form(params) + mark + fragment
    if data and type(data) in ("dict", "list"):
        data, sent["content-type"] = _form(data), "application/x-www-form-urlencoded"
    elif not data and json != None:
        data, sent["content-type"] = _json.dumps(json), "application/json"
    if cookies:
        sent["cookie"] = "; ".join([key + "=" + value for key, value in _pairs(cookies)])
    if auth:
        sent["authorization"] = "Basic " + base64.b64encode(auth[0] + ":" + auth[1]).decode()
    sent.update([(key.lower(), value) for key, value in _pairs(headers)])
    if type(timeout) == "tuple":
        timeout = sum([part or 0 for part in timeout])
    body = data.read() if type(data) == "file" else data or b""
    return _response(*_host("fetch", body, method = method.upper(), url = url, headers = sent, timeout = timeout, follow = allow_redirects))

def get(url, params = None, **options):
    return request("GET", url, params = params, **options)

def head(url, allow_redirects = False, **options):
    return request("HEAD", url, allow_redirects = allow_redirects, **options)

def options(url, **options):
    return request("OPTIONS", url, **options)

def post(url, data = None, json = None, **options):
    return request("POST", url, data = data, json = json, **options)

def put(url, data = None, **options):
    return request("PUT", url, data = data, **options)

def patch(url, data = None, **options):
    return request("PATCH", url, data = data, **options)

def delete(url, **options):
    return request("DELETE", url, **options)
