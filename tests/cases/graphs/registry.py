"""Functions that each return a Case, by name."""

CASES = {}


def case(function):
    assert function.__name__ not in CASES, f"two cases are named {function.__name__}"
    CASES[function.__name__] = function
    return function
