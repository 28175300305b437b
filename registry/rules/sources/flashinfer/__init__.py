"""FlashInfer-Trace, as FlashInfer-Bench and SOL-ExecBench write it. Nothing here executes code."""
