"""The device side of `deploy`, `status` and `rollback`.

The host sends this package over ssh with every request, so it uses only the standard library of
Python 3.11. Standard input carries one line of JSON, and for a deployment then a tar stream.
"""
