"""Compares operators' names, inputs, parameters, defaults and choices with MXNet's."""

import ast
import ctypes
import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import mxnet as mx

# MXNet's way to write "no choice".
ABSENT_CHOICES = {"None"}
# The families that docs/operators.md lists as left out.
ABSENT = re.compile(r"_np|_sparse_|_contrib_|Custom$|(mp|multi|preloaded|amp)_")
# Declared here and not in MXNet's documentation, although its files carry it.
UNDOCUMENTED = {
    ("add_n", "num_args"),
    ("khatri_rao", "num_args"),
    ("BatchNorm_v1", "moving_mean"),
    ("BatchNorm_v1", "moving_var"),
    ("IdentityAttachKLSparseReg", "moving_avg"),
}
# MXNet lists another operator's parameters for these.
MISDOCUMENTED = {"_linspace"}
# MXNet lists an input of these after their parameters. Here inputs always come first.
LATE_INPUT = re.compile(r"_sample_|_random_pdf_|_random_.*_like$")


def describe(name: str) -> tuple[str, dict[str, str]]:
    """An operator's main name, and the type of each of its arguments, in order."""
    handle = ctypes.c_void_p()
    mx.base.check_call(mx.base._LIB.NNGetOpHandle(name.encode(), ctypes.byref(handle)))
    main, doc, count_param, returns = (ctypes.c_char_p() for _ in range(4))
    names, types, docs = (ctypes.POINTER(ctypes.c_char_p)() for _ in range(3))
    count = ctypes.c_uint()
    results = (main, doc, count, names, types, docs, count_param, returns)
    mx.base.check_call(
        mx.base._LIB.MXSymbolGetAtomicSymbolInfo(handle, *map(ctypes.byref, results))
    )
    arguments = {names[i].decode(): types[i].decode() for i in range(count.value)}
    return (main.value or b"").decode(), arguments


def same_default(ours: str, theirs: str) -> bool:
    theirs = theirs.strip("'")
    try:
        a, b = ast.literal_eval(ours), ast.literal_eval(theirs)
    except (ValueError, SyntaxError):
        return ours == theirs
    if isinstance(b, list) or (isinstance(a, tuple) and b is None):
        # "(1)" is a tuple to MXNet, and a number to Python.
        return (list(a) if isinstance(a, tuple) else [a]) == (b or [])
    return a is b if a is None or b is None else math.isclose(a, b, rel_tol=1e-6)


def parameter_differences(name: str, ours: dict[str, Any], theirs: str) -> Iterator[str]:
    default = re.search(r"default=(.*)$", theirs)
    if default and (ours["is_required"][0] or not same_default(ours["default"][0], default[1])):
        yield f"`{name}` defaults to {ours['default'][0]}, not {default[1]}"
    if choices := re.match(r"\{(.*)\}", theirs):
        lacking = set(re.findall(r"\w+", choices[1])) - ABSENT_CHOICES - set(ours["choices"])
        if lacking:
            yield f"`{name}` lacks the choices {sorted(lacking)}"


def differences(
    name: str, ours: dict[str, Any], names: set[str], aliases: set[str]
) -> Iterator[str]:
    if names - aliases or any(not ABSENT.match(alias) for alias in aliases - names):
        yield f"the names are {sorted(names)}, not {sorted(aliases)}"
    if name in MISDOCUMENTED:
        return
    theirs = describe(name)[1]
    if LATE_INPUT.match(name):
        theirs = dict(sorted(theirs.items(), key=lambda item: not item[1].startswith("NDArray")))
    arguments = [a for a in (*ours["inputs"], *ours["params"]) if (name, a) not in UNDOCUMENTED]
    if arguments != list(theirs):
        yield f"the arguments are {arguments}, not {list(theirs)}"
    for argument in theirs.keys() & set(ours["params"]):
        param = ours["params"][argument]
        if not param["is_ignored"][0]:
            yield from parameter_differences(argument, param, theirs[argument])


def missing(operators: dict[str, Any], theirs: Iterable[str]) -> list[str]:
    """MXNet's public names that are neither here nor left out."""
    ours = {alias for name, op in operators.items() for alias in (name, *op["aliases"])}
    public = {name for name in theirs if not name.startswith("_") and not ABSENT.match(name)}
    return sorted(public - ours)


def main(exchange: Path, pattern: str) -> int:
    main_names = {name: describe(name)[0] for name in mx.operator.get_all_registered_operators()}
    aliases = defaultdict(set)
    for name, main_name in main_names.items():
        aliases[main_name].add(name)
    operators = json.loads((exchange / "declarations.json").read_text(encoding="utf-8"))
    # One of MXNet's operators may be two here: `_Plus` recycles, and `elemwise_add` does not.
    our_names: defaultdict[str, set[str]] = defaultdict(set)
    for name, op in operators.items():
        our_names[main_names[name]] |= {name, *op["aliases"]}
    chosen = [name for name in operators if re.search(pattern, name)]
    problems = [
        f"{name}: {problem}"
        for name in chosen
        for problem in differences(
            name, operators[name], our_names[main_names[name]], aliases[main_names[name]]
        )
    ]
    problems += [
        f"{name}: MXNet has it, and this package does not"
        for name in missing(operators, main_names)
        if re.search(pattern, name)
    ]
    print(*problems, f"{len(chosen)} declarations, {len(problems)} differences", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
