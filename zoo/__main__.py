"""Builds the named models, and prints their case folders."""

import argparse

from zoo.catalogue import NAMES, case

parser = argparse.ArgumentParser(prog="python -m zoo", description=__doc__)
parser.add_argument("names", nargs="+", choices=NAMES, metavar="NAME", help=" ".join(NAMES))
for name in parser.parse_args().names:
    print(case(name), flush=True)
