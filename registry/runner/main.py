"""python rerun_h100.pyz job.json --out result.json"""

import argparse
import json
import os
import select
import shutil
import signal
import sys
import threading
import time
from pathlib import Path
from types import FrameType
from typing import NoReturn

from registry.runner import __version__
from registry.runner.contract import job as jobs
from registry.runner.contract.failures import HostFault
from registry.runner.contract.job import RunnerError
from registry.runner.contract.options import Options, add_options, shard
from registry.runner.conventions import CONVENTIONS
from registry.runner.running import batch, on_request, pool, selftest
from registry.runner.running.terminal import say

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WATCHING = 0.25  # seconds between two looks at the parent


def main(argv: list[str] | None = None) -> int:
    parsed = _parse(argv)
    options, out = Options.of(parsed), parsed.out or Path("result.json")
    for number in _STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    if parsed.parent:
        threading.Thread(target=_end_with, args=[parsed.parent], daemon=True).start()
    try:
        if parsed.self_test:
            return selftest.run(options, parsed.out, parsed.hide)
        if parsed.describe:
            return _describe(options)
        if parsed.serve:
            on_request.serve(options, parsed.hide, parsed.serve)
            return 0
        job = jobs.parse(jobs.load(parsed.job), str(parsed.job), CONVENTIONS)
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
    finally:
        if parsed.serve:
            _ignore_stopping()
            shutil.rmtree(parsed.serve, ignore_errors=True)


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
    # These two are for `registry`. The folder is the runner's own, and goes when it ends.
    what.add_argument("--serve", type=Path, metavar="FOLDER", help=argparse.SUPPRESS)
    parser.add_argument("--parent", type=int, metavar="PID", help=argparse.SUPPRESS)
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
    plain = Options(options.devices, fork=False, confine=False)
    with pool.opened([], plain, [], Path(os.devnull)) as opened:
        print(json.dumps(opened.host.environment))
    return 0


def _end_with(parent: int) -> None:
    """However it ends. A pipe would not tell, since any fork of the parent keeps that open."""
    if os.getppid() == parent:
        while os.getppid() == parent:
            time.sleep(_WATCHING)
    else:  # it has ended already, or a wrapper stands between; this pipe is then all there is
        watch = select.poll()
        watch.register(sys.stdout, 0)
        watch.poll()
    os.kill(os.getpid(), signal.SIGTERM)


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    """Interrupts only once, so that a second signal cannot cut the clearing up short."""
    _ignore_stopping()
    raise KeyboardInterrupt


def _ignore_stopping() -> None:
    for stopping in _STOPPING:
        signal.signal(stopping, signal.SIG_IGN)
