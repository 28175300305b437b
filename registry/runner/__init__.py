"""The measuring half of a rerun. It imports only the standard library and torch.

rerun_h100.pyz is this package and nothing else, so what the registry must share with it (timing
profiles, statistics, card names and the version) is defined here. Only the `worker` subpackage
imports torch or executes a record's code, and it always runs in a child process.
"""

__version__ = "0.3.0"
