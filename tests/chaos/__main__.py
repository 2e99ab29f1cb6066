"""`make chaos`. Run it as root."""

import argparse
import random

from tests.chaos.peers import peers_table
from tests.chaos.storm import run_storm
from tests.harness.long_runs import run_and_exit


def main():
    parser = argparse.ArgumentParser(prog="make chaos")
    parser.add_argument("kind", nargs="?", choices=["storm", "peers"], default="storm")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    if options.kind == "peers":
        run_and_exit("chaos", lambda folder: print(peers_table(folder)))
    else:
        run_and_exit("chaos", lambda folder: run_storm(folder, options.seed, options.minutes))


if __name__ == "__main__":
    main()
