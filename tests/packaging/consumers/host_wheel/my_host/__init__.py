import ctypes
from pathlib import Path

import devreg

devreg.load()  # before anything that links libdevreg
runtime = ctypes.CDLL(str(Path(__file__).with_name("libruntime.so")))
