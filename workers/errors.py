from bluffwatch.transport.errors import Failure, Unavailable

__all__ = ["Failure", "Unavailable"]
