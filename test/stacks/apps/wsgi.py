import work


def app(environ, start_response):
    if environ["PATH_INFO"] != "/":
        work.do("http://127.0.0.1:3000" + environ["PATH_INFO"].removesuffix("/do"))
    start_response("200 OK", [])
    return [b"done"]
