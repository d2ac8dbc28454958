"""Builds the named models, and prints their case folders."""

import argparse

from zoo.catalogue import BUILDERS, case

parser = argparse.ArgumentParser(prog="python -m zoo", description=__doc__)
parser.add_argument("names", nargs="+", choices=BUILDERS, metavar="NAME", help=" ".join(BUILDERS))
for name in parser.parse_args().names:
    print(case(name), flush=True)
