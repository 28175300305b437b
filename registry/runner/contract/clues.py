"""What a worker reports with a crash, so that the host can be ruled out before code is blamed."""

IN_INDUCTOR, IN_EXTENSION, IN_TRITON = "in inductor", "in an extension", "in triton"
NO_HOST_MEMORY, NO_SPACE, DENIED = "no host memory", "no space", "denied"
NO_LIBRARY, NO_CARD = "no shared library", "no card"
NAMED_BY_A_PACKAGE = "named by a package"  # the missing library, and not by the code itself
IN_INTERPRETER, BEYOND_INTERPRETER = "in the interpreter", "beyond the interpreter"
NO_MODULE = "no module "  # and its name

LOADED_FILE = "loaded"  # a worker leaves it in its home once the candidate's file has run
RAISED_BY_THE_CANDIDATE = "raised by the candidate"  # in an `assert` or a `raise` of its own
