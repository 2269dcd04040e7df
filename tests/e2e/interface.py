"""Holds replies against the Varlink definitions that the daemon serves."""

import pathlib
import re

PLAIN_TYPES = {"int": (int,), "float": (int, float), "string": (str,), "bool": (bool,)}


class Tokens:
    def __init__(self, text):
        self.rest = re.findall(r"\[string\]|\[\]|->|[\w.]+|\S", re.sub(r"#.*", "", text))[::-1]

    def take(self):
        return self.rest.pop()

    def skip(self, token):
        return self.rest[-1] == token and self.take()


def read_type(tokens):
    """A name, a (modifier, type) pair, a dict of fields, or a set of an enum's values."""
    token = tokens.take()
    if token in ("?", "[]", "[string]"):
        return token, read_type(tokens)
    if token != "(":
        return token
    members = {}
    while not tokens.skip(")"):
        name = tokens.take()
        members[name] = read_type(tokens) if tokens.skip(":") else None
        tokens.skip(",")
    return set(members) if None in members.values() else members


def read_definitions(paths):
    """The named types, and what each method and error answers with."""
    types = {}
    for path in paths:
        tokens = Tokens(path.read_text())
        _, interface = tokens.take(), tokens.take()
        while tokens.rest:
            keyword, name, declared = tokens.take(), tokens.take(), read_type(tokens)
            if keyword == "method":
                tokens.take()
                declared = read_type(tokens)
            types[name if keyword == "type" else f"{interface}.{name}"] = declared
    return types


TYPES = read_definitions((pathlib.Path(__file__).resolve().parents[2] / "daemon/proto").glob("*.varlink"))


def check(value, declared, where):
    if isinstance(declared, tuple):
        modifier, inner = declared
        if modifier == "?":
            return value is None or check(value, inner, where)
        assert isinstance(value, list if modifier == "[]" else dict), f"{where} is no {modifier}: {value!r:.200}"
        for element in value if modifier == "[]" else value.values():
            check(element, inner, where + modifier)
    elif isinstance(declared, set):
        assert value in declared, f"{where} has the undeclared value {value!r:.200}"
    elif isinstance(declared, dict):
        assert value.keys() <= declared.keys(), f"{where} has undeclared fields: {value.keys() - declared.keys()}"
        for name, inner in declared.items():
            check(value.get(name), inner, f"{where}.{name}")
    elif declared in PLAIN_TYPES:
        assert type(value) in PLAIN_TYPES[declared], f"{where} is no {declared}: {value!r:.200}"
    elif declared != "object":
        check(value, TYPES[declared], where)
    return True


def check_reply(method, reply):
    name = reply.get("error", method)
    check(reply["parameters"], TYPES[name], name)
