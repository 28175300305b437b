"""python rerun_h100.pyz job.json --out result.json"""

import argparse
import json
import os
import signal
import threading
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import NoReturn

from registry.runner import __version__
from registry.runner.contract import job as jobs
from registry.runner.contract.failures import HostFault
from registry.runner.contract.job import RunnerError
from registry.runner.contract.options import Options, add_options, shard
from registry.runner.conventions import CONVENTIONS
from registry.runner.running import batch, selftest, station, trying
from registry.runner.running.terminal import say

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(argv: list[str] | None = None) -> int:
    parsed = _parse(argv)
    options, out = Options.of(parsed), parsed.out or Path("result.json")
    for number in _STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    if parsed.attached:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        if parsed.self_test:
            return selftest.run(options, parsed.out, parsed.hide)
        if parsed.describe:
            return _describe(options)
        if parsed.inputs_of:
            print(json.dumps(trying.describe_inputs(parsed.inputs_of, options, parsed.hide)))
            return 0
        job = jobs.parse(jobs.load(parsed.job), str(parsed.job), CONVENTIONS)
        if parsed.tries:
            return trying.run(job, out, replace(options, attempts=parsed.tries), parsed.fail_under)
        hidden = [*parsed.hide, parsed.job]  # its nonce gives every seed
        return batch.run(
            job, out, options, hidden, only_preflight=parsed.preflight, shard=parsed.shard
        )
    except (RunnerError, HostFault, OSError) as error:
        say(f"error: {error}")
        return error.exit_code if isinstance(error, RunnerError) else 2
    except KeyboardInterrupt:
        kept = f" Finished attempts are kept with {out}; the same command resumes."
        say(f"Interrupted.{kept if parsed.job else ''}")
        return 130


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="rerun_h100.pyz",
        description="Times the code in a job from `registry job`, which executes that code. Run "
        "the same command again to resume. On a new host, start with --self-test.",
    )
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("job", type=Path, nargs="?")
    what.add_argument(
        "--self-test", action="store_true", help="try honest kernels and cheats of our own"
    )
    what.add_argument(
        "--describe", action="store_true", help="print the device and its software as JSON"
    )
    # These four are for `registry try` and `registry measure`.
    what.add_argument("--inputs-of", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--try", dest="tries", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--attached", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--fail-under", type=float, help=argparse.SUPPRESS)
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: result.json, or self-test.json"
    )
    parser.add_argument(
        "--shard", type=shard, default=(1, 1), metavar="I/N", help="only part I of N, from 1"
    )
    parser.add_argument("--preflight", action="store_true", help="check the job and stop")
    parser.add_argument(
        "--hide",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="keep this from confined code, even if it lies in a system folder",
    )
    parser.add_argument("--version", action="version", version=__version__)
    add_options(parser)
    return parser.parse_args(argv)


def _describe(options: Options) -> int:
    with station.opened([], Options(options.device, fork=False), Path(os.devnull)) as opened:
        print(json.dumps(opened.host.environment))
    return 0


def _end_with_parent() -> None:
    """The parent holds our stdin open, and the system closes it however the parent ends."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    """Interrupts only once, so that a second signal cannot cut the clearing up short."""
    for stopping in _STOPPING:
        signal.signal(stopping, signal.SIG_IGN)
    raise KeyboardInterrupt
