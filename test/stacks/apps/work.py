"""A piece of work is a URL of the test's ledger, which answers when the work is over."""
from urllib.request import urlopen


def do(piece):
    urlopen(piece + "/do", b"").close()


def job(piece):
    do(piece)
    urlopen(piece + "/done", b"").close()
