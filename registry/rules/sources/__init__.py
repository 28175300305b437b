"""Other projects' formats, and the manifests that they become."""
