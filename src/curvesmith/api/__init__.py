"""The functions that users call: they check a request, and hand it to the layers below."""
