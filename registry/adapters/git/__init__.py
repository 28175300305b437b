"""Git repositories through pygit2 and dulwich, their remotes, and the forges that host them."""
