"""Which changes to a registry may be merged, and which need a maintainer."""
