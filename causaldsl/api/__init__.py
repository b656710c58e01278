"""The public functions: they accept what users have and call the layers below."""
