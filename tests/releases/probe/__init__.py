"""Code that is copied into a release's tree and run there, with that release's `tests.support`.

It must work in every release, so it imports only public names from `registry`. The tests call
`asking` and `interface` on today's code too, so both sides are read in the same way.
"""
