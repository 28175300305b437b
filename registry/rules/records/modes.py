"""The interfaces under which a problem's own code is timed, whatever its convention."""

EAGER, COMPILED = "torch_eager", "torch_compile_inductor"
BASELINES = {EAGER: "PyTorch eager", COMPILED: "torch.compile (inductor)"}  # with their titles
