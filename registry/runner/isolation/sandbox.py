"""The system calls that confine this process and all that it starts. They cannot be undone.

Landlock limits files. Its network rules are young and miss UDP, MPTCP and Unix sockets, so a
seccomp filter refuses those calls instead. confinement.py says which paths a worker gets.
"""

import ctypes
import errno
import os
import platform
import shutil
import socket
import stat
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _IO_URING_SETUP = 444, 445, 446, 425
_SET_NO_NEW_PRIVILEGES = 38
_NEW_MOUNTS, _BIND, _RECURSIVE, _FOLLOWER = 0x20000, 0x1000, 0x4000, 0x80000
_MOUNT_SETATTR, _HERE, _AT_RECURSIVE = 442, -100, 0x8000
_READ_ONLY = struct.pack("QQQQ", 1, 0, 0, 0), 32  # a mount_attr, and its size
_rename = os.replace

# Landlock's rights on files. Each version of it knows the lowest so many bits.
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_KNOWN_BITS = {1: 13, 2: 14, 3: 15}
_READING = _EXECUTE | _READ_FILE | _READ_FOLDER
_ON_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SCOPES_FROM, _SCOPE_SOCKETS_AND_SIGNALS = 6, 0b11


@dataclass(frozen=True)
class _Machine:
    """Its name to seccomp, and its system call numbers."""

    architecture: int
    seccomp: int
    socket: int
    connect: int
    truncate: int


_MACHINES = {
    "x86_64": _Machine(0xC000003E, seccomp=317, socket=41, connect=42, truncate=76),
    "aarch64": _Machine(0xC00000B7, seccomp=277, socket=198, connect=203, truncate=45),
}


def landlock_version() -> int:
    """Zero where a process cannot be confined."""
    if sys.platform != "linux" or platform.machine() not in _MACHINES:
        return 0
    try:
        return _call("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def enter(readable: list[str], writable: list[str]) -> None:
    """Call it before any thread is started: it binds only this one, and those that follow."""
    prctl(_SET_NO_NEW_PRIVILEGES, 1)
    _restrict_files(readable, [*writable, _folder_for_thread_names()])
    # Root's capabilities would read other processes' memory and environment.
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    _refuse_connections(_MACHINES[platform.machine()])
    if landlock_version() == 1:
        os.replace = os.rename = _rename_or_copy  # type: ignore[assignment]


def _folder_for_thread_names() -> str:
    """CUDA names its threads under /proc, and fails to start if it cannot.

    Landlock has no wildcard for the entries of children to come, so they need all of /proc. But
    root could change the kernel's settings there, unless those are read-only.
    """
    if os.geteuid() or _are_read_only("/proc/sys", "/proc/sysrq-trigger") or _seal_settings():
        return "/proc"
    os.open("/proc/self/task", os.O_PATH | os.O_CLOEXEC)  # kept open, or its inode could change
    return "/proc/self/task"


def _are_read_only(*paths: str) -> bool:
    """Whether they are mounted read-only, as in a container."""
    return all(os.statvfs(path).f_flag & os.ST_RDONLY for path in paths if Path(path).exists())


def _seal_settings() -> bool:
    """Makes all of /proc but the processes read-only, for this process and its children alone."""
    try:
        _call("unshare", _NEW_MOUNTS)
        _call("mount", 0, b"/", 0, _RECURSIVE | _FOLLOWER, 0)
        for entry in Path("/proc").iterdir():
            if not (entry.name.isdecimal() or entry.is_symlink()):
                _call("mount", bytes(entry), bytes(entry), 0, _BIND | _RECURSIVE, 0)
                _call("syscall", _MOUNT_SETATTR, _HERE, bytes(entry), _AT_RECURSIVE, *_READ_ONLY)
    except OSError:
        return False
    return True


def _rename_or_copy(source: str, target: str, **folders: int | None) -> None:
    """Copies where it cannot move: before Linux 5.19, Landlock refuses Triton's cache that."""
    try:
        _rename(source, target, **folders)
    except OSError as error:
        if error.errno != errno.EXDEV or folders or not Path(source).is_file():
            raise
        _rename(shutil.copy(source, f"{target}.moving"), target)
        Path(source).unlink()


def prctl(option: int, value: int) -> None:
    _call("prctl", option, value, 0, 0, 0)


def _restrict_files(readable: list[str], writable: list[str]) -> None:
    version = landlock_version()
    every_right = (1 << _KNOWN_BITS[min(version, max(_KNOWN_BITS))]) - 1
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if version >= _SCOPES_FROM else 0
    handled = struct.pack("QQQ", every_right, 0, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    for paths, rights in ((readable, _READING), (writable, every_right)):
        for path in paths:
            try:
                opened = os.open(path, os.O_PATH | os.O_CLOEXEC)
            except OSError:  # absent, or closed to this user anyway
                continue
            granted = rights if stat.S_ISDIR(os.fstat(opened).st_mode) else rights & _ON_A_FILE
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", granted, opened), 0)
            os.close(opened)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _refuse_connections(machine: _Machine) -> None:
    """No socket but a Unix one, and no connect. Also truncate, which early Landlock misses."""
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    number, architecture, first_argument = 0, 4, 16  # offsets in what the filter reads
    allow = (give, 0, 0, 0x7FFF0000)
    refuse = (give, 0, 0, 0x00050000 | errno.EACCES)
    # The driver looks for the socket of NVIDIA's MPS when it starts, and takes only this for "no".
    absent = (give, 0, 0, 0x00050000 | errno.ENOENT)
    # An instruction is (operation, how many to skip if true, how many if false, operand).
    program = [
        *((load, 0, 0, architecture), (if_equal, 1, 0, machine.architecture), refuse),
        *((load, 0, 0, number), (if_at_least, 0, 1, 1 << 30), refuse),  # x86's other numbering
        *((if_equal, 0, 1, machine.connect), absent),
        *((if_equal, 0, 1, machine.truncate), refuse),
        *((if_equal, 0, 1, _IO_URING_SETUP), refuse),  # it can open sockets with no system call
        *((if_equal, 1, 0, machine.socket), allow),
        *((load, 0, 0, first_argument), (if_equal, 1, 0, socket.AF_UNIX), refuse),
        allow,
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    # Without this flag, older kernels turn off speculation for the process, which would slow it.
    set_filter, leave_speculation = 1, 4
    described = struct.pack("HP", len(program), ctypes.addressof(code))
    _call("syscall", machine.seccomp, set_filter, leave_speculation, described)


def _call(function: str, *arguments: int | bytes) -> int:
    converted = (ctypes.c_long(given) if isinstance(given, int) else given for given in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*converted)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return result
