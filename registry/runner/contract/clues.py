"""What a worker reports with a crash, so that the host can be ruled out before code is blamed."""

IN_INDUCTOR, IN_EXTENSION, IN_TRITON = "in inductor", "in an extension", "in triton"
NO_HOST_MEMORY, NO_SPACE, DENIED = "no host memory", "no space", "denied"
NO_LIBRARY, NO_CARD = "no shared library", "no card"
IN_INTERPRETER, BEYOND_INTERPRETER = "in the interpreter", "beyond the interpreter"
NO_MODULE = "no module "  # and its name
