from tests.support.data import shared_data

__all__ = ["shared_data"]
