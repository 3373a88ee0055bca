import argparse
import importlib
import os
import warnings

TABLES = [
    "iterations",
    "peak",
    "plain",
    "calls",
    "fits",
    "serial",
    "acceleration",
    "groups",
    "features",
    "models",
    "questions",
    "sources",
    "sweep",
    "billion",
    "gpu",
    "constants",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.compare", description="Print Markdown tables of timings."
    )
    parser.add_argument(
        "tables", nargs="*", default=TABLES[:1], help=f"any of: {', '.join(TABLES)} (default: {TABLES[0]})"
    )
    parser.add_argument("--chart", help="save a chart of the iterations table here")
    parser.add_argument(
        "--set",
        nargs=3,
        action="append",
        default=[],
        metavar=("NPY", "K", "TYPE"),
        help="add your own rows to the fits and questions tables",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no such table: {', '.join(unknown)}")
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":  # they would slow the peers
        os.environ.pop(name, None)
    warnings.simplefilter("ignore")
    for table in arguments.tables:
        importlib.import_module(f".{table}", __package__).report(arguments)
        print()
