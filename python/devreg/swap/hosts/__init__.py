"""The hosts that devreg-swap knows, in the order in which it looks for them."""

from .dnnl import DNNL
from .ge import GE, GE_SUCCESSOR
from .trtllm import TRTLLM

HOSTS = (TRTLLM, GE_SUCCESSOR, GE, DNNL)
