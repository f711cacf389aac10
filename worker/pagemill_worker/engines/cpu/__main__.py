"""Serves the CPU engine: `python -m pagemill_worker.engines.cpu --help`."""

from pagemill_worker.engines.cpu.engine import CpuEngine
from pagemill_worker.engines.server import argument_parser, serve

if __name__ == "__main__":
    flags = argument_parser("Serves Pagemill's CPU engine.").parse_args()
    serve(CpuEngine(), flags)
